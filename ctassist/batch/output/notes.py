"""Keeps the notes that users write in their own columns of results.csv, each with its nodule or structure.

A nodule's name changes when the clicks are reordered, and a spreadsheet saves the ID 001 as 1. So a case is known by
its key, and a nodule by its place.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctassist.batch.cohort.numbers import is_number, parse_number
from ctassist.batch.cohort.table import read_table, uncertain_letters, unguarded, words
from ctassist.errors import InputError
from ctassist.io.table import Row

KEY = "case_key"
PLACES = tuple(f"{name}_{axis}_mm" for name in ("click", "centre") for axis in "ras")
IDENTITY = ("case", "name", "series_uid", "tracking_uid", *PLACES, KEY)
SAME_PLACE_MM = 2.0
"""More than a spreadsheet's rounding moves a point, and less than two nodules lie apart."""


@dataclass(frozen=True)
class TableNote:
    about: Row
    """The cells that tell which row it was written in."""
    cells: Row


@dataclass(frozen=True)
class Notes:
    headings: tuple[str, ...] = ()
    notes: tuple[TableNote, ...] = ()
    may_be_garbled: bool = False


def case_key(case_id: str) -> str:
    """Gives a case's ID in a form that no spreadsheet takes for a number or a date."""
    return "k" + hashlib.sha256(case_id.encode()).hexdigest()[:10]


def read_notes(paths: Iterable[Path], our_columns: Collection[str]) -> Notes:
    """Reads the cells of all other columns. A table that cannot be read has none."""
    ours = {"".join(words(column)): column for column in (*our_columns, *IDENTITY)}
    headings: list[str] = []
    notes, may_be_garbled = [], False
    for path in paths:
        try:
            table = read_table(path, ("case", "outcome", "message", "name"))
        except InputError:
            continue
        # 'Case' is our column if someone has renamed it, and theirs if ours is there too.
        renamed = {plain: column for plain, column in ours.items() if column not in table.headings}
        columns = [renamed.get("".join(words(heading)), heading) for heading in table.headings]
        own = [column for column in columns if column and column not in ours.values()]
        headings += own
        for cells in table.rows.values():
            row = dict(zip(columns, map(unguarded, cells), strict=False))
            written = {heading: row[heading] for heading in own if row[heading]}
            if written:
                notes.append(TableNote({column: row.get(column, "") for column in IDENTITY}, written))
                may_be_garbled |= not table.is_unicode and bool(uncertain_letters(" ".join([*own, *written.values()])))
    return Notes(tuple(dict.fromkeys(headings)), tuple(notes), may_be_garbled)


def with_notes(rows: Sequence[Row], notes: Notes) -> tuple[list[Row], list[Row]]:
    """Adds each note to its row. Returns those rows, and as rows of their own the notes that belong to none."""
    in_case = defaultdict(list)
    for number, row in enumerate(rows):
        in_case[str(row[KEY])].append(number)
    noted = [{**row, **dict.fromkeys(notes.headings)} for row in rows]
    unplaced: list[Row] = []
    for note in notes.notes:
        index = _row_of(note.about, rows, in_case.get(_key_of(note.about, rows, in_case), []))
        if index is None or any(noted[index][heading] not in (None, cell) for heading, cell in note.cells.items()):
            unplaced.append({**note.about, **note.cells})
        else:
            noted[index] |= note.cells
    return list(noted), unplaced


def _key_of(about: Row, rows: Sequence[Row], known: Collection[str]) -> str:
    """Finds the case also if it was renamed, or if the table has no keys."""
    if about[KEY] in known:
        return str(about[KEY])
    for column in ("tracking_uid", "series_uid"):
        keys = {str(row[KEY]) for row in rows if about[column] and row.get(column) == about[column]}
        if len(keys) == 1:
            return keys.pop()
    keys = {str(row[KEY]) for row in rows if not about[KEY] and _as_saved(row["case"]) == _as_saved(about["case"])}
    return keys.pop() if len(keys) == 1 else ""


def _as_saved(case_id: object) -> object:
    """Gives an ID as a spreadsheet would take it."""
    return _number(case_id) if is_number(str(case_id)) else case_id


def _row_of(about: Row, rows: Sequence[Row], indices: list[int]) -> int | None:
    if about["series_uid"]:
        indices = [index for index in indices if rows[index].get("series_uid") in ("", about["series_uid"])]
    same = [
        index for index in indices if about["tracking_uid"] and rows[index].get("tracking_uid") == about["tracking_uid"]
    ]
    if not same and any(about[column] for column in PLACES):
        same = [index for index in indices if _is_at(about, rows[index])]
    elif not same:
        unplaced = [index for index in indices if not any(rows[index].get(column) is not None for column in PLACES)]
        same = [index for index in unplaced if (rows[index].get("name") or "") == about["name"]]
    return same[0] if len(same) == 1 else None


def _is_at(about: Row, row: Row) -> bool:
    for columns in (PLACES[:3], PLACES[3:]):
        then, now = ([_number(cells.get(column)) for column in columns] for cells in (about, row))
        if math.dist(then, now) <= SAME_PLACE_MM:
            return True
    return False


def _number(cell: object) -> float:
    try:
        return parse_number(str(cell), ".,", 0)
    except InputError:
        return math.nan
