"""The columns of a table that hold points, whatever their headings, and which way their axes point."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.batch.cohort.numbers import decimal_marks, is_number, may_hide_decimal_comma, parse_number, parse_point
from ctassist.batch.cohort.table import Table, words
from ctassist.errors import InputError
from ctassist.scan import Point
from ctassist.scan.grid import as_point, lps_to_ras

RAS, LPS = "ras", "lps"
POINT = "clicks?|points?|seeds?|coordinates?|coords?|positions?|pos|centre|center|centroid|world|location"
HEADING = re.compile(rf"(?P<before>(?:{POINT}|ras|lps)*)(?P<axis>[raslpxyz]?)(?P<after>(?:{POINT}|ras|lps|in|mm|\d)*)")
"""Without spaces or capitals: 'R', 'click_r_mm', 'x (LPS)', 'coordX', 'click (LPS)', 'click 2'."""
AXIS = r"\b(?:[raslpxyzijk]|z\d|cz|superior)\b"
LIKE_A_POINT = re.compile(
    rf"{POINT}|klick|koord|punkt|marker|markup|fiducial|ras\b|lps|xyz|ijk|voxel|{AXIS}|[xyz]$"
    r"|^(?:nodule|lesion|target)$"
)
MARKUPS_SUFFIXES = (".mrk.json", ".fcsv")
SYSTEM_HEADINGS = ("system", "coordinatesystem", "coordsystem", "coordinatespace", "space")
LUNA_HEADINGS = {"seriesuid", "coordx", "coordy", "coordz"}
"""The tables of LUNA16, whose coordinates are LPS."""
KNOWN_HEADINGS = {
    *("click", "clicks", "clickras", "clicklps", RAS, LPS),
    *(f"{start}{axis}{unit}" for start in ("", "click", "coord") for axis in "raslpxyz" for unit in ("", "mm")),
}
"""Those by which a header is told from a title."""


@dataclass(frozen=True)
class PointSource:
    """Three columns with a coordinate each, or one with whole points."""

    columns: tuple[int, ...]
    system: str
    """'ras' or 'lps', or nothing if the headings do not say."""
    number: str = ""
    """Which of a row's points it is, as in R2, A2, S2."""


@dataclass(frozen=True)
class PointColumns:
    table: Table
    sources: tuple[PointSource, ...]
    system_column: int | None
    marks: frozenset[str]
    """The decimal marks that the table uses."""

    @classmethod
    def of(cls, path: Path, table: Table, has_other_clicks: bool = False) -> "PointColumns":
        """Finds the columns. One that may hold clicks, but cannot be read as such, refuses the table."""
        names = ["".join(words(heading)) for heading in table.headings]
        system_column = next((index for index, name in enumerate(names) if name in SYSTEM_HEADINGS), None)
        sources = [*_triples(path, names, system_column is not None), *_whole_points(names)]
        used = {index for source in sources for index in source.columns}
        for index, heading in enumerate(table.headings):
            text = " ".join(words(heading))
            is_suspect = "click" in text or (LIKE_A_POINT.search(text) and not sources and not has_other_clicks)
            if index not in used and is_suspect and _holds_coordinates(table, index, used):
                raise InputError("click_columns", path=str(path), name=heading)
        cells = (row[index] for row in table.rows.values() for index in used)
        return cls(table, tuple(sources), system_column, frozenset(decimal_marks(cells)))

    def points(self, line: int, skip: Collection[str] = (), is_aligned: bool = False) -> list[Point]:
        """Reads a row's points as RAS mm, but for those of the cells in `skip`.

        `is_aligned` says that the row's other cells show each to be under its heading.
        """
        row = self.table.rows[line]
        points: list[Point] = []
        given = set()
        for source in self.sources:
            cells = [row[index] for index in source.columns]
            if not any(cells) or cells[0] in skip:
                continue
            if len(cells) == 1:
                found = self._in_one_cell(cells[0], line)
            elif source.number in given:  # A table may give each point in both systems.
                continue
            else:
                if not is_aligned:
                    self._require_one_reading(source, line)
                found = [as_point(np.array([parse_number(cell, self.marks, line) for cell in cells]))]
            given.add(source.number)
            is_lps = self._system(source, line) == LPS
            points += [as_point(lps_to_ras(np.array(point))) if is_lps else point for point in found]
        return points

    def whole_cells(self, line: int) -> list[str]:
        """Gives a row's cells in the columns for whole points."""
        return [self.table.rows[line][source.columns[0]] for source in self.sources if len(source.columns) == 1]

    def _in_one_cell(self, cell: str, line: int) -> list[Point]:
        """A semicolon stands between the numbers of one point, or between points."""
        groups = cell.split(";")
        return [parse_point(group, self.marks, line) for group in ([cell] if any(map(is_number, groups)) else groups)]

    def _system(self, source: PointSource, line: int) -> str:
        stated = "" if self.system_column is None else "".join(words(self.table.rows[line][self.system_column]))
        systems = {stated, source.system} & {RAS, LPS}
        if len(systems) == 1:
            return systems.pop()
        if systems or stated or len(source.columns) == 3:
            raise InputError("which_system", line=line)
        return RAS

    def _require_one_reading(self, source: PointSource, line: int) -> None:
        """Refuses a row such as `-56,2,-86,-115` under `R,A,S,note`, where a decimal comma may have shifted the cells.

        Such a row has a number after its last coordinate. Other rows cannot clear it: even in a column of numbers,
        its own cell may have been left out.
        """
        row, after = self.table.rows[line], max(source.columns) + 1
        if self.table.delimiter != "," or after == len(row) or not is_number(row[after]):
            return
        if not decimal_marks(row[index] for index in source.columns) and may_hide_decimal_comma(row[: after + 1]):
            raise InputError("two_readings", line=line)


