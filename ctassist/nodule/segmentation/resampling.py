"""Reading a block of a scan at another voxel size, without aliasing."""

import numpy as np

from ctassist.nodule.segmentation.inputs import HU_RANGE, normalise


def resample_block(array: np.ndarray, origin: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the block whose voxel n is the array's at the fractional index `origin + steps * n`.

    Beyond its edges the array is mirrored, which looks like anatomy. A flat band would tell the network where a
    training crop ends, and so where its nodule is.
    """
    box, weights = _all_weights(array.shape, origin, steps, shape)
    return _weighted(array[box].astype(np.float32), weights)


def resample_hu(hu: np.ndarray, origin: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """As `resample_block`, but normalised. HU are clipped first, so that bone and padding do not spread."""
    box, weights = _all_weights(hu.shape, origin, steps, shape)
    return normalise(_weighted(hu[box].clip(*HU_RANGE).astype(np.float32, order="C"), weights))


def _all_weights(
    source_shape: tuple[int, ...], origin: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]
) -> tuple[tuple[slice, ...], list[np.ndarray]]:
    spans, weights = zip(*map(_axis_weights, source_shape, origin, steps, shape), strict=True)
    return spans, list(weights)


def _axis_weights(length: int, origin: float, step: float, count: int) -> tuple[slice, np.ndarray]:
    """The part of an axis that is read, and the matrix (count, its length) that interpolates it linearly."""
    width = max(step, 1.0)
    positions = (origin + step * np.arange(count))[:, None]
    taps = np.floor(positions - width) + np.arange(1, np.ceil(2 * width) + 2)
    shares = np.maximum(1 - np.abs(taps - positions) / width, 0)
    folded = taps.astype(int) % (2 * length)
    indices = np.minimum(folded, 2 * length - 1 - folded)
    first, last = int(indices.min()), int(indices.max())
    matrix = np.zeros((count, last - first + 1), np.float32)
    np.add.at(matrix, (np.arange(count)[:, None], indices - first), shares / shares.sum(1, keepdims=True))
    return slice(first, last + 1), matrix


def _weighted(block: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    # The products within slices cost most, so they are done while the slices are fewer.
    if len(weights[0]) > len(block):
        return np.tensordot(weights[0], weights[1] @ block @ weights[2].T, 1)
    return weights[1] @ np.tensordot(weights[0], block, 1) @ weights[2].T
