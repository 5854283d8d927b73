"""Finds a fissure near where it is expected. Few scans show the fissure itself, but no vessel comes near it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy import ndimage

from ctassist.nodule.lungs.morphology import eroded
from ctassist.scan import Scan

VESSEL_HU = 300
"""A voxel that stands out by more counts no more, so that one artery does not outweigh many twigs."""
SHEET_SHARE = 0.25
"""So much of a sheet's contrast passes for a vessel's, because the voxels are coarse."""
LEAST_SPREAD = 0.1
AROUND_MM = 12.0
OUTER_LAYERS = 5
CELL_MM, STEP_MM, REACH_MM = 6.0, 1.5, 90.0
BUMP_MM = 28.0
SHIFT_MM, TILT, BEND_MM = 20.0, 0.2, 5.0
"""The spread of a fissure round the expected one."""
MM2_A_LOGIT = 140.0
"""So much surface with a clearness of 1 makes a fissure e times as likely."""
CHANCE_CLEARNESS = 0.18
"""Any surface can be bent to be so clear, and must gain nothing by being large."""
STAGES, ITERATIONS = ((4.0, 64), (2.5, 32), (1.5, 32)), 8
"""How much the bands are blurred, in mm, and how many surfaces are tried."""
SAME_MM = 8.0
MIN_POINTS = 30
MIN_SCORE = 7.0
"""In real lungs, surfaces that run across the fissures reach about 6."""


@dataclass(frozen=True, eq=False)
class Fissure:
    """A smooth surface, as its height over a plane."""

    origin_mm: np.ndarray
    axes: np.ndarray
    """Rows: two directions in the plane, and its normal, which points to the upper lobe."""
    bumps_mm: np.ndarray
    """The places (n, 2) in the plane round which it can bend."""
    weights: np.ndarray
    score: float = 0.0
    """The logarithm of how likely it is, against there being no band."""

    @property
    def is_seen(self) -> bool:
        return self.score >= MIN_SCORE

    def height_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """Tells how far RAS points (n, 3) lie above it."""
        local_mm = (points_mm - self.origin_mm) @ self.axes.T
        return local_mm[:, 2] - self.shapes(local_mm[:, :2]) @ self.weights

    def shapes(self, places_mm: np.ndarray) -> np.ndarray:
        """Gives the height (n, weights) that each weight adds at places (n, 2). A weight of 1 is a usual one."""
        squares = ((places_mm[:, None] - self.bumps_mm) ** 2).sum(-1)
        bends = BEND_MM * np.exp(-squares / (2 * BUMP_MM**2))
        return np.column_stack([np.full(len(places_mm), SHIFT_MM), TILT * places_mm, bends])


def clearness(ct: Scan, lung: np.ndarray) -> Scan:
    """Gives how much fewer vessels each voxel has than the lung round it, in standard deviations. NaN outside."""
    inner = eroded(np.pad(lung, 1))[1:-1, 1:-1, 1:-1]
    clear = np.full(lung.shape, np.nan, np.float32)
    if not inner.any():
        return Scan(clear, ct.grid)
    vessels = _vessels(np.minimum(ct.hu, np.median(ct.hu[inner]) + VESSEL_HU, dtype=np.float32)) * inner
    sides = np.rint(2 * AROUND_MM / ct.grid.spacing_mm).astype(int) | 1
    around, share = (ndimage.uniform_filter(each, sides)[inner] for each in (vessels, inner.astype(np.float32)))
    usual = around / share
    clear[inner] = (usual - vessels[inner]) / np.maximum(usual, 1)
    # Vessels keep away from the lung's surface too.
    for _ in range(OUTER_LAYERS):
        layer = inner & ~(inner := eroded(inner))
        clear[layer] -= clear[layer].mean() if layer.any() else 0
    return Scan(clear / max(float(np.nanstd(clear)), LEAST_SPREAD), ct.grid)


def _vessels(hu: np.ndarray) -> np.ndarray:
    """Measures change in a second direction, by the structure tensor. A fissure that shows has none, being a sheet."""
    slopes = [_between(np.diff(hu, axis=axis), {0, 1, 2} - {axis}) for axis in range(3)]
    squares = [_between(slope * slope, range(3)) for slope in slopes]
    pairs = combinations(range(3), 2)
    minors = sum(squares[a] * squares[b] - _between(slopes[a] * slopes[b], range(3)) ** 2 for a, b in pairs)
    trace = squares[0] + squares[1] + squares[2]
    return np.pad((np.sqrt(np.maximum(minors, 0) / (trace + 1)) - SHEET_SHARE * np.sqrt(trace)).clip(0), 1)


def _between(values: np.ndarray, axes: Iterable[int]) -> np.ndarray:
    """Averages neighbours along each of the axes."""
    for axis in axes:
        along = values.swapaxes(0, axis)
        values = ((along[1:] + along[:-1]) / 2).swapaxes(0, axis)
    return values


def expected_fissure(points_mm: np.ndarray, upper: np.ndarray) -> Fissure | None:
    """Fits a surface to where the upper lobe's probability, at RAS points (n, 3) of two lobes, is about a half."""
    border_mm = points_mm[np.abs(upper - 0.5) < 0.4]
    if len(border_mm) < MIN_POINTS:
        return None
    origin_mm = border_mm.mean(0)
    axes = np.linalg.svd(border_mm - origin_mm, full_matrices=False)[2]
    axes[2] *= np.copysign(1, (upper - 0.5) @ (points_mm - origin_mm) @ axes[2])
    local_mm = (border_mm - origin_mm) @ axes.T
    plane = Fissure(origin_mm, axes, _lattice(local_mm[:, :2], BUMP_MM), np.empty(0))
    shapes = plane.shapes(local_mm[:, :2]) / CELL_MM
    weights = np.linalg.solve(shapes.T @ shapes + np.eye(shapes.shape[1]), shapes.T @ local_mm[:, 2] / CELL_MM)
    return replace(plane, weights=weights)


