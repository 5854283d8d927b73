"""What the report says of each result, case and run, and how that is stored."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.files import refusing_write_errors
from ctassist.records import Format, Json, Key
from ctassist.scan import Mask, Point

PAGE, FOLDER = "commissioning.html", "commissioning-scores"
RUNS = f"{FOLDER}/runs.json"
CLICK, SEARCH = "Click", "Search"


class Result(StrEnum):
    GIVEN = "given"
    """A contour was drawn, or the search found the nodule."""
    WITHHELD = "withheld"
    """A structure was left empty, a click was refused, or the search missed the nodule."""
    NO_RESULT = "no result"
    """The whole case was refused or failed."""
    NOT_SCORED = "not scored"
    """There is nothing sound to compare it with."""


@dataclass(frozen=True)
class Score:
    """One structure or nodule of a case."""

    group: str
    """A structure's TG-263 name, `CLICK` or `SEARCH`."""
    name: str
    """As in results.csv, where it has a row."""
    result: Result
    figures: Mapping[str, float] = field(default_factory=dict)
    """Those of `Agreement`, and a nodule's sizes. What the search looked for has `found`, which is 0 or 1."""
    doubts: tuple[str, ...] = ()
    """In words."""
    note: str = ""
    reference: str = ""
    """A hash of the reference's mask."""
    place_mm: Point | None = None
    """A nodule's click or, for the search, its centre."""

    @property
    def merit(self) -> float:
        """The one figure by which results are ranked and runs compared."""
        return self.figures["found" if self.group == SEARCH else "dice"]


@dataclass(frozen=True)
class ScoredCase:
    id: str
    scan: str = ""
    """Its `content_key`. Empty if it could not be read."""
    scores: tuple[Score, ...] = ()
    problem: str = ""
    """Why it has no scores, or no result to score."""
    unclicked: int = 0
    """The reference's nodules that had no click."""
    unmarked: int | None = None
    """The search's candidates on nothing that the reference marks. None if there was no search."""
    key: str = ""
    """Names the file that holds its pictures."""

    @property
    def is_in_figures(self) -> bool:
        return self.unmarked is not None or any(score.figures for score in self.scores)


@dataclass(frozen=True)
class Run:
    version: str
    weights: str
    started: str
    cases: tuple[ScoredCase, ...] = ()

    def is_made_by(self, other: "Run") -> bool:
        """Tells whether both are of one release and the same weights."""
        return (self.version, self.weights) == (other.version, other.weights)


def _figures_to_json(figures: Mapping[str, float]) -> Json:
    """JSON has no infinity, so such a distance is null."""
    return {name: None if math.isinf(value) else value for name, value in figures.items()}


def _figures_from_json(saved: Json) -> dict[str, float]:
    return {name: math.inf if value is None else float(value) for name, value in saved.items()}


FORMAT = Format(version=1, keys={Score: {"figures": Key(write=_figures_to_json, read=_figures_from_json)}})


def mask_key(mask: Mask) -> str:
    place = [int(value) for value in (*mask.start, *mask.voxels.shape)]
    return hashlib.sha256(str(place).encode() + np.packbits(mask.voxels).tobytes()).hexdigest()[:12]


def write_runs(output: Path, run: Run, earlier: Run | None) -> None:
    _write(output / RUNS, {"run": run, "earlier": earlier})


def read_runs(output: Path) -> tuple[Run | None, Run | None]:
    """Returns the last run that was scored in a folder, and the one that it was compared with."""
    path = output / RUNS
    if not path.is_file():
        return None, None
    with FORMAT.reading(path.read_bytes(), path) as saved:
        return FORMAT.from_json(Run, saved["run"]), saved["earlier"] and FORMAT.from_json(Run, saved["earlier"])


def write_case(output: Path, case: ScoredCase, pictures: list[str]) -> None:
    """`pictures` has a data address for each score, or an empty one."""
    _write(output / FOLDER / f"{case.key}.json", {"case": case, "pictures": pictures})


def read_case(output: Path, key: str) -> tuple[ScoredCase, list[str]] | None:
    """Returns None if the case has yet to be scored, or its file is damaged."""
    path = output / FOLDER / f"{key}.json"
    try:
        with FORMAT.reading(path.read_bytes(), path) as saved:
            return FORMAT.from_json(ScoredCase, saved["case"]), list(saved["pictures"])
    except (OSError, InputError):
        return None


def _write(path: Path, content: Mapping[str, object]) -> None:
    with refusing_write_errors(path):
        path.parent.mkdir(exist_ok=True)
    FORMAT.write(path, FORMAT.to_json(content))
