"""Morphology on coarse masks. Shifting arrays is ten times as fast as scipy's general routines."""

import numpy as np
from scipy import ndimage

from ctassist.scan import Box

ALL_AXES, IN_PLANE = (0, 1, 2), (1, 2)
_NEIGHBOURS_IN_PLANE = ndimage.generate_binary_structure(3, 1) & np.array([False, True, False])[:, None, None]


def dilated(
    mask: np.ndarray, steps: int = 1, axes: tuple[int, ...] = ALL_AXES, within: np.ndarray | None = None
) -> np.ndarray:
    """Adds the nearest neighbours along `axes`, `steps` times. With `within`, it spreads only through that."""
    for _ in range(steps):
        grown = mask.copy()
        for axis in axes:
            source, target = mask.swapaxes(0, axis), grown.swapaxes(0, axis)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        mask = grown if within is None else mask | (grown & within)
    return mask


def eroded(mask: np.ndarray, steps: int = 1, axes: tuple[int, ...] = ALL_AXES) -> np.ndarray:
    """The array's own edge erodes nothing, since the anatomy goes on beyond it."""
    return ~dilated(~mask, steps, axes)


def between(mask: np.ndarray, axis: int) -> np.ndarray:
    """Marks what has some of the mask on both sides, along an axis."""
    return after(mask, axis) & np.flip(after(np.flip(mask, axis), axis), axis)


def after(mask: np.ndarray, axis: int) -> np.ndarray:
    """Marks all from the mask's first voxel on, along an axis."""
    return np.logical_or.accumulate(mask, axis)


def pieces_in_plane(mask: np.ndarray) -> np.ndarray:
    """Numbers the pieces of each slice apart."""
    return ndimage.label(mask, _NEIGHBOURS_IN_PLANE)[0]


def bounds(mask: np.ndarray) -> Box:
    """Returns the box round a mask, which must not be empty."""
    spans = (np.flatnonzero(mask.any(others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)


def grown_box(box: Box, margin: int | np.ndarray, shape: tuple[int, ...]) -> Box:
    parts = zip(box, np.broadcast_to(margin, 3).tolist(), shape, strict=True)
    return tuple(slice(max(part.start - more, 0), min(part.stop + more, length)) for part, more, length in parts)
