"""Going through a batch's cases one after another, and writing the decisions back to its summary."""

import contextlib
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctassist.batch.cohort.table import read_table, unguarded
from ctassist.batch.jobs.catalogue import JOBS, CaseReader, case_reader_of
from ctassist.batch.output.case_folder import CASES, record_digests
from ctassist.batch.output.case_ids import Link, read_case_paths
from ctassist.batch.output.outcome import BatchResult, Listing, Outcome, ReviewState, Status
from ctassist.batch.output.output_folder import holding
from ctassist.batch.output.record import BatchRecord, is_batch_folder, read_record
from ctassist.batch.output.summary import TABLE, write_summary
from ctassist.batch.output.transfers import transfer_alerts
from ctassist.batch.reviewed import after_review
from ctassist.batch.settings import JobName, absolute
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.results_folder import PRIOR
from ctassist.io.table import Row
from ctassist.optic.doubts import NOTICES, OPTIC_DOUBTS
from ctassist.scan import Scan

FIGURE_HEADINGS = (
    "_mm",
    "_mm3",
    "_hu",
    "_days",
    "_percent",
    "confidence",
    "_score",
    "_candidates",
    "rounds",
    "amendment",
)
NOT_MEASURED = "The masks were changed, and are not measured yet. Open the case, or run the batch again."
OF_EVERY_CASE = tuple(OPTIC_DOUBTS[notice] for notice in NOTICES)
UNREADABLE = "Its results were changed, and cannot be read. Opening the case says why."


@dataclass(frozen=True)
class WorklistCase:
    outcome: Outcome
    folder: Path = field(repr=False)
    """Its results. It does not exist if the batch refused the scan."""
    link: Link = field(repr=False)
    alerts: tuple[str, ...] = ()
    """What went wrong as it came over the network, or as its results were sent."""

    @property
    def id(self) -> str:
        return self.outcome.id

    @property
    def state(self) -> ReviewState | None:
        """None while it has no results."""
        has_results = self.outcome.status in (Status.DONE, Status.INCOMPLETE)
        return self.outcome.review if has_results else None

    @property
    def category(self) -> str:
        """The exam's Lung-RADS category. It is empty while a candidate is unreviewed, which could raise it."""
        return "" if self.outcome.unreviewed_candidates else self._highest("exam_category")

    @property
    def nodule_category(self) -> str:
        """Its most suspicious nodule's category, which an exam's category 0 does not tell."""
        return self._highest("category")

    @property
    def message(self) -> str:
        """The outcome's message, without what it says of every case."""
        message = self.outcome.message
        for notice in OF_EVERY_CASE:
            message = message.replace(notice, "")
        return " ".join(message.split())

    @property
    def scan_path(self) -> Path | None:
        """None if the batch took it from Slicer's scene, where it had no file."""
        return self.link.scan_path

    def read_scan(self) -> Scan:
        if self.scan_path is None:
            raise InputError("scan_in_scene")
        return read_scan(self.scan_path, self.link.series or None)

    def _highest(self, column: str) -> str:
        return max((str(row[column]) for row in self.outcome.rows if row.get(column)), default="")


class Worklist:
    """The cases of a finished nodule or optic batch, with the review state that their folders now show.

    Args:
        folder: The batch's output folder.

    Example:
        >>> worklist = Worklist("results")
        >>> case = worklist.next_case()
        >>> scan = case.read_scan()  # Review it, and save to case.folder.
        >>> worklist.write_back()
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = absolute(folder)
        self.cases: list[WorklistCase] = []
        """In the batch's order, without what it skipped."""
        self.job = JobName(self._read()[0].settings["job"])

    def case(self, case_id: str) -> WorklistCase:
        return {case.id: case for case in self.cases}[case_id]

    def next_case(self, after: str | None = None) -> WorklistCase | None:
        """Returns the next case that needs a reader, going round from the case `after`.

        That is one with results that are not signed off, or whose prior was changed after they were.
        """
        ids = [case.id for case in self.cases]
        start = ids.index(after) + 1 if after in ids else 0
        for case in self.cases[start:] + self.cases[:start]:
            is_settled = case.state is ReviewState.REVIEWED and not case.outcome.grounds_changed
            if case.id != after and case.state and not is_settled:
                return case
        return None

    def scan_key(self, case_id: str) -> str | None:
        """Identifies the CT that a case's results are now of. A listener or a new run may replace it."""
        return case_reader_of(self.job).results(self.folder / CASES / case_id).scan_key()

    def reload(self) -> None:
        """Takes in the cases that were added or changed since. It writes nothing."""
        self._read()

    def write_back(self) -> list[str]:
        """Brings each case's exports, `cases` and the summaries up to date with the cases' masks. Returns remarks.

        A case whose masks were edited in another program is measured on its CT, or else loses its exports.
        """
        with holding(self.folder):
            record, outcomes = self._read()
            outdated = [case for case in self.cases if NOT_MEASURED in case.outcome.message]
            for case in outdated:
                self._refresh(case)
            if outdated:
                record, outcomes = self._read()
            if outcomes == record.outcomes:
                return []
            return list(write_summary(BatchResult(self.folder, outcomes), record).remarks)

    def _refresh(self, case: WorklistCase) -> None:
        case_reader = case_reader_of(self.job)
        with contextlib.suppress(InputError):
            case_reader.refresh(case.folder, case.read_scan())
        case_reader.withdraw_outdated(case.folder)

    def _read(self) -> tuple[BatchRecord, tuple[Outcome, ...]]:
        record, outcomes = _finished(self.folder)
        case_reader = JOBS[JobName(record.settings["job"])].case_reader
        if case_reader is None:
            raise InputError("nothing_to_review", path=str(self.folder))
        outcomes = tuple(_as_now(outcome, self.folder / CASES / outcome.id, case_reader) for outcome in outcomes)
        self.cases = _listed(self.folder, outcomes)
        return record, outcomes


