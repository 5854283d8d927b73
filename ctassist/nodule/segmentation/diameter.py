"""Making a lesion reach both ends of the diameter that the user drew, and no further."""

import numpy as np
from scipy import ndimage

from ctassist.nodule.segmentation.lesion import Lesion

SAMPLES = 200
# A hand is no steadier than this, in the window's pixels.
TOLERANCE_PIXELS = 0.6
MAX_STRETCH = 2.5


def stretched_to_diameter(lesion: Lesion) -> Lesion:
    """Stretches or shortens each half of the lesion along the diameter, so that its outline meets both ends."""
    window = lesion.window
    start, end = window.prompt.diameter
    middle, half = (start + end) / 2, (end - start) / 2
    half_mm = half * window.spacing_mm
    tolerance = TOLERANCE_PIXELS * window.spacing_mm[1] / np.linalg.norm(half_mm)

    # Positions run from -1 at one end to 1 at the other.
    positions = np.linspace(0, MAX_STRETCH, SAMPLES)
    reaches = []
    for direction in (-1, 1):
        line = middle + direction * positions[:, None] * half
        inside = ndimage.map_coordinates(lesion.inside.astype(np.float32), line.T, order=1, mode="grid-constant") > 0.5
        reach = max(positions[inside].max(initial=0), 1 / MAX_STRETCH)
        reaches.append(1.0 if abs(reach - 1) <= tolerance else reach)
    if reaches == [1.0, 1.0]:
        return lesion

    indices = np.moveaxis(np.indices(lesion.inside.shape), 0, -1)
    position = (indices - middle) * window.spacing_mm @ half_mm / (half_mm @ half_mm)
    source = indices + (position * (np.where(position < 0, *reaches) - 1))[..., None] * half
    probability = ndimage.map_coordinates(lesion.own_probability, np.moveaxis(source, -1, 0), order=1, mode="nearest")
    inside = (probability > 0.5) & window.in_scan
    return Lesion(window, inside, probability) if inside.any() else lesion
