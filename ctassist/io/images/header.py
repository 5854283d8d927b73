"""What an image file says about itself, and the checks that every format's geometry must pass."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.scan import Grid
from ctassist.scan.slices import POSITION_TOLERANCE_MM
from ctassist.scan.upscaling_mark import NIFTI_KEY, NRRD_KEY, Upscaling

UNITS_MM = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 1e-3, "µm": 1e-3, "μm": 1e-3}
UNIT_NAMES = {"meter": "m", "centimeter": "cm", "millimeter": "mm", "micrometer": "um", "micron": "um"}
MAX_HEADER_BYTES = 2**24
MIN_VOLUME_SHARE = 0.3
"""Of a voxel's volume without shear. A gantry tilted by 30 degrees gives 0.87."""
STEP_TOLERANCE = 2e-3
"""As a share of a step. The single-precision quaternion of a NIfTI file can be off by half of this."""


@dataclass(frozen=True)
class SegmentEntry:
    """One segment in the header of Slicer's segmentation file."""

    id: str
    name: str
    layer: int
    label: int
    colour: tuple[float, float, float] | None
    terminology: str


@dataclass(frozen=True, eq=False)
class ImageHeader:
    """The header of a 3D image file whose geometry is complete and consistent."""

    path: Path
    grid: Grid
    dtype: np.dtype
    """Of the stored values."""
    components: int = 1
    fields: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Free text, by its key."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid's, and a last axis if there are components."""
        return (*self.grid.shape, self.components) if self.components > 1 else self.grid.shape

    @property
    def upscaling(self) -> Upscaling | None:
        return upscaling_in(self.fields) or Upscaling.parse(self.path.name)

    @property
    def segments(self) -> list[SegmentEntry]:
        """Empty unless this is one of Slicer's segmentation files."""
        entries: list[SegmentEntry] = []
        while f"Segment{len(entries)}_ID" in self.fields:
            try:
                entries.append(self._segment(len(entries)))
            except ValueError:
                raise InputError("unreadable", path=str(self.path)) from None
        return entries

    def _segment(self, index: int) -> SegmentEntry:
        def text(key: str) -> str:
            return self.fields.get(f"Segment{index}_{key}", "")

        colour = [float(part) for part in text("Color").split()]
        terminology = re.search(r"(?:^|\|)TerminologyEntry:([^|]*)", text("Tags"))
        return SegmentEntry(
            id=text("ID"),
            name=text("Name") or text("ID"),
            # Slicer before 4.11 gave each segment a layer of its own.
            layer=int(text("Layer") or index),
            label=int(text("LabelValue") or 1),
            colour=(colour[0], colour[1], colour[2]) if len(colour) == 3 else None,
            terminology=terminology[1] if terminology else "",
        )


def upscaling_in(fields: Mapping[str, str]) -> Upscaling | None:
    return Upscaling.parse(" ".join(fields.get(key, "") for key in (NRRD_KEY, NIFTI_KEY)))


def header_lines(path: Path) -> Iterator[tuple[str, int]]:
    """Yields the lines of a text header, each with the offset of its end."""
    with path.open("rb") as file:
        while line := file.readline(MAX_HEADER_BYTES):
            if file.tell() > MAX_HEADER_BYTES:
                raise InputError("unreadable", path=str(path))
            yield line.rstrip(b"\r\n").decode(errors="surrogateescape"), file.tell()


def numbers(path: Path, name: str, words: list[str], count: int) -> np.ndarray:
    """Parses a geometry field, and refuses it by name unless it has `count` finite numbers."""
    try:
        values = np.array(words, float)
    except ValueError:
        raise InputError("no_geometry", path=str(path), field=name) from None
    if values.shape != (count,) or not np.isfinite(values).all():
        raise InputError("no_geometry", path=str(path), field=name)
    return values


def unit_mm(path: Path, name: str, unit: str) -> float:
    """Returns the length of a unit. All three formats mean millimetres when they name none."""
    unit = unit.strip().lower()
    unit = UNIT_NAMES.get(unit.replace("metre", "meter").removesuffix("s"), unit)
    if unit in ("", "?", "???"):
        return 1.0
    if unit not in UNITS_MM:
        raise InputError("unknown_length_unit", path=str(path), field=name)
    return UNITS_MM[unit]


def require_plausible(path: Path, name: str, grid: Grid) -> None:
    """Refuses a grid that no CT has. `name` is the field that gave its steps."""
    finite = np.isfinite(grid.steps_mm).all() and np.isfinite(grid.origin_mm).all()
    if not finite or grid.voxel_mm3 <= MIN_VOLUME_SHARE * grid.spacing_mm.prod():
        raise InputError("no_geometry", path=str(path), field=name)
    if not grid.is_plausible:
        raise InputError("implausible_spacing", path=str(path), field=name)


def same_placement(one: Grid, other: Grid, tolerance: float = STEP_TOLERANCE) -> bool:
    """Tells if two grids have one origin, and steps that differ by at most this share of their length."""
    step_errors = np.linalg.norm(one.steps_mm - other.steps_mm, axis=1) / one.spacing_mm
    origin_error_mm = np.linalg.norm(one.origin_mm - other.origin_mm)
    return bool(step_errors.max() <= tolerance and origin_error_mm <= POSITION_TOLERANCE_MM)
