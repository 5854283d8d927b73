"""The module's logic. It opens no dialog and works without the panel."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import slicer

from ctassist.io.picture import before_and_after
from ctassist.scan.grid import Box
from ctassist.scan.scan import require_hounsfield
from ctassist.scan.slices import Slices
from ctassist.scan.stack import stack_slices
from ctassist.superres.mode import Mode
from ctassist.superres.task import Task, slice_axis_first
from ctassist.superres.volume import volume_writer, wants_dicom
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.sources import UPSCALING_ATTRIBUTE, dicom_slices, upscaling_of
from CTAssistLib.volumes import add_volume, local_grid, world_slices
from CTSuperResLib.region import roi_box, viewed_box

WEIGHTS_ATTRIBUTE = "CTAssist.Weights"
PREVIEW_PIXELS = 240
PREVIEW_WINDOW_HU = (-1000.0, 400.0)

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Roi: TypeAlias = slicer.vtkMRMLMarkupsROINode


class CTSuperResLogic(WorkerLogic):
    WARM_UP = "ctassist.superres.model:warm_up"
    NAME_WEIGHTS = "ctassist.superres.model:weights_name"

    def upscale(
        self,
        volumeNode: Volume,
        scale: int = 2,
        throughPlane: bool = False,
        roiNode: Roi | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> Volume | Path:
        """Returns a new volume node; or with `path` streams to that .nrrd, .nii or .nii.gz file or DICOM folder."""
        return self._wait_for(self._upscale(volumeNode, Mode(scale, throughPlane), roiNode, path), volumeNode)

    def startUpscaling(
        self, volumeNode: Volume, mode: Mode, roiNode: Roi | None, path: str | None, onDone: Done[Volume | Path]
    ) -> None:
        """As `upscale`, but returns at once; `onDone(result, error)` gets one or the other."""
        self._start(self._upscale(volumeNode, mode, roiNode, path), volumeNode, onDone)

    def startPreview(self, volumeNode: Volume, mode: Mode, onDone: Done[np.ndarray]) -> None:
        """The middle of the red view before and after, as an RGB picture. For thinner slices, a plane across them."""
        self._start(self._preview(volumeNode, mode), volumeNode, onDone)

    def plan(self, volumeNode: Volume, mode: Mode, roiNode: Roi | None = None) -> Task:
        """In the volume's own coordinates. Its `layout.shape` and `output_bytes` give the result's size."""
        return _task(volumeNode, mode, roi_box(volumeNode, roiNode))

    def measureSpeed(self, mode: Mode, onMeasured: Callable[[float], None]) -> None:
        """`onMeasured` gets the seconds that an input voxel takes on this computer."""
        self.prepare()
        self.worker.submit(
            "ctassist.superres.model:seconds_per_voxel",
            (mode, self.weights),
            lambda seconds, error: None if error else onMeasured(seconds),
        )

    def availableMemory(self) -> float:
        system = slicer.vtkSystemInformation()
        system.RunMemoryCheck()
        return float(system.GetAvailablePhysicalMemory() * 2**20)

    def _upscale(
        self, volume: Volume, mode: Mode, roi: Roi | None, path: str | os.PathLike[str] | None
    ) -> Job[Volume | Path]:
        box = roi_box(volume, roi)
        require_hounsfield(slicer.util.arrayFromVolume(volume))
        task = _task(volume, mode, box) if path is None else _task_for_disk(volume, mode, box, Path(path))
        if path is None:
            task.require_memory(self.availableMemory())
        chosen = self.weights
        weights, group = yield "ctassist.superres.model:describe", (mode, chosen, int(np.prod(task.source.size)))
        if path is not None:
            with volume_writer(Path(path), task, weights) as write:
                yield from self._run(task, chosen, group, write)
            return Path(path)

        hu = np.empty(task.layout.shape, np.int16)
        parts = iter(np.split(hu, task.source.shape[0]))
        yield from self._run(task, chosen, group, lambda slices: np.copyto(next(parts), slices))
        # Not translated: Slicer's Save drops the mark from a file's header, and then only this name carries it.
        name = f"{volume.GetName()} CTAssist AI-upscaled {mode.job[-2:]}"
        result = add_volume(hu, task.layout.grid, name, volume)
        result.SetAttribute(UPSCALING_ATTRIBUTE, str(task.upscaling))
        result.SetAttribute(WEIGHTS_ATTRIBUTE, weights)
        if window := _window(volume):
            result.GetDisplayNode().SetAutoWindowLevel(False)
            result.GetDisplayNode().SetWindowLevelMinMax(*window)
        return result

    def _run(self, task: Task, weights: Path | None, group: int, write: Callable[[np.ndarray], object]) -> Job[None]:
        remaining, total = task.contexts(), task.source.shape[0]
        for done in range(0, total, group):
            self.onProgress(done, total)
            contexts = list(islice(remaining, group))
            slices = yield "ctassist.superres.model:upscale_contexts", (contexts, task.mode, weights)
            for part in np.split(slices, len(contexts)):
                write(part)

    def _preview(self, volume: Volume, mode: Mode) -> Job[np.ndarray]:
        grid = local_grid(volume)
        require_hounsfield(slicer.util.arrayFromVolume(volume))
        order = slice_axis_first(grid).order
        slice_mm, _row_mm, pixel_mm = grid.spacing_mm[list(order)]
        shape = (
            (max(round(96 * pixel_mm / slice_mm), 6), 25, 96) if mode.through_plane else (1, *[192 // mode.scale] * 2)
        )
        task = _task(volume, mode, viewed_box(volume, [shape[axis] for axis in np.argsort(order)]))
        after = yield "ctassist.superres.model:upscale_contexts", (list(task.contexts()), mode, self.weights)
        before = np.stack([task.source.read(k) for k in range(task.source.shape[0])])
        if mode.through_plane:
            before, after = (hu[:: -1 if task.source.normal[2] > 0 else 1, hu.shape[1] // 2] for hu in (before, after))
            height = before.shape[0] * slice_mm / pixel_mm
        else:
            before, after, height = before[0], after[0], before.shape[1]
        size = (PREVIEW_PIXELS, round(PREVIEW_PIXELS * min(height / before.shape[1], 2)))
        return before_and_after(before, after, _window(volume) or PREVIEW_WINDOW_HU, size)


def _window(volume: Volume) -> tuple[float, float] | None:
    display = volume.GetDisplayNode()
    return (display.GetWindowLevelMin(), display.GetWindowLevelMax()) if display else None


def _task(volume: Volume, mode: Mode, box: Box) -> Task:
    if mode.through_plane:
        # Slicer shows an uneven series on an even grid, under a transform that tells the truth.
        Task(world_slices(volume, rigid_only=False).crop(box), mode)
    grid = local_grid(volume)
    turn = slice_axis_first(grid)
    hu = turn.array(slicer.util.arrayFromVolume(volume)[box])
    return Task(Slices.of(hu, turn.grid(grid.crop(box)), upscaling_of(volume)), mode)


def _task_for_disk(volume: Volume, mode: Mode, box: Box, path: Path) -> Task:
    """A file has no parent transform, so it gets world coordinates; DICOM gets its source's."""
    if wants_dicom(path):
        return Task(dicom_slices(volume, {box[0].start, (box[0].start + box[0].stop) // 2}).crop(box), mode)
    if volume.GetParentTransformNode() is None:
        return _task(volume, mode, box)
    slices = world_slices(volume, rigid_only=True).crop(box)
    if slices.is_regular:
        return Task(slices, mode)
    return Task.on_grid(stack_slices(slices), mode)
