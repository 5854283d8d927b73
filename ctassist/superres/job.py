"""The upscaling job, which Slicer, the command line and batches all drive."""

import math
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from ctassist.scan import Scan
from ctassist.scan.watermark import write_watermark
from ctassist.superres.model import describe, upscale_sections
from ctassist.superres.output.writer import Write, volume_writer
from ctassist.superres.task import Task
from ctassist.worker.job import Job, in_worker

Progress = Callable[[int, int], None]
"""Takes how many source slices are done, and how many there are."""


def no_progress(done: int, total: int) -> None:
    """Shows nothing."""


def upscale_into_memory(
    task: Task, weights: Path | None, available_bytes: float, progress: Progress = no_progress
) -> Job[tuple[Scan, str]]:
    """Returns the upscaled scan, and the name of the weights that made it."""
    task.require_memory(available_bytes)
    name, at_once = yield from in_worker(describe, task.steps, weights, math.prod(task.source.size))
    hu = np.empty(task.layout.shape, np.int16)
    remaining = iter(hu)

    def write(slices: np.ndarray) -> None:
        for one in slices:
            next(remaining)[:] = one

    yield from _upscale(task, weights, at_once, write, progress)
    return Scan(hu, task.layout.grid, task.resampled, upscaling=task.upscaling), name


def upscale_into_file(task: Task, path: Path, weights: Path | None, progress: Progress = no_progress) -> Job[str]:
    """Writes a new image file or DICOM folder, a few slices at a time. Returns the name of the weights."""
    name, at_once = yield from in_worker(describe, task.steps, weights, math.prod(task.source.size))
    with volume_writer(path, task, name) as write:
        yield from _upscale(task, weights, at_once, write, progress)
    return name


def _upscale(task: Task, weights: Path | None, at_once: int, write: Write, progress: Progress) -> Job[None]:
    remaining, total = task.sections(), task.source.shape[0]
    done = 0
    progress(done, total)
    while done < total:
        sections = list(islice(remaining, at_once))
        upscaled = yield from in_worker(upscale_sections, sections, task.steps, weights)
        if done == 0:
            write_watermark(upscaled[0][0], task.upscaling)
        done += len(sections)
        if done == total:
            write_watermark(upscaled[-1][-1], task.upscaling)
        for slices in upscaled:
            write(slices)
        progress(done, total)
