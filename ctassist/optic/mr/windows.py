"""The atlas, and the windows in it that the networks see.

The atlas is the mean adult brain of the training label maps, in RAS mm, with its origin in the midbrain.
A pose is the 4 x 4 matrix that moves its points onto a scan's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.scan import Grid

OUTPUTS = ("chiasm", "mass", "hippocampus", "brainstem", "midbrain")
"""Of the contouring network. `brainstem` is FreeSurfer's, and `midbrain` the part that FreeSurfer leaves out."""
SHAPE = (48, 40, 40)
MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])
SHIFT_UNIT_MM = 20.0
"""The locator gives, in this unit, how far each cell's tissue lies from its place in the atlas."""
BRIGHTEST = 3.0


@dataclass(frozen=True, eq=False)
class MrWindow:
    grid: Grid
    """In the atlas."""
    outputs: tuple[str, ...]
    """Those that the network learnt to draw here."""


def centred_grid(shape: tuple[int, ...], centre_mm: tuple[float, ...], steps_mm: np.ndarray) -> Grid:
    return Grid(shape, centre_mm - (np.array(shape) - 1) / 2 @ steps_mm, steps_mm)


def _steps_mm(spacing_mm: tuple[float, ...], pitch_degrees: float = 0) -> np.ndarray:
    """Returns steps along S, A and R, turned about R."""
    return Rotation.from_euler("x", pitch_degrees, degrees=True).apply(np.diag(spacing_mm)[:, ::-1])


HEAD = centred_grid((40, 40, 32), (0, 0, 5), _steps_mm((4.5, 4.5, 4.5)))
HEAD_CELLS = centred_grid((20, 20, 16), (0, 0, 5), 2 * HEAD.steps_mm)
SELLA = MrWindow(centred_grid(SHAPE, (0, 22, 2), _steps_mm((1.1, 1.15, 1.15))), ("chiasm", "mass"))
HIPPOCAMPUS = MrWindow(centred_grid(SHAPE, (24, -2, 1), _steps_mm((1.3, 1.0, 1.1), 65)), ("hippocampus",))
"""The right one, along its long axis. The left is seen in a mirror."""
BRAINSTEM = MrWindow(centred_grid(SHAPE, (0, -5, -22), _steps_mm((2.1, 1.4, 1.4), -10)), ("brainstem", "midbrain"))


def moved(points_mm: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points_mm @ matrix[:3, :3].T + matrix[:3, 3]


def moved_grid(grid: Grid, matrix: np.ndarray) -> Grid:
    return Grid(grid.shape, moved(grid.origin_mm, matrix), grid.steps_mm @ matrix[:3, :3].T)


def affine(linear: np.ndarray, shift_mm: np.ndarray) -> np.ndarray:
    return np.vstack([np.column_stack([linear, shift_mm]), (0, 0, 0, 1)])


def points_of(grid: Grid) -> np.ndarray:
    """Returns each voxel's place (..., 3)."""
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def similarity(points_mm: np.ndarray, targets_mm: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Returns the turn, scaling and shift that best move points (n, 3) onto their targets."""
    weights = np.ones(len(points_mm)) if weights is None else weights
    middle, target_middle = np.average(points_mm, 0, weights), np.average(targets_mm, 0, weights)
    arms, target_arms = points_mm - middle, targets_mm - target_middle
    rotation = Rotation.align_vectors(target_arms, arms, weights)[0].as_matrix()
    linear = rotation * np.sqrt((weights @ target_arms**2).sum() / (weights @ arms**2).sum())
    return affine(linear, target_middle - linear @ middle)


def normalised(signal: np.ndarray) -> np.ndarray:
    """Scales a window so that its darkest parts are 0 and its tissue is about 1. NaN, beyond the scan, becomes 0."""
    sample = signal[::2, ::2, ::2]
    sample = sample[~np.isnan(sample)]
    if not sample.size:
        return np.zeros(signal.shape, np.float32)
    dark, bright = np.percentile(sample, (1, 97))
    sample = sample.clip(dark, bright) - dark
    tissue = sample[sample >= 0.999 * sample.mean()].mean()
    return np.nan_to_num((signal - dark) / (tissue or 1)).clip(0, BRIGHTEST).astype(np.float32)
