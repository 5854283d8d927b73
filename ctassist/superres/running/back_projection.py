"""The matrix that solves back-projection in one step. It depends only on an image's size."""

from functools import lru_cache

import numpy as np
from PIL import Image


@lru_cache(maxsize=16)
def round_trip_inverse(size: int, scale: int) -> np.ndarray:
    """Inverts enlarging a line of `size` pixels and reducing it again, both by antialiased bicubic."""
    enlarged = Image.fromarray(np.eye(size, dtype=np.float32)).resize((size, size * scale), Image.Resampling.BICUBIC)
    round_trip = np.asarray(enlarged.resize((size, size), Image.Resampling.BICUBIC), np.float64)
    inverse = np.linalg.inv(round_trip)
    # Far from the diagonal it underflows, and denormal numbers are slow.
    return np.where(np.abs(inverse) > 1e-10, inverse, 0).astype(np.float32)
