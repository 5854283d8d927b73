"""Masks as `find_lungs` would give them, made from label maps: filled, short of dense parts, and cut off."""

import numpy as np

from ctassist.nodule.lungs.model import with_lesions
from ctassist.nodule.lungs.morphology import dilated, eroded

SHORTEST_SHARE = 0.25


def as_found(labels: np.ndarray) -> np.ndarray:
    """Closes the gaps along the fissures, which would give the lobes away."""
    columns = (labels > 0).sum((0, 1))
    third = len(columns) // 3
    return with_lesions(labels > 0, third + int(columns[third:-third].argmin()))


def without_dense_parts(lung: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Takes out what holds no air: masses, consolidation, the back of the lungs, and their thin edges."""
    z, y, x = (np.linspace(-1, 1, length, dtype=np.float32) for length in lung.shape)
    z, y = z[:, None, None], y[:, None]
    kept = lung.copy()
    if rng.random() < 0.4:
        kept &= dilated(eroded(lung), int(rng.integers(1, 4)))
    for _ in range(rng.poisson(0.8)):
        centre, radii = rng.uniform(-0.8, 0.8, 3), rng.uniform(0.08, 0.4) * rng.uniform(0.7, 1.3, 3)
        squares = [((axis - at) / radius) ** 2 for axis, at, radius in zip((z, y, x), centre, radii, strict=True)]
        kept &= squares[0] + squares[1] > 1 - squares[2]
    if rng.random() < 0.2:
        side = x * rng.integers(-1, 2) >= 0
        kept &= ~((y - rng.uniform(0, 0.6) * z > rng.uniform(0.5, 0.9)) & side)
    return kept if kept.sum() > lung.sum() / 2 else lung


def cut_slices(lung: np.ndarray, rng: np.random.Generator) -> slice:
    """Chooses the slices of a scan that lacks the apices, the bases or both."""
    first, last = np.flatnonzero(lung.any((1, 2)))[[0, -1]]
    count = int((last - first) * rng.uniform(SHORTEST_SHARE, 1))
    start = int(rng.choice([first, last + 1 - count, rng.integers(first, last + 1 - count)]))
    return slice(start, start + count)
