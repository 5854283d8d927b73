"""The index.csv of a data set."""

import csv
from pathlib import Path

from ctassist.errors import InputError


def index_rows(folder: Path, split: str) -> list[dict[str, str]]:
    """Returns the rows of one split, and refuses if there are none."""
    index = folder / "index.csv"
    lines = index.read_text(encoding="utf-8-sig").splitlines() if index.is_file() else []
    rows = [row for row in csv.DictReader(lines) if row.get("split") == split]
    if not rows:
        raise InputError("no_data", path=str(folder), split=split)
    return rows
