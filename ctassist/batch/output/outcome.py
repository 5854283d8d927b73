"""What became of a case and of a whole batch, and how that is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ctassist.batch.output.notes import KEY, case_key
from ctassist.io.results_folder import ResultsState
from ctassist.io.table import Row
from ctassist.nodule.export.table import UNREVIEWED_CANDIDATE
from ctassist.optic.export.table import WITHHELD
from ctassist.records import ADDED, Format, Json
from ctassist.scan import Point


class Status(StrEnum):
    DONE = "done"
    INCOMPLETE = "incomplete"
    """Some click gave no nodule, a structure was withheld, or the MR was refused."""
    REFUSED = "refused"
    FAILED = "failed"
    SKIPPED = "skipped"
    """It is a label map, a scout or the like, and so no case."""


ReviewState = ResultsState


class Listing(NamedTuple):
    """What a case's results say: the rows of their table, and their doubts in words."""

    rows: Sequence[Row]
    doubts: tuple[str, ...]
    is_searched: bool = False
    second_thoughts: str = ""
    """Says so if today's rules would not give what was signed."""


@dataclass(frozen=True)
class Outcome:
    id: str
    status: Status
    message: str = ""
    rows: tuple[Row, ...] = ()
    doubts: tuple[str, ...] = ()
    """In words."""
    series_uid: str = ""
    device: str = ""
    key: str = ""
    """A hash of the input, the settings, the weights and the version. Empty if there are no results."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Each result's SHA-256."""
    clicks: tuple[Point, ...] = ()
    review: ReviewState = ReviewState.DRAFT
    reused: bool = False

    @property
    def unreviewed_candidates(self) -> int:
        return sum(map(is_candidate, self.rows))

    @property
    def is_amendment(self) -> bool:
        """Whether it was changed after it had been signed."""
        return any(row.get("amendment") for row in self.rows)

    @property
    def grounds_changed(self) -> bool:
        """Whether its prior was changed after it had been signed."""
        return any(row.get("grounds_changed") for row in self.rows)

    @property
    def search(self) -> str:
        """What became of the search's candidates, in words. Empty if the case was not searched."""
        return next((str(row["search"]) for row in self.rows if row.get("search")), "")

    @classmethod
    def from_json(cls, case_id: str, saved: Json) -> "Outcome":
        """Reads either version. In the first, only the rows hold the clicks."""
        clicks = [point for row in saved["rows"] if (point := point_in(row, "click"))]
        return FORMAT.from_json(cls, {"clicks": clicks, **saved}, id=case_id, reused=True)


FORMAT = Format(version=2, keys={Outcome: {"id": None, "review": ADDED, "reused": None}})
"""Of case.json, and of each outcome in batch.json."""


@dataclass(frozen=True)
class BatchResult:
    folder: Path
    outcomes: tuple[Outcome, ...] = field(repr=False)
    remarks: tuple[str, ...] = ()
    """What the run moved or copied to replaced/, and where its commissioning report is."""

    @property
    def ok(self) -> bool:
        """Whether every case is done."""
        return all(outcome.status in (Status.DONE, Status.SKIPPED) for outcome in self.outcomes)

    @property
    def rows(self) -> list[Row]:
        """The rows of results.csv."""
        rows: list[Row] = []
        for outcome in self.outcomes:
            row = {"case": outcome.id, "outcome": outcome.status.value, "message": outcome.message}
            if outcome.rows:  # The row of a refused click has an outcome and a message of its own.
                row |= {"outcome": Status.DONE.value, "message": ""}
            for own in outcome.rows or [{}]:
                if is_withheld(own):
                    own = {**own, "outcome": Status.INCOMPLETE.value, "message": outcome.message}
                rows.append({**row, "series_uid": outcome.series_uid, **own, KEY: case_key(outcome.id)})
        return rows

    def __str__(self) -> str:
        cases = [outcome for outcome in self.outcomes if outcome.status is not Status.SKIPPED]
        done = sum(outcome.status is Status.DONE for outcome in cases)
        doubtful = sum(bool(outcome.doubts) for outcome in cases)
        reused = sum(outcome.reused for outcome in cases)
        text = f"{done} of {len(cases)} cases done, {doubtful} doubtful, {reused} kept from an earlier run."
        reviewed = sum(outcome.review is not ReviewState.DRAFT for outcome in cases)
        if reviewed:
            text += f" Reviewed or edited: {reviewed}."
        if any(outcome.search for outcome in cases):
            text += f" Unreviewed candidates: {sum(outcome.unreviewed_candidates for outcome in cases)}."
        if len(cases) < len(self.outcomes):
            text += f" Skipped: {len(self.outcomes) - len(cases)}."
        return text


def is_candidate(row: Row) -> bool:
    return row.get("status") == UNREVIEWED_CANDIDATE


def is_withheld(row: Row) -> bool:
    return row.get("status") == WITHHELD


def point_in(row: Row, name: str) -> Point | None:
    """Returns a row's 'click' or 'centre', if it has one."""
    try:
        r, a, s = (float(str(row[f"{name}_{axis}_mm"])) for axis in "ras")
    except (KeyError, ValueError):
        return None
    return r, a, s


def refused_click_row(name: str, click_mm: Point, message: str) -> Row:
    place = {f"click_{axis}_mm": round(value, 2) for axis, value in zip("ras", click_mm, strict=True)}
    return {"outcome": Status.REFUSED.value, "message": message, "name": name, **place}
