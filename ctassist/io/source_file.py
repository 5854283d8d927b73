"""The one file of a results folder that says where its CT was.

A path can name the patient, so it stands in no other result, and the file's name says that it is confidential.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from ctassist.io.zips import located
from ctassist.records import Format

FORMAT = Format(version=1)


@dataclass(frozen=True)
class Source:
    """What results were made from."""

    path: Path
    series: str | None = None
    add_to: Path | None = None
    """The structure set that they extend a copy of."""


def write_source_file(file: Path, source: Source) -> None:
    saved = {
        "note": "These paths may name the patient. To pass the results on, use 'ctassist share'.",
        "path": str(source.path.resolve()),
        "series": source.series,
        "add_to": str(source.add_to.resolve()) if source.add_to else None,
    }
    file.write_text(json.dumps(FORMAT.stamped(saved), indent=1), encoding="utf-8")


def read_source_file(file: Path) -> Source | None:
    """Returns None if there is no such file."""
    if not file.is_file():
        return None
    with FORMAT.reading(file.read_bytes(), file) as saved:
        add_to = located(saved["add_to"]) if saved["add_to"] else None
        return Source(located(saved["path"]), saved["series"], add_to)
