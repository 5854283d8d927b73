"""The upscaling job: into memory, or streamed to disk."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ctassist.io.read import ScanLike, open_dicom, read_scan
from ctassist.scan.scan import Scan, require_hounsfield
from ctassist.superres.mode import Mode
from ctassist.superres.task import Task, installed_memory
from ctassist.superres.volume import volume_writer, wants_dicom

PathLike = str | os.PathLike[str]


def upscale(scan: ScanLike, scale: int = 2, *, through_plane: bool = False, weights: PathLike | None = None) -> Scan:
    """Divides each pixel by 2, 4 or 8, or with `through_plane` each slice by 2 or 4. The result is whole HU.

    Raises `InputError` if the result would not fit in memory; `upscale_to_disk` has no such limit.
    `weights` is a file from `ctassist train upscale`, to use in place of the shipped one.
    """
    from ctassist.superres.model import load_model  # Imports torch, which takes seconds.

    mode, scan = Mode(scale, through_plane), read_scan(scan)
    task = Task.on_grid(scan, mode)
    task.require_memory(installed_memory())
    model = load_model(mode, None if weights is None else Path(weights))
    hu = np.empty(task.layout.shape, np.int16)
    for part, slices in zip(np.split(hu, task.source.shape[0]), model.stream(task.contexts()), strict=True):
        part[:] = slices
    return Scan(hu, task.layout.grid, scan.resampled, upscaling=task.upscaling)


def upscale_to_disk(
    scan: ScanLike,
    output: PathLike,
    scale: int = 2,
    *,
    through_plane: bool = False,
    weights: PathLike | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Task:
    """As `upscale`, one slice at a time, into a .nrrd, .nii or .nii.gz file, or else a new DICOM folder."""
    from ctassist.superres.model import load_model

    mode, path = Mode(scale, through_plane), Path(output).expanduser()
    source = open_dicom(scan)
    if source is None or not (wants_dicom(path) or source.is_regular):
        task = Task.on_grid(read_scan(source or scan), mode)
    else:
        require_hounsfield(source.read(source.shape[0] // 2))
        task = Task(source, mode)
    model = load_model(mode, None if weights is None else Path(weights))
    with volume_writer(path, task, model.name) as write:
        for done, slices in enumerate(model.stream(task.contexts()), start=1):
            write(slices)
            progress(done, task.source.shape[0])
    return task
