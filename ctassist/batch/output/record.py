"""batch.json: the versions, weights and settings of a run, and what became of each case."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctassist.batch.output.outcome import FORMAT as OUTCOME_FORMAT
from ctassist.batch.output.outcome import Outcome
from ctassist.records import ADDED, Format

RECORD = "batch.json"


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
    format_version: int = field(default=OUTCOME_FORMAT.version, compare=False)


FORMAT = Format(
    version=OUTCOME_FORMAT.version,
    keys={BatchRecord: {"outcomes": None, "table_sha256": ADDED, "table_columns": ADDED, "format_version": None}},
)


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
    with FORMAT.reading((folder / RECORD).read_bytes(), folder / RECORD) as saved:
        outcomes = None
        if "outcomes" in saved:
            outcomes = tuple(Outcome.from_json(case_id, own) for case_id, own in saved["outcomes"].items())
        return FORMAT.from_json(BatchRecord, saved, outcomes=outcomes, format_version=saved["format_version"])


def write_record(folder: Path, record: BatchRecord) -> None:
    saved = FORMAT.to_json(record) | {"finished": record.outcomes is not None}
    if record.outcomes is not None:
        saved["devices"] = sorted({outcome.device for outcome in record.outcomes} - {""})
        saved["cases"] = {outcome.id: outcome.status for outcome in record.outcomes}
        saved["outcomes"] = {outcome.id: OUTCOME_FORMAT.to_json(outcome) for outcome in record.outcomes}
    FORMAT.write(folder / RECORD, saved)
