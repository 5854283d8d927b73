"""A NRRD header's geometry and storage. SimpleITK ignores its units, and takes any unknown space for LPS."""

import math
import re
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import header_lines, numbers, require_plausible, unit_mm
from ctassist.io.images.storage import Storage, VoxelFile, numbered_names
from ctassist.scan import Grid
from ctassist.scan.grid import lps_to_ras

SIGNS_TO_RAS = {
    "rightanteriorsuperior": np.ones(3),
    "ras": np.ones(3),
    "leftanteriorsuperior": np.array([-1.0, 1.0, 1.0]),
    "las": np.array([-1.0, 1.0, 1.0]),
    "leftposteriorsuperior": lps_to_ras(np.ones(3)),
    "lps": lps_to_ras(np.ones(3)),
}
"""The spaces that are tied to the patient. The others, such as scanner-xyz, leave the sides open."""
COMPRESSED, TEXT = ("gzip", "gz"), ("ascii", "text", "txt", "hex")


def read_grid(path: Path, shape: tuple[int, ...]) -> Grid:
    fields, _, _ = _parsed(path)
    signs = SIGNS_TO_RAS.get(re.sub(r"[- ]", "", fields.get("space", "").lower()))
    if signs is None:
        raise InputError("no_geometry", path=str(path), field="space")
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", "")) or ["", "", ""]
    scale = signs * [unit_mm(path, "space units", unit) for unit in units]
    steps = _vectors(path, fields, "space directions", 3)[::-1]
    (origin,) = _vectors(path, fields, "space origin", 1)
    grid = Grid(shape, origin * scale, steps * scale)
    require_plausible(path, "space directions", grid)
    return grid


def read_storage(path: Path) -> Storage:
    fields, listed, header_bytes = _parsed(path)
    encoding, skip = fields.get("encoding", "").lower(), int(fields.get("byteskip", 0))
    if encoding not in ("raw", *COMPRESSED, *TEXT):
        raise InputError("unreadable", path=str(path))
    starts = [(path.parent / name, 0) for name in _data_files(fields, listed)] or [(path, header_bytes)]
    lines = int(fields.get("lineskip", 0))
    return Storage(
        tuple(
            VoxelFile(file, _after_lines(file, start, lines), encoding in COMPRESSED, skip) for file, start in starts
        ),
        big_endian=fields.get("endian", "").lower() == "big",
        is_text=encoding in TEXT,
        is_interleaved=fields.get("dimension") == "3" or fields.get("spacedirections", "").startswith("none"),
    )


def _data_files(fields: dict[str, str], listed: list[str]) -> list[str]:
    """Returns the names in a detached header: one, a list, or a pattern with its first and last number and step."""
    name = fields.get("datafile", "")
    numbered = re.fullmatch(r"(\S*%\d{0,2}d\S*)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)(?:\s+\d)?", name)
    if numbered:
        rows = math.prod(map(int, fields["sizes"].split()[1:]))
        return numbered_names(numbered[1], int(numbered[2]), int(numbered[3]), int(numbered[4]), rows)
    return listed or ([name] if name else [])


def _after_lines(file: Path, start: int, count: int) -> int:
    if not count:
        return start
    with file.open("rb") as stream:
        stream.seek(start)
        if not all(stream.readline() for _ in range(count)):
            raise EOFError
        return stream.tell()


def _parsed(path: Path) -> tuple[dict[str, str], list[str], int]:
    """Returns the header's fields, the data files that it lists, and its length in bytes.

    The fields' names are in lower case and without spaces, which NRRD allows.
    """
    fields: dict[str, str] = {}
    listed, length = [], 0
    for line, length in header_lines(path):  # noqa: B007
        if not line:
            break
        if re.fullmatch(r"LIST(\s+\d)?", fields.get("datafile", "")):
            listed.append(line.strip())
        else:
            name, _, value = line.partition(": ")
            fields[name.lower().replace(" ", "")] = value.strip()
    return fields, listed, length


def _vectors(path: Path, fields: dict[str, str], name: str, count: int) -> np.ndarray:
    """Parses '(x,y,z) (x,y,z)'. An axis of layers has 'none' there, and is passed over."""
    vectors = re.findall(r"\(([^)]*)\)", fields.get(name.replace(" ", ""), ""))
    return numbers(path, name, ",".join(vectors).split(","), 3 * count).reshape(count, 3)
