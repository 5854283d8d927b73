"""batch.json: the versions, weights and settings of a run, and what became of each case."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctassist.batch.output.outcome import Outcome
from ctassist.errors import InputError
from ctassist.files import replacing

RECORD = "batch.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class BatchRecord:
    versions: Mapping[str, str]
    settings: Mapping[str, Any]
    weights: str
    started: str
    outcomes: tuple[Outcome, ...] | None = None
    """None until the run has finished, and in format 1."""
    table_sha256: str = ""
    """Of results.csv as it was written, to tell if someone has edited it."""
    table_columns: tuple[str, ...] = ()
    """The columns of results.csv that are ours."""
    format_version: int = field(default=FORMAT_VERSION, compare=False)


def is_batch_folder(folder: Path) -> bool:
    """Tells whether a batch wrote its results in a folder."""
    try:
        stored = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return "ctassist" in stored["versions"] and "job" in stored["settings"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def read_record(folder: Path) -> BatchRecord | None:
    """Reads a batch's record. Returns None for any other folder."""
    if not is_batch_folder(folder):
        return None
    stored = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError("newer_format", path=str(folder / RECORD))
        outcomes = None
        if "outcomes" in stored:
            outcomes = tuple(Outcome.from_json(case_id, own) for case_id, own in stored["outcomes"].items())
        return BatchRecord(
            versions=stored["versions"],
            settings=stored["settings"],
            weights=stored["weights"],
            started=stored["started"],
            outcomes=outcomes,
            table_sha256=stored.get("table_sha256", ""),
            table_columns=tuple(stored.get("table_columns", ())),
            format_version=stored["format_version"],
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("damaged_record", path=str(folder / RECORD)) from error


def write_record(folder: Path, record: BatchRecord) -> None:
    stored: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "versions": record.versions,
        "settings": record.settings,
        "weights": record.weights,
        "started": record.started,
        "finished": record.outcomes is not None,
        "table_sha256": record.table_sha256,
        "table_columns": record.table_columns,
    }
    if record.outcomes is not None:
        stored["devices"] = sorted({outcome.device for outcome in record.outcomes} - {""})
        stored["cases"] = {outcome.id: outcome.status for outcome in record.outcomes}
        stored["outcomes"] = {outcome.id: outcome.to_json() for outcome in record.outcomes}
    with replacing(folder / RECORD) as partial:
        partial.write_text(json.dumps(stored, indent=1), encoding="utf-8")
