"""Batches from Slicer's Python console. The work is done in a child process, and the scene is not touched."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer

from ctassist.batch.case import BatchResult, Case, Settings
from ctassist.batch.discovery import with_names
from ctassist.batch.job import Progress, batch_steps
from ctassist.batch.privacy import name_parts, with_safe_ids
from ctassist.errors import InputError
from ctassist.io.tree import ScanSource, stem
from ctassist.nodule.segmentation.region import checked_click
from ctassist.progress import ProgressBar
from ctassist.scan.grid import Point, as_point
from ctassist.scan.scan import Scan, require_hounsfield
from ctassist.scan.stack import stack_slices
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.messages import describe_error
from CTAssistLib.sources import dicom_value, slice_thickness_mm
from CTAssistLib.volumes import world_slices

PathLike = str | os.PathLike[str]
Cases = PathLike | Iterable[Any]


class Batch(WorkerLogic):
    """A running batch. `result` or `error` is set when it ends."""

    WARM_UP = "ctassist.inference.device:describe_device"
    ENDS_WITH_SCENE = False

    def __init__(self) -> None:
        super().__init__()
        self.result: BatchResult | None = None
        self.error: Exception | None = None

    def cancel(self) -> None:
        """Finished cases are kept, and the same call resumes."""
        self.close()

    def wait(self) -> BatchResult:
        """The application stays responsive meanwhile."""
        self._wait_until(lambda: bool(self.result or self.error))
        if self.result is None:
            raise self.error or RuntimeError
        return self.result

    def begin(self, job: Job[BatchResult], on_done: Done[BatchResult] | None) -> None:
        def done(result: BatchResult | None, error: Exception | None) -> None:
            self.result, self.error = result, error
            self.close()
            print(f"CTAssist: {describe_error(error) if error else result}")
            if on_done:
                on_done(result, error)

        try:
            self._start(job, None, done)
        except Exception:
            self.close()
            raise


def start_batch(
    job: str,
    cases: Cases,
    output: PathLike,
    *,
    progress: Progress | None = None,
    on_done: Done[BatchResult] | None = None,
    **options: Any,
) -> Batch:
    """As `run_batch`, but returns at once."""
    settings, folder = Settings(job, **options), Path(output).expanduser().resolve()
    source: Path | list[Case]
    hand_over: Callable[[int], Scan] | None = None
    if isinstance(cases, str | os.PathLike):
        source = Path(os.path.abspath(Path(cases).expanduser()))  # noqa: PTH100
    else:
        items = [item if isinstance(item, tuple | list) else (item, ()) for item in cases]
        if not items:
            raise InputError("no_cases", path="[]")
        source = with_safe_ids([_case(scan, clicks) for scan, clicks in items])
        hand_over = lambda index: _scan_of(items[index][0])  # noqa: E731
    batch = Batch()
    batch.begin(batch_steps(source, settings, folder, progress or ProgressBar("cases"), hand_over), on_done)
    return batch


def run_batch(job: str, cases: Cases, output: PathLike, **options: Any) -> BatchResult:
    """Runs 'nodule', 'optic' or 'upscale', as `ctassist.run_batch` does. The same call resumes it.

    `cases` is a folder, a table, or a list of volume nodes, paths and Series Instance UIDs of the DICOM
    database. For nodules, each item of a list is a pair of that and a markups node or RAS points.
    """
    batch = start_batch(job, cases, output, **options)
    try:
        return batch.wait()
    finally:
        batch.close()


def _case(scan: Any, clicks: Any) -> Case:
    if isinstance(scan, slicer.vtkMRMLNode):
        case = Case(scan.GetName(), None, names=name_parts(dicom_value(scan, "PatientName")))
    elif isinstance(scan, str) and scan.replace(".", "").isdecimal():
        files = tuple(map(Path, slicer.dicomDatabase.filesForSeries(scan)))
        found = (
            ScanSource(files[0], files)
            if files
            else ScanSource(Path(scan), refusal=InputError("not_in_database", uid=scan))
        )
        case = with_names(Case(scan, found))
    else:
        path = Path(scan).expanduser().resolve()
        case = with_names(Case(f"{path.parent.name}_{stem(path)}", ScanSource(path)))
    try:
        return replace(case, clicks=_points(clicks))
    except InputError as refusal:
        return replace(case, refusal=refusal)


def _points(clicks: Any) -> tuple[Point, ...]:
    if isinstance(clicks, slicer.vtkMRMLMarkupsNode):
        placed = (
            n
            for n in range(clicks.GetNumberOfControlPoints())
            if clicks.GetNthControlPointPositionStatus(n) == clicks.PositionDefined
        )
        clicks = [tuple(clicks.GetNthControlPointPositionWorld(n)) for n in placed]
    elif len(clicks) and isinstance(clicks[0], int | float):
        clicks = [clicks]
    return tuple(as_point(checked_click(click)) for click in clicks)


def _scan_of(volume: slicer.vtkMRMLScalarVolumeNode) -> Scan:
    """Where the views show it."""
    if volume.GetScene() is None:
        raise InputError("removed")
    slices = world_slices(volume, rigid_only=True)
    scan = stack_slices(replace(slices, thickness_mm=slice_thickness_mm(volume) or slices.thickness_mm))
    require_hounsfield(scan.hu)
    return scan
