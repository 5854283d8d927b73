"""Batches from Slicer's Python console. The work is done in a child process, and the scene is not touched."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from ctassist.batch import BatchResult
from ctassist.batch.cohort.case import Case
from ctassist.batch.settings import Settings, absolute
from ctassist.batch.steps import Progress, batch_steps
from ctassist.errors import InputError
from ctassist.inference.device import describe_device
from ctassist.io.dicom.read import open_files
from ctassist.io.tree import ScanSource, stem
from ctassist.io.zips import located
from ctassist.nodule.segmentation.region import checked_click
from ctassist.progress import ProgressBar
from ctassist.scan import Point, Scan
from ctassist.scan.grid import as_point
from ctassist.scan.hounsfield import require_hounsfield
from ctassist.scan.slices import POSITION_TOLERANCE_MM
from ctassist.scan.stack import stack_slices
from ctassist.worker.job import Job
from CTAssistLib.database import files_of_series
from CTAssistLib.logic import Done, WorkerLogic
from CTAssistLib.messages import describe_error
from CTAssistLib.nodes import Volume
from CTAssistLib.sources import dicom_files, dicom_source, dicom_value, slice_thickness_mm
from CTAssistLib.volumes import world_slices

Cases = str | os.PathLike[str] | Iterable[Any]


class Batch(WorkerLogic):
    """A running batch. `result` or `error` is set when it ends."""

    WARM_UP = describe_device
    ENDS_WITH_SCENE = False
    SHARES_WORKER = False

    def __init__(self) -> None:
        super().__init__()
        self.result: BatchResult | None = None
        self.error: Exception | None = None

    def cancel(self) -> None:
        """Stops the batch. Finished cases are kept, and the same call resumes."""
        self.close()

    def wait(self) -> BatchResult:
        """Returns the result once there is one. Slicer stays responsive meanwhile, and Esc or quitting cancels."""
        self._wait_until(lambda: bool(self.result or self.error))
        if self.error:
            raise self.error
        assert self.result
        return self.result

    def begin(self, job: Job[BatchResult], on_done: Done[BatchResult] | None) -> None:
        def done(result: BatchResult | None, error: Exception | None) -> None:
            self.result, self.error = result, error
            self.close()
            if error:
                print(f"CTAssist: {describe_error(error)}")
            elif result:
                print(*result.remarks, f"CTAssist: {result}", sep="\n")
            if on_done:
                on_done(result, error)

        try:
            self._start(job, None, done)
        except Exception:
            self.close()
            raise


def run_batch(job: str, cases: Cases, output: str | os.PathLike[str], **options: Any) -> BatchResult:
    """Runs one job over many scans, as `ctassist.run_batch` does, and waits for it.

    Args:
        job: 'nodule', 'optic' or 'upscale'.
        cases: A folder, a table, or a list of volume nodes, paths and Series Instance UIDs of the DICOM database.
            For nodules, each item of a list is a pair of that and a markups node or RAS points, unless
            `find` is set.
        output: A new folder, or that of an earlier batch of this job, which is then resumed.
        **options: Those of `ctassist.run_batch`, without `scheduler`.

    Example:
        >>> run_batch("nodule", [(getNode("CT"), getNode("F"))], "results").ok
        True
    """
    batch = start_batch(job, cases, output, **options)
    try:
        return batch.wait()
    finally:
        batch.close()


def start_batch(
    job: str,
    cases: Cases,
    output: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    on_done: Done[BatchResult] | None = None,
    **options: Any,
) -> Batch:
    """Starts what `run_batch` does, and returns at once."""
    settings, folder = Settings(job, **options), Path(output).expanduser().resolve()  # type: ignore[arg-type]
    progress = progress or ProgressBar("cases")
    if isinstance(cases, str | os.PathLike):
        steps = batch_steps(absolute(cases), settings, folder, progress)
    else:
        items = [item if isinstance(item, tuple | list) else (item, ()) for item in cases]
        if not items:
            raise InputError("no_cases", path="[]")
        listed = [_case_of(scan, clicks) for scan, clicks in items]
        steps = batch_steps(listed, settings, folder, progress, lambda index: _loaded(items[index][0], listed[index]))
    batch = Batch()
    batch.begin(steps, on_done)
    return batch


def listed_as(volume: Volume) -> str:
    """Returns what a batch knows a volume node by. Series of different patients often have one name."""
    return f"volume {volume.GetName()} {dicom_value(volume, 'SeriesInstanceUID')}".strip()


def _case_of(scan: Any, clicks: Any) -> Case:
    if isinstance(scan, slicer.vtkMRMLNode):
        case = Case(_source_of(scan), listed_as(scan), scan.GetName())
    elif isinstance(scan, str) and scan.replace(".", "").isdecimal():
        files = files_of_series(scan)
        if files:
            case = Case(ScanSource(files[0].parent, files, series_uid=scan), scan, scan)
        else:
            case = Case(None, scan, scan, refusal=InputError("not_in_database", uid=scan))
    else:
        path = located(Path(scan).expanduser().resolve())
        case = Case(ScanSource(path), path.as_posix(), f"{path.parent.name}_{stem(path)}")
    try:
        return replace(case, clicks=_points(clicks))
    except InputError as refusal:
        return replace(case, refusal=refusal)


def _points(clicks: Any) -> tuple[Point, ...]:
    if isinstance(clicks, slicer.vtkMRMLMarkupsNode):
        points = []
        for index in range(clicks.GetNumberOfControlPoints()):
            if clicks.GetNthControlPointPositionStatus(index) == clicks.PositionDefined:
                points.append(tuple(clicks.GetNthControlPointPositionWorld(index)))
    elif len(clicks) and isinstance(clicks[0], numbers.Real):
        points = [clicks]
    else:
        points = clicks
    return tuple(as_point(checked_click(point)) for point in points)


def _source_of(volume: Volume) -> ScanSource | None:
    """Returns a volume's files, if it still lies where they put it."""
    try:
        shown, files = world_slices(volume, rigid_only=True), dicom_files(volume)
        stored = open_files(list(dict.fromkeys(files))) if files else None
    except InputError:
        return None
    if stored:
        is_in_place = (
            stored.shape == shown.shape
            and np.allclose(stored.positions_mm, shown.positions_mm, 0, POSITION_TOLERANCE_MM)
            and np.allclose(stored.pixel_steps_mm, shown.pixel_steps_mm, 0, POSITION_TOLERANCE_MM / max(shown.size))
        )
        source = ScanSource(files[0].parent, tuple(dict.fromkeys(files)), series_uid=stored.series_uid)
        return source if is_in_place else None
    storage = volume.GetStorageNode()
    if storage and storage.GetFileName() and not volume.GetParentTransformNode() and not volume.GetModifiedSinceRead():
        return ScanSource(Path(storage.GetFullNameFromFileName()))
    return None


def _loaded(volume: Any, case: Case) -> Scan | None:
    """Returns a volume node's voxels, where the views show them.

    Returns None if the worker is to read files: those of a path or a UID, or the DICOM files of an unchanged volume,
    to which the results can then refer.
    """
    if not isinstance(volume, slicer.vtkMRMLNode):
        return None
    if volume.GetScene() is None:
        raise InputError("removed")
    slices = world_slices(volume, rigid_only=True)
    if case.source and case.source.files:
        try:
            dicom_source(volume, range(slices.shape[0]))
        except InputError:
            pass
        else:
            return None
    scan = stack_slices(replace(slices, thickness_mm=slice_thickness_mm(volume) or slices.thickness_mm))
    require_hounsfield(scan.hu)
    return scan
