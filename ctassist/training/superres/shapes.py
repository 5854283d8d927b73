"""Generated blocks of bone, cavities and plates. Chests hold few of the sharp, dense edges that a skull has."""

import numpy as np
from scipy import ndimage

from ctassist.datasets.slices import HU_RANGE

SHAPE = (72, 64, 64)
BODIES = 9
STEPS_PER_BLOCK, MAX_BLOCKS = 150, 100
MATERIALS_HU = ((-1000, -1000), (-1000, -1000), (-110, 120), (-110, 120), (150, 700), (600, 1700))


def generated_blocks(steps: int, seed: int) -> list[np.ndarray]:
    """Makes enough for a run of this many steps."""
    rng = np.random.default_rng(seed)
    return [_block(rng) for _ in range(min(steps // STEPS_PER_BLOCK, MAX_BLOCKS))]


def _block(rng: np.random.Generator) -> np.ndarray:
    """Returns HU (z, y, x), with a scanner's blur and noise."""
    places = np.moveaxis(np.indices(SHAPE, np.float32), 0, -1) - np.array(SHAPE, np.float32) / 2
    # Slices are further apart than pixels.
    places[..., 0] *= rng.uniform(1, 2.4)
    hu = np.full(SHAPE, _material(rng), np.float32)
    for _ in range(BODIES):
        depth = _depth(places, rng)
        if rng.random() < 0.6:
            depth = rng.uniform(1, 7) - np.abs(depth)
        slope = np.sqrt(sum(np.square(np.gradient(depth)))) + 1e-3
        hu += (_material(rng) - hu) * (depth / slope + 0.5).clip(0, 1)
    blur = rng.uniform(0.5, 1.2)
    noise = ndimage.gaussian_filter(rng.standard_normal(SHAPE, np.float32), (0.4, 0.6 * blur, 0.6 * blur))
    hu = ndimage.gaussian_filter(hu, (rng.uniform(0.3, 0.6), blur, blur)) + noise * rng.uniform(2, 20) / noise.std()
    return hu.clip(*HU_RANGE).round().astype(np.int16)


def _material(rng: np.random.Generator) -> float:
    return rng.uniform(*MATERIALS_HU[rng.integers(len(MATERIALS_HU))])


def _depth(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns about how far each voxel lies inside an ellipsoid, which may be long, flat or bumpy."""
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0]
    radii = np.exp(rng.uniform(np.log(5), np.log(200), 3))
    centre = rng.uniform(-1, 1, 3) * (np.abs(places[0, 0, 0]) + radii.min() / 2)
    scaled = (places - centre.astype(np.float32)) @ (axes / radii).astype(np.float32)
    depth = (1 - np.sqrt(np.square(scaled).sum(-1))) * np.float32(radii.min())
    for wave in rng.normal(0, 0.12, (rng.choice((0, 4)), 3)).astype(np.float32):
        depth += rng.uniform(0, 2) * np.sin(places @ wave + rng.uniform(0, 2 * np.pi))
    return depth
