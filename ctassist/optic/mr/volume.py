"""A scan's values at the coarser voxels that registration and the networks work on."""

from itertools import product

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.scan import Grid


def averaged(values: np.ndarray, grid: Grid, voxel_mm: float) -> Field:
    """Averages whole voxels together, into ones of up to about `voxel_mm`. Values that are not finite count as 0."""
    origin, steps_mm = np.zeros(3), grid.steps_mm.copy()
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        factor = int(np.clip(voxel_mm / spacing_mm + 0.25, 1, max(grid.shape[axis] // 4, 1)))
        count = grid.shape[axis] // factor
        # What is left over is shared between both ends, so that a flipped copy gives nearly the same.
        first = (grid.shape[axis] - count * factor) // 2
        lines = np.moveaxis(values, axis, 0)[first : first + count * factor]
        total = lines[::factor].astype(np.float32)
        for offset in range(1, factor):
            total += lines[offset::factor]
        values = np.moveaxis(total / factor, 0, axis)
        origin[axis], steps_mm[axis] = first + (factor - 1) / 2, steps_mm[axis] * factor
    values = np.nan_to_num(np.ascontiguousarray(values), copy=False, posinf=0, neginf=0)
    return Field(values, Grid(values.shape, grid.to_ras(origin), steps_mm))


def seen_on(field: Field, target: Grid) -> np.ndarray:
    """Interpolates a field linearly at the voxels of `target`. Beyond its outermost voxels' centres it is NaN."""
    matrix = (target.steps_mm @ np.linalg.inv(field.grid.steps_mm)).T
    offset = field.grid.to_index(target.origin_mm)
    return ndimage.affine_transform(field.values, matrix, offset, target.shape, np.float32, order=1, cval=np.nan)


def corners_mm(grid: Grid) -> np.ndarray:
    return grid.to_ras(np.array(list(product(*[(0, length - 1) for length in grid.shape]))))


def middle_of_head_mm(field: Field, height_mm: float = 150.0) -> np.ndarray:
    """Returns the middle of the uppermost tissue, so that a neck or shoulders in the scan count for little."""
    is_tissue = ndimage.binary_opening(field.values > field.values.mean(), np.ones((2, 2, 2)))
    points_mm = field.grid.to_ras(np.argwhere(is_tissue if is_tissue.any() else ~is_tissue))
    return points_mm[points_mm[:, 2] >= np.percentile(points_mm[:, 2], 99.5) - height_mm].mean(0)
