"""The output folder. A case's results are made aside, and appear under its ID only when they are whole."""

import hashlib
import itertools
import json
import os
import shutil
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ctassist.batch.case import Case, Outcome
from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.io.tree import ScanSource

FORMAT_VERSION = 1
TABLE, SHEET, RECORD, LOCK = "results.csv", "contact-sheet.html", "batch.json", ".lock"
CASES, REPLACED, OUTCOME, OVERLAY = "cases", "replaced", "case.json", "overlay.png"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / OUTCOME)
    return {path.relative_to(folder).as_posix(): digest(path) for path in files}


def require_own(output: Path, job: str, inputs: list[Path]) -> None:
    """Refuses a folder in which a batch would replace an input, or anything that no batch wrote."""
    ours = [output / name for name in (TABLE, SHEET, RECORD, CASES, REPLACED)]
    for path in inputs:
        if (
            any(Path(os.path.realpath(path)).is_relative_to(own) for own in ours)
            or Path(os.path.realpath(path)) == output
        ):
            raise InputError("overwrites_input", path=str(path))
    record = read_record(output)
    if not record and (foreign := next((path for path in ours if path.exists()), None)):
        raise InputError("not_ours", path=str(foreign))
    if record and record["settings"]["job"] != job:
        raise InputError("other_job", path=str(output))


def read_record(folder: Path) -> dict[str, Any] | None:
    """None unless it is a batch's folder."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return record if "ctassist" in record["versions"] and "job" in record["settings"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def retire_others(output: Path, cases: list[Case], record: dict[str, Any]) -> None:
    """Cases that are no longer listed would pass for having been made with the new settings."""
    earlier, listed = read_record(output), {case.id.casefold() for case in cases}
    if earlier and any(earlier[key] != record[key] for key in ("settings", "weights")):
        for folder in (output / CASES).glob("[!.]*/"):
            if folder.name.casefold() not in listed:
                commit(output, Outcome(folder.name, "refused"), None)


def inputs_of(case: Case) -> list[Path]:
    return [
        *([case.source.path] if isinstance(case.source, ScanSource) and not case.refusal else []),
        *filter(None, [case.reference]),
    ]


def clear_partial(output: Path) -> None:
    for path in (output / CASES).glob(f"{PARTIAL}*"):
        shutil.rmtree(path, ignore_errors=True)


def new_partial(output: Path) -> Path:
    """Its own name keeps a worker that outlived an earlier run from writing into this one's."""
    (folder := output / CASES / f"{PARTIAL}{uuid.uuid4().hex[:12]}").mkdir(parents=True)
    return folder


def seal(folder: Path, outcome: Outcome) -> None:
    saved = {"format_version": FORMAT_VERSION, **asdict(outcome)}
    (folder / OUTCOME).write_text(json.dumps(saved, indent=1), encoding="utf-8")
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def intact(folder: Path) -> Outcome | None:
    """What a case's folder records, if its files are still as they were written."""
    try:
        saved = json.loads((folder / OUTCOME).read_text(encoding="utf-8"))
        del saved["format_version"]
        outcome = Outcome(**saved | {"rows": tuple(saved["rows"]), "doubts": tuple(saved["doubts"]), "reused": True})
        return outcome if all(digest(folder / name) == value for name, value in outcome.files.items()) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def commit(output: Path, outcome: Outcome, partial: Path | None) -> None:
    """Earlier results go, also if the case has none now: they would pass for this run's."""
    folder = output / CASES / outcome.id
    if outcome.reused:
        return
    if folder.exists():
        earlier = intact(folder)
        if outcome.key and earlier and earlier.files == digests(folder):
            folder.replace(trash := folder.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}"))
            shutil.rmtree(trash)
        else:  # Someone has corrected them, or nothing replaces them.
            (output / REPLACED).mkdir(exist_ok=True)
            free = (output / REPLACED / f"{outcome.id}-{number}" for number in itertools.count(1))
            folder.replace(next(path for path in free if not path.exists()))
    if partial:
        partial.replace(folder)
