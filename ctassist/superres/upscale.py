"""Upscaling from Python: into memory, or streamed to disk."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ctassist.io import open_dicom, read_scan
from ctassist.scan import Scan, require_hounsfield
from ctassist.superres.job import Progress, no_progress, upscale_into_file, upscale_into_memory
from ctassist.superres.mode import Mode
from ctassist.superres.task import Task, installed_memory
from ctassist.superres.volume import wants_dicom
from ctassist.worker.job import run_job

if TYPE_CHECKING:
    from ctassist.io import ScanLike

PathLike = str | os.PathLike[str]


def upscale(scan: "ScanLike", scale: int = 2, *, through_plane: bool = False, weights: PathLike | None = None) -> Scan:
    """Makes a CT's pixels finer or its slices thinner. The result is not for measurement or dose calculation.

    Args:
        scan: Anything that `read_scan` takes.
        scale: 2, 4 or 8 for pixels; 2 or 4 for slices.
        through_plane: Divides the slices, and not the pixels.
        weights: A file from `ctassist train upscale`, in place of the shipped one.

    Returns:
        A scan of whole HU over the same extent, marked as upscaled.

    Raises:
        InputError: The scan cannot be upscaled, or the result would not fit in memory; see `upscale_to_disk`.

    Example:
        >>> image = upscale("chest.nrrd", scale=2).to_sitk()
    """
    mode = Mode(scale, through_plane)
    task = Task.on_grid(read_scan(scan), mode)
    upscaled, _weights_name = run_job(upscale_into_memory(task, _path(weights), installed_memory()))
    return upscaled


def upscale_to_disk(
    scan: "ScanLike",
    output: PathLike,
    scale: int = 2,
    *,
    through_plane: bool = False,
    weights: PathLike | None = None,
    progress: Progress = no_progress,
) -> Task:
    """Upscales as `upscale` does, but holds only a few slices of the result at a time.

    Args:
        output: A new .nrrd, .nii or .nii.gz file. Any other name is a new folder for a DICOM series.
        progress: Called with how many of the scan's slices are done, and how many it has.

    Returns:
        What was done; its `layout.shape` is the result's size.

    Example:
        >>> upscale_to_disk("dicom/", "thin.nii.gz", scale=4, through_plane=True)
    """
    path = Path(output).expanduser()
    task = plan_output(scan, Mode(scale, through_plane), path)
    run_job(upscale_into_file(task, path, _path(weights), progress))
    return task


def plan_output(scan: "ScanLike", mode: Mode, path: Path) -> Task:
    """Plans upscaling into `path`. A DICOM source is read slice by slice, unless it must be resampled first."""
    slices = open_dicom(scan)
    if slices is None:
        return Task.on_grid(read_scan(scan), mode)
    require_hounsfield(slices.read(slices.shape[0] // 2))
    if wants_dicom(path):
        return Task(slices, mode)
    return Task.for_image_file(slices, mode)


def _path(weights: PathLike | None) -> Path | None:
    return None if weights is None else Path(weights).expanduser()
