"""Parses numbers and coordinates as people type them."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from ctassist.errors import InputError
from ctassist.scan import Point

NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE)
WITH_THOUSANDS = re.compile(r"[-+]?\d(,(?=\d{3}\.)|\.(?=\d{3},)|[ '\u2019])\d{3}(?:[.,]\d+)?")
# 1,234 is a plausible coordinate whichever way it is read. 12,345 is not: no scanner's table is twelve metres long.
DECIMAL_OR_THOUSANDS = re.compile(r"[-+]?[1-9]([.,])\d{3}")


def _tidy(cell: str) -> str:
    """Removes what word processors and spreadsheets add: dashes, odd spaces, the text mark, and the unit."""
    text = " ".join(re.sub("[\u2212\u2013]", "-", cell).split())
    return re.sub(r"(?i)^'| ?mm$", "", text)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_tidy(cell)))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Returns the decimal marks of those cells that can be read in only one way."""
    marks: set[str] = set()
    for text in map(_tidy, cells):
        if NUMBER.fullmatch(text) and not DECIMAL_OR_THOUSANDS.fullmatch(text):
            marks.update(re.findall("[.,]", text))
    return marks


def parse_number(cell: str, marks: Collection[str], line: int) -> float:
    """Reads a coordinate. `marks` are the decimal marks that the rest of its table uses."""
    text = _tidy(cell)
    grouped, unclear = WITH_THOUSANDS.fullmatch(text), DECIMAL_OR_THOUSANDS.fullmatch(text)
    if grouped:
        text = text.replace(grouped[1], "")
    elif not NUMBER.fullmatch(text):
        raise InputError("bad_number", line=line)
    elif unclear and unclear[1] not in (marks or {"."}):
        raise InputError("ambiguous_number", line=line, value=text)
    return float(text.replace(",", "."))


def parse_point(cell: str, marks: Collection[str] = (), line: int = 1) -> Point:
    """Reads three coordinates from one cell, with semicolons, spaces or commas between them."""
    text = re.sub(r"(?i)mm", "", cell).strip(" ()[]'")
    for separator in (r"\s*[;|]\s*", r",?\s+", ","):
        parts = re.split(separator, text)
        if len(parts) == 3 and all(map(is_number, parts)):
            first, second, third = (parse_number(part, {*marks, *decimal_marks(parts)}, line) for part in parts)
            return first, second, third
    raise InputError("bad_point", line=line)


def may_hide_decimal_comma(cells: Sequence[str]) -> bool:
    """Tells whether two neighbouring cells of a comma-separated row could be one number, such as -56,2."""
    return any(re.fullmatch(r"[-+]?\d+,\d+", f"{_tidy(left)},{_tidy(right)}") for left, right in pairwise(cells))
