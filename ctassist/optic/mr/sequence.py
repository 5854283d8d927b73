"""Whether an MR is a T1. Only there is grey matter darker than white matter, with or without contrast."""

from itertools import product

import numpy as np
from scipy import ndimage

from ctassist.optic.mr.windows import moved
from ctassist.scan import Scan

GREY_MM = ((24, 15, -3), (27, 3, -4), (27, -4, 0))
"""The right amygdala and hippocampus, in the atlas. Most of it lies beyond the reach of a large sellar mass."""
WHITE_MM = ((38, 15, -5), (41, 4, -2), (31, -9, 11), (6, 0, -2), (6, 0, -9))
"""The temporal stem, the internal capsule and the brainstem. They lie on both sides of the grey, so shading cancels."""
AROUND_MM = np.array(list(product((-3, -1.5, 0, 1.5, 3), repeat=3)))
MAX_GREY_TO_WHITE = 1.0


def grey_to_white(mr: Scan, pose: np.ndarray) -> float | None:
    """Returns the ratio of the two signals above the MR's darkest, or None if the MR does not cover them."""
    darkest = np.nanpercentile(mr.hu[::4, ::4, ::4], 1)
    signals = []
    for centres_mm in (GREY_MM, WHITE_MM):
        right_mm = (np.array(centres_mm)[:, None] + AROUND_MM).reshape(-1, 3)
        indices = mr.grid.to_index(moved(np.vstack([right_mm, right_mm * (-1, 1, 1)]), pose))
        values = ndimage.map_coordinates(mr.hu, indices.T, np.float32, order=1, cval=np.nan) - darkest
        if np.mean(values > 0) < 0.25:
            return None
        signals.append(np.median(values[values > 0]))
    return float(signals[0] / signals[1])
