"""Planes through a scan, in the patient's own directions."""

import numpy as np
from scipy import ndimage

from ctassist.scan.grid import PATIENT_AXES, Grid

PLANES = {
    "axial": PATIENT_AXES[[0, 1, 2]],
    "coronal": PATIENT_AXES[[1, 0, 2]] * [[1], [-1], [1]],
    "sagittal": PATIENT_AXES[[2, 0, 1]] * [[1], [-1], [1]],
}
"""Each plane's normal, and the directions down and right as radiologists view it."""


def plane_grid(plane: str, centre_mm: np.ndarray, pixels: int, pixel_mm: float) -> Grid:
    steps = PLANES[plane] * pixel_mm
    return Grid((1, pixels, pixels), centre_mm - (pixels - 1) / 2 * (steps[1] + steps[2]), steps)


def resample(array: np.ndarray, grid: Grid, target: Grid, outside: float) -> np.ndarray:
    """Linear interpolation of `array`, which lies on `grid`, at the voxels of `target`."""
    matrix = (target.steps_mm @ np.linalg.inv(grid.steps_mm)).T
    offset = grid.to_index(target.origin_mm)
    return ndimage.affine_transform(
        array, matrix, offset, target.shape, np.float32, order=1, mode="grid-constant", cval=outside
    )
