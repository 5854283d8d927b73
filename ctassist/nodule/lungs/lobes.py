"""The lobes: a network expects them from the lungs' shape, and the fissures that the scan shows correct it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from ctassist.inference import SHIPPED, Runner, cached_model, load_weights
from ctassist.nodule.lungs.fissures import Fissure, clearness, expected_fissure, likely_fissures
from ctassist.nodule.lungs.model import Coverage, Lungs, has_two_lungs
from ctassist.nodule.lungs.morphology import bounds
from ctassist.nodule.lungs.names import Lobe
from ctassist.scan import Grid, Scan

JOB = "lobes"
LOBE_LOGITS = "ctassist.nodule.lungs.pipelines:LobeLogits"
CHANNELS = (Lobe.LUL, Lobe.LLL, Lobe.RUL, Lobe.RML, Lobe.RLL)
FRAME_SHAPE = (40, 32, 48)
VOXELS_A_WIDTH = (32, 44)
"""Along the body and across it: how many of the frame's voxels are as long as both lungs are wide."""
VOXELS_A_DEPTH = 28
MIN_HEIGHT_SHARE = 0.25
"""Of the lungs' width. A thinner slab does not tell at what height it lies."""
MAX_OUTSIDE_MM = 10.0
MIN_SECOND, MIN_OFFERED = 0.1, 0.8
"""The probability from which a second lobe is offered, and that which the offered ones must have together."""
MAX_POINTS = 500
LEFT_OBLIQUE, RIGHT_OBLIQUE, HORIZONTAL = ((0,), (1,)), ((2, 3), (4,)), ((2,), (3,))
"""The `CHANNELS` above each fissure, and those below."""
FISSURE_SHARE = 0.8
"""How much a seen fissure counts against the shape. Where the two disagree, both lobes are still offered."""
FISSURE_BLUR_MM = 2.0
BAND_MM = 8.0
OBLIQUES_TRIED = 3

