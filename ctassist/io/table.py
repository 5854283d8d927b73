"""Writing CSV."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from ctassist.files import replacing

Row = Mapping[str, str | float | None]


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """UTF-8 with a byte order mark, without which Excel misreads names that are not ASCII."""
    safe = [{key: _as_text(value) for key, value in row.items()} for row in rows]
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in safe for key in row)))
        writer.writeheader()
        writer.writerows(safe)


def _as_text(value: str | float | None) -> str | float | None:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
