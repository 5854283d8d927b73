"""What the optic networks are shown. Training and contouring share this."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from ctassist.scan import Grid, Scan
from ctassist.scan.grid import Reorientation

# Most training heads are clipped to this range from some slice up. A wider one would show the seam.
HU_RANGE = (-160.0, 240.0)
COARSE_SLICE_MM = 3.0
OVERVIEW_STEP_MM = 6.0
FINE_VOXEL_MM = np.array([2.5, 1.0, 1.0])


@dataclass(frozen=True)
class SliceWindow:
    """A square on a slice; its channels are parallel planes at `context_mm` above it."""

    pixels: int
    pixel_mm: float
    context_mm: tuple[float, ...]

    def points_mm(self, centre_mm: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Returns (channels, pixels, pixels, 3). `axes` lead 1 mm superior, posterior and left."""
        line = (np.arange(self.pixels) - (self.pixels - 1) / 2) * self.pixel_mm
        plane = centre_mm + line[:, None, None] * axes[1] + line[:, None] * axes[2]
        return plane + np.outer(self.context_mm, axes[0])[:, None, None]

    @property
    def own_channel(self) -> int:
        return self.context_mm.index(0)


COARSE = SliceWindow(96, 2.5, (-6, 0, 6))


def nearest_whole(ratio: float) -> int:
    """Rounds a ratio of spacings. Usual spacings give halves, which a header's last digit must not tip either way."""
    return math.floor(ratio + 0.501)


def normalise(hu: np.ndarray) -> np.ndarray:
    """Maps HU to -1..1."""
    low, high = HU_RANGE
    return (np.clip(hu.astype(np.float32), low, high) - low) * np.float32(2 / (high - low)) - 1


def in_hu(normalised: np.ndarray) -> np.ndarray:
    low, high = HU_RANGE
    return (normalised + 1) * np.float32((high - low) / 2) + low


@dataclass(frozen=True, eq=False)
class Field:
    """Values on a grid. Both methods interpolate linearly, and repeat the last value beyond the grid."""

    values: np.ndarray
    grid: Grid

    def at(self, points_mm: np.ndarray, slices: tuple[float, float] = (0, np.inf)) -> np.ndarray:
        """Returns the values at points (..., 3), as if the grid had only this range of slices."""
        index = np.moveaxis(self.grid.to_index(points_mm), -1, 0)
        index[0] = index[0].clip(*slices)
        return ndimage.map_coordinates(self.values, index, order=1, mode="nearest")

    def on(self, target: Grid) -> np.ndarray:
        """Returns the values at the voxels of `target`."""
        matrix = (target.steps_mm @ np.linalg.inv(self.grid.steps_mm)).T
        offset = self.grid.to_index(target.origin_mm)
        return ndimage.affine_transform(self.values, matrix, offset, target.shape, order=1, mode="nearest")


def overview(scan: Scan) -> Field:
    """Gives all that the search for the orbits needs of a scan. It is small, so it reaches the worker quickly."""
    turn = Reorientation.towards(scan.grid)
    return coarse_field(turn.array(scan.hu), turn.grid(scan.grid), OVERVIEW_STEP_MM)


def coarse_field(hu: np.ndarray, grid: Grid, step_mm: float = COARSE_SLICE_MM) -> Field:
    """Averages the voxels into slices of about 3 mm, about `step_mm` apart, with the orbit finder's pixels.

    It works on a few slices at a time, so that memory does not grow with the scan.
    """
    group = min(max(1, nearest_whole(COARSE_SLICE_MM / grid.spacing_mm[0])), len(hu))
    stride = max(group, nearest_whole(step_mm / grid.spacing_mm[0]))
    rows, columns = (max(nearest_whole(mm / COARSE.pixel_mm), 1) for mm in grid.spacing_mm[1:] * hu.shape[1:])
    # Counted from the top, so that a scan which ends in the orbits has its last slice looked at.
    starts = range((len(hu) - group) % stride, len(hu) - group + 1, stride)
    values = np.empty((len(starts), rows, columns), np.float32)
    for index, start in enumerate(starts):
        total = np.zeros(hu.shape[1:], np.float32)
        for section in hu[start : start + group]:
            total += section.astype(np.float32, copy=False).clip(*HU_RANGE)
        resized = Image.fromarray(total).resize((columns, rows), Image.Resampling.BOX)
        values[index] = normalise(np.asarray(resized) / group)
    factors = np.divide(hu.shape[1:], (rows, columns))
    origin_mm = grid.to_ras(np.array([starts[0] + (group - 1) / 2, *(factors - 1) / 2]))
    return Field(values, Grid(values.shape, origin_mm, grid.steps_mm * np.array([stride, *factors])[:, None]))


def fine_field(hu: np.ndarray, grid: Grid) -> Field:
    """Gives the contouring networks' input."""
    blurred = as_trained(hu, grid)
    return Field(normalise(blurred.values), blurred.grid)


def as_trained(hu: np.ndarray, grid: Grid) -> Field:
    """Blurs a finer scan until it looks like the training scans. The values stay HU."""
    # Averaging whole voxels first spares most of the work on a very fine scan.
    for axis, factor in enumerate(np.floor(FINE_VOXEL_MM * (0.5, 1, 1) / grid.spacing_mm + 0.01).astype(int)):
        if 1 < factor <= hu.shape[axis]:
            hu, grid = _binned(hu, grid, axis, factor)
    sigma = 0.35 * np.sqrt(np.maximum(np.square(FINE_VOXEL_MM / grid.spacing_mm) - 1.1, 0))
    return Field(np.ascontiguousarray(ndimage.gaussian_filter(hu.astype(np.float32), sigma)), grid)


def _binned(hu: np.ndarray, grid: Grid, axis: int, factor: int) -> tuple[np.ndarray, Grid]:
    along = np.moveaxis(hu, axis, 0)
    total = np.zeros_like(along[: len(along) // factor], np.float32)
    for start in range(factor):
        total += along[start::factor][: len(total)]
    binned = np.moveaxis(total / np.float32(factor), 0, axis)
    factors = np.where(np.arange(3) == axis, factor, 1)
    return binned, Grid(binned.shape, grid.to_ras((factors - 1) / 2), grid.steps_mm * factors[:, None])
