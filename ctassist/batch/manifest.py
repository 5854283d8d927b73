"""A table of cases: its columns, and the case that each row belongs to."""

import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.batch.case import Case
from ctassist.batch.markups import read_markups
from ctassist.batch.numbers import decimal_marks, is_number, may_hide_decimal_comma, parse_number, parse_point
from ctassist.batch.table import Table, read_table, words
from ctassist.errors import InputError
from ctassist.io.tree import ScanSource
from ctassist.scan import Point, as_point, lps_to_ras

AXES = "raslpxyz"
HEADINGS = {
    "path": ("path", "file", "filename", "filepath", "ct", "ctpath", "scan", "image", "imagepath", "input"),
    "folder": ("folder", "directory"),
    "id": ("id", "case", "caseid", "subject", "subjectid"),
    "series": ("series", "seriesnumber", "seriesuid", "seriesinstanceuid"),
    "click": ("click", "clicks", "clickras", "ras"),
    "markups": ("markups", "markup", "markupsfile"),
    "reference": ("reference", "referencelabels", "referencelabel", "referencemask", "labels", "mask", "groundtruth"),
    **{axis: (axis, f"{axis}mm", f"click{axis}", f"click{axis}mm") for axis in AXES},
}
"""The headings of each column, without spaces or capitals."""
COLUMN_OF = {heading: column for column, headings in HEADINGS.items() for heading in headings}

Cells = dict[str, str]


def read_manifest(path: Path, with_clicks: bool) -> list[Case]:
    """Reads a table of cases. Rows with one ID, path and series are one case. A wrong row refuses only its case."""
    table = read_table(path, COLUMN_OF)
    columns = _find_columns(path, table.headings)
    rows = {line: {name: cells[index] for name, index in columns.items()} for line, cells in table.rows.items()}
    unclear_lines = set()
    if with_clicks:
        _require_click_columns(path, set(columns))
        unclear_lines = _lines_with_two_readings(table, columns)
    marks = decimal_marks(row.get(column, "") for row in rows.values() for column in AXES)

    cases: dict[tuple[str, str], Case] = {}
    for line, row in rows.items():
        case = _case_of(path, row, line)
        key = (case.id, case.listed_as)
        case = cases.get(key, case)
        try:
            if any(table.rows[line][len(table.headings) :]):
                raise InputError("long_row", line=line)
            if line in unclear_lines:
                raise InputError("two_readings", line=line)
            if row.get("reference"):
                reference = _resolved(path, row["reference"])
                if case.reference not in (None, reference):
                    raise InputError("two_references", line=line)
                case = replace(case, reference=reference)
            if with_clicks:
                case = replace(case, clicks=tuple(dict.fromkeys([*case.clicks, *_clicks(path, row, marks, line)])))
        except InputError as refusal:
            case = replace(case, refusal=case.refusal or refusal)
        cases[key] = case
    return list(cases.values())


def _find_columns(path: Path, headings: list[str]) -> dict[str, int]:
    """Returns each column's index. A column's own name outranks its other headings, and `path` outranks `folder`."""
    names = ["".join(words(heading)) for heading in headings]
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        column = COLUMN_OF.get(name)
        if column is None or (column != name and column in names) or (column == "folder" and "path" in names):
            continue
        if column in columns:
            raise InputError("repeated_column", path=str(path), name=column)
        columns[column] = index
    if "path" not in columns and "folder" not in columns:
        raise InputError("no_path_column", path=str(path))
    return columns


def _require_click_columns(path: Path, columns: set[str]) -> None:
    is_complete = columns >= set("ras") or columns >= set("lps") or columns & {"click", "markups"}
    if columns & set(AXES) and not is_complete:
        raise InputError("click_columns", path=str(path))


def _lines_with_two_readings(table: Table, columns: dict[str, int]) -> set[int]:
    """Finds rows such as `-56,2,-86,-115` under `R,A,S,note`, where a decimal comma may have shifted the cells.

    Such a row has a number after its last coordinate. Other rows cannot clear it: even in a column of numbers,
    its own cell may have been left out.
    """
    if table.delimiter != ",":
        return set()
    lines = set()
    for axes in ("ras", "lps"):
        if not columns.keys() >= set(axes):
            continue
        coordinates = [columns[axis] for axis in axes]
        after = max(coordinates) + 1
        for line, cells in table.rows.items():
            if after == len(cells) or not is_number(cells[after]):
                continue
            has_decimals = decimal_marks(cells[index] for index in coordinates)
            is_given = any(cells[index] for index in coordinates)
            if is_given and not has_decimals and may_hide_decimal_comma(cells[: after + 1]):
                lines.add(line)
    return lines


def _case_of(table: Path, row: Cells, line: int) -> Case:
    parts = [row[column] for column in ("folder", "path") if row.get(column)]
    if not parts:
        refusal = InputError("no_path", line=line)
        return Case(ScanSource(table.parent), f"line {line}", f"line-{line}", row.get("id", ""), refusal=refusal)
    series = _series(row.get("series", ""))
    source = ScanSource(_resolved(table, *parts), series=series or None)
    return replace(Case.under(table.parent, source, series), id=row.get("id", ""))


def _series(cell: str) -> str:
    """Undoes the number formats of spreadsheets and pandas: 3,000,566 and 3000566.0. A UID or a label stays."""
    if re.fullmatch(r"\d{1,3}([\s,.']\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    return re.sub(r"^'?(\d+)(?:[.,]0+)?$", r"\1", cell)


def _resolved(table: Path, *cells: str) -> Path:
    """Finds a path that is given relative to the table.

    Windows' "Copy as path" adds quotes, its paths have backslashes, and macOS stores accents apart from their letters.
    """
    text = str(Path(*(os.path.expanduser(cell.strip('"')) for cell in cells)))  # noqa: PTH111
    portable = text.replace("\\", "/")
    for spelling in (text, portable, unicodedata.normalize("NFC", portable), unicodedata.normalize("NFD", portable)):
        if os.path.exists(table.parent / spelling):  # noqa: PTH110
            return Path(os.path.normpath(table.parent / spelling))
    return Path(os.path.normpath(table.parent / portable))


def _clicks(table: Path, row: Cells, marks: set[str], line: int) -> list[Point]:
    points: list[Point] = []
    for axes in ("ras", "lps"):
        if row.keys() >= set(axes) and any(row[axis] for axis in axes):
            point = np.array([parse_number(row[axis], marks, line) for axis in axes])
            points.append(as_point(point if axes == "ras" else lps_to_ras(point)))
            break
    if row.get("markups"):
        points += read_markups(_resolved(table, row["markups"]))
    cell = row.get("click", "")
    if cell.strip('"').lower().endswith((".json", ".fcsv")):
        points += read_markups(_resolved(table, cell))
    elif cell:
        # A semicolon stands between the numbers of one point, or between points.
        groups = cell.split(";")
        is_one_point = any(is_number(group) for group in groups)
        points += [parse_point(group, marks, line) for group in ([cell] if is_one_point else groups)]
    return points
