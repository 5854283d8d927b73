"""The upscaling job on one case of a batch."""

from pathlib import Path

import numpy as np

from ctassist.batch.case import Case
from ctassist.batch.case_folder import OVERLAY
from ctassist.batch.outcome import Outcome, Status
from ctassist.batch.settings import Settings, VolumeFormat
from ctassist.io import ScanLike
from ctassist.io.picture import TILE, before_and_after, write_picture
from ctassist.io.table import Row
from ctassist.superres.task import NOTICE
from ctassist.superres.upscale import upscale_to_disk

WINDOW_HU = (-1000.0, 400.0)
PREVIEW_PIXELS = 96


def weights_name(settings: Settings) -> str:
    from ctassist.superres.model import load_model

    return load_model(settings.mode, settings.weights).name


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives one row, and a picture of the scan's middle before and after."""
    from ctassist.superres.model import load_model

    name = "upscaled" if settings.format is VolumeFormat.DICOM else f"upscaled.{settings.format}"
    task = upscale_to_disk(
        source, folder / name, settings.scale, through_plane=settings.through_plane, weights=settings.weights
    )
    model = load_model(task.mode, settings.weights)
    box = [slice(max(n // 2 - PREVIEW_PIXELS // 2, 0), n // 2 + PREVIEW_PIXELS // 2) for n in task.source.size]
    count = task.source.shape[0]
    context = np.stack([task.source.read(k)[*box] for k in task.mode.context(count // 2, count)])
    before, after = context[len(context) // 2], model.upscale(context[None])[0]
    size = (TILE, round(TILE * len(before) / before.shape[1]))
    write_picture(folder / OVERLAY, before_and_after(before, after, WINDOW_HU, size))
    row: Row = {
        "file": name,
        "size": " x ".join(map(str, task.layout.shape[::-1])),
        "resampled": "yes" if task.resampled else "no",
        "weights": weights_name(settings),
        "status": "draft",
    }
    doubts = ("The scan was already AI-upscaled.",) if task.source.upscaling else ()
    return Outcome(case.id, Status.DONE, f"Left: original. Right: {NOTICE}", (row,), doubts)
