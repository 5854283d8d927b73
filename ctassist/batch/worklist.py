"""Going through a batch's cases one after another, and writing the decisions back to its summary."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctassist.batch.case_folder import CASES, record_digests
from ctassist.batch.case_ids import Link, read_links
from ctassist.batch.jobs import JOBS, Review
from ctassist.batch.outcome import BatchResult, Listing, Outcome, ReviewState, Status, is_candidate
from ctassist.batch.output_folder import holding
from ctassist.batch.record import Record, is_batch_folder, read_record
from ctassist.batch.reviewed import after_review
from ctassist.batch.settings import JobName, absolute
from ctassist.batch.summary import write_table
from ctassist.batch.table import read_table, unguarded
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.table import Row
from ctassist.scan import Scan

FIGURE_HEADINGS = ("_mm", "_mm3", "_hu", "_days", "_percent", "confidence", "_score", "_candidates")
NOT_MEASURED = "The masks were changed since these figures were taken. Save the case, or run the batch again."


@dataclass(frozen=True)
class WorklistCase:
    outcome: Outcome
    folder: Path = field(repr=False)
    """Its results. It does not exist if the batch refused the scan."""
    link: Link = field(repr=False)

    @property
    def id(self) -> str:
        return self.outcome.id

    @property
    def state(self) -> ReviewState | None:
        """None while it has no results."""
        has_results = self.outcome.status in (Status.DONE, Status.INCOMPLETE)
        return self.outcome.review if has_results else None

    @property
    def scan_path(self) -> Path | None:
        """None if the batch took it from Slicer's scene, where it had no file."""
        return self.link.scan_path

    def read_scan(self) -> Scan:
        if self.scan_path is None:
            raise InputError("scan_in_scene")
        return read_scan(self.scan_path, self.link.series or None)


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
        """Returns the next case that has results and is not signed off, going round from the case `after`."""
        start = [case.id for case in self.cases].index(after) + 1 if after else 0
        for case in self.cases[start:] + self.cases[:start]:
            if case.id != after and case.state in (ReviewState.DRAFT, ReviewState.EDITED):
                return case
        return None

    def write_back(self) -> list[str]:
        """Brings `cases`, results.csv and batch.json up to date with the cases' folders. Returns remarks."""
        with holding(self.folder):
            record, outcomes = self._read()
            return write_table(BatchResult(self.folder, outcomes), record) if outcomes != record.outcomes else []

    def _read(self) -> tuple[Record, tuple[Outcome, ...]]:
        record = read_record(self.folder)
        if record is None:
            raise InputError("not_a_batch", path=str(self.folder))
        if record.outcomes is None:
            raise InputError("unfinished_batch", path=str(self.folder))
        review = JOBS[JobName(record.settings["job"])].review
        if review is None:
            raise InputError("nothing_to_review", path=str(self.folder))
        links = {link.id: link for link in read_links(self.folder)}
        outcomes = tuple(_as_now(outcome, self.folder / CASES / outcome.id, review) for outcome in record.outcomes)
        self.cases = [
            WorklistCase(outcome, self.folder / CASES / outcome.id, links.get(outcome.id, Link(outcome.id, "", "", "")))
            for outcome in outcomes
            if outcome.status is not Status.SKIPPED
        ]
        return record, outcomes


def batch_of(folder: Path) -> Path | None:
    """Returns the batch's output folder, if `folder` is one or is one of its cases."""
    folder = absolute(folder)
    batch = folder.parent.parent if folder.parent.name == CASES and not is_batch_folder(folder) else folder
    return batch if is_batch_folder(batch) else None


def _as_now(outcome: Outcome, folder: Path, review: Review) -> Outcome:
    """Takes over the table of a case that someone has worked on. It reads no scan, so a long list opens quickly."""
    files = record_digests(folder)
    if files == outcome.files or not (folder / review.table).is_file():
        return outcome
    try:
        rows, is_signed = _read_rows(folder / review.table), review.is_signed(folder)
        rows = rows or review.rows_without_findings(folder)
    except InputError:  # Opening the case says what is wrong with it.
        return outcome
    # Masks that were edited in another program leave the record and the table as they were.
    only_masks_differ = all(name.endswith(".seg.nrrd") for name, _ in files.items() ^ outcome.files.items())
    lost_sign_off = not is_signed and bool(rows) and all(row.get("status") == ReviewState.REVIEWED for row in rows)
    if lost_sign_off or (only_masks_differ and not is_signed):
        draft = {"status": ReviewState.DRAFT.value, "reviewer": None, "message": NOT_MEASURED}
        rows = [row if is_candidate(row) else {**row, **draft} for row in rows]
    return replace(after_review(outcome, Listing(rows, outcome.doubts), is_signed), files=files)


def _read_rows(path: Path) -> list[Row]:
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
