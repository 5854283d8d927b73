"""Cutting a training patch round an example: turned, stretched, and as another scanner might show it."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist.nodule.detection.levels import VOXELS_MM
from ctassist.nodule.segmentation.inputs import HU_RANGE
from ctassist.training.finder.examples import Example

TILT_RADIANS = 0.15
THICK_SHARE = 0.15
THICKEST_MM = (5.0, 8.0, 10.0, 10.0)


def random_steps(level: int, rng: np.random.Generator) -> np.ndarray:
    """Returns a patch's axes, as rows in mm."""
    spin = rng.uniform(0, 2 * np.pi)
    turn = np.array([[1, 0, 0], [0, np.cos(spin), -np.sin(spin)], [0, np.sin(spin), np.cos(spin)]])
    tilt = Rotation.from_rotvec([0, *rng.normal(0, TILT_RADIANS, 2)]).as_matrix()
    stretch = np.exp(rng.normal(0, 0.09) + rng.normal(0, 0.06, 3)) * rng.choice((-1, 1), 3)
    return VOXELS_MM[level] * stretch[:, None] * turn @ tilt


def cut_patch(
    example: Example, middle_mm: np.ndarray, steps_mm: np.ndarray, shape: tuple[int, ...], limits_mm: np.ndarray
) -> np.ndarray:
    """Returns a patch in HU. The image is cut off at `limits_mm` (2, 3), and beyond them its edge is repeated."""
    source, spacing_mm = example.image.sources[example.level]
    middle, steps = middle_mm / spacing_mm, steps_mm / spacing_mm
    reach = (np.array(shape) - 1) / 2 @ np.abs(steps) + 1
    last = np.array(source.shape) - 1
    low = np.maximum(middle - reach, np.rint(limits_mm[0] / spacing_mm)).clip(0, last).astype(int)
    high = np.minimum(middle + reach + 1, np.rint(limits_mm[1] / spacing_mm)).clip(low, last).astype(int) + 1
    block = source[tuple(map(slice, low, high))]
    if inset := example.inset:
        block = block.copy()
        first, stop = np.maximum(inset.start, low), np.minimum(inset.start + inset.hu.shape, high)
        part = inset.hu[tuple(map(slice, first - inset.start, stop - inset.start))]
        block[tuple(map(slice, first - low, stop - low))] = part
    # torch counts from -1 to 1, and x first.
    scale = 2 / (high - low)
    matrix = np.vstack([steps * scale, (middle - low + 0.5) * scale - 1])[:, ::-1].astype(np.float32)
    grid = torch.from_numpy(_offsets(shape) @ matrix).view(1, *shape, 3)
    voxels = torch.from_numpy(block).float()[None, None]
    return torch.nn.functional.grid_sample(voxels, grid, padding_mode="border", align_corners=False)[0, 0].numpy()


@cache
def _offsets(shape: tuple[int, ...]) -> np.ndarray:
    """Each voxel's index from the middle, and a 1."""
    offsets = np.indices(shape).reshape(3, -1).T - (np.array(shape) - 1) / 2
    return np.column_stack([offsets, np.ones(len(offsets))]).astype(np.float32)


def vary_scanner(hu: np.ndarray, level: int, rng: np.random.Generator) -> np.ndarray:
    """Gives a patch other slices, another kernel, dose, contrast and calibration."""
    voxel_mm = VOXELS_MM[level]
    if rng.random() < THICK_SHARE:
        hu = _thickened(hu, rng.uniform(2, THICKEST_MM[level]) / voxel_mm, rng)
    if rng.random() < 0.3:
        noise = rng.standard_normal(hu.shape, np.float32) * np.float32(rng.uniform(0, 60) / voxel_mm**1.5)
        hu = hu + _thickened(noise, rng.uniform(1, 2.5), rng)
    if rng.random() < 0.5:
        rows, columns = (_blur(length) for length in hu.shape[1:])
        hu = hu + np.float32(rng.uniform(-0.9, 1.2) / voxel_mm) * (hu - rows @ hu @ columns.T)
    if rng.random() < 0.5:
        # Contrast agent brightens blood, and a shallow breath the lung.
        hu = hu + np.float32(rng.uniform(-0.8, 0.8)) * (hu - 45).clip(0, 175)
        hu = hu + np.float32(rng.uniform(-0.08, 0.16)) * (40 - hu).clip(0)
    return (hu + np.float32(rng.normal(0, 12))).clip(*HU_RANGE)


@cache
def _blur(length: int) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), 0.7, axis=0, mode="nearest")


def _thickened(hu: np.ndarray, thickness: float, rng: np.random.Generator) -> np.ndarray:
    """Averages slices of this many voxels, and interpolates between them as the search does."""
    if thickness <= 1:
        return hu
    centres = np.arange(-rng.uniform(0, thickness), len(hu) + thickness, thickness).clip(0, len(hu) - 1)
    distances = np.abs(np.arange(len(hu)) - centres[:, None])
    averaging = ((thickness + 1) / 2 - distances).clip(0, 1)
    interpolating = (1 - distances.T / thickness).clip(0)
    matrix = interpolating / interpolating.sum(1, keepdims=True) @ (averaging / averaging.sum(1, keepdims=True))
    return (matrix.astype(np.float32) @ hu.reshape(len(hu), -1)).reshape(hu.shape)
