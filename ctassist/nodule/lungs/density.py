"""How dense the lung is round each place, apart from its vessels and lesions."""

import numpy as np
from scipy import ndimage

from ctassist.scan import Grid, Scan

STRIDE = 3
REACH_MM = 20.0
"""Wide enough that a ground-glass nodule hardly raises the background round itself."""
NORMAL_HU = -850.0
LEAST_WEIGHT = 1e-4


def background(hu: np.ndarray, lung: np.ndarray, grid: Grid) -> Scan:
    """Averages the `lung` voxels widely, on a sparser grid. Far from any, it gives `NORMAL_HU`."""
    sparse = (slice(None, None, STRIDE),) * 3
    spread = REACH_MM / (STRIDE * grid.spacing_mm)
    excess, weights = (
        ndimage.gaussian_filter(ndimage.uniform_filter(values, STRIDE)[sparse], spread, truncate=2.5)
        for values in (np.where(lung, hu - np.float32(NORMAL_HU), np.float32(0)), lung.astype(np.float32))
    )
    sparse_grid = Grid(excess.shape, grid.origin_mm, STRIDE * grid.steps_mm)
    return Scan(NORMAL_HU + excess / (weights + LEAST_WEIGHT), sparse_grid)
