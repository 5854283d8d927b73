"""The table of the jobs that a batch can run. A new job is a new row here."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.jobs import nodule_case, optic_case, upscale_case
from ctassist.batch.output.outcome import Listing, Outcome
from ctassist.batch.settings import JobName, Settings
from ctassist.errors import InputError
from ctassist.io import ScanLike
from ctassist.io.results_folder import ResultsFolder, ResultsState
from ctassist.io.table import Row
from ctassist.nodule.export import folder as nodule_writing
from ctassist.nodule.export import read_folder as nodule_reading
from ctassist.nodule.export.prior_folder import has_prior_changed
from ctassist.optic.export import folder as optic_writing
from ctassist.optic.export import read_folder as optic_reading
from ctassist.scan import Scan


@dataclass(frozen=True)
class CaseReader:
    """How to read a case's folder after someone has worked on it."""

    table: str
    """The name of its table."""
    results: Callable[[Path], ResultsFolder]
    refresh: Callable[[Path, Scan], list[str]]
    """Makes the exports anew, if the masks were edited since."""
    withdraw: Callable[[Path], list[str]]
    measure: Callable[[Path, Scan], Listing]
    """Measures the masks as they are now."""
    rows_without_findings: Callable[[Path], list[Row]] = lambda folder: []
    """What stands in results.csv for a signed case whose own table has no rows."""
    has_prior_changed: Callable[[Path], bool] = lambda folder: False
    doubts_in: Callable[[Sequence[Row]], tuple[str, ...]] | None = None
    """Words the doubts of a case from its table, without its CT."""

    def is_signed(self, folder: Path) -> bool:
        return self.results(folder).state() is ResultsState.REVIEWED

    def withdraw_outdated(self, folder: Path) -> None:
        """Takes out exports that lag behind their masks, when the CT is not at hand. A damaged folder is left alone."""
        with contextlib.suppress(InputError):
            if self.results(folder).holds_results() and not self.results(folder).is_as_written():
                self.withdraw(folder)


@dataclass(frozen=True)
class BatchJob:
    options: tuple[str, ...]
    """The settings, other than the weights, that change its results."""
    weights_name: Callable[[Settings], str]
    """Loads the weights, and returns the name that results record."""
    run: Callable[[Case, ScanLike, Settings, Path], Outcome]
    """Writes one case's results into an empty folder."""
    case_reader: CaseReader | None = None
    """None for a job whose results nobody edits."""
    takes_clicks: bool = False
    takes_mr: bool = False
    """A table may give each case's MR, and the place of its chiasm."""


JOBS = {
    JobName.NODULE: BatchJob(
        ("force", "find", "finder_weights"),
        nodule_case.weights_name,
        nodule_case.run,
        CaseReader(
            nodule_reading.TABLE,
            nodule_reading.results_folder,
            nodule_writing.refresh_results,
            nodule_writing.withdraw_exports,
            nodule_case.measure,
            nodule_case.rows_without_nodules,
            has_prior_changed,
        ),
        takes_clicks=True,
    ),
    JobName.OPTIC: BatchJob(
        ("organs", "prv_mm", "prv_rounding", "preferences", "dsrf_only", "same_patient"),
        optic_case.weights_name,
        optic_case.run,
        CaseReader(
            optic_reading.TABLE,
            optic_reading.results_folder,
            optic_writing.refresh_contours,
            optic_writing.withdraw_exports,
            optic_case.measure,
            doubts_in=optic_case.doubts_in,
        ),
        takes_mr=True,
    ),
    JobName.UPSCALE: BatchJob(
        ("scale", "through_plane", "slice_mm", "pixel_mm", "isotropic", "thickness_mm", "format"),
        upscale_case.weights_name,
        upscale_case.run,
    ),
}


def case_reader_of(job: JobName) -> CaseReader:
    """Only for the nodule and optic jobs."""
    case_reader = JOBS[job].case_reader
    assert case_reader
    return case_reader
