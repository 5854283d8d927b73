"""The window on the sella and the cistern above it, where a network looks for a mass and the chiasm beside it."""

import numpy as np

from ctassist.optic.contouring.inputs import HU_RANGE
from ctassist.scan.grid import Grid

OUTPUTS = ("mass", "chiasm")
SHAPE = (24, 40, 40)
VOXEL_MM = np.array([2.0, 1.3, 1.3])
ABOVE_CHIASM_MM = 7.0
BRAIN_HU = (-25, 95)
# Differences of this size, as between brain and cistern, keep their contrast. Larger ones are compressed.
FAINT_HU = 25


def sella_window(chiasm_mm: np.ndarray, axes: np.ndarray) -> Grid:
    """Returns the window round a healthy chiasm's place. `axes` are superior, posterior and left."""
    steps_mm = axes * VOXEL_MM[:, None]
    return Grid(SHAPE, chiasm_mm + ABOVE_CHIASM_MM * axes[0] - (np.array(SHAPE) - 1) / 2 @ steps_mm, steps_mm)


def brain_level_hu(hu: np.ndarray) -> float:
    soft = hu[(hu > BRAIN_HU[0]) & (hu < BRAIN_HU[1])]
    return float(np.median(soft)) if soft.size else float(np.mean(BRAIN_HU))


def against_brain(hu: np.ndarray) -> np.ndarray:
    """Returns what the network is shown: the brain's own level is 0, whatever the scanner and the contrast."""
    return (np.arcsinh((hu.clip(*HU_RANGE) - brain_level_hu(hu)) / FAINT_HU) / 2).astype(np.float32)
