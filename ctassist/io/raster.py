"""Fills polygons as pixels."""

import numpy as np


def fill(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the pixels whose centres lie inside, by the even-odd rule. Points are fractional (row, column)."""
    start, end = polygon, np.roll(polygon, -1, axis=0)
    first, last = np.clip([np.floor(polygon[:, 0].min()), np.ceil(polygon[:, 0].max()) + 1], 0, shape[0]).astype(int)
    rows = np.arange(first, last)[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    share = (first + row - start[edge, 0]) / (end[edge, 0] - start[edge, 0])
    column = np.ceil(start[edge, 1] + share * (end[edge, 1] - start[edge, 1])).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (first + row, column), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
