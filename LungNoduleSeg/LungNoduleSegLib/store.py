"""A CT's nodules in the scene: one segmentation node, whose masks are the source of every figure."""

import itertools
import uuid
from dataclasses import dataclass, field, fields

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule.assessment.finding import Finding
from ctassist.nodule.export.style import nodule_segment
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.correction import looseness_of
from ctassist.nodule.segmentation.region import Outline
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from CTAssistLib.segments import add_segment, new_segmentation, read_mask
from CTAssistLib.sources import image_number
from CTAssistLib.volumes import local_grid, scan_near
from LungNoduleSegLib import records
from LungNoduleSegLib.axis_lines import draw_axes
from LungNoduleSegLib.edits import Edits, read_edits, write_edits

CT_ROLE = "CTAssist.NodulesOf"
COUNT_ATTRIBUTE = "CTAssist.NodulesAdded"


@dataclass(frozen=True)
class SceneNodule:
    """A nodule as it was when listed. Points are world RAS mm."""

    volumeNode: slicer.vtkMRMLScalarVolumeNode = field(repr=False)
    segmentationNode: slicer.vtkMRMLSegmentationNode = field(repr=False)
    segmentId: str
    name: str
    measurements: Measurements | None
    """None if the segment was erased."""
    doubts: tuple[str, ...]
    edited: bool
    click_mm: Point
    weights: str
    mask: Mask = field(repr=False, compare=False)
    entry: Finding | None = field(repr=False, compare=False)
    """Its type, solid part, image number and notes."""
    edits: Edits = field(repr=False, compare=False)
    painted: bool = field(repr=False, compare=False)
    """It was changed by hand since the network last outlined it."""

    @property
    def looseness(self) -> float:
        return looseness_of(self.edits.steps)


def all_segmentations() -> list[tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLSegmentationNode]]:
    """Each CT that has nodules, with their segmentation."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [(volume, node) for node in nodes if (volume := node.GetNodeReference(CT_ROLE)) and volume.GetImageData()]


def find_segmentation(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
    return next((node for owner, node in all_segmentations() if owner is volume), None)


def segmentation_for(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode:
    local_grid(volume)
    return find_segmentation(volume) or new_segmentation(volume, _("{ct} nodules").format(ct=volume.GetName()), CT_ROLE)


def add_nodule(
    volume: slicer.vtkMRMLScalarVolumeNode, outline: Outline, mask: Mask, click_mm: Point, index: np.ndarray
) -> SceneNodule:
    node = segmentation_for(volume)
    segmentation = node.GetSegmentation()
    # A deleted nodule's number is not given out again: a report may already speak of it.
    names = {segmentation.GetSegment(segment_id).GetName() for segment_id in segmentation.GetSegmentIDs()}
    numbers = itertools.count(int(node.GetAttribute(COUNT_ATTRIBUTE) or 0) + 1)
    number = next(n for n in numbers if _name(n) not in names)
    node.SetAttribute(COUNT_ATTRIBUTE, str(number))

    segment_id = f"Nodule_{uuid.uuid4().hex[:12]}"
    side = _measurements(scan_near(volume, mask.box), node, segment_id, mask).side
    segment = add_segment(nodule_segment(_name(number), number, mask, side), volume, node, segment_id)
    key = read_mask(volume, node, segment_id).shape_key
    records.write_origin(segment, records.Origin(click_mm, outline.doubts, outline.weights, key))
    write_edits(node, segment_id, local_grid(volume), Edits(click=tuple(index.tolist())))
    return next(nodule for nodule in nodules_of(volume) if nodule.segmentId == segment_id)


def nodules_of(volume: slicer.vtkMRMLScalarVolumeNode) -> list[SceneNodule]:
    """Also brings the stored measurements and the drawn axes up to date."""
    node = find_segmentation(volume)
    if node is None:
        return []
    nodules = list(filter(None, (_read(volume, node, key) for key in node.GetSegmentation().GetSegmentIDs())))
    entries = {nodule.segmentId: nodule.entry for nodule in nodules if nodule.entry}
    records.forget_measurements(node, keep=set(entries))
    draw_axes(node, entries)
    return nodules


def foreign_segments(volume: slicer.vtkMRMLScalarVolumeNode) -> list[str]:
    """The names of those that someone added to the nodules' segmentation by other means."""
    node = find_segmentation(volume)
    segments = map(node.GetSegmentation().GetSegment, node.GetSegmentation().GetSegmentIDs()) if node else ()
    return [segment.GetName() for segment in segments if records.read_origin(segment) is None]


def refreshed(nodule: SceneNodule) -> SceneNodule:
    if found := next((n for n in nodules_of(nodule.volumeNode) if n.segmentId == nodule.segmentId), None):
        return found
    raise InputError("no_such_nodule", name=nodule.name)


def change_edits(nodule: SceneNodule, edits: Edits) -> SceneNodule:
    write_edits(nodule.segmentationNode, nodule.segmentId, local_grid(nodule.volumeNode), edits)
    nodule = refreshed(nodule)
    if entry := nodule.entry:
        coded = nodule_segment(nodule.name, 1, nodule.mask, entry.side, entry.notes.lobe)
        nodule.segmentationNode.GetSegmentation().GetSegment(nodule.segmentId).SetTerminology(coded.terminology)
    return nodule


def _name(number: int) -> str:
    return str(_("Nodule {number}")).format(number=number)


def _read(volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode, key: str) -> SceneNodule | None:
    segment = node.GetSegmentation().GetSegment(key)
    origin = records.read_origin(segment)
    if origin is None:
        return None
    mask, edits = read_mask(volume, node, key), read_edits(node, key, local_grid(volume))
    shape_key = mask.shape_key
    ends = edits.dragged if edits.dragged_key == shape_key else {}
    doubts = origin.doubts if edits.doubts is None else tuple(edits.doubts)
    edited, weights = shape_key != origin.shape_key, edits.weights or origin.weights
    entry = measured = None
    if mask.count:
        scan = scan_near(volume, mask.box)
        found = _measurements(scan, node, key, mask)
        nodule = Nodule(
            **vars(found), scan=scan, mask=mask, click_mm=origin.click_mm, doubts=doubts, weights=weights, edited=edited
        )
        dragged = {kind: Axis.between(*scan.grid.to_ras(np.array(own))) for kind, own in ends.items()}
        image = image_number(volume, scan.grid.to_index(dragged.get("long", found.long_axis).middle_mm)[0])
        entry = Finding.of(key, segment.GetName(), nodule, edits.notes, image, dragged)
        doubts = entry.nodule.doubts
        measured = Measurements(**{part.name: getattr(entry.nodule, part.name) for part in fields(Measurements)})
    painted = shape_key != (origin.shape_key if edits.written_key is None else edits.written_key)
    return SceneNodule(
        volume,
        node,
        key,
        segment.GetName(),
        measured,
        doubts,
        edited or bool(ends),
        origin.click_mm,
        weights,
        mask,
        entry,
        edits,
        painted,
    )


def _measurements(scan: Scan, node: slicer.vtkMRMLSegmentationNode, segment_id: str, mask: Mask) -> Measurements:
    points_mm = scan.grid.to_ras(mask.indices)
    # Adding zero turns -0.0, which would print differently, into 0.0.
    place = (np.round([points_mm.mean(0), points_mm.std(0)], 3) + 0).ravel().tolist()
    key = f"{mask.shape_key} {place} {scan.hu[mask.box][mask.voxels].sum(dtype=float):.0f}"
    found = records.read_measurements(node, segment_id, key)
    if found is None:
        found = measure(scan, mask)
        records.write_measurements(node, segment_id, key, found)
    return found
