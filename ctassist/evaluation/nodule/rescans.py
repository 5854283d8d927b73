"""The same nodule at a low dose, and in a simulated second scan."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist.datasets.crops import Crop
from ctassist.training.nodule.noise import streaked_noise

LOW_DOSE_HU = 120.0
SECOND_SCAN_HU = 30.0
TURN_DEGREES = 3.0


def low_dose(crop: Crop, seed: int, streaked: bool = False) -> Crop:
    """Adds noise: white, or with the grain of a sharp kernel and streaks."""
    rng, shape = _generator(crop, seed), crop.hu.shape
    noise = streaked_noise(shape, rng, grain=0.6, streaks=0.4) if streaked else rng.standard_normal(shape)
    return replace(crop, hu=np.rint(crop.hu + LOW_DOSE_HU * noise).astype(np.int16))


def second_scan(crop: Crop, seed: int) -> Crop:
    """Turns the nodule about a random axis, shifts it by up to half a voxel, and adds noise. Only `mask` follows."""
    rng = _generator(crop, seed)
    axis = rng.standard_normal(3)
    turn = Rotation.from_rotvec(TURN_DEGREES * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    matrix = turn * crop.spacing_mm / crop.spacing_mm[:, None]
    centre = np.argwhere(crop.mask).mean(0)
    offset = centre - matrix @ centre + rng.uniform(-0.5, 0.5, 3)
    hu = ndimage.affine_transform(crop.hu.astype(np.float32), matrix, offset, order=3, mode="reflect")
    mask = ndimage.affine_transform(crop.mask.astype(np.float32), matrix, offset, order=1, mode="nearest")
    hu += SECOND_SCAN_HU * rng.standard_normal(hu.shape, np.float32)
    return replace(crop, hu=np.rint(hu).astype(np.int16), mask=mask > mask.max() / 2)


def _generator(crop: Crop, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(crop.id.encode()), 1])