def cases_as_made(folder: Path) -> list[WorklistCase]:
    """Lists a batch's cases as its record has them. It also serves upscaled scans, which have no worklist."""
    return _listed(folder, _finished(folder)[1])


def require_job(folder: Path, job: str) -> None:
    """Refuses a batch of another job."""
    record = read_record(folder)
    if record and record.settings["job"] != job:
        raise InputError("batch_of_other_module", path=str(folder))


def _finished(folder: Path) -> tuple[BatchRecord, tuple[Outcome, ...]]:
    record = read_record(folder)
    if record is None:
        raise InputError("not_a_batch", path=str(folder))
    if record.outcomes is None:
        raise InputError("unfinished_batch", path=str(folder))
    return record, record.outcomes


def _listed(folder: Path, outcomes: tuple[Outcome, ...]) -> list[WorklistCase]:
    links = {link.id: link for link in read_case_paths(folder)} if outcomes else {}
    alerts, cases = transfer_alerts(folder, outcomes), []
    for outcome in outcomes:
        if outcome.status is not Status.SKIPPED:
            link = links.get(outcome.id, Link(outcome.id, "", "", ""))
            cases.append(WorklistCase(outcome, folder / CASES / outcome.id, link, alerts.get(outcome.id, ())))
    return cases


def batch_of(folder: Path) -> Path | None:
    """Returns the batch's output folder, if `folder` is one or is one of its cases."""
    folder = absolute(folder)
    batch = folder.parent.parent if folder.parent.name == CASES and not is_batch_folder(folder) else folder
    return batch if is_batch_folder(batch) else None


def update_batch_of(folder: Path) -> list[str]:
    """Brings a batch's summaries up to date after one of its cases was saved. Any other folder is left alone."""
    case = absolute(folder)
    batch = batch_of(case.parent if case.name == PRIOR else case)
    try:
        return Worklist(batch).write_back() if batch and batch != case else []
    except InputError as error:
        if error.kind in ("unfinished_batch", "nothing_to_review"):  # It has no summary of its cases.
            return []
        return [f"The batch's {TABLE} does not show this yet. {error}"]


def _as_now(outcome: Outcome, folder: Path, case_reader: CaseReader) -> Outcome:
    """Takes over the table of a case that someone has worked on. It reads no scan, so a long list opens quickly."""
    files, has_table = record_digests(folder), (folder / case_reader.table).is_file()
    is_listed = has_table and NOT_MEASURED not in outcome.message
    if not files or (files == outcome.files and (is_listed or outcome.status in (Status.REFUSED, Status.FAILED))):
        return outcome
    try:
        is_as_written = case_reader.results(folder).is_as_written()
        if is_as_written and files == outcome.files and not has_table:  # Someone only deleted it.
            return outcome
        if not (has_table and is_as_written):
            row = {"status": ReviewState.DRAFT.value, "message": NOT_MEASURED}
            now = after_review(outcome, Listing([row], ()), is_signed=False)
            return replace(now, files=files, message=f"{now.message} {NOT_MEASURED}".strip())
        rows, is_signed = read_rows(folder / case_reader.table), case_reader.is_signed(folder)
        rows = rows or case_reader.rows_without_findings(folder)
    except InputError:
        return replace(outcome, status=Status.FAILED, message=UNREADABLE, rows=(), doubts=(), files=files)
    doubts = () if outcome.review is ReviewState.REVIEWED else outcome.doubts
    if case_reader.doubts_in:
        doubts = case_reader.doubts_in(rows)
    return replace(after_review(outcome, Listing(rows, doubts), is_signed), files=files)


def read_rows(path: Path) -> list[Row]:
    """Reads a case's table. Figures become numbers again, as in the rows that the batch made."""
    table = read_table(path, ("name", "status"))
    rows: list[Row] = []
    for cells in table.rows.values():
        row: dict[str, str | float | None] = {}
        for heading, cell in zip(table.headings, cells, strict=False):
            is_figure = heading.endswith(FIGURE_HEADINGS) and re.fullmatch(r"-?(0|[1-9]\d*)([.,]\d+)?", cell)
            row[heading] = json.loads(cell.replace(",", ".")) if is_figure else unguarded(cell)
        rows.append(row)
    return rows
