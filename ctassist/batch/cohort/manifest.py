"""A table of cases: its columns, and the case that each row belongs to."""

import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.head_columns import MR_HEADINGS, chiasm_columns
from ctassist.batch.cohort.markups import LISTED_SUFFIXES, read_markups
from ctassist.batch.cohort.point_columns import KNOWN_HEADINGS, PointColumns
from ctassist.batch.cohort.table import read_table, uncertain_letters, words
from ctassist.errors import InputError
from ctassist.io.tree import ScanSource
from ctassist.io.zips import located
from ctassist.scan import Point

HEADINGS = {
    "path": ("path", "file", "filename", "filepath", "ct", "ctpath", "scan", "image", "imagepath", "input"),
    "folder": ("folder", "directory"),
    "id": ("id", "case", "caseid", "subject", "subjectid"),
    "series": ("series", "seriesnumber", "seriesuid", "seriesinstanceuid"),
    "markups": ("markups", "markup", "markupsfile", "markupfile", "pointlist", "fiducials", "fcsv"),
    "reference": ("reference", "referencelabels", "referencelabel", "referencemask", "labels", "mask", "groundtruth"),
}
"""The headings of each column, without spaces or capitals."""

Cells = dict[str, str]


def read_manifest(path: Path, with_clicks: bool, of_heads: bool = False) -> list[Case]:
    """Reads a table of cases. Rows with one ID, path and series are one case. A wrong row refuses only its case."""
    known = HEADINGS | MR_HEADINGS if of_heads else HEADINGS
    column_of = {heading: column for column, headings in known.items() for heading in headings}
    table = read_table(path, {*column_of, *KNOWN_HEADINGS})
    columns = _find_columns(path, table.headings, column_of)
    chiasms = chiasm_columns(path, table) if of_heads else None
    rows = {line: {name: cells[index] for name, index in columns.items()} for line, cells in table.rows.items()}
    points = PointColumns.of(path, table, "markups" in columns) if with_clicks else None
    if not table.is_unicode:
        _require_certain_letters(path, rows)

    cases: dict[tuple[str, str], Case] = {}
    for line, row in rows.items():
        case = _case_of(path, row, line)
        if not table.is_unicode and _may_be_misread(case):
            case = replace(case, refusal=InputError("path_encoding", line=line))
        key = (case.id, case.listed_as)
        case = cases.get(key, case)
        try:
            if any(table.rows[line][len(table.headings) :]):
                raise InputError("long_row", line=line)
            if row.get("reference"):
                reference = _resolved(path, row["reference"])
                if case.reference not in (None, reference):
                    raise InputError("two_references", line=line)
                case = replace(case, reference=reference)
            if chiasms:
                case = _with_head_columns(case, path, row, chiasms.points(line), line)
            if points:
                case = replace(case, clicks=tuple(dict.fromkeys([*case.clicks, *_clicks(path, row, points, line)])))
        except InputError as refusal:
            case = replace(case, refusal=case.refusal or refusal)
        cases[key] = case
    return list(cases.values())


def _find_columns(path: Path, headings: list[str], column_of: dict[str, str]) -> dict[str, int]:
    """Returns each column's index. A column's own name outranks its other headings, and `path` outranks `folder`."""
    names = ["".join(words(heading)) for heading in headings]
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        column = column_of.get(name)
        if column is None or (column != name and column in names) or (column == "folder" and "path" in names):
            continue
        if column in columns:
            raise InputError("repeated_column", path=str(path), name=column)
        columns[column] = index
    if "path" not in columns and "folder" not in columns:
        raise InputError("no_path_column", path=str(path))
    return columns


def _require_certain_letters(table: Path, rows: dict[int, Cells]) -> None:
    """Refuses an ID that another code page would read otherwise. A path that exists is proof of the code page."""
    letters: set[str] = set()
    for row in rows.values():
        for columns in (("folder", "path"), ("markups",), ("reference",), ("mr",)):
            parts = [row[column] for column in columns if row.get(column)]
            if not "".join(parts).isascii() and _exists(_resolved(table, *parts)):
                letters.update(*parts)
    proven = "".join(letters)
    for line, row in rows.items():
        if uncertain_letters(row.get("id", ""), proven):
            raise InputError("unknown_encoding", path=str(table), line=line)


def _may_be_misread(case: Case) -> bool:
    return bool(case.source and uncertain_letters(case.listed_as) and not _exists(case.source.path))


def _case_of(table: Path, row: Cells, line: int) -> Case:
    parts = [row[column] for column in ("folder", "path") if row.get(column)]
    case_id = unicodedata.normalize("NFC", row.get("id", ""))
    if not parts:
        refusal = InputError("no_path", line=line)
        return Case(ScanSource(table.parent), f"line {line}", f"line-{line}", case_id, refusal=refusal)
    series = _series(row.get("series", ""))
    source = ScanSource(_resolved(table, *parts), series=series or None)
    return replace(Case.under(table.parent, source, series), id=case_id)


def _with_head_columns(case: Case, table: Path, row: Cells, points: list[Point], line: int) -> Case:
    """An MR is given by its path, by its series in the CT's folder, or by both."""
    series, mr = _series(row.get("mrseries", "")) or None, case.mr
    if row.get("mr"):
        mr = ScanSource(_resolved(table, row["mr"]), series=series)
    elif series and case.source:
        mr = ScanSource(case.source.path, series=series)
    chiasms = {*points, *([case.chiasm_mm] if case.chiasm_mm else [])}
    if len(chiasms) > 1 or (case.mr and mr and (case.mr.path, case.mr.series) != (mr.path, mr.series)):
        raise InputError("two_chiasms_or_mrs", line=line)
    return replace(case, mr=mr, chiasm_mm=next(iter(chiasms), None))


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
        if _exists(table.parent / spelling):
            return located(os.path.normpath(table.parent / spelling))
    return Path(os.path.normpath(table.parent / portable))


def _exists(path: Path) -> bool:
    """Also looks into zip archives. A damaged one counts as holding the path, so that reading it names the damage."""
    try:
        return located(path).exists()
    except InputError:
        return True
    except (OSError, ValueError):  # No file can have such a name.
        return False


def _clicks(table: Path, row: Cells, columns: PointColumns, line: int) -> list[Point]:
    files = [cell for cell in columns.whole_cells(line) if cell.strip('"').lower().endswith(LISTED_SUFFIXES)]
    points = columns.points(line, skip=files)
    for cell in filter(None, [row.get("markups"), *files]):
        points += read_markups(_resolved(table, cell))
    return points
