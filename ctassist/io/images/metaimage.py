"""A MetaImage header's geometry and storage. SimpleITK fills in what is missing, and ignores AnatomicalOrientation."""

import math
import re
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import header_lines, numbers, require_plausible, unit_mm
from ctassist.io.images.storage import AT_THE_END, Storage, VoxelFile, numbered_names
from ctassist.scan import Grid
from ctassist.scan.grid import lps_to_ras
from ctassist.scan.scan import require_size

SYNONYMS = {
    "TransformMatrix": ("TransformMatrix", "Rotation", "Orientation"),
    "Offset": ("Offset", "Position", "Origin"),
}
LPS_STEPS = {"R": (1, 0, 0), "L": (-1, 0, 0), "A": (0, 1, 0), "P": (0, -1, 0), "I": (0, 0, 1), "S": (0, 0, -1)}
"""A letter of AnatomicalOrientation names the side that an axis starts from, so RAI is the ordinary axial CT."""
MIN_LETTER_COSINE = 0.25
"""An oblique axis is given the nearest letter that is still free, which can be 70 degrees away."""


def read_grid(path: Path) -> Grid:
    fields, _ = _parsed(path)
    shape = _shape(path, fields)
    # ElementSize is the spacing of a file that gives no other.
    spacing = numbers(path, "ElementSpacing", fields.get("ElementSpacing", fields.get("ElementSize", "")).split(), 3)
    if spacing.min() <= 0:
        raise InputError("no_geometry", path=str(path), field="ElementSpacing")
    directions = _directions(path, fields)
    scale = unit_mm(path, "DistanceUnits", fields.get("DistanceUnits", ""))
    origin = _numbers(path, fields, "Offset", 3)
    grid = Grid(shape, lps_to_ras(origin * scale), lps_to_ras(directions * spacing[:, None] * scale)[::-1])
    require_plausible(path, "TransformMatrix or ElementSpacing", grid)
    return grid


def read_storage(path: Path) -> Storage:
    fields, header_bytes = _parsed(path)

    def is_set(name: str, default: str = "False") -> bool:
        return fields.get(name, default).startswith(("T", "t", "1"))

    compressed, skip = is_set("CompressedData"), int(fields.get("HeaderSize", 0))
    parts = []
    for file in _data_files(path, fields, header_bytes):
        start = skip if skip > 0 else header_bytes * (file == path)
        gzipped = file.with_name(f"{file.name}.gz")
        if not file.exists() and gzipped.exists():
            parts.append(VoxelFile(gzipped, compressed=True))
        else:
            parts.append(VoxelFile(file, start, compressed, AT_THE_END if skip < 0 else 0))
    big_endian = is_set("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False"))
    return Storage(tuple(parts), big_endian, is_text=not is_set("BinaryData", "True") and not compressed)


def _data_files(path: Path, fields: dict[str, str], header_bytes: int) -> list[Path]:
    """Returns the file itself, another, a list, or a pattern with perhaps its first and last number and step."""
    name, shape = fields["ElementDataFile"], _shape(path, fields)
    if name.upper() == "LOCAL":
        return [path]
    names = [name]
    numbered = re.fullmatch(r"(.*%\d{0,2}d.*?)((?:\s+\d+){0,3})", name)
    if re.fullmatch(r"LIST(\s+\d+D?)?", name):
        names = [line.strip() for line, end in header_lines(path) if end > header_bytes and line.strip()]
    elif numbered:
        given = [int(word) for word in numbered[2].split()] or [1]
        first, last, step = given + [given[0] + shape[0] - 1, 1][len(given) - 1 :]
        names = numbered_names(numbered[1], first, last, step, math.prod(shape[:2]))
    return [path.parent / name for name in names]


def _parsed(path: Path) -> tuple[dict[str, str], int]:
    """Returns the header's fields, and its length in bytes."""
    fields = {}
    for line, length in header_lines(path):
        name, _, value = line.partition("=")
        fields[name.strip()] = value.strip()
        if name.strip() == "ElementDataFile":
            return fields, length
    raise InputError("unreadable", path=str(path))


def _shape(path: Path, fields: dict[str, str]) -> tuple[int, ...]:
    shape = tuple(int(size) for size in reversed(fields.get("DimSize", "").split()))
    if len(shape) != int(fields.get("NDims", "")) or min(shape) < 1:
        raise InputError("unreadable", path=str(path))
    if len(shape) != 3:
        raise InputError("not_a_volume")
    require_size(shape)
    return shape


def _directions(path: Path, fields: dict[str, str]) -> np.ndarray:
    """Returns the unit step along each image axis, in LPS."""
    letters = fields.get("AnatomicalOrientation", "").upper()
    # Other letters alone are refused, not followed: many write LPS there and mean what MetaImage calls RAI.
    if letters == "RAI" and not fields.keys() & SYNONYMS["TransformMatrix"]:
        return np.eye(3)
    directions = _numbers(path, fields, "TransformMatrix", 9).reshape(3, 3)
    if np.abs(np.linalg.norm(directions, axis=1) - 1).max() > 0.01:
        raise InputError("contradictory_geometry", path=str(path), one="TransformMatrix", other="ElementSpacing")
    for letter, direction in zip(letters, directions, strict=False):
        if letter in LPS_STEPS and direction @ LPS_STEPS[letter] < MIN_LETTER_COSINE:
            raise InputError(
                "contradictory_geometry", path=str(path), one="TransformMatrix", other="AnatomicalOrientation"
            )
    return directions


def _numbers(path: Path, fields: dict[str, str], name: str, count: int) -> np.ndarray:
    """Parses a field that has three names. A header may use several, if they agree."""
    first, *others = [synonym for synonym in SYNONYMS[name] if synonym in fields] or [name]
    values = numbers(path, first, fields.get(first, "").split(), count)
    for other in others:
        if not np.allclose(values, numbers(path, other, fields[other].split(), count), atol=1e-3):
            raise InputError("contradictory_geometry", path=str(path), one=first, other=other)
    return values