def _triples(path: Path, names: list[str], has_system_column: bool) -> list[PointSource]:
    """Finds each point's three columns. Those that are named as clicks, or by their axes alone, outrank the others."""
    groups: dict[str, dict[str, int]] = {}
    for index, name in enumerate(names):
        parts = _axis_and_rest(name, names)
        if parts:
            axis, rest = parts
            if axis in groups.setdefault(rest, {}):
                raise InputError("repeated_column", path=str(path), name=axis)
            groups[rest][axis] = index
    plain = {**groups.pop("click", {}), **groups.pop("", {})}
    sources: list[PointSource] = []
    for rest, axes in {"": plain, **groups}.items():
        number = re.sub(r"\D", "", rest)
        if any(source.number == number for source in sources):
            continue
        stated = LPS if LPS in rest or set(names) >= LUNA_HEADINGS else RAS if RAS in rest else ""
        systems = {RAS: RAS, LPS: LPS} | ({"xyz": stated} if stated or has_system_column else {})
        for own in filter(set(axes).issuperset, systems):
            sources.append(PointSource(tuple(axes[axis] for axis in own), systems[own], number))
    return sources


def _axis_and_rest(name: str, names: list[str]) -> tuple[str, str] | None:
    """Splits the heading of one coordinate. Whether 'clicks' is one, the headings beside it tell."""
    name = name.removesuffix("mm")
    others = {other.removesuffix("mm") for other in names}
    if name.endswith("s") and {f"{name[:-1]}a", f"{name[:-1]}p"} & others and HEADING.fullmatch(name[:-1]):
        return "s", name[:-1]
    match = HEADING.fullmatch(name)
    return (match["axis"], match["before"] + match["after"]) if match and match["axis"] else None


def _whole_points(names: list[str]) -> list[PointSource]:
    """Finds the columns that are named as clicks, or by a coordinate system."""
    sources = []
    for index, name in enumerate(names):
        if HEADING.fullmatch(name) and not _axis_and_rest(name, names):
            system = LPS if LPS in name else RAS if RAS in name else ""
            if system or name.startswith("click"):
                sources.append(PointSource((index,), system))
    return sources


def _holds_coordinates(table: Table, index: int, used: set[int]) -> bool:
    """Tells whether a column holds whole points, their files, or numbers under the name of an axis."""
    cells = [row[index] for row in table.rows.values() if row[index]]
    if any(cell.strip('"').lower().endswith(MARKUPS_SUFFIXES) for cell in cells):
        return True
    if any(len(re.findall(r"\d+(?:\.\d+)?", cell)) >= 3 and not re.search(r"[^\W\dm]|\d[-/:]", cell) for cell in cells):
        return True
    name = " ".join(words(table.headings[index]))
    is_axis = re.search(rf"{AXIS}|(?:{POINT}|voxel|klick)[ralpxyzijk]\b", name)
    return bool(is_axis) and not used and any(map(is_number, cells))
