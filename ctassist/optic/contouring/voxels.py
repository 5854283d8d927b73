"""Boxes, pieces and lines in a scan's own voxels. They may reach beyond the scan."""

from itertools import product

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.scan.grid import Box, Grid
from ctassist.scan.mask import Mask
from ctassist.scan.section import resample

NOTHING = Mask.empty()


def inside(mask: Mask, grid: Grid) -> Mask:
    """Returns the part of a mask that lies in the grid."""
    first = np.negative(mask.start).clip(0)
    kept = tuple(map(slice, first, np.subtract(grid.shape, mask.start).clip(0)))
    return Mask.of(mask.voxels[kept], tuple(first + mask.start))


def start_of(box: Box) -> tuple[int, ...]:
    return tuple(part.start for part in box)


def box_of(points_mm: np.ndarray, grid: Grid, margin_mm: float) -> Box:
    """Returns the box of indices that holds the points with a margin, also where it leaves the grid."""
    indices, margin = grid.to_index(points_mm), margin_mm / grid.spacing_mm
    low, high = np.floor(indices.min(0) - margin), np.ceil(indices.max(0) + margin) + 1
    return tuple(map(slice, low.astype(int).tolist(), high.astype(int).tolist()))


def in_box(field: Field, grid: Grid, box: Box) -> np.ndarray:
    """Returns the field's values at the voxels of `box`, and 0 beyond its window."""
    return resample(field.values, field.grid, grid.crop(box), 0)


def largest_piece(voxels: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(voxels)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else voxels


def voxels_along(points_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """Returns the voxels (n, 3) of a line through the points. Each shares a face with the next."""
    indices = grid.to_index(points_mm)
    along = np.r_[0, np.cumsum(np.abs(np.diff(indices, axis=0)).sum(1))]
    places = np.linspace(0, along[-1], int(3 * along[-1]) + 2)
    nearest = np.floor(np.stack([np.interp(places, along, index) for index in indices.T], 1) + 0.5).astype(int)
    voxels = [nearest[0]]
    for target, axis in product(nearest, range(3)):
        if voxels[-1][axis] != target[axis]:
            voxels.append(np.where(np.arange(3) == axis, target, voxels[-1]))
    return np.array(voxels)
