"""A CT's worksheet in the scene: one segmentation node, whose masks are the source of every figure."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule import Assessment, Measurements, Worksheet
from ctassist.nodule.export.style import nodule_segment
from ctassist.nodule.review.candidates import SearchRecord
from ctassist.nodule.review.records import ExamRecord, NoduleRecord
from ctassist.nodule.segmentation.ct import Ct
from ctassist.scan import Mask, Scan
from ctassist.scan.segment import UNREVIEWED, Segment
from CTAssistLib import sources
from CTAssistLib.segments import add_segment, clear_editor_history, new_segmentation, read_mask, replace_mask
from CTAssistLib.transforms import drop_rounding_transform
from CTAssistLib.volumes import index_at, local_grid, scan_near
from LungNoduleSegLib import records

CT_ROLE = "CTAssist.NodulesOf"
PRIOR_ROLE = "CTAssist.PriorCt"
PRIOR_NODULES_ROLE = "CTAssist.PriorNodules"
COUNT_ATTRIBUTE = "CTAssist.NodulesAdded"
LOADED_AS_PRIOR = "CTAssist.LoadedAsPrior"
"""Marks a volume that the module has loaded by itself, only to compare with."""
LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode


@dataclass(frozen=True)
class DeletedNodule:
    key: str
    name: str
    colour: tuple[float, float, float]
    mask: Mask = field(repr=False)
    record: NoduleRecord = field(repr=False)


class SceneWorksheet(Worksheet):
    """Get one with `worksheet_of`, which keeps what it has measured from one call to the next."""

    def __init__(self, volume: Volume) -> None:
        super().__init__()
        self.volume = volume
        self.opened_from: tuple[Path, object] | None = None
        """The results folder that it was opened from or saved to, and when its record last changed."""
        self.saved_prior: tuple[Path, object] | None = None
        """The same of that folder's prior/, if it was written from here."""
        self.has_presumed_setting = False
        """Whether its guideline is only the reader's usual one, which gives way to the prior's."""
        self.deleted: list[DeletedNodule] = []
        self._ct: tuple[object, Ct] | None = None
        self._masks: dict[str, tuple[object, Mask]] = {}
        self._records: dict[str, tuple[object, NoduleRecord]] = {}
        self._measured: dict[str, tuple[str, Measurements]] = {}

    @property
    def node(self) -> Segmentation | None:
        return find_segmentation(self.volume)

    @property
    def ct(self) -> Ct:
        if self.volume.GetParentTransformNode() or self.volume.GetScene() is None:
            return ct_of(self.volume)
        # Without a transform the scan lies alike everywhere, and placing it anew would cost each read a millisecond.
        state = self._volume_state()
        if self._ct is None or self._ct[0] != state:
            ct = ct_of(self.volume)
            scan = ct.whole_scan()
            self._ct = state, replace(ct, scan_near=lambda box: scan)
        return self._ct[1]

    @property
    def identity(self) -> StudyInfo:
        return sources.identity_of(self.volume)

    def image_number(self, scan: Scan, point_mm: np.ndarray) -> str:
        return sources.image_number(self.volume, scan.grid.to_index(point_mm)[0])

    def records(self) -> dict[str, NoduleRecord]:
        node, found = self.node, {}
        if node is None:
            return {}
        for key in node.GetSegmentation().GetSegmentIDs():
            texts = records.record_text(node, key)
            state = texts, self._volume_state()
            if texts[0]:
                if key not in self._records or self._records[key][0] != state:
                    self._records[key] = state, records.read_record(node, key, local_grid(self.volume))
                found[key] = self._records[key][1]
        return found

    def other_segments(self) -> list[str]:
        """Lists the IDs of the segments that someone added to the nodules' segmentation by other means."""
        node, listed = self.node, self.records()
        return [key for key in node.GetSegmentation().GetSegmentIDs() if key not in listed] if node else []

    def segment(self, key: str) -> slicer.vtkSegment:
        return self.require_node().GetSegmentation().GetSegment(key)

    def name(self, key: str) -> str:
        return str(self.segment(key).GetName())

    def mask(self, key: str) -> Mask:
        node = self.require_node()
        segment = node.GetSegmentation().GetSegment(key)
        labelmap = segment and segment.GetRepresentation(LABELMAP)
        if not labelmap or node.GetParentTransformNode() is not self.volume.GetParentTransformNode():
            return read_mask(self.volume, node, key)
        # Slicer's own views and its undo history go by the same time stamp.
        state = labelmap.GetMTime(), segment.GetLabelValue(), self._volume_state()
        if key not in self._masks or self._masks[key][0] != state:
            self._masks[key] = state, read_mask(self.volume, node, key)
        return self._masks[key][1]

    def exam(self) -> ExamRecord:
        node = self.node
        return records.read_exam(node) if node else ExamRecord()

    def search(self) -> SearchRecord | None:
        node = self.node
        return records.read_search(node, local_grid(self.volume)) if node else None

    def prior_volume(self) -> Volume | None:
        node = self.node
        return node.GetNodeReference(PRIOR_ROLE) if node else None

    def prior(self) -> "SceneWorksheet | None":
        volume = self.prior_volume()
        if volume is None:
            return None
        # If the prior's segmentation was deleted, a later one does not hold the nodules that were compared.
        compared = self.require_node().GetNodeReference(PRIOR_NODULES_ROLE)
        return worksheet_of(volume) if compared and compared is find_segmentation(volume) else None

    def next_number(self) -> int:
        node = self.node
        if node is None:
            return 1
        keys = node.GetSegmentation().GetSegmentIDs()
        taken = {*keys, *map(self.name, keys)}
        number = int(node.GetAttribute(COUNT_ATTRIBUTE) or 0) + 1
        while taken & {f"Nodule {number}", f"Nodule_{number}"}:
            number += 1
        return number

    def reserve_numbers(self, last: int) -> None:
        node = self.require_node()
        node.SetAttribute(COUNT_ATTRIBUTE, str(max(last, int(node.GetAttribute(COUNT_ATTRIBUTE) or 0))))

    def _add(self, key: str, name: str, mask: Mask, record: NoduleRecord) -> None:
        node = self.require_node()
        self.reserve_numbers(record.number)
        add_segment(self._described(key, name, mask, record), self.volume, node, key)
        records.write_record(node, key, record, local_grid(self.volume))

    def add_other_segment(self, name: str, mask: Mask) -> None:
        node = self.require_node()
        replace_mask(mask, self.volume, node, node.GetSegmentation().AddEmptySegment("", name))

    def _remove(self, key: str) -> None:
        record, node = self.record(key), self.require_node()
        self.deleted.append(DeletedNodule(key, self.name(key), self.segment(key).GetColor(), self.mask(key), record))
        node.GetSegmentation().RemoveSegment(key)
        clear_editor_history(node)

    def restore(self) -> str:
        """Brings back the nodule that was deleted last, and returns its key."""
        if not self.deleted:
            raise InputError("nothing_to_restore")
        last = self.deleted[-1]
        for key, other in self.masks().items():
            if last.mask.shared_with(other):
                raise InputError("overlaps_nodule", name=self.name(key))
        self.deleted.pop()
        self.add(last.key, last.name, last.mask, last.record)
        self.segment(last.key).SetColor(*last.colour)
        return last.key

    def _rename(self, key: str, name: str, record: NoduleRecord) -> None:
        segment, mask = self.segment(key), self.mask(key)
        # A colour that the user chose stays.
        if np.allclose(segment.GetColor(), self._described(key, name, mask, self.record(key)).colour, atol=0.01):
            segment.SetColor(*self._described(key, name, mask, record).colour)
        self.reserve_numbers(record.number)
        self._store_record(key, record)
        segment.SetName(name)

    def _store_mask(self, key: str, mask: Mask) -> None:
        replace_mask(mask, self.volume, self.require_node(), key)

    def _store_record(self, key: str, record: NoduleRecord) -> None:
        earlier = self.record(key).annotations
        records.write_record(self.require_node(), key, record, local_grid(self.volume))
        if (earlier.lobe, earlier.side) != (record.annotations.lobe, record.annotations.side):
            described = self._described(key, self.name(key), self.mask(key), record)
            self.segment(key).SetTerminology(described.terminology.entry)

    def _store_exam(self, exam: ExamRecord) -> None:
        records.write_exam(self.require_node(), exam)

    def _store_search(self, search: SearchRecord | None) -> None:
        records.write_search(self.require_node(), search, local_grid(self.volume))

    def store_prior(self, prior: Worksheet | None) -> None:
        node, prior_id, nodules_id = self.require_node(), None, None
        if isinstance(prior, SceneWorksheet):
            prior_id, nodules_id = prior.volume.GetID(), prior.require_node().GetID()
        node.SetNodeReferenceID(PRIOR_ROLE, prior_id)
        node.SetNodeReferenceID(PRIOR_NODULES_ROLE, nodules_id)

    def measure(self, key: str, scan: Scan, mask: Mask) -> Measurements:
        points_mm = scan.grid.to_ras(mask.indices)
        # Adding zero turns -0.0, which would print differently, into 0.0.
        place = (np.round([points_mm.mean(0), points_mm.std(0)], 3) + 0).ravel().tolist()
        mask_key = f"{mask.shape_key} {place} {scan.hu[mask.box][mask.voxels].sum(dtype=float):.0f}"
        if key not in self._measured or self._measured[key][0] != mask_key:
            stored = records.read_measurements(self.require_node(), key, mask_key)
            self._measured[key] = mask_key, stored or super().measure(key, scan, mask)
        return self._measured[key][1]

    def store_figures(self, assessment: Assessment) -> None:
        """Stores each nodule's figures, and marks the segments that are still the network's own output."""
        figures = {finding.key: self._measured[finding.key] for finding in assessment.entries}
        records.write_measurements(self.require_node(), figures)
        for finding in assessment.entries:
            segment = self.segment(finding.key)
            if assessment.signature and segment.HasTag(UNREVIEWED):
                segment.RemoveTag(UNREVIEWED)

    def require_node(self) -> Segmentation:
        """Gives the nodules' segmentation, which is made on first need."""
        node = self.node
        if node is None:
            ct_of(self.volume)
            drop_rounding_transform(self.volume)
            node = new_segmentation(self.volume, _("{ct} nodules").format(ct=self.volume.GetName()), CT_ROLE)
        return node

    def _volume_state(self) -> tuple[int, int]:
        """Changes with the CT's voxels, its geometry or its attributes."""
        return self.volume.GetMTime(), self.volume.GetImageData().GetMTime()

    def _described(self, key: str, name: str, mask: Mask, record: NoduleRecord) -> Segment:
        history, annotations = record.history, record.annotations
        measured = self.measure(key, self.ct.scan_near(mask.box), mask).side if mask.count else None
        return nodule_segment(
            name,
            record.number,
            mask,
            annotations.side_given(measured),
            annotations.lobe,
            weights=history.weights,
            by_hand=history.by_hand,
            unreviewed=not history.is_edited(mask),
        )


_worksheets: dict[Volume, SceneWorksheet] = {}


def worksheet_of(volume: Volume) -> SceneWorksheet:
    """Gives a CT's worksheet. Refuses a node that is no CT."""
    if volume not in _worksheets or volume.GetImageData() is None:
        local_grid(volume)
        _worksheets[volume] = SceneWorksheet(volume)
    return _worksheets[volume]


def forget_removed_cts() -> None:
    for volume in list(_worksheets):
        if volume.GetScene() is None:
            del _worksheets[volume]


def ct_of(volume: Volume) -> Ct:
    """Gives a volume as the engine's jobs take it."""
    grid = local_grid(volume)
    if volume.GetScene() is None:
        raise InputError("removed")
    return Ct(grid, partial(scan_near, volume), partial(index_at, volume), volume.GetImageData().GetMTime())


def all_segmentations() -> list[tuple[Volume, Segmentation]]:
    """Lists each CT that has a worksheet, with its segmentation."""
    pairs = []
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        volume = node.GetNodeReference(CT_ROLE)
        if volume and volume.GetImageData():
            pairs.append((volume, node))
    return pairs


def find_segmentation(volume: Volume | None) -> Segmentation | None:
    return next((node for owner, node in all_segmentations() if owner is volume), None)
