"""Reading a table as people and their spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ctassist.errors import InputError

MAX_BYTES = 20_000_000
MAX_TITLE_LINES = 50
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
DELIMITERS = "\t;|,"
"""The comma comes last, since it also occurs in headings."""
CERTAIN_LETTERS = "äöüßáéíóúâîôçëÄÖÜÁÉÍÓÚÂÎÔÇË°±µ§\xa0\u2013\u2014\u2018\u2019\u201c\u201d"
"""These have the same bytes in Windows-1252 and in the Central European and Turkish code pages."""
LATIN_RIVALS = ("cp1250", "cp1254")


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: dict[int, list[str]]
    """The cells of each row, by the line on which it starts. No row is shorter than the header."""
    delimiter: str
    is_unicode: bool
    """If not, it was read as Windows-1252, though a file does not say which code page it is in."""


def read_text(path: Path) -> str:
    """Reads a small text file in UTF-8, UTF-16 or Windows-1252. Its lines end in a line feed, whatever they did."""
    return _decoded(path)[0]


def uncertain_letters(text: str, proven: str = "") -> set[str]:
    """Returns those characters of a text, read as Windows-1252, that another code page may have meant otherwise.

    `proven` is text of the same file that is known to be read rightly. It rules out the code pages that would not.
    """
    found = {char for char in text if not char.isascii()} - set(proven)
    rivals = [page for page in LATIN_RIVALS if _read_as(page, proven) == proven]
    if any(char.isalpha() and not char.isascii() for char in proven):
        return {char for char in found if any(_read_as(page, char) != char for page in rivals)}
    is_latin = not any(word.isalpha() and set(word) <= found for word in re.split(r"[\W\d_]+", text))
    is_latin &= sum(char.isascii() and char.isalpha() for char in text) >= sum(char in found for char in text)
    return found - set(CERTAIN_LETTERS) if is_latin else found


def _read_as(code_page: str, text: str) -> str:
    return text.encode("cp1252", "replace").decode(code_page, "replace")


def _decoded(path: Path) -> tuple[str, str]:
    import chardet

    if not path.is_file():
        raise InputError("not_found", path=str(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError("not_a_table", path=str(path))
    data = path.read_bytes()
    encoding = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("not_a_table", path=str(path))
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read().replace("\0", ""), encoding


def words(text: str) -> list[str]:
    """Splits a heading or name into words, in lower case and without accents."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", plain.casefold())


def read_table(path: Path, known_headings: Collection[str]) -> Table:
    """Reads the rows under the header. `known_headings` are given without spaces or capitals."""
    text, encoding = _decoded(path)
    lines = io.StringIO(text).readlines() or [""]
    start = _header_index(lines[: MAX_TITLE_LINES + 1], known_headings)
    delimiter = _delimiter_of(lines[start])
    # A lenient reader would take the rows after a stray quotation mark for part of a cell.
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    rows = {}
    line = start + 1
    try:
        for cells in reader:
            rows[line] = [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError("bad_quotes", path=str(path), line=line) from error
    header = rows.pop(start + 1)
    headings = list(header)
    while headings and not headings[-1]:
        headings.pop()
    padded = {}
    for line, cells in rows.items():
        if any(cells) and cells != header and not _is_comment(cells):
            padded[line] = cells + [""] * (len(headings) - len(cells))
    return Table(headings, padded, delimiter, encoding.lower().startswith("utf"))


def unguarded(cell: str) -> str:
    """Removes the apostrophe with which our own tables keep a spreadsheet from running text as a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", cell)


def _header_index(lines: list[str], known_headings: Collection[str]) -> int:
    """Finds the line with the most known headings. One that fits under an earlier header is data, as 'CT,L,Y' is.

    Single letters count only as the three axes of a point.
    """
    best, most_known, width = 0, 0, 0
    for index, line in enumerate(lines):
        cells = re.split(f"[{DELIMITERS}]", line.rstrip(DELIMITERS + " \n"))
        names = {"".join(words(cell)) for cell in cells}.intersection(known_headings)
        letters = sum(len(name) == 1 for name in names)
        known = len(names) if letters >= 3 else len(names) - letters
        if known > most_known and len(cells) > width:
            best, most_known, width = index, known, len(cells)
    return best


def _delimiter_of(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(header, DELIMITERS).delimiter
    except csv.Error:  # There is only one column.
        return ","


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cells[1:])