def likely_fissures(expected: Fissure, clear: Scan, count: int = 1) -> list[Fissure]:
    """Moves and bends a fissure into the bands that are clearest of vessels. Gives up to `count`, best first."""
    places_mm, heights_mm = _lattice(expected.bumps_mm, CELL_MM, 0), np.arange(-REACH_MM, REACH_MM + 1, STEP_MM)
    shapes = expected.shapes(places_mm)
    on_it_mm = expected.origin_mm + np.column_stack([places_mm, shapes @ expected.weights]) @ expected.axes
    index = clear.grid.to_index(on_it_mm[:, None] + heights_mm[:, None] * expected.axes[2])
    values = ndimage.map_coordinates(clear.hu, np.moveaxis(index, -1, 0), order=1, cval=np.nan)
    used = np.isfinite(values).any(1)
    if not used.any():
        return []
    values, shapes = values[used], shapes[used]
    all_moves, scores = _fitted(np.nan_to_num(values - CHANCE_CLEARNESS) * CELL_MM**2 / MM2_A_LOGIT, shapes)
    kept: list[np.ndarray] = []
    found: list[Fissure] = []
    for moves, score in zip(all_moves, scores.tolist(), strict=True):
        if len(found) < count and all(np.abs(shapes @ (moves - other)).mean() > SAME_MM for other in kept):
            kept.append(moves)
            found.append(replace(expected, weights=expected.weights + moves, score=score))
    return found


def _fitted(logits: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives the weights and scores of surfaces that gather much of `logits` (cells, heights), and are not unusual."""
    tilts = np.linspace(-2.4, 2.4, 9)
    moves = np.array(list(product(np.linspace(-3.5, 3.5, 29), tilts, tilts)))
    blurred = ndimage.gaussian_filter1d(logits[::2], STAGES[0][0] / STEP_MM)
    scores = 2 * _at(blurred, moves @ shapes[::2, :3].T).sum(-1) - (moves**2).sum(-1) / 2
    moves = np.pad(moves, ((0, 0), (0, shapes.shape[1] - 3)))
    for blur_mm, count in STAGES:
        blurred, moves = ndimage.gaussian_filter1d(logits, blur_mm / STEP_MM), moves[np.argsort(-scores)[:count]]
        slopes = np.gradient(blurred, STEP_MM, axis=1)
        # Newton's steps, with the curvature that a band of this width has.
        inverse = np.linalg.inv(slopes.std() / blur_mm * shapes.T @ shapes + np.eye(shapes.shape[1]))
        for _ in range(ITERATIONS):
            moves = moves + (_at(slopes, moves @ shapes.T) @ shapes - moves) @ inverse
        scores = _at(blurred, moves @ shapes.T).sum(-1) - (moves**2).sum(-1) / 2
    order = np.argsort(-scores)
    return moves[order], scores[order]


def _at(values: np.ndarray, heights_mm: np.ndarray) -> np.ndarray:
    """Looks up each cell's value (cells, heights) at its height (..., cells)."""
    steps = np.rint((heights_mm + REACH_MM) / STEP_MM).astype(int).clip(0, values.shape[1] - 1)
    return values.take(steps + np.arange(len(values)) * values.shape[1])


def _lattice(places_mm: np.ndarray, step_mm: float, margin_mm: float = 20.0) -> np.ndarray:
    """Covers places (n, 2) with a square lattice."""
    spans = zip(places_mm.min(0) - margin_mm, places_mm.max(0) + margin_mm, strict=True)
    counts = [(low, high, int((high - low) / step_mm) + 1) for low, high in spans]
    lines = [(low + high) / 2 + step_mm * (np.arange(count + 1) - count / 2) for low, high, count in counts]
    return np.array(list(product(*lines)))
