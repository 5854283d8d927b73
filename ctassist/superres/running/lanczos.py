"""Interpolating a slice to any finer spacing."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ctassist.superres.steps import centres


def enlarged(hu: np.ndarray, ratios: Sequence[float], size: Sequence[int] = ()) -> np.ndarray:
    """Interpolates by Lanczos onto the `centres` of a slice of `size` pixels, whose extent `hu` covers."""
    counts, starts, stops = [], [], []
    for own, count, ratio in zip(hu.shape, size or hu.shape, ratios, strict=True):
        places = centres(count, ratio)
        margin = max(places[0] + 0.5 - 0.5 / ratio, 0) * own / count
        counts.append(len(places))
        starts.append(margin)
        stops.append(own - margin)
    image = Image.fromarray(np.ascontiguousarray(hu, np.float32))
    box = (starts[1], starts[0], stops[1], stops[0])
    return np.asarray(image.resize((counts[1], counts[0]), Image.Resampling.LANCZOS, box))
