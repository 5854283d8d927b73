"""The module's logic. It opens no dialog and works without the panel."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ctassist.errors import InputError
from ctassist.export.table import nodule_row, write_csv
from ctassist.nodule.region import Outline, Region, checked_click
from ctassist.scan.grid import as_point
from ctassist.scan.scan import require_hounsfield
from CTAssistLib import dependencies
from CTAssistLib.volumes import index_at, local_grid, scan_near
from CTAssistLib.worker import CancelledError, Worker
from LungNoduleSegLib import store
from LungNoduleSegLib.axis_lines import remove_orphaned_axes
from LungNoduleSegLib.store import SceneNodule
from LungNoduleSegLib.watcher import SceneWatcher

# A non-linear parent transform is approximated over this distance from the click.
FIT_REACH_MM = 8.0

Done = Callable[[SceneNodule | None, Exception | None], None]


class LungNoduleSegLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        self.deviceName: str | None = None
        """Where the network runs; None until `prepare` has loaded it."""
        self.pendingClicks = 0
        self.onChanged: Callable[[], None] = lambda: None
        """Called when the nodules, `deviceName` or `pendingClicks` may have changed."""
        self.onWorkerError: Callable[[Exception], None] = lambda error: None
        """Called when the worker dies, or fails to load the network."""
        self.worker = Worker(self._worker_died)
        self._watcher = SceneWatcher(self._scene_changed, self.cancel)

    def prepare(self) -> None:
        """Starts loading the network in the background, so that the first click need not wait for it."""
        if missing := dependencies.missing_packages():
            raise dependencies.SetUpError(
                _("Missing Python packages: {names}. Open the module's panel to install them.").format(
                    names=", ".join(missing)
                )
            )
        if self.worker.pid is None:
            self.worker.submit("ctassist.nodule.outline:warm_up", (), self._prepared)

    def segmentNodule(
        self, volumeNode: slicer.vtkMRMLScalarVolumeNode, click_mm: Sequence[float], force: bool = False
    ) -> SceneNodule:
        """Adds the nodule at a world RAS point and returns it. A nodule already listed is not added twice.

        Raises `ctassist.NoNoduleError` if the network sees none there, unless `force` is set.
        """
        replies: list[tuple[SceneNodule | None, Exception | None]] = []
        self.startNodule(volumeNode, click_mm, lambda *reply: replies.append(reply), force)
        while not replies:
            time.sleep(0.005)
            self.worker.poll()
            slicer.app.processEvents()
        nodule, error = replies[0]
        if error:
            raise error
        assert nodule
        return nodule

    def startNodule(
        self, volumeNode: slicer.vtkMRMLScalarVolumeNode, click_mm: Sequence[float], onDone: Done, force: bool = False
    ) -> None:
        """As `segmentNodule`, but returns at once; `onDone(nodule, error)` gets one or the other."""
        click = checked_click(click_mm)
        grid, index = local_grid(volumeNode), index_at(volumeNode, click)
        if not grid.contains(index):
            raise InputError("click_outside")
        scan = scan_near(volumeNode, grid.box_around(index, max(FIT_REACH_MM, grid.spacing_mm.max())))
        region = Region.around(scan, as_point(scan.grid.to_ras(index)))
        require_hounsfield(region.hu)
        image = volumeNode.GetImageData()

        def finish(outline: Outline, error: Exception | None) -> None:
            self.pendingClicks -= 1
            nodule = None
            try:
                if error:
                    raise error
                # A removed node keeps its ID, so only its scene tells that it is gone.
                if volumeNode.GetScene() is None or volumeNode.GetImageData() is not image:
                    raise CancelledError(_("The CT was removed or replaced."))
                outline.require_complete(scan)
                nodule = self._add(volumeNode, outline, click)
            except Exception as failure:
                error = failure
            self.onChanged()
            onDone(nodule, error)

        self.prepare()
        self.worker.submit("ctassist.nodule.outline:outline_nodule", (region, force), finish)
        self.pendingClicks += 1
        self.onChanged()

    def cancel(self) -> None:
        """Abandons the clicks that are under way."""
        if self.pendingClicks:
            self.deviceName = None
            self.worker.stop()
            self.prepare()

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
        point_mm = np.add(axis.start_mm, axis.end_mm) / 2 if axis else nodule.click_mm
        slicer.modules.markups.logic().JumpSlicesToLocation(*point_mm, True)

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
        self.deviceName = None
        self.worker.stop()

    def _add(self, volume: slicer.vtkMRMLScalarVolumeNode, outline: Outline, click_mm: np.ndarray) -> SceneNodule:
        listed = self.nodules(volume)
        mask = outline.mask.unclaimed(nodule.mask for nodule in listed)
        if mask is None:
            return max(listed, key=lambda nodule: outline.mask.shared_with(nodule.mask))
        segment_id = store.add_nodule(volume, replace(outline, mask=mask), as_point(click_mm))
        self._watcher.watch()
        return next(nodule for nodule in self.nodules(volume) if nodule.segmentId == segment_id)

    def _prepared(self, device_name: str | None, error: Exception | None) -> None:
        self.deviceName = device_name
        if error and not isinstance(error, CancelledError):
            self.onWorkerError(error)
        self.onChanged()

    def _worker_died(self, error: Exception) -> None:
        was_ready, self.deviceName = self.deviceName is not None, None
        # One that dies while starting would do so for ever; the next click tries again.
        if was_ready:
            self.prepare()
        self.onWorkerError(error)
        self.onChanged()

    def _scene_changed(self) -> None:
        remove_orphaned_axes()
        for volume, node in store.all_segmentations():
            store.list_nodules(volume, node)
        self.onChanged()
