"""The module's logic. It opens no dialog and works without the panel."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import slicer

from ctassist.scan import Box, Scan
from ctassist.superres.job import upscale_into_file, upscale_into_memory
from ctassist.superres.mode import UpscalingRequest, request_of
from ctassist.superres.model import networks_for, seconds_per_voxel, warm_up, weights_name
from ctassist.superres.output.writer import wants_dicom
from ctassist.superres.preview import Preview, make_preview
from ctassist.superres.steps import Steps
from ctassist.superres.task import Task, require_even
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.sources import UPSCALED_FROM_ROLE, UPSCALING_ATTRIBUTE, dicom_slices, slice_thickness_mm, upscaling_of
from CTAssistLib.views import viewed_point, window_of
from CTAssistLib.volumes import add_volume, index_at, local_grid, world_slices
from CTSuperResLib.region import roi_box

WEIGHTS_ATTRIBUTE = "CTAssist.Weights"

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Roi: TypeAlias = slicer.vtkMRMLMarkupsROINode
PathLike = str | os.PathLike[str]


class CTSuperResLogic(WorkerLogic):
    WARM_UP = warm_up
    NAME_WEIGHTS = weights_name

    def upscale(
        self,
        volumeNode: Volume,
        scale: int | None = None,
        throughPlane: bool = False,
        roiNode: Roi | None = None,
        path: PathLike | None = None,
        *,
        sliceMm: float | None = None,
        pixelMm: float | None = None,
        isotropic: bool = False,
    ) -> Volume | Path:
        """Makes a CT's pixels finer or its slices thinner.

        Args:
            volumeNode: The CT.
            scale: In place of a spacing: 2, 4 or 8 for pixels; 2 or 4 for slices. For pixels it runs a network that
                undoes a bicubic reduction. With neither, the network for native scans halves the pixels.
            throughPlane: `scale` divides the slices, and not the pixels.
            roiNode: Upscales only the voxels in this box.
            path: A new .nrrd, .nii or .nii.gz file, or a new folder for DICOM, in place of a new volume.
            sliceMm: The slices' new spacing.
            pixelMm: The pixels' new width.
            isotropic: Spaces the slices as finely as the pixels.

        Returns:
            The new volume node, or `path`.

        Example:
            >>> thin = logic.upscale(volumeNode, sliceMm=1)
        """
        request = request_of(scale, throughPlane, sliceMm, pixelMm, isotropic)
        return self._wait_for(self._upscale(volumeNode, request, roiNode, path), volumeNode)

    def startUpscaling(
        self,
        volumeNode: Volume,
        request: UpscalingRequest,
        roiNode: Roi | None,
        path: PathLike | None,
        onDone: Done[Volume | Path],
    ) -> None:
        """As `upscale`, but returns at once; `onDone(result, error)` gets one or the other."""
        self._start(self._upscale(volumeNode, request, roiNode, path), volumeNode, onDone)

    def startPreview(self, volumeNode: Volume, request: UpscalingRequest, onDone: Done[Preview]) -> None:
        """Upscales a small part in the middle of the red view."""
        centre_mm = viewed_point()
        if centre_mm is not None:
            centre_mm = local_grid(volumeNode).to_ras(index_at(volumeNode, centre_mm))
        self._start(make_preview(self.plan(volumeNode, request), self.weights, centre_mm), volumeNode, onDone)

    def plan(self, volumeNode: Volume, request: UpscalingRequest, roiNode: Roi | None = None) -> Task:
        """Plans a new volume, in the CT's own coordinates. Its `layout` and `output_bytes` give the result's size."""
        return _task(volumeNode, request, roi_box(volumeNode, roiNode))

    def results(self, volumeNode: Volume) -> list[Volume]:
        """Lists the volumes that were upscaled from this CT, oldest first."""
        volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        return [volume for volume in volumes if volume.GetNodeReference(UPSCALED_FROM_ROLE) is volumeNode]

    def measureSpeed(self, steps: Steps, onMeasured: Callable[[float], None]) -> None:
        """Measures the seconds that an input voxel takes on this computer now, and calls `onMeasured` with them."""

        def reply(seconds: float, error: Exception | None) -> None:
            if error is None:
                onMeasured(seconds)

        self.prepare()
        self.worker.submit(partial(seconds_per_voxel, steps, self.weights), reply, self)

    def nameNetworks(self, steps: Steps, onNamed: Done[list[tuple[str, str]]]) -> None:
        """Calls `onNamed(networks, error)` with the title and the file's name of each network that would run."""
        self.prepare()
        self.worker.submit(partial(networks_for, steps, self.weights), onNamed, self)

    def availableMemory(self) -> float:
        """Returns the free memory in bytes."""
        system = slicer.vtkSystemInformation()
        system.RunMemoryCheck()
        return float(system.GetAvailablePhysicalMemory() * 2**20)

    def _upscale(
        self, volume: Volume, request: UpscalingRequest, roi: Roi | None, path: PathLike | None
    ) -> Job[Volume | Path]:
        box = roi_box(volume, roi)
        if path is not None:
            target = Path(path).expanduser()
            task = _task_for_disk(volume, request, box, target)
            yield from upscale_into_file(task, target, self.weights, self.progressed.emit)
            return target
        task = _task(volume, request, box)
        scan, weights = yield from upscale_into_memory(task, self.weights, self.availableMemory(), self.progressed.emit)
        return _add_result(scan, weights, volume, request)


def _add_result(scan: Scan, weights: str, source: Volume, request: UpscalingRequest) -> Volume:
    # Not translated: a file that Slicer saves under this name is known by it as upscaled.
    result = add_volume(scan.hu, scan.grid, f"{source.GetName()} CTAssist AI-upscaled {request.tag}", source)
    result.SetAttribute(UPSCALING_ATTRIBUTE, str(scan.upscaling))
    tie_to_original(result, source, weights)
    return result


def tie_to_original(result: Volume, source: Volume, weights: str) -> None:
    result.SetAttribute(WEIGHTS_ATTRIBUTE, weights)
    result.SetNodeReferenceID(UPSCALED_FROM_ROLE, source.GetID())
    window_hu = window_of(source)
    if window_hu:
        result.GetDisplayNode().SetAutoWindowLevel(False)
        result.GetDisplayNode().SetWindowLevelMinMax(*window_hu)


def _task(volume: Volume, request: UpscalingRequest, box: Box) -> Task:
    """Plans in the volume's own coordinates, for a result that shares its transform."""
    slices = world_slices(volume, rigid_only=False).crop(box)
    scan = Scan(slicer.util.arrayFromVolume(volume)[box], local_grid(volume).crop(box), upscaling=upscaling_of(volume))
    task = Task.on_grid(scan, request, slice_thickness_mm(volume))
    if task.steps.thinner:
        # Slicer shows an uneven series on an even grid, under a transform.
        require_even(slices)
    return task


def _task_for_disk(volume: Volume, request: UpscalingRequest, box: Box, path: Path) -> Task:
    """Plans in world coordinates, since a file has no transform; for DICOM, in those of the source series."""
    if wants_dicom(path):
        return Task(dicom_slices(volume, {box[0].start, (box[0].start + box[0].stop) // 2}).crop(box), request)
    if volume.GetParentTransformNode() is None and local_grid(volume).is_orthogonal:
        return _task(volume, request, box)
    slices = world_slices(volume, rigid_only=True).crop(box)
    return Task.for_image_file(replace(slices, thickness_mm=slice_thickness_mm(volume) or slices.thickness_mm), request)
