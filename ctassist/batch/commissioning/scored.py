"""What the report says of each result, case and run, and how that is stored."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

from ctassist.errors import InputError
from ctassist.files import refusing_write_errors, replacing
from ctassist.scan import Mask, Point

PAGE, FOLDER = "commissioning.html", "commissioning-scores"
RUNS = f"{FOLDER}/runs.json"
FORMAT_VERSION = 1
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


def mask_key(mask: Mask) -> str:
    place = [int(value) for value in (*mask.start, *mask.voxels.shape)]
    return hashlib.sha256(str(place).encode() + np.packbits(mask.voxels).tobytes()).hexdigest()[:12]


def write_runs(output: Path, run: Run, earlier: Run | None) -> None:
    _write(output / RUNS, {"run": _as_json(run), "earlier": _as_json(earlier) if earlier else None})


def read_runs(output: Path) -> tuple[Run | None, Run | None]:
    """Returns the last run that was scored in a folder, and the one that it was compared with."""
    path = output / RUNS
    if not path.is_file():
        return None, None
    try:
        stored = _read(path)
        return _run(stored["run"]), _run(stored["earlier"]) if stored["earlier"] else None
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("damaged_record", path=str(path)) from error


def write_case(output: Path, case: ScoredCase, pictures: list[str]) -> None:
    """`pictures` has a data address for each score, or an empty one."""
    _write(output / FOLDER / f"{case.key}.json", {"case": _as_json(case), "pictures": pictures})


def read_case(output: Path, key: str) -> tuple[ScoredCase, list[str]] | None:
    """Returns None if the case has yet to be scored, or its file is damaged."""
    try:
        stored = _read(output / FOLDER / f"{key}.json")
        return _case(stored["case"]), list(stored["pictures"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _write(path: Path, content: dict[str, object]) -> None:
    with refusing_write_errors(path):
        path.parent.mkdir(exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1), encoding="utf-8")


def _read(path: Path) -> Any:
    stored = json.loads(path.read_bytes())
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError("newer_format", path=str(path))
    return stored


def _as_json(scored: Run | ScoredCase) -> dict[str, Any]:
    """JSON has no infinity, so such a distance is null."""
    stored = asdict(scored)
    for case in stored.get("cases", [stored]):
        for score in case["scores"]:
            score["figures"] = {name: None if math.isinf(value) else value for name, value in score["figures"].items()}
    return stored


def _run(stored: Mapping[str, Any]) -> Run:
    return Run(stored["version"], stored["weights"], stored["started"], tuple(map(_case, stored["cases"])))


def _case(stored: Mapping[str, Any]) -> ScoredCase:
    return ScoredCase(**{**stored, "scores": tuple(map(_score, stored["scores"]))})


def _score(stored: Mapping[str, Any]) -> Score:
    typed = {
        "result": Result(stored["result"]),
        "figures": {name: math.inf if value is None else float(value) for name, value in stored["figures"].items()},
        "doubts": tuple(stored["doubts"]),
        "place_mm": tuple(stored["place_mm"]) if stored["place_mm"] else None,
    }
    return Score(**{**stored, **typed})
