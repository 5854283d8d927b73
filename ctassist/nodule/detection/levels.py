"""How the finder sees a chest: at levels with cubic voxels of 1, 2, 4 and 8 mm. Training shares this."""

import numpy as np

from ctassist.nodule.segmentation.inputs import HU_RANGE
from ctassist.nodule.segmentation.resampling import resample_block
from ctassist.scan import Grid, Scan

VOXELS_MM = (1.0, 2.0, 4.0, 8.0)
"""A level looks for nodules of up to about 11 of its voxels."""
CELL_VOXELS = 4
CELL_MARGIN = 7
"""The proposer sees this many voxels on each side of a cell."""
PATCH_SHAPE = (16, 28, 28)
"""What the classifier sees."""
DENSE_FROM_HU, DENSE_AT_HU, HEALTHY_HU = -630, -540, -800
MAX_GAIN = 4.0


def cubic_grid(grid: Grid, voxel_mm: float) -> Grid:
    """Returns cubic voxels that cover a grid, from its first voxel on."""
    lengths_mm = (np.array(grid.shape) - 1) * grid.spacing_mm
    shape = np.floor(np.round(lengths_mm / voxel_mm, 3)).astype(int) + 1
    return Grid(tuple(shape.tolist()), grid.origin_mm, grid.directions * voxel_mm)


def resampled(scan: Scan, grid: Grid) -> Scan:
    """Returns a scan on a grid with the same axes, clipped first so that bone and padding do not spread."""
    steps = grid.spacing_mm / scan.grid.spacing_mm
    return Scan(resample_block(scan.hu.clip(*HU_RANGE), scan.grid.to_index(grid.origin_mm), steps, grid.shape), grid)


def aerated(image: Scan, background: Scan | None) -> Scan:
    """Darkens dense lung, as if air replaced its water, so that nodules stand out as they do in healthy lung."""
    if background is None or background.hu.max() <= DENSE_FROM_HU:
        return image
    wanted_hu = np.interp(background.hu, (DENSE_FROM_HU, DENSE_AT_HU), (DENSE_FROM_HU, HEALTHY_HU))
    gain = np.where(background.hu > DENSE_FROM_HU, wanted_hu / background.hu, 1).clip(1, MAX_GAIN)
    origin, steps = background.grid.to_index(image.grid.origin_mm), image.grid.spacing_mm / background.grid.spacing_mm
    hu = image.hu + np.minimum(image.hu, 0) * (resample_block(gain, origin, steps, image.grid.shape) - 1)
    return Scan(hu.clip(*HU_RANGE), image.grid)


def halved_grid(grid: Grid) -> Grid:
    return Grid(tuple((length + 1) // 2 for length in grid.shape), grid.to_ras(np.full(3, 0.5)), 2 * grid.steps_mm)


def halved(hu: np.ndarray) -> np.ndarray:
    """Returns the next level's voxels: the means of eight."""
    hu = cut(hu, np.zeros(3, int), tuple(length + length % 2 for length in hu.shape))
    hu = hu[::2] + hu[1::2]
    hu = hu[:, ::2] + hu[:, 1::2]
    return (hu[:, :, ::2] + hu[:, :, 1::2]) / 8


def cut(hu: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns a block that overlaps the array. Beyond the array its edge is repeated, so a vessel seems to go on."""
    low, high = np.maximum(start, 0), np.minimum(start + shape, hu.shape)
    block = hu[tuple(map(slice, low, high))]
    if block.shape == tuple(shape):
        return block
    return np.pad(block, np.column_stack([low - start, start + shape - high]), "edge")