Parting = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Lobes:
    lungs: Lungs
    grid: Grid
    logits: np.ndarray | None
    """(lobes, *grid.shape), in the order of `CHANNELS`. None if the scan shows too little of the lungs."""
    fissures: dict[Parting, Fissure] = field(default_factory=dict)
    """Those that were seen."""

    def at(self, points_mm: np.ndarray) -> tuple[Lobe, ...]:
        """Suggests the lobe of a RAS point, or of a mask's points (n, 3): the likeliest, and near a fissure a second.

        It gives none outside the lungs, and where it cannot tell.
        """
        points_mm = np.reshape(points_mm, (-1, 3))
        if self.logits is None or not len(points_mm):
            return ()
        points_mm = points_mm[:: -(-len(points_mm) // MAX_POINTS)]
        if self.lungs.distance_at(points_mm).min() > MAX_OUTSIDE_MM:
            return ()
        return offered(self.probabilities(points_mm).mean(0))

    def probabilities(self, points_mm: np.ndarray) -> np.ndarray:
        """Gives each lobe's probability (n, lobes) at RAS points (n, 3)."""
        assert self.logits is not None
        index = self.grid.to_index(points_mm).T
        logits = np.array([ndimage.map_coordinates(each, index, float, 1, "nearest") for each in self.logits])
        shares = softmax(logits, 0)
        for (above, below), fissure in self.fissures.items():
            total, seen = shares[[*above, *below]].sum(0), expit(fissure.height_mm(points_mm) / FISSURE_BLUR_MM)
            for channels, share in (([*above], seen), ([*below], 1 - seen)):
                by_fissure = total * share * softmax(logits[channels], 0)
                shares[channels] += FISSURE_SHARE * (by_fissure - shares[channels])
        return shares.T


def offered(probabilities: np.ndarray) -> tuple[Lobe, ...]:
    """Chooses the lobes to offer, given the probability of each."""
    first, second = np.argsort(-probabilities)[:2]
    chosen = [first, second] if probabilities[second] >= MIN_SECOND else [first]
    lobes = tuple(CHANNELS[index] for index in chosen)
    is_sure = probabilities[chosen].sum() >= MIN_OFFERED and lobes[0].side == lobes[-1].side
    return lobes if is_sure else ()


def find_lobes(lungs: Lungs, weights: Path | None = None) -> Lobes:
    """Runs the shipped network, or the one in `weights`."""
    if not shows_lobes(lungs):
        return Lobes(lungs, lungs.grid, None)
    path = weights or SHIPPED / f"{JOB}.safetensors"
    shares, grid = framed(lungs.mask, lungs.grid)
    (logits,) = cached_model(_load, path, files=[path]).run(shares[None, None])
    by_shape = Lobes(lungs, output_grid(grid), logits[0])
    return by_shape if lungs.hu is None else replace(by_shape, fissures=_seen_fissures(by_shape, lungs.hu))


def _seen_fissures(by_shape: Lobes, hu: np.ndarray) -> dict[Parting, Fissure]:
    lungs = by_shape.lungs
    clear = clearness(Scan(hu, lungs.grid), lungs.mask)
    inside = lungs.mask[::2, ::2, ::2]
    points_mm = lungs.grid.to_ras(2 * np.argwhere(inside))
    shares = by_shape.probabilities(points_mm)

    def likely(parting: Parting, allowed: np.ndarray, count: int = 1) -> list[Fissure]:
        """Looks among the `allowed` points, of which each stands for eight voxels."""
        above, below = (shares[:, channels].sum(1) for channels in parting)
        own = above + below > 0.5
        expected = expected_fissure(points_mm[own], above[own] / (above + below)[own])
        left_out = np.zeros(inside.shape, bool)
        left_out[inside] = ~allowed
        left_out = left_out[np.ix_(*(np.arange(length) // 2 for length in hu.shape))]
        shown = replace(clear, hu=np.where(left_out, np.nan, clear.hu))
        return likely_fissures(expected, shown, count) if expected else []

    is_left = shares[:, :2].sum(1) > 0.5
    # The oblique fissure could follow the horizontal one's band, so the best pair of them is taken.
    pairs = [
        [oblique, *likely(HORIZONTAL, ~is_left & (oblique.height_mm(points_mm) > BAND_MM))]
        for oblique in likely(RIGHT_OBLIQUE, ~is_left, OBLIQUES_TRIED)
    ]
    right = max(pairs, key=lambda pair: sum(fissure.score for fissure in pair), default=[])
    found = dict(zip((RIGHT_OBLIQUE, HORIZONTAL), right, strict=False))
    found.update(zip([LEFT_OBLIQUE], likely(LEFT_OBLIQUE, is_left), strict=False))
    return {parting: fissure for parting, fissure in found.items() if fissure.is_seen}


def _load(path: Path) -> Runner:
    return Runner(LOBE_LOGITS, load_weights(path, JOB))


def shows_lobes(lungs: Lungs) -> bool:
    """Whether there are two lungs, from side to side and over enough of their height."""
    if lungs.coverage is Coverage.NONE or lungs.is_cut_at_sides:
        return False
    mask = lungs.mask[bounds(lungs.mask)]
    height_mm, _, width_mm = lungs.grid.spacing_mm * mask.shape
    if height_mm < MIN_HEIGHT_SHARE * width_mm or mask.shape[2] < VOXELS_A_WIDTH[1] / 2:
        return False
    return has_two_lungs(mask)


def framed(mask: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
    """Returns the share of lung in each voxel of a frame that the lungs fill, whatever their size, and its grid."""
    box = bounds(mask)
    mask, grid = mask[box], grid.crop(box)
    _, depth_mm, width_mm = grid.spacing_mm * grid.shape
    steps = np.array([width_mm / VOXELS_A_WIDTH[0], depth_mm / VOXELS_A_DEPTH, width_mm / VOXELS_A_WIDTH[1]])
    steps /= grid.spacing_mm
    origin = (np.array(grid.shape) - 1) / 2 - steps * (np.array(FRAME_SHAPE) - 1) / 2
    slices, rows, columns = map(_overlaps, grid.shape, origin, steps, FRAME_SHAPE)
    shares = rows @ np.tensordot(slices, mask.astype(np.float32), 1) @ columns.T
    return shares, Grid(FRAME_SHAPE, grid.to_ras(origin), grid.steps_mm * steps[:, None])


def output_grid(frame: Grid) -> Grid:
    """Returns the grid of the network's output, whose voxels are twice as large as the frame's."""
    return Grid(tuple(length // 2 for length in frame.shape), frame.to_ras(np.full(3, 0.5)), 2 * frame.steps_mm)


def _overlaps(length: int, origin: float, step: float, count: int) -> np.ndarray:
    """Gives the share (count, length) of each new voxel that each old one fills, along one axis."""
    new, old = origin + step * np.arange(count)[:, None], np.arange(length)
    shared = np.minimum(new + step / 2, old + 0.5) - np.maximum(new - step / 2, old - 0.5)
    return (shared.clip(0) / step).astype(np.float32)
