"""Draws a nerve in one piece from its globe to the chiasm.

The best path through the probabilities picks the nerve out. Where the network sees too little along it, as often in
the canal, the shape model gives the course and the calibre.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ctassist.optic.contouring.estimate import Estimate
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.predict import likely_points_mm
from ctassist.optic.contouring.shape_model import STATIONS, ShapeModel
from ctassist.optic.contouring.voxels import box_of, in_box, start_of, voxels_along
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask

# The path pays -log(probability + FLOOR) at each row, and this for each mm sideways.
FLOOR, SIDEWAYS_COST = 0.02, 0.3
REACH_MM = 7.0
# A row is seen if its probabilities add up to this share of the model's cross-section.
MIN_SEEN_SHARE = 0.35
SEEN_ERROR_MM, END_ERROR_MM, UNSEEN_ERROR_MM = 0.4, 1.0, 8.0
# The model's say in the outline and in the cross-section of a row that is seen.
TUBE_WEIGHT, CALIBRE_WEIGHT = 0.5, 0.5
# Between these multiples of the model's cross-section, it loses that say.
YIELDING = (1.3, 1.9)
SMOOTHING_ROWS = 2
WRAPPING_ROWS = 3
# A shorter stretch is less than a slice is thick, and is not reported.
MIN_STRETCH_ROWS = 3
# Without a globe, the nerve begins at this row of its window unless it is seen further forward.
USUAL_FIRST_ROW = 28
MIN_ROWS = 8


@dataclass(frozen=True)
class _Sections:
    """A nerve's cross-sections in its window: one for each row, from the globe to the chiasm."""

    rows: np.ndarray
    probability: np.ndarray
    """(rows, planes, columns), and 0 beyond reach of the path."""
    area_mm2: np.ndarray
    """By the network."""
    calibre_mm2: np.ndarray
    """By the shape model."""

    @property
    def seen(self) -> np.ndarray:
        return self.area_mm2 > MIN_SEEN_SHARE * self.calibre_mm2

    @property
    def model_share(self) -> np.ndarray:
        """1 where the shape model has its usual say, and 0 where the network sees a far thicker nerve."""
        return np.interp(self.area_mm2 / self.calibre_mm2.clip(self.calibre_mm2.mean()), YIELDING, (1, 0))


def draw_nerve(
    organs: dict[str, Field], eye: Mask, chiasm: Mask, behind: Mask, shape: ShapeModel, grid: Grid
) -> Estimate:
    """Returns a nerve that shares a voxel's face with `eye`, unless that is empty, and with `behind`.

    `organs` are one side's probabilities. `behind` is the chiasm with any nerve that is drawn already.
    """
    nerve, window = organs["nerve"], organs["nerve"].grid
    start_mm, end_mm = _start(nerve, eye, grid), _central_voxel(chiasm, grid)
    anything = (nerve.values + organs["chiasm"].values + organs["eye"].values).clip(0, 1)
    path = best_path(anything, window.to_index(start_mm), window.to_index(end_mm), window.spacing_mm)
    path = path[_between(np.rint(grid.to_index(window.to_ras(path))).astype(int), eye, behind, MIN_ROWS)]

    path_mm = path[:, ::2] * window.spacing_mm[::2]
    near = _distances_mm(path_mm, window) < REACH_MM
    probability = np.moveaxis(nerve.values[:, path[:, 1]], 1, 0) * near
    sections = _Sections(
        rows=path[:, 1],
        probability=probability,
        area_mm2=probability.sum((1, 2)) * window.spacing_mm[::2].prod(),
        calibre_mm2=np.interp(np.linspace(0, 1, len(path)), STATIONS, shape.calibre_mm2),
    )
    course_mm = _course_mm(sections, path_mm, window, shape)
    score = _score(sections, course_mm, window)
    # The nerve's ends wrap a little round the globe and the chiasm.
    first, last = sections.rows[[0, -1]]
    for end, beyond in (
        (0, slice(max(first - WRAPPING_ROWS, 0), first)),
        (-1, slice(last + 1, last + 1 + WRAPPING_ROWS)),
    ):
        score[:, beyond] = 2 * nerve.values[:, beyond] * near[end][:, None]

    # The centre line is always drawn, so that no grid is too coarse to keep the nerve in one piece.
    course = np.insert(course_mm / window.spacing_mm[::2], 1, sections.rows, axis=1)
    line = voxels_along(np.vstack([start_mm, window.to_ras(course), end_mm]), grid)
    line = line[_between(line, eye, behind)]
    box = box_of(np.vstack([grid.to_ras(line), window.to_ras(np.argwhere(score > 0.5))]), grid, 1)
    on_line = Mask.at(line).within(box)
    voxels = (in_box(Field(score, window), grid, box) > 1) | on_line
    labels, _ = ndimage.label(voxels & ~eye.within(box) & ~behind.within(box))
    mask = Mask.of(np.isin(labels, labels[on_line]) & (labels > 0), start_of(box))
    return Estimate(mask, in_box(nerve, grid, box), box, *_modelled(mask, grid, window, sections.rows[~sections.seen]))


def _places_mm(window: Grid) -> np.ndarray:
    """Returns the height and outward position of each voxel of a cross-section, (planes, columns, 2)."""
    return np.moveaxis(np.indices(window.shape[::2]), 0, -1) * window.spacing_mm[::2]


def _distances_mm(line_mm: np.ndarray, window: Grid) -> np.ndarray:
    return np.linalg.norm(_places_mm(window) - line_mm[:, None, None], axis=-1)


