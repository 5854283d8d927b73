"""The module's logic. It opens no dialog and works without the panel."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.export.table import nodule_row, write_csv
from ctassist.nodule.region import Outline, Region, checked_click
from ctassist.scan.grid import as_point
from ctassist.scan.scan import require_hounsfield
from CTAssistLib.logic import Done, Job, WorkerLogic
from CTAssistLib.views import jump_to
from CTAssistLib.volumes import index_at, local_grid, scan_near
from CTAssistLib.watcher import SceneWatcher
from LungNoduleSegLib import store
from LungNoduleSegLib.axis_lines import remove_orphaned_axes
from LungNoduleSegLib.store import SceneNodule

# A non-linear parent transform is approximated over this distance from the click.
FIT_REACH_MM = 8.0


class LungNoduleSegLogic(WorkerLogic):
    WARM_UP = "ctassist.nodule.outline:warm_up"

    def __init__(self) -> None:
        super().__init__()
        self._watcher = SceneWatcher(store.all_segmentations, self._scene_changed)

    def segmentNodule(
        self, volumeNode: slicer.vtkMRMLScalarVolumeNode, click_mm: Sequence[float], force: bool = False
    ) -> SceneNodule:
        """Adds the nodule at a world RAS point and returns it. A nodule already listed is not added twice.

        Raises `ctassist.NoNoduleError` if the network sees none there, unless `force` is set.
        """
        return self._wait_for(self._segment(volumeNode, click_mm, force), volumeNode)

    def startNodule(
        self,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        click_mm: Sequence[float],
        onDone: Done[SceneNodule],
        force: bool = False,
    ) -> None:
        """As `segmentNodule`, but returns at once; `onDone(nodule, error)` gets one or the other."""
        self._start(self._segment(volumeNode, click_mm, force), volumeNode, onDone)

    def segmentationNode(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
        return store.find_segmentation(volumeNode)

    def nodules(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> list[SceneNodule]:
        """The CT's nodules, measured as their masks are now."""
        node = store.find_segmentation(volumeNode)
        return store.list_nodules(volumeNode, node) if node else []

    def removeNodule(self, nodule: SceneNodule) -> None:
        nodule.segmentationNode.GetSegmentation().RemoveSegment(nodule.segmentId)
        self.nodules(nodule.volumeNode)
        self.onChanged()

    def jumpToNodule(self, nodule: SceneNodule) -> None:
        """Centres the slice views on the section that was measured."""
        axis = nodule.measurements.long_axis if nodule.measurements else None
        jump_to(np.add(axis.start_mm, axis.end_mm) / 2 if axis else nodule.click_mm)

    def showOnlyNodulesOf(self, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> None:
        """Another CT's outlines, drawn over this one, would look like wrong results."""
        for volume, node in store.all_segmentations():
            node.SetDisplayVisibility(volume is volumeNode)

    def exportCsv(self, volumeNode: slicer.vtkMRMLScalarVolumeNode, path: str | os.PathLike[str]) -> None:
        rows = [
            nodule_row(n.name, n.measurements, n.click_mm, n.doubts, n.edited, n.weights)
            for n in self.nodules(volumeNode)
            if n.measurements
        ]
        write_csv(Path(path), rows)

    def close(self) -> None:
        """Ends the worker process and stops following edits."""
        self._watcher.close()
        super().close()

    def _segment(
        self, volume: slicer.vtkMRMLScalarVolumeNode, click_mm: Sequence[float], force: bool
    ) -> Job[SceneNodule]:
        click = checked_click(click_mm)
        grid, index = local_grid(volume), index_at(volume, click)
        if not grid.contains(index):
            raise InputError("click_outside")
        scan = scan_near(volume, grid.box_around(index, max(FIT_REACH_MM, grid.spacing_mm.max())))
        region = Region.around(scan, as_point(scan.grid.to_ras(index)))
        require_hounsfield(region.hu)
        outline = yield "ctassist.nodule.outline:outline_nodule", (region, force)
        outline.require_complete(scan)
        return self._add(volume, replace(outline, doubts=outline.doubts_on(scan)), click)

    def _add(self, volume: slicer.vtkMRMLScalarVolumeNode, outline: Outline, click_mm: np.ndarray) -> SceneNodule:
        listed = self.nodules(volume)
        mask = outline.mask.unclaimed(nodule.mask for nodule in listed)
        if mask is None:
            return max(listed, key=lambda nodule: outline.mask.shared_with(nodule.mask))
        segment_id = store.add_nodule(volume, replace(outline, mask=mask), as_point(click_mm))
        self._watcher.watch()
        return next(nodule for nodule in self.nodules(volume) if nodule.segmentId == segment_id)

    def _scene_changed(self) -> None:
        remove_orphaned_axes()
        for volume, node in store.all_segmentations():
            store.list_nodules(volume, node)
        self.onChanged()
