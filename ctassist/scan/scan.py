"""A CT with its geometry and DICOM identity."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.scan.grid import Box, Grid
from ctassist.scan.upscaling_mark import NRRD_KEY, Upscaling

MAX_VOXELS = 2**31
THICK_SLICE_MM = 3.05


@dataclass(frozen=True, eq=False)
class DicomSource:
    """The slices as they were acquired, in order along their normal."""

    files: tuple[Path, ...]
    frames: tuple[int, ...]
    """Each slice's number within a multi-frame file, else 0."""
    positions_mm: np.ndarray
    """Each slice's first pixel, in RAS."""


@dataclass(frozen=True)
class Gap:
    """Slices are missing between these two (fractional) slice indices of a scan."""

    first: float
    last: float
    width_mm: float


@dataclass(frozen=True, eq=False)
class Scan:
    hu: np.ndarray = field(repr=False)
    grid: Grid
    resampled: bool = False
    """The source was tilted or unevenly spaced, and `hu` is its one orthogonal resampling."""
    gaps: tuple[Gap, ...] = ()
    dicom: DicomSource | None = field(default=None, repr=False)
    upscaling: Upscaling | None = None
    """Set if a network made these voxels."""
    slices_mm: np.ndarray | None = field(default=None, repr=False)
    """For each slice, how thick or far apart the acquired ones are there, if that is known to exceed the grid's."""

    def to_sitk(self) -> sitk.Image:
        image = self.grid.to_sitk(self.hu)
        if self.upscaling:
            for key in (NRRD_KEY, "ITK_FileNotes"):
                image.SetMetaData(key, str(self.upscaling))
        return image

    @property
    def content_key(self) -> str:
        """Tells this scan from others. Results store it."""
        sample = np.rint(self.hu[:, ::4, ::4]).astype("<i4")
        return hashlib.sha256(str(self.grid.shape).encode() + sample.tobytes()).hexdigest()

    def coarsest_mm(self, box: Box) -> float:
        acquired = 0 if self.slices_mm is None else self.slices_mm[box[0]].max(initial=0)
        return float(max(acquired, self.grid.spacing_mm.max()))

    def require_acquired(self) -> None:
        if self.upscaling:
            raise InputError("upscaled")

    def require_slices(self, first: float, last: float) -> None:
        """Refuses if a slice is missing from this range of slice indices."""
        for gap in self.gaps:
            if first < gap.last and last > gap.first:
                raise InputError("missing_slice", gap_mm=round(gap.width_mm, 1))


def overlapping_slices_mm(thickness_mm: float, grid: Grid) -> np.ndarray | None:
    """`Scan.slices_mm` for slices that are clearly thicker than they are far apart."""
    return np.full(grid.shape[0], thickness_mm) if thickness_mm > 1.25 * grid.spacing_mm[0] else None


def find_gaps(heights_mm: np.ndarray, indices: np.ndarray) -> tuple[Gap, ...]:
    """Steps far wider than those around them. One lasting change of spacing is not a gap."""
    steps = np.abs(np.diff(heights_mm))
    usual = ndimage.median_filter(steps, 7) if len(steps) > 7 else np.median(steps if len(steps) else 0)
    # Many missing slices shift the median, but the true spacing still shows on both sides of them.
    either_side = np.maximum(np.minimum.accumulate(steps), np.minimum.accumulate(steps[::-1])[::-1])
    wide = np.flatnonzero(steps > 1.5 * np.minimum(usual, either_side))
    return tuple(Gap(float(indices[k]), float(indices[k + 1]), float(steps[k])) for k in wide)


def require_size(shape: tuple[int, ...]) -> None:
    voxels = np.prod(shape, dtype=float)
    if voxels > MAX_VOXELS:
        raise InputError("too_large", voxels=f"{voxels:,.0f}", limit=f"{MAX_VOXELS:,}")


def require_hounsfield(values: np.ndarray) -> None:
    """Any CT of a body shows air, fat or lung, which are negative; MR and windowed pictures do not."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise InputError("not_finite")
    if low > -30:
        raise InputError("not_hounsfield", low=f"{low:g}", high=f"{high:g}")