def _course_mm(sections: _Sections, path_mm: np.ndarray, window: Grid, shape: ShapeModel) -> np.ndarray:
    """Returns the centre line: close to the centres of the rows that are seen, and the model's likeliest between."""
    totals = sections.probability.sum((1, 2)).clip(1e-6)
    centres_mm = np.tensordot(sections.probability, _places_mm(window), 2) / totals[:, None]
    error_mm = np.where(sections.seen, SEEN_ERROR_MM, UNSEEN_ERROR_MM)
    error_mm[[0, -1]] = error_mm[[0, -1]].clip(max=END_ERROR_MM)
    return shape.likeliest_course(np.where(sections.seen[:, None], centres_mm, path_mm), error_mm)


def _score(sections: _Sections, course_mm: np.ndarray, window: Grid) -> np.ndarray:
    """Returns values in the window that pass 1 at the nerve's surface.

    Each row is cut where it keeps its cross-section. A fixed threshold would thin the nerve wherever the network
    is unsure which slice holds it.
    """
    tube = 0.5 ** (np.pi * _distances_mm(course_mm, window) ** 2 / sections.calibre_mm2[:, None, None])
    blend = np.where(sections.seen[:, None, None], sections.probability + TUBE_WEIGHT * tube, tube)
    weight = CALIBRE_WEIGHT * sections.model_share
    agreed_mm2 = sections.area_mm2 ** (1 - weight) * sections.calibre_mm2**weight
    counts = np.where(sections.seen, agreed_mm2, sections.calibre_mm2) / window.spacing_mm[::2].prod()
    thresholds = []
    for section, count in zip(blend, counts, strict=True):
        thresholds.append(np.interp(count - 0.5, np.arange(section.size), np.sort(section.ravel())[::-1]))
    smoothed = ndimage.gaussian_filter1d(thresholds, SMOOTHING_ROWS).clip(0.1)
    score = np.zeros(window.shape, np.float32)
    score[:, sections.rows] = np.moveaxis(blend / smoothed[:, None, None], 0, 1)
    return score


def best_path(probability: np.ndarray, start: np.ndarray, end: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Returns the likeliest path between two array indices: one index for each row, (n, 3)."""
    limits = np.array(probability.shape) - 1
    start, end = (np.rint(index).clip(0, limits).astype(int) for index in (start, end))
    first = min(start[1], limits[1] - MIN_ROWS)
    rows = np.arange(first, max(end[1], first + MIN_ROWS) + 1)
    places = np.moveaxis(np.indices(probability.shape[::2]), 0, -1)
    moves = np.array(list(product((-1, 0, 1), repeat=2)))
    move_costs = SIDEWAYS_COST * np.linalg.norm(moves * spacing_mm[::2], axis=1)
    planes, columns = probability.shape[::2]

    padded = np.full((planes + 2, columns + 2), np.inf)
    cost = padded[1:-1, 1:-1]
    cost[:] = np.linalg.norm((places - start[::2]) * spacing_mm[::2], axis=-1) ** 2
    neighbours = sliding_window_view(padded, (3, 3))
    best_moves = []
    for row in rows[1:]:
        options = neighbours.reshape(planes, columns, len(moves)) + move_costs
        best_moves.append(options.argmin(-1))
        cost[:] = options.min(-1) - np.log(probability[:, row] + FLOOR)
    cost += np.linalg.norm((places - end[::2]) * spacing_mm[::2], axis=-1) ** 2
    path = [np.array(np.unravel_index(cost.argmin(), cost.shape))]
    for best in reversed(best_moves):
        path.append(path[-1] + moves[best[tuple(path[-1])]])
    return np.insert(path[::-1], 1, rows, axis=1)


def _start(nerve: Field, eye: Mask, grid: Grid) -> np.ndarray:
    if eye.count:
        return _central_voxel(eye, grid)
    planes, _, columns = nerve.grid.shape
    candidates_mm = np.vstack(
        [likely_points_mm(nerve), nerve.grid.to_ras(np.array([planes / 2, USUAL_FIRST_ROW, columns / 2]))]
    )
    return candidates_mm[nerve.grid.to_index(candidates_mm)[:, 1].argmin()]


def _central_voxel(mask: Mask, grid: Grid) -> np.ndarray:
    points_mm = grid.to_ras(mask.indices)
    return points_mm[np.linalg.norm(points_mm - points_mm.mean(0), axis=1).argmin()]


def _between(voxels: np.ndarray, first: Mask, last: Mask, at_least: int = 1) -> slice:
    """Returns the stretch of a line after it has left `first` for good, and before it enters `last`."""
    start = 1 + np.flatnonzero(_holds(first, voxels)).max(initial=-1)
    start = min(start, len(voxels) - at_least)
    stop = start + np.flatnonzero(_holds(last, voxels[start:])).min(initial=len(voxels) - start)
    return slice(start, max(stop, start + at_least))


def _holds(mask: Mask, voxels: np.ndarray) -> np.ndarray:
    local = voxels - mask.start
    inside = ((local >= 0) & (local < mask.voxels.shape)).all(1)
    inside[inside] = mask.voxels[tuple(local[inside].T)]
    return inside


def _modelled(mask: Mask, grid: Grid, window: Grid, unseen_rows: np.ndarray) -> tuple[Mask, tuple[float, ...]]:
    """Returns the part of a nerve that lies in the unseen rows, and each such stretch's length."""
    stretches = np.split(unseen_rows, np.flatnonzero(np.diff(unseen_rows) > 1) + 1)
    stretches = [stretch for stretch in stretches if len(stretch) >= MIN_STRETCH_ROWS]
    own_rows = np.rint(window.to_index(grid.to_ras(mask.indices))[:, 1])
    modelled = Mask.at(mask.indices[np.isin(own_rows, np.concatenate([[], *stretches]))])
    return modelled, tuple(round(len(stretch) * float(window.spacing_mm[1]), 1) for stretch in stretches)
