"""Keeping a lesion apart from listed nodules that it touches.

The network may outline both as one, or the larger in place of the one that was clicked. It is then asked again, on
an image in which those nodules are painted over with lung.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ctassist.nodule.segmentation.region import ClickRegion
from ctassist.scan import Grid, Mask, Point
from ctassist.scan.grid import as_point

MIN_SHARED = 0.25
"""Of the smaller of two masks. Outlines that only touch share less."""
MIN_GAP_IN_RADII = 0.6
"""The centre of a ball that touches a nodule is one radius from it, and that of a half ball on it 0.47."""
LUNG_HU = -850


def taken_in(outlined: Mask, others: Iterable[Mask]) -> list[Mask]:
    """Lists the neighbours that an outline holds, or lies in."""
    return [other for other in others if outlined.shared_with(other) > MIN_SHARED * min(outlined.count, other.count)]


def without(region: ClickRegion, hidden: Sequence[Mask]) -> ClickRegion:
    """Paints nodules over with lung, and with them the half-filled voxels at their border."""
    if not hidden:
        return region
    return replace(region, hu=painted_over(region.hu, Mask.union(hidden), region.start))


def painted_over(hu: np.ndarray, hidden: Mask, start: tuple[int, ...] = (0, 0, 0)) -> np.ndarray:
    """As `without`, for an array whose first voxel has the index `start`."""
    box = tuple(slice(first, first + size) for first, size in zip(start, hu.shape, strict=True))
    return np.where(ndimage.binary_dilation(hidden.within(box)), LUNG_HU, hu)


def stands_apart(outlined: Mask, listed: Mask, grid: Grid) -> bool:
    """Tells a lesion beside a nodule from a lobe or a rim of it that its mask has missed."""
    return gap_mm(listed, as_point(outlined.indices.mean(0)), grid) >= MIN_GAP_IN_RADII * _radius_mm(outlined, grid)


def is_larger_neighbour(outlined: Mask, centre: Point, rough_mm: float, grid: Grid) -> bool:
    """Tells whether an outline misses a candidate's centre, and is over twice its size."""
    return gap_mm(outlined, centre, grid) > 0 and _radius_mm(outlined, grid) > rough_mm


def has_strayed(outlined: Mask, own: Mask, click: Point, grid: Grid) -> bool:
    """Tells whether a nodule's new outline is of another lesion: it has left both the click and the mask so far."""
    return bool(own.count) and gap_mm(outlined, click, grid) > 0 and not taken_in(outlined, [own])


def _radius_mm(mask: Mask, grid: Grid) -> float:
    return float(np.cbrt(3 * mask.count * grid.voxel_mm3 / (4 * np.pi)))


def gap_mm(mask: Mask, index: Point, grid: Grid) -> float:
    """Measures how far a point lies outside a mask."""
    gaps = (np.abs(mask.indices - index) - 0.5).clip(0) * grid.spacing_mm
    return float(np.linalg.norm(gaps, axis=1).min(initial=np.inf))
