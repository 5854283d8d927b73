"""The voxels that lie in a box of the patient."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ctassist.errors import InputError
from ctassist.scan import Box
from ctassist.scan.slices import SliceLayout


def box_round(indices: ArrayLike, shape: tuple[int, ...]) -> Box:
    """Returns the voxels whose centres lie between the lowest and the highest of fractional indices (n, 3)."""
    rounded = np.round(np.asarray(indices, float), 3)
    low = np.ceil(rounded.min(0)).clip(0, shape).astype(int)
    high = (np.floor(rounded.max(0)) + 1).clip(0, shape).astype(int)
    if (high <= low).any():
        raise InputError("empty_region")
    return tuple(map(slice, low.tolist(), high.tolist()))


def box_between(corners_mm: ArrayLike, layout: SliceLayout) -> Box:
    """Returns the voxels round the RAS box with these two opposite corners. Slices may be tilted or uneven."""
    try:
        opposite = np.asarray(corners_mm, float)
    except (TypeError, ValueError):
        raise InputError("bad_crop") from None
    if opposite.shape != (2, 3) or not np.isfinite(opposite).all():
        raise InputError("bad_crop")
    corners = np.array(list(product(*opposite.T)))
    heights = ((corners - layout.positions_mm[0]) @ layout.normal).round(3)
    own = layout.heights_mm.round(3)
    inside = np.flatnonzero((own >= heights.min()) & (own <= heights.max()))
    if not len(inside):
        raise InputError("empty_region")
    to_pixels = np.linalg.pinv(layout.pixel_steps_mm)
    indices = [(k, *pixel) for k in inside[[0, -1]] for pixel in (corners - layout.positions_mm[k]) @ to_pixels]
    return box_round(indices, layout.shape)
