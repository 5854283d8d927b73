"""What a user can ask for: a scale, or a spacing."""

import math
from dataclasses import dataclass
from enum import StrEnum
from numbers import Real

from ctassist.errors import InputError

MIN_THICKNESS_MM, MAX_THICKNESS_MM = 0.1, 15


class UpscalingNetwork(StrEnum):
    """The networks that give any spacing."""

    SLICES = "slices"
    PIXELS = "pixels"

    @property
    def job(self) -> str:
        """The job's name in weights files."""
        return f"upscale-{self}"

    @property
    def through_plane(self) -> bool:
        return self is UpscalingNetwork.SLICES


@dataclass(frozen=True)
class Mode:
    """Dividing each pixel by `scale`, or with `through_plane` each slice."""

    scale: int
    through_plane: bool = False

    def __post_init__(self) -> None:
        scales = (2, 4) if self.through_plane else (2, 4, 8)
        if not isinstance(self.scale, int) or self.scale not in scales:
            raise InputError("bad_scale", scale=self.scale)

    @property
    def tag(self) -> str:
        """The mode in file and series names, such as 'x2', or 'z4' for slices."""
        return f"z{self.scale}" if self.through_plane else f"x{self.scale}"

    @property
    def job(self) -> str:
        """The job's name in weights files that were trained for this mode."""
        return f"upscale-{self.tag}"

    @property
    def factors(self) -> tuple[int, int, int]:
        """How many times as many slices, rows and columns the output has."""
        return (self.scale, 1, 1) if self.through_plane else (1, self.scale, self.scale)


MODES = (Mode(2), Mode(4), Mode(8), Mode(2, True), Mode(4, True))


@dataclass(frozen=True)
class Spacing:
    """Slices `slice_mm` apart, and pixels `pixel_mm` wide. With `isotropic`, the slices follow the pixels.

    With nothing set, the pixels are halved.
    """

    slice_mm: float | None = None
    pixel_mm: float | None = None
    isotropic: bool = False

    def __post_init__(self) -> None:
        for mm in (self.slice_mm, self.pixel_mm):
            if mm is not None:
                require_length(mm)
        if self.isotropic and self.slice_mm:
            raise InputError("isotropic_and_slices")

    @property
    def tag(self) -> str:
        """The spacing in file and series names, such as 'z1mm'. DICOM leaves it 11 characters."""
        if self == HALF_PIXELS:
            return Mode(2).tag
        if self.isotropic:
            return "isotropic"
        if self.slice_mm and self.pixel_mm:
            return f"z{self.slice_mm:.2g}x{self.pixel_mm:.2g}"
        return f"z{self.slice_mm:.3g}mm" if self.slice_mm else f"x{self.pixel_mm:.3g}mm"


HALF_PIXELS = Spacing()
UpscalingRequest = Mode | Spacing


def request_of(
    scale: int | None = None,
    through_plane: bool = False,
    slice_mm: float | None = None,
    pixel_mm: float | None = None,
    isotropic: bool = False,
) -> UpscalingRequest:
    """Reads the options that every front end has. Without any, the pixels are halved."""
    if scale is None and not through_plane:
        return Spacing(slice_mm, pixel_mm, isotropic)
    if slice_mm is not None or pixel_mm is not None or isotropic:
        raise InputError("scale_and_spacing")
    return Mode(2 if scale is None else scale, through_plane)


def require_thickness(mm: object) -> None:
    if isinstance(mm, bool) or not isinstance(mm, Real) or not MIN_THICKNESS_MM <= float(mm) <= MAX_THICKNESS_MM:
        raise InputError("bad_thickness", low=MIN_THICKNESS_MM, high=MAX_THICKNESS_MM, value=mm)


def require_length(mm: object) -> None:
    if isinstance(mm, bool) or not isinstance(mm, Real) or not 0 < float(mm) < math.inf:
        raise InputError("bad_spacing", value=mm)
