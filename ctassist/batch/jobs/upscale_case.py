"""The upscaling job on one case of a batch."""

from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.output.case_folder import OVERLAY
from ctassist.batch.output.outcome import Outcome, Status
from ctassist.batch.settings import Settings, VolumeFormat
from ctassist.io import ScanLike
from ctassist.io.picture import TILE, write_picture
from ctassist.io.table import Row
from ctassist.superres.job import upscale_into_file
from ctassist.superres.preview import make_preview
from ctassist.superres.steps import Steps
from ctassist.superres.task import NOTICE
from ctassist.superres.upscale import plan_output
from ctassist.worker.job import run_job


def weights_name(settings: Settings) -> str:
    from ctassist.superres.model import names_for

    return names_for(Steps.example(settings.request), settings.weights)


def run(case: Case, source: ScanLike, settings: Settings, folder: Path) -> Outcome:
    """Gives one row, and a picture of the scan's middle before and after."""
    name = "upscaled" if settings.format is VolumeFormat.DICOM else f"upscaled.{settings.format}"
    task = plan_output(source, settings.request, folder / name, settings.thickness_mm)
    weights = run_job(upscale_into_file(task, folder / name, settings.weights))
    write_picture(folder / OVERLAY, run_job(make_preview(task, settings.weights)).picture(TILE))
    row: Row = {
        "file": name,
        "size": " x ".join(map(str, task.layout.shape[::-1])),
        "resampled": "yes" if task.resampled else "no",
        "weights": weights,
        "status": "draft",
    }
    doubts = ("The scan was already AI-upscaled.",) if task.source.upscaling else ()
    return Outcome(case.id, Status.DONE, f"Left: original. Right: {NOTICE}", (row,), doubts)
