"""Gives each case its ID, and keeps the one file that says which scan has which ID.

A case that the user gave no ID gets a number. A hash of its path would not do: trying every record number undoes it.
"""

import hashlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import holds_name, patient_names
from ctassist.batch.cohort.table import read_table, unguarded
from ctassist.batch.output.transfers import RECEIVED
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.io.table import write_csv

CASE_PATHS = "confidential-case-paths.csv"
HEADINGS = ["case", "path", "series", "listed_as"]
MAX_ID_BYTES = 80
WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@dataclass(frozen=True)
class Link:
    """Where a case's scan is."""

    id: str
    path: str
    """Empty for a volume in Slicer's scene that has no file."""
    series: str
    listed_as: str

    @property
    def scan_path(self) -> Path | None:
        path = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda byte: chr(int(byte[1], 16)), self.path)  # Undoes `_as_text`.
        return Path(path) if path else None

    @classmethod
    def of(cls, case: Case) -> "Link":
        source = case.source
        if source is None:
            return cls(case.id, "", "", _as_text(case.listed_as))
        path = os.path.commonpath([source.path, *{file.parent for file in source.files}])
        series = source.label or source.series or source.series_uid
        return cls(case.id, _as_text(path), series, _as_text(case.listed_as))


def read_case_paths(output: Path) -> list[Link]:
    table = read_table(output / CASE_PATHS, HEADINGS)
    if table.headings[: len(HEADINGS)] != HEADINGS:
        raise InputError("damaged_record", path=str(output / CASE_PATHS))
    case_paths = []
    for cells in table.rows.values():
        case_id, path, series, listed_as = map(unguarded, cells[: len(HEADINGS)])
        if path.startswith(f"{RECEIVED}/"):
            path = _as_text(str(output / path))
        case_paths.append(Link(case_id, path, series, listed_as))
    return case_paths


def write_case_paths(output: Path, case_paths: list[Link]) -> None:
    """Received images are named from the output folder, which reviewers may see under another path."""
    received = _as_text(str(output / RECEIVED)) + os.sep
    rows = []
    for case_path in case_paths:
        path = case_path.path
        if path.startswith(received):
            path = Path(RECEIVED, path.removeprefix(received)).as_posix()
        rows.append({"case": case_path.id, "path": path, "series": case_path.series, "listed_as": case_path.listed_as})
    with replacing(output / CASE_PATHS) as partial:
        write_csv(partial, rows, HEADINGS)


def relisted(case_paths: list[Link], cases: list[Case]) -> list[Link]:
    """Follows the scans that lie where they did, but are now listed from another folder or table."""
    now = [Link.of(case) for case in cases]
    listed_before = {each.listed_as for each in case_paths}
    listed_now = {each.listed_as for each in now}
    by_place = {(each.path, each.series): each for each in now if each.path and each.listed_as not in listed_before}
    followed = []
    for case_path in case_paths:
        same = None if case_path.listed_as in listed_now else by_place.get((case_path.path, case_path.series))
        followed.append(replace(case_path, listed_as=same.listed_as) if same else case_path)
    return followed


def assign_ids(cases: list[Case], earlier: list[Link], keep_folder_names: bool) -> list[Case]:
    """Gives each case an ID that suits any file system, and that differs from the others in more than letter case.

    A case keeps its ID from an earlier run, and a number is never given to a second scan.
    """
    wanted = _wanted_ids(cases, keep_folder_names)
    earlier_ids = defaultdict(list)
    for case_path in earlier:
        earlier_ids[case_path.listed_as].append(case_path.id)
    ids: dict[int, str] = {}
    taken: set[str] = set()
    for index, case in enumerate(cases):
        pattern = rf"{re.escape(wanted[index])}(-\d+)?" if wanted[index] else rf"{_prefix(case)}-\d{{4,}}"
        for known in earlier_ids[_as_text(case.listed_as)]:
            if re.fullmatch(pattern, known) and known.casefold() not in taken:
                ids[index] = known
                taken.add(known.casefold())
                break

    in_use = [*wanted, *(case_path.id for case_path in earlier), *(case.folder_name for case in cases)]
    reserved = {text.casefold() for text in in_use}
    names: dict[str, Iterator[str]] = {}
    numbers = {prefix: _numbers(prefix, reserved) for prefix in ("case", "skipped")}
    for index, case in enumerate(cases):
        if index not in ids:
            name = wanted[index]
            offered = names.setdefault(name, _with_suffixes(name)) if name else numbers[_prefix(case)]
            ids[index] = next(text for text in offered if text.casefold() not in taken)
            taken.add(ids[index].casefold())
    return [replace(case, id=ids[index]) for index, case in enumerate(cases)]


def first_format_ids(case: Case) -> list[str]:
    """Returns the IDs that a case, as it was listed, may have in a folder of format 1, which stored no paths."""
    name, source = case.id or case.folder_name, case.source
    origin = f"{name} {source.path} {source.series} {source.label}" if source else name
    plain = [_as_folder(name), f"case-{_short_hash(name)}"]
    return [*(f"{text}-{_short_hash(origin)}" for text in plain), *plain]


def _wanted_ids(cases: list[Case], keep_folder_names: bool) -> list[str]:
    """Returns the name that each case should have, or '' for a number."""
    names = patient_names(case.source for case in cases if case.source) if keep_folder_names else set()
    wanted = []
    for case in cases:
        if case.id:
            wanted.append(_as_folder(case.id))
        elif keep_folder_names and not holds_name(case.folder_name, names):
            wanted.append(_as_folder(f"skipped-{case.folder_name}" if case.is_skipped else case.folder_name))
        else:
            wanted.append("")
    return wanted


def _prefix(case: Case) -> str:
    return "skipped" if case.is_skipped else "case"


def _numbers(prefix: str, reserved: Collection[str]) -> Iterator[str]:
    for number in itertools.count(1):
        if f"{prefix}-{number:04}" not in reserved:
            yield f"{prefix}-{number:04}"


def _with_suffixes(name: str) -> Iterator[str]:
    yield name
    for number in itertools.count(2):
        yield f"{name}-{number}"


def _as_text(path: str) -> str:
    """Spells out the bytes of a path that are not UTF-8, and drops the outer spaces that a table would lose."""
    return path.encode(errors="backslashreplace").decode().strip()


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _as_folder(text: str) -> str:
    plain = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", text).strip(". ") or "_"
    if len(plain.encode()) > MAX_ID_BYTES:
        return f"{plain.encode()[: MAX_ID_BYTES - 9].decode(errors='ignore')}-{_short_hash(text)}"
    return f"_{plain}" if WINDOWS_DEVICES.fullmatch(plain) else plain
