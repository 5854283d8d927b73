"""Seeded clicks for evaluation. Each is an array index of a crop."""

import zlib

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop

CLEAR_MM = 5.0
EDGE_PIXELS = 8


def inside(crop: Crop, seed: int) -> np.ndarray:
    return _generator(crop, seed).choice(crop.inner_voxels)


def another_inside(crop: Crop, seed: int) -> np.ndarray:
    """Another voxel than `inside`'s: in the inner half if that has two, else anywhere in the nodule."""
    voxels = crop.inner_voxels if len(crop.inner_voxels) > 1 else np.argwhere(crop.mask)
    return _generator(crop, seed + 1).choice(voxels[(voxels != inside(crop, seed)).any(1)])


def beside(crop: Crop, seed: int) -> np.ndarray | None:
    """2 mm from the nearest voxel of the nodule."""
    return _pick(crop, seed, (np.abs(crop.distance_mm(crop.mask) - 2) <= 0.3) & ~crop.others)


def elsewhere(crop: Crop, seed: int) -> dict[str, np.ndarray]:
    """A click in each tissue that the crop holds, at least 5 mm from every outlined nodule."""
    away = crop.distance_mm(crop.mask | crop.others) >= CLEAR_MM
    away &= ndimage.binary_erosion(np.ones(crop.hu.shape[1:], bool), iterations=EDGE_PIXELS)
    picked = {name: _pick(crop, seed, away & found) for name, found in tissues(crop.hu).items()}
    return {name: click for name, click in picked.items() if click is not None}


def tissues(hu: np.ndarray) -> dict[str, np.ndarray]:
    """Rough classes by attenuation. 'Wall' takes in mediastinum and diaphragm; 'vessel' airway walls."""
    local = ndimage.uniform_filter(hu.astype(np.float32), (1, 3, 3))
    around = ndimage.uniform_filter(hu.astype(np.float32), (1, 15, 15))
    return {
        "clear lung": (ndimage.maximum_filter(local, (1, 3, 3)) < -700) & (local > -1000),
        "chest wall": (local > -200) & (around > -200),
        "vessel": (hu > -400) & (ndimage.maximum_filter(around, (1, 5, 5)) < -500),
    }


def _generator(crop: Crop, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(crop.id.encode())])


def _pick(crop: Crop, seed: int, allowed: np.ndarray) -> np.ndarray | None:
    return _generator(crop, seed).choice(np.argwhere(allowed)) if allowed.any() else None
