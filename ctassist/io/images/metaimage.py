"""The geometry in a MetaImage header. SimpleITK fills in what is missing, and ignores AnatomicalOrientation."""

from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images.header import numbers, require_plausible, unit_mm
from ctassist.scan import Grid, lps_to_ras, require_size

SYNONYMS = {
    "TransformMatrix": ("TransformMatrix", "Rotation", "Orientation"),
    "Offset": ("Offset", "Position", "Origin"),
}
LPS_STEPS = {"R": (1, 0, 0), "L": (-1, 0, 0), "A": (0, 1, 0), "P": (0, -1, 0), "I": (0, 0, 1), "S": (0, 0, -1)}
"""A letter of AnatomicalOrientation names the side that an axis starts from, so RAI is the ordinary axial CT."""
MIN_LETTER_COSINE = 0.25
"""An oblique axis is given the nearest letter that is still free, which can be 70 degrees away."""


def read_grid(path: Path) -> Grid:
    fields = _fields(path)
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


def _fields(path: Path) -> dict[str, str]:
    fields = {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            name, _, value = line.partition("=")
            if name.strip() == "ElementDataFile":
                break
            fields[name.strip()] = value.strip()
    return fields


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
