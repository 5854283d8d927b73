"""The points in Slicer's markups files, as RAS mm."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from ctassist.batch.cohort.numbers import decimal_marks, is_number, may_hide_decimal_comma, parse_number
from ctassist.batch.cohort.point_columns import KNOWN_HEADINGS, MARKUPS_SUFFIXES, PointColumns
from ctassist.batch.cohort.table import DELIMITERS, read_table, read_text, words
from ctassist.errors import InputError
from ctassist.nodule.segmentation.region import checked_click
from ctassist.scan import Point
from ctassist.scan.grid import as_point, lps_to_ras

TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*MARKUPS_SUFFIXES, *TABLE_SUFFIXES)
LISTED_SUFFIXES = (*SUFFIXES, ".json", ".txt")
"""What a file may end in if a table names it."""
SLICER_HEADER = re.compile(r"(?im)\A(?:.*\n){0,50}?\W*label\W+(?:l\W+p|r\W+a)\W+s\b")
TO_RAS = {"ras": np.ones(3), "lps": lps_to_ras(np.ones(3)), "0": np.ones(3), "1": lps_to_ras(np.ones(3))}
"""Older .fcsv files give their coordinate system as a number."""
UNITS_MM = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1e3}
IS_PLACED = {"undefined": False, "preview": False, "defined": True, "missing": False}
"""By a point's status. An .fcsv file gives the status by its place in this list."""
FCSV_TEXT_COLUMNS_END = 14


def read_markups(path: Path) -> tuple[Point, ...]:
    """Reads the placed points of a .mrk.json or .fcsv file, or of a table such as Slicer exports."""
    text = read_text(path)
    is_fcsv = path.suffix.lower() == ".fcsv" or re.match(r"\W*Markups fiducial", text)
    if path.suffix.lower() in (*TABLE_SUFFIXES, ".txt") and not is_fcsv:
        return _from_table(path)
    try:
        points = _from_fcsv(text) if is_fcsv else _from_json(text)
    except InputError as error:
        raise InputError("bad_markups_line", path=str(path), problem=str(error)) from error
    except json.JSONDecodeError as error:
        raise InputError("bad_json", path=str(path), line=error.lineno) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, csv.Error) as error:
        raise InputError("bad_markups", path=str(path)) from error
    if points is None:
        raise InputError("no_point_list", path=str(path))
    return tuple(as_point(point) for point in points)


def is_markups_file(path: Path) -> bool:
    """Tells a markups file by its name. Any table may be a .csv file, so that must have Slicer's header too."""
    if not path.name.lower().endswith(SUFFIXES) or path.name.startswith("._") or not path.is_file():
        return False
    try:
        return not path.name.lower().endswith(TABLE_SUFFIXES) or bool(SLICER_HEADER.match(read_text(path)))
    except InputError:
        return False


def _from_table(path: Path) -> tuple[Point, ...]:
    """Slicer's columns are label, l, p, s (or r, a, s), defined, and more that do not matter."""
    table = read_table(path, {"label", "defined", *KNOWN_HEADINGS})
    columns, names = PointColumns.of(path, table), list(map(_plain, table.headings))
    if not columns.sources:
        raise InputError("bad_markups", path=str(path))
    points = []
    try:
        for line, cells in table.rows.items():
            if any(cells[len(names) :]):
                raise InputError("long_row", line=line)
            defined = dict(zip(names, cells, strict=False)).get("defined", "1").casefold()
            if not re.fullmatch(r"[01](?:[.,]0+)?|true|false", defined):
                raise InputError("not_a_point", line=line)
            if defined[0] in "1t":
                # A decimal comma would have pushed a flag into the description.
                points += columns.points(line, is_aligned="defined" in names and _has_flags(names, cells))
    except InputError as error:
        raise InputError("bad_markups_line", path=str(path), problem=str(error)) from error
    return tuple(points)


def _has_flags(names: list[str], cells: list[str]) -> bool:
    flags = [
        cell for name, cell in zip(names, cells, strict=False) if name in ("defined", "selected", "visible", "locked")
    ]
    return set(flags) <= {"0", "1"} and not is_number(dict(zip(names, cells, strict=False)).get("description", ""))


def _from_json(text: str) -> list[np.ndarray] | None:
    """Returns None for a file with only lines, boxes and the like.

    Keys and keywords may be in any letter case: one that went unnoticed would leave a default in force.
    """
    markups = json.loads(text, object_pairs_hook=lambda pairs: {_plain(k): v for k, v in pairs})["markups"]
    lists = [markup for markup in markups if _plain(markup["type"]) == "fiducial"]
    if markups and not lists:
        return None
    points = []
    for markup in lists:
        # These defaults are the schema's. A unit is a name, or a code that starts with the name.
        system, unit = markup.get("coordinatesystem", "LPS"), markup.get("coordinateunits", "mm")
        scale = TO_RAS[_plain(system)] * UNITS_MM[_plain(unit if isinstance(unit, str) else unit[0])]
        for point in markup.get("controlpoints", ()):
            if IS_PLACED[_plain(point.get("positionstatus", "defined"))]:
                points.append(checked_click(point["position"]) * scale)
    return points


def _plain(keyword: str) -> str:
    return "".join(words(keyword))


def _from_fcsv(text: str) -> list[np.ndarray]:
    """Its columns are id, x, y, z, four of orientation, three flags, three of text, the status and another flag."""
    stated = re.search(r"(?im)^\W*Coordinate ?System\W+(\w+)", text)
    scale = TO_RAS[_plain(stated[1]) if stated else "ras"]  # The oldest files are RAS without saying so.
    lines = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if re.search(r"\w", line) and not re.match(r'[\s"]*(#|sep=)', line):
            lines[number] = line
    first_delimiter = re.search(f"[{DELIMITERS}]", "".join(lines.values()))
    delimiter = first_delimiter[0] if first_delimiter else ","
    rows = {}
    for number, line in lines.items():
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        status = _status_of(cells)
        if status is not None and not stated:
            raise ValueError("A file with statuses is recent, so it has lost the line with its coordinate system.")
        if status is None or list(IS_PLACED.values())[status]:
            rows[number] = cells
    marks = decimal_marks(cell for cells in rows.values() for cell in cells[1:4])
    points = []
    for number, cells in rows.items():
        # A decimal comma would push part of the position into the next column, which otherwise holds 0 or 1.
        is_shifted = len(cells) > 4 and is_number(cells[4]) and abs(parse_number(cells[4], ".,", number)) not in (0, 1)
        if delimiter == "," and is_shifted and not decimal_marks(cells[1:4]) and may_hide_decimal_comma(cells[1:5]):
            raise InputError("two_readings", line=number)
        points.append(checked_click([parse_number(cell, marks, number) for cell in cells[1:4]]) * scale)
    return points


def _status_of(cells: list[str]) -> int | None:
    """Finds the status from the row's end, since a comma in a label shifts the cells. Older files have none."""
    last = [cell for cell in cells[FCSV_TEXT_COLUMNS_END:] if cell][-2:]
    if not last or not all(map(is_number, last)):
        return None
    return round(float(last[0].replace(",", ".")))
