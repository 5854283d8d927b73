"""A table of cases, as people save it."""

import csv
import io
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.batch.case import Case
from ctassist.batch.markups import SUFFIXES, read_markups
from ctassist.batch.numbers import decimal_marks, parse_number, split_point
from ctassist.batch.structure_names import words
from ctassist.errors import InputError
from ctassist.io.tree import ScanSource, stem
from ctassist.scan.grid import LPS_RAS, Point, as_point

MAX_BYTES = 20_000_000
MAX_TITLE_LINES = 50
DELIMITERS = ",;\t|"
ALIASES = {
    "path": (
        "path",
        "file",
        "filename",
        "filepath",
        "folder",
        "directory",
        "ct",
        "ctpath",
        "scan",
        "image",
        "imagepath",
        "input",
    ),
    "id": ("id", "case", "caseid", "subject", "subjectid"),
    "series": ("series", "seriesnumber", "seriesuid", "seriesinstanceuid"),
    "click": ("click", "clicks", "clickras", "ras"),
    "markups": ("markups", "markup", "markupsfile"),
    "reference": ("reference", "referencelabels", "referencelabel", "referencemask", "labels", "mask", "groundtruth"),
    **{axis: (axis, f"{axis}mm", f"click{axis}", f"click{axis}mm") for axis in "raslpxyz"},
}
COLUMNS = {alias: column for column, aliases in ALIASES.items() for alias in aliases}
Cells = dict[str, str]


def read_table(path: Path, with_clicks: bool) -> list[Case]:
    """Rows with one ID, path and series are one case. A row that is wrong refuses only its case."""
    rows = list(_rows(path))
    if with_clicks and rows:
        present = rows[0][1].keys()
        if not (present >= set("ras") or present >= set("lps") or present & {"click", "markups"}) and present & set(
            "raslpxyz"
        ):
            raise InputError("click_columns", path=str(path))
    marks = decimal_marks(
        part for _, row, _ in rows for key in (*"raslp", "click") for part in row.get(key, "").split(";")
    )
    cases: dict[tuple[object, ...], Case] = {}
    for line, row, error in rows:
        source = ScanSource(_resolved(path, row["path"]), series=row.get("series") or None)
        key = (row.get("id"), source) if row["path"] else (line,)
        case = cases.get(key) or Case(row.get("id") or _name(path, source) or f"line-{line}", source)
        try:
            if error or not row["path"]:
                raise error or InputError("no_path", line=line)
            reference = _resolved(path, row["reference"]) if row.get("reference") else case.reference
            if case.reference not in (None, reference):
                raise InputError("two_references", line=line)
            clicks = _clicks(path, row, marks, line) if with_clicks else ()
            cases[key] = replace(case, clicks=tuple(dict.fromkeys((*case.clicks, *clicks))), reference=reference)
        except InputError as refusal:
            cases[key] = replace(case, refusal=case.refusal or refusal)
    return list(cases.values())


def _rows(path: Path) -> Iterator[tuple[int, Cells, InputError | None]]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError("not_a_table", path=str(path))
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=mark != "\t")) for mark in DELIMITERS
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError("not_a_table", path=str(path)) from error
    headers = [
        (len(set(header) - {None}), -start, header, table, mark)
        for table, mark in zip(tables, DELIMITERS, strict=True)
        for start, cells in enumerate(table[:MAX_TITLE_LINES])
        if "path" in (header := _columns(cells))
    ]
    if not headers:
        raise InputError("no_path_column", path=str(path))
    _, start, header, table, mark = max(headers, key=lambda found: found[:2])
    # A lenient reader would take the rows after a stray quote for part of a cell.
    strict = csv.reader(text.split("\n")[-start:], delimiter=mark, skipinitialspace=mark != "\t", strict=True)
    try:
        list(strict)
    except csv.Error as error:
        raise InputError("bad_quotes", path=str(path), line=strict.line_num - start) from error
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError("repeated_column", path=str(path), name=repeated[0])
    for line, cells in enumerate(table[1 - start :], start=2 - start):
        if "".join(cells).strip() and cells != table[-start] and not (cells[0].startswith("# ") and not any(cells[1:])):
            padded = [cell.strip() for cell in cells] + [""] * len(header)
            row = {name: cell for name, cell in zip(header, padded, strict=False) if name}
            yield line, row, InputError("long_row", line=line) if any(padded[len(header) :]) else None


def _columns(cells: list[str]) -> list[str | None]:
    """Up to the last heading. A column's own name outranks its aliases."""
    names = ["".join(words(cell)) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [None if COLUMNS.get(name) in set(names) - {name} else COLUMNS.get(name) for name in names]


def _resolved(table: Path, cell: str) -> Path:
    """Windows' "Copy as path" adds quotes, and its tables have backslashes."""
    text = cell.strip('"')
    path = table.parent / os.path.expanduser(text)  # noqa: PTH111
    return Path(os.path.normpath(path if os.path.exists(path) else table.parent / text.replace("\\", "/")))  # noqa: PTH110


def _name(table: Path, source: ScanSource) -> str:
    inside = source.path.is_relative_to(table.parent)
    folders = source.path.relative_to(table.parent).parts if inside else source.path.parts[-2:]
    parts = [*folders[:-1], stem(source.path)] if folders else []
    return "_".join([*parts, *([f"s{source.series[-12:]}"] if source.series else [])])


def _clicks(table: Path, row: Cells, marks: set[str], line: int) -> list[Point]:
    def point(cells: list[str], marks: set[str]) -> np.ndarray:
        return np.array([parse_number(cell, marks, line) for cell in cells])

    points: list[Point] = []
    for axes, signs in (("ras", 1), ("lps", LPS_RAS)):
        if row.keys() >= set(axes) and any(row[axis] for axis in axes) and not points:
            points.append(as_point(point([row[axis] for axis in axes], marks) * signs))
    for cell in filter(None, (row.get("click"), row.get("markups"))):
        if cell.strip('"').lower().endswith((*SUFFIXES, ".json")) or cell == row.get("markups"):
            points += read_markups(_resolved(table, cell))
        else:
            for group in (
                cell.split(";") if cell.count(";") != 2 or cell.count(",") >= 6 or len(cell.split()) > 5 else [cell]
            ):
                parts = split_point(group)
                points.append(as_point(point(parts, marks | decimal_marks(parts))))
    return points
