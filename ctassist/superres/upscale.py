"""Upscaling from Python: into memory, or streamed to disk."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ctassist.io import open_dicom, read_scan
from ctassist.io.images.streamed import open_image
from ctassist.scan import Scan, Slices
from ctassist.scan.hounsfield import require_hounsfield
from ctassist.superres.crop import box_between
from ctassist.superres.job import Progress, no_progress, upscale_into_file, upscale_into_memory
from ctassist.superres.mode import UpscalingRequest, request_of, require_thickness
from ctassist.superres.output.writer import wants_dicom
from ctassist.superres.task import Task, installed_memory, slice_axis_first, slices_of
from ctassist.worker.job import run_job

if TYPE_CHECKING:
    from ctassist.io import ScanLike

PathLike = str | os.PathLike[str]


def upscale(
    scan: "ScanLike",
    scale: int | None = None,
    *,
    through_plane: bool = False,
    slice_mm: float | None = None,
    pixel_mm: float | None = None,
    isotropic: bool = False,
    thickness_mm: float | None = None,
    crop: ArrayLike | None = None,
    weights: PathLike | None = None,
) -> Scan:
    """Makes a CT's slices thinner or its pixels finer. The result is not for measurement or dose calculation.

    Args:
        scan: Anything that `read_scan` takes.
        scale: In place of a spacing: 2, 4 or 8 for pixels; 2 or 4 for slices. For pixels it runs a network that
            undoes a bicubic reduction. With neither, the network for native scans halves the pixels.
        through_plane: `scale` divides the slices, and not the pixels.
        slice_mm: The slices' new spacing, down to an eighth of their own.
        pixel_mm: The pixels' new width, likewise.
        isotropic: Spaces the slices as finely as the pixels, or else at an eighth of their own spacing.
        thickness_mm: How thick the scan's slices are. The default is DICOM's Slice Thickness, or else their spacing.
        crop: Two opposite corners of the part to upscale, in RAS mm.
        weights: A file from `ctassist train upscale`, in place of the shipped one.

    Returns:
        A scan of whole HU over the same extent, marked as upscaled.

    Raises:
        InputError: The scan cannot be upscaled, or the result would not fit in memory; see `upscale_to_disk`.

    Example:
        >>> image = upscale("chest.nrrd", slice_mm=1).to_sitk()
    """
    request = request_of(scale, through_plane, slice_mm, pixel_mm, isotropic)
    slices = None if isinstance(scan, Scan) else open_dicom(scan)
    whole = read_scan(slices or scan)
    if slices and slices.is_even and thickness_mm is None:
        thickness_mm = slices.thickness_mm
    task = Task(_chosen(slices_of(whole), thickness_mm, crop), request, whole.resampled)
    upscaled, _weights_name = run_job(upscale_into_memory(task, _path(weights), installed_memory()))
    return upscaled


def upscale_to_disk(
    scan: "ScanLike",
    output: PathLike,
    scale: int | None = None,
    *,
    through_plane: bool = False,
    slice_mm: float | None = None,
    pixel_mm: float | None = None,
    isotropic: bool = False,
    thickness_mm: float | None = None,
    crop: ArrayLike | None = None,
    weights: PathLike | None = None,
    progress: Progress = no_progress,
) -> Task:
    """Upscales as `upscale` does, but holds only a few slices at a time.

    Args:
        output: A new .nrrd, .nii or .nii.gz file. Any other name is a new folder for a DICOM series.
        progress: Called with how many of the scan's slices are done, and how many it has.

    Returns:
        What was done; its `layout.shape` is the result's size.

    Example:
        >>> upscale_to_disk("dicom/", "thin.nii.gz", slice_mm=1)
    """
    path = Path(output).expanduser()
    task = plan_output(scan, request_of(scale, through_plane, slice_mm, pixel_mm, isotropic), path, thickness_mm, crop)
    run_job(upscale_into_file(task, path, _path(weights), progress))
    return task


def plan_output(
    scan: "ScanLike",
    request: UpscalingRequest,
    path: Path,
    thickness_mm: float | None = None,
    crop: ArrayLike | None = None,
) -> Task:
    """Plans upscaling into `path`. The source is read slice by slice, unless it must be resampled or turned first."""
    slices = open_dicom(scan)
    if slices is not None:
        require_hounsfield(slices.read(slices.shape[0] // 2))
        slices = _chosen(slices, thickness_mm, crop)
        return Task(slices, request) if wants_dicom(path) else Task.for_image_file(slices, request)
    slices = open_image(Path(scan).expanduser()) if isinstance(scan, str | os.PathLike) else None
    if slices is not None and slice_axis_first(slices.grid).order[0] == 0:
        return Task(_chosen(slices, thickness_mm, crop), request)
    whole = read_scan(scan)
    return Task(_chosen(slices_of(whole), thickness_mm, crop), request, whole.resampled)


def _chosen(slices: Slices, thickness_mm: float | None, crop: ArrayLike | None) -> Slices:
    if thickness_mm is not None:
        require_thickness(thickness_mm)
        slices = replace(slices, thickness_mm=thickness_mm)
    return slices if crop is None else slices.crop(box_between(crop, slices))


def _path(weights: PathLike | None) -> Path | None:
    return None if weights is None else Path(weights).expanduser()
