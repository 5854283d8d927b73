"""The module's logic. It opens no dialog and works without the panel."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.io.table import write_csv
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import AXES, require_axis, require_choice
from ctassist.nodule.assessment.follow_up import FollowUp, Match
from ctassist.nodule.assessment.links import link_to
from ctassist.nodule.export.html_report import write_report
from ctassist.nodule.export.style import nodule_segment
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.segmentation.region import checked_click
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.sources import dicom_slices
from CTAssistLib.views import jump_to
from CTAssistLib.volumes import index_at
from CTAssistLib.watcher import SceneWatcher
from LungNoduleSegLib import outlining, side_by_side, store, studies
from LungNoduleSegLib.axis_lines import DragWatcher, remove_orphaned_axes
from LungNoduleSegLib.comparing import compare
from LungNoduleSegLib.store import SceneNodule

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
PathLike = str | os.PathLike[str]


class LungNoduleSegLogic(WorkerLogic):
    WARM_UP = "ctassist.nodule.segmentation.outline:warm_up"
    NAME_WEIGHTS = "ctassist.nodule.segmentation.model:weights_name"

    def __init__(self) -> None:
        super().__init__()
        self._outliner = outlining.Outliner(lambda: self.weights)
        self._watcher = SceneWatcher(store.all_segmentations, self._scene_changed)
        self._drags = DragWatcher(self._dragged)
        self._drags.watch()

    def segmentNodule(self, volumeNode: Volume, click_mm: Sequence[float], force: bool = False) -> SceneNodule:
        """Adds the nodule at a world RAS point and returns it. A nodule already listed is not added twice.

        Raises `ctassist.NoNoduleError` if the network sees none there, unless `force` is set.
        """
        return self._wait_for(self._editing(self._outliner.add(volumeNode, click_mm, force)), volumeNode)

    def startNodule(
        self, volumeNode: Volume, click_mm: Sequence[float], onDone: Done[SceneNodule], force: bool = False
    ) -> None:
        """As `segmentNodule`, but returns at once; `onDone(nodule, error)` gets one or the other."""
        self._start(self._editing(self._outliner.add(volumeNode, click_mm, force)), volumeNode, onDone)

    def segmentationNode(self, volumeNode: Volume) -> slicer.vtkMRMLSegmentationNode | None:
        return store.find_segmentation(volumeNode)

    def nodules(self, volumeNode: Volume) -> list[SceneNodule]:
        """The CT's nodules, measured as their masks are now."""
        return store.nodules_of(volumeNode)

    def hasOtherNodules(self, volumeNode: Volume) -> bool:
        """Whether another CT has nodules, which may have resolved in this one."""
        return any(volume is not volumeNode for volume, _ in store.all_segmentations())

    def foreignSegments(self, volumeNode: Volume) -> list[str]:
        return store.foreign_segments(volumeNode)

    def removeNodule(self, nodule: SceneNodule) -> None:
        nodule.segmentationNode.GetSegmentation().RemoveSegment(nodule.segmentId)
        self._scene_changed()

    def include(self, nodule: SceneNodule, point_mm: Sequence[float]) -> SceneNodule:
        """Outlines the nodule again with this point in it."""
        return self._correct(nodule, outlining.clicking(nodule.volumeNode, point_mm, True))

    def exclude(self, nodule: SceneNodule, point_mm: Sequence[float]) -> SceneNodule:
        return self._correct(nodule, outlining.clicking(nodule.volumeNode, point_mm, False))

    def setLooseness(self, nodule: SceneNodule, looseness: float) -> SceneNodule:
        """From -1, which halves the network's volume, to 1, which about doubles it."""
        return self._correct(nodule, outlining.loosening(looseness))

    def undo(self, nodule: SceneNodule) -> SceneNodule:
        """Takes back the last click, slider move, dragged axis or spell of painting."""
        return self._correct(nodule, outlining.undoing)

    def startCorrection(self, nodule: SceneNodule, change: outlining.Change, onDone: Done[SceneNodule]) -> None:
        self._start(self._editing(self._outliner.correct(nodule, change)), nodule.volumeNode, onDone)

    def describe(self, nodule: SceneNodule, **notes: Any) -> SceneNodule:
        """Sets any of `type`, `lobe`, `benign` and `comment`."""
        nodule = store.refreshed(nodule)
        return self._changed(
            store.change_edits(nodule, replace(nodule.edits, notes=replace(nodule.edits.notes, **notes)))
        )

    def setAxis(self, nodule: SceneNodule, kind: str, ends_mm: Sequence[Sequence[float]] | None) -> SceneNodule:
        """Places 'long', 'short', 'solid-long' or 'solid-short' by hand, until the mask changes. None resets it."""
        require_choice(kind, AXES)
        nodule = store.refreshed(nodule)
        if nodule.entry is None:
            raise InputError("nothing_left")
        dragged = {
            name: ends for name, ends in nodule.edits.dragged.items() if name in nodule.entry.dragged and name != kind
        }
        if ends_mm is not None:
            require_axis(Axis.between(*(checked_click(end).tolist() for end in ends_mm)), nodule.entry.nodule)
            dragged[kind] = [index_at(nodule.volumeNode, np.array(end, float)).tolist() for end in ends_mm]
        return self._changed(
            store.change_edits(nodule, replace(nodule.edits, dragged=dragged, dragged_key=nodule.mask.shape_key))
        )

    def study(self, volumeNode: Volume) -> Assessment:
        """Everything that a report says: entries, size bands, changes and the review."""
        return studies.study_of(volumeNode)

    def setSetting(self, volumeNode: Volume, setting: str | None) -> Assessment:
        """'incidental' for Fleischner's size bands, 'screening' for those of Lung-RADS, or None."""
        return self._store(volumeNode, replace(self.study(volumeNode), setting=setting))

    def compare(
        self, volumeNode: Volume, priorNode: Volume, intervalDays: float | None = None, samePatient: bool = False
    ) -> Assessment:
        """Proposes each nodule's counterpart, and adds those that were not listed yet to their CT."""
        return self._wait_for(
            self._editing(compare(self._outliner, volumeNode, priorNode, intervalDays, samePatient)), volumeNode
        )

    def startComparing(
        self,
        volumeNode: Volume,
        priorNode: Volume,
        intervalDays: float | None,
        samePatient: bool,
        onDone: Done[Assessment],
    ) -> None:
        self._start(
            self._editing(compare(self._outliner, volumeNode, priorNode, intervalDays, samePatient)), volumeNode, onDone
        )

    def priorNode(self, volumeNode: Volume) -> Volume | None:
        return studies.prior_of(volumeNode)

    def confirm(self, volumeNode: Volume, link: Match) -> Assessment:
        """`link` is one of `study(volumeNode).follow_up.links`."""
        study = self.study(volumeNode)
        studies.write_study(volumeNode, replace(study, follow_up=_follow_up(study).confirming(link)))
        studies.part_uids(volumeNode)
        return self._changed(self.study(volumeNode))

    def setCounterpart(self, nodule: SceneNodule, counterpart: SceneNodule | str) -> Assessment:
        """Confirms a nodule of the prior CT as its counterpart, or that it is 'new' or 'outside-prior'."""
        volume, study = nodule.volumeNode, self.study(nodule.volumeNode)
        entry = study.entry(nodule.segmentId)
        if isinstance(counterpart, str):
            return self.confirm(volume, _follow_up(study).unmatched(entry.key, counterpart))
        if counterpart.volumeNode is not self.priorNode(volume):
            raise InputError("no_comparison")
        prior = self.study(counterpart.volumeNode)
        return self.confirm(volume, link_to("matched", entry, prior, prior.entry(counterpart.segmentId)))

    def removeComparison(self, volumeNode: Volume) -> Assessment:
        studies.set_prior(volumeNode, None)
        return self._store(volumeNode, replace(self.study(volumeNode), follow_up=None))

    def showSideBySide(self, volumeNode: Volume, link: Match) -> None:
        if (prior := self.priorNode(volumeNode)) is None:
            raise InputError("removed")

        def side(volume: Volume, key: str | None) -> side_by_side.Side:
            return volume, self.study(volume).entry(key).nodule.long_axis.middle_mm if key else link.place_mm

        side_by_side.show(side(volumeNode, link.current), side(prior, link.prior))

    def markReviewed(self, volumeNode: Volume, name: str, organisation: str = "") -> Assessment:
        """Any later edit makes the results a draft again."""
        return self._store(volumeNode, self.study(volumeNode).reviewed_by(name, organisation))

    def jumpToNodule(self, nodule: SceneNodule) -> None:
        """Centres the slice views on the section that was measured."""
        jump_to(nodule.measurements.long_axis.middle_mm if nodule.measurements else nodule.click_mm)

    def showOnlyNodulesOf(self, volumeNode: Volume) -> None:
        """Another CT's outlines, drawn over this one, would look like wrong results."""
        side_by_side.leave()
        for volume, node in store.all_segmentations():
            node.SetDisplayVisibility(volume is volumeNode)

    def exportCsv(self, volumeNode: Volume, path: PathLike) -> None:
        write_csv(Path(path), nodule_rows(self.study(volumeNode)))

    def exportReport(self, volumeNode: Volume, path: PathLike) -> None:
        """A printable HTML page."""
        write_report(Path(path), self.study(volumeNode))

    def exportDicom(self, volumeNode: Volume, folder: PathLike) -> None:
        """Writes seg.dcm and sr.dcm, neither of which may exist yet."""
        from ctassist.nodule.export.structured_report import SEG_FILE, SR_FILE, write_dicom  # highdicom takes a second.

        study, target = self.study(volumeNode), Path(folder)
        if taken := next((path for path in (target / SEG_FILE, target / SR_FILE) if path.exists()), None):
            raise InputError("exists", path=str(taken))
        slices = dicom_slices(
            volumeNode, {k for entry in study.entries for k in entry.nodule.mask.indices[:, 0].tolist()}
        )
        segmentation, segments = store.segmentation_for(volumeNode).GetSegmentation(), {}
        for entry in study.entries:
            segment = nodule_segment(entry.name, 1, entry.nodule.mask, entry.side, entry.notes.lobe)
            segments[entry.key] = replace(segment, colour=segmentation.GetSegment(entry.key).GetColor())
        target.mkdir(parents=True, exist_ok=True)
        write_dicom(target, study, slices, segments)

    def close(self) -> None:
        """Ends the worker process and stops following edits."""
        self._watcher.close()
        self._drags.removeObservers()
        super().close()

    def _correct(self, nodule: SceneNodule, change: outlining.Change) -> SceneNodule:
        return self._wait_for(self._editing(self._outliner.correct(nodule, change)), nodule.volumeNode)

    def _editing(self, job: Job[Any]) -> Job[Any]:
        result = yield from job
        self._watcher.watch()
        self._drags.watch()
        studies.drop_stale_reviews()
        return result

    def _store(self, volume: Volume, study: Assessment) -> Assessment:
        studies.write_study(volume, study)
        return self._changed(study)

    def _changed(self, result: Any) -> Any:
        self._drags.watch()
        studies.drop_stale_reviews()
        self.onChanged()
        return result

    def _dragged(self, node: slicer.vtkMRMLSegmentationNode, segment_id: str, kind: str, ends_mm: np.ndarray) -> None:
        volume = node.GetNodeReference(store.CT_ROLE)
        # A refused axis springs back.
        with contextlib.suppress(InputError, StopIteration):
            self.setAxis(next(n for n in self.nodules(volume) if n.segmentId == segment_id), kind, ends_mm.tolist())

    def _scene_changed(self) -> None:
        remove_orphaned_axes()
        for volume, _ in store.all_segmentations():
            store.nodules_of(volume)
        self._changed(None)


def _follow_up(study: Assessment) -> FollowUp:
    if study.follow_up is None:
        raise InputError("no_comparison")
    return study.follow_up
