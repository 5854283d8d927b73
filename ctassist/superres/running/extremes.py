"""Padding and metal, which are kept from the network."""

from functools import lru_cache

import numpy as np
from scipy import ndimage

# Scanners pad with -1500 or less; ringing beside real air stays above this.
PADDING_HU = -1400
METAL_HU = 3071
FLOOR_HU = -1024.0


def without_extremes(hu: np.ndarray) -> np.ndarray:
    """Clips a slice's metal, and gives its padding the nearest real value, so that no edge of it can ring."""
    padding = hu <= PADDING_HU
    if padding.any() and not padding.all():
        hu = hu.take(_nearest_real(padding.tobytes(), padding.shape))
    return hu.clip(PADDING_HU, METAL_HU).astype(np.float32)


@lru_cache(maxsize=2)
def _nearest_real(padding: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Returns flat indices. They are cached because all slices of a scan have the same padding."""
    inside = np.frombuffer(padding, bool).reshape(shape)
    indices = ndimage.distance_transform_edt(inside, return_distances=False, return_indices=True)
    return np.ravel_multi_index(tuple(indices), shape)
