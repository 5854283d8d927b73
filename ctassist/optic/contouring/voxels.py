"""From probabilities in a window to masks in the scan's own voxels. A mask may reach beyond the scan."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.scan.grid import Box, Grid
from ctassist.scan.mask import Mask
from ctassist.scan.section import resample

NOTHING = Mask.empty()
FAINT = 0.05
MIN_PEAK = 0.2


@dataclass(frozen=True, eq=False)
class Estimate:
    """One structure, before it is checked."""

    mask: Mask
    probability: np.ndarray
    """The network's, in `box`."""
    box: Box
    modelled: Mask = NOTHING
    """The part of `mask` that rests on the shape model."""
    gaps_mm: tuple[float, ...] = ()
    """The lengths of a nerve's modelled stretches."""
    doubts: tuple[str, ...] = ()
    """Those that arose while it was drawn."""

    def doubted(self, doubt: str) -> "Estimate":
        return replace(self, doubts=(*self.doubts, doubt))

    def reaching(self, mask: Mask) -> "Estimate":
        """Returns the estimate with a mask that may reach beyond its box."""
        low = np.minimum(self.start, mask.start)
        high = np.maximum(np.add(self.start, self.probability.shape), np.add(mask.start, mask.voxels.shape))
        probability = np.pad(self.probability, np.c_[self.start - low, high - self.start - self.probability.shape])
        return replace(self, mask=mask, probability=probability, box=tuple(map(slice, low.tolist(), high.tolist())))

    @property
    def start(self) -> tuple[int, ...]:
        return start_of(self.box)

    @property
    def confidence(self) -> float:
        """The Dice that the network's own probabilities predict for the mask."""
        overlap = self.probability[self.mask.within(self.box)].sum()
        return float(2 * overlap / (self.mask.count + self.probability[self.probability > FAINT].sum() + 1e-6))

    @property
    def uncertainty(self) -> np.ndarray:
        """In `box`: 0 where the network is sure either way, and 1 at even odds or where the model decided."""
        return np.where(self.modelled.within(self.box), 1, 2 * np.minimum(self.probability, 1 - self.probability))


def inside(mask: Mask, grid: Grid) -> Mask:
    """Returns the part of a mask that lies in the grid."""
    first = np.negative(mask.start).clip(0)
    kept = tuple(map(slice, first, np.subtract(grid.shape, mask.start).clip(0)))
    return Mask.of(mask.voxels[kept], tuple(first + mask.start))


def combined_uncertainty(estimates: list[Estimate], grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Returns the greatest uncertainty of any structure at each voxel, and the index of its first voxel."""
    if not estimates:
        return np.zeros((1, 1, 1), np.float32), np.zeros(3, int)
    low = np.min([estimate.start for estimate in estimates], 0)
    high = np.max([np.add(estimate.start, estimate.probability.shape) for estimate in estimates], 0)
    combined = np.zeros(high - low, np.float32)
    for estimate in estimates:
        part = combined[tuple(map(slice, estimate.start - low, estimate.start - low + estimate.probability.shape))]
        np.maximum(part, estimate.uncertainty, out=part)
    start = low.clip(0, np.array(grid.shape) - 1)
    uncertainty = combined[tuple(map(slice, (start - low).clip(0), (grid.shape - low).clip(0)))]
    return (uncertainty if uncertainty.size else np.zeros((1, 1, 1), np.float32)), start


def start_of(box: Box) -> tuple[int, ...]:
    return tuple(part.start for part in box)


def box_of(points_mm: np.ndarray, grid: Grid, margin_mm: float) -> Box:
    """Returns the box of indices that holds the points with a margin, also where it leaves the grid."""
    indices, margin = grid.to_index(points_mm), margin_mm / grid.spacing_mm
    low, high = np.floor(indices.min(0) - margin), np.ceil(indices.max(0) + margin) + 1
    return tuple(map(slice, low.astype(int).tolist(), high.astype(int).tolist()))


def in_box(field: Field, grid: Grid, box: Box) -> np.ndarray:
    """Returns the field's values at the voxels of `box`, and 0 beyond its window."""
    return resample(field.values, field.grid, grid.crop(box), 0)


def largest_piece(voxels: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(voxels)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else voxels


def draw_blob(probability: Field, grid: Grid, peak_share: float) -> Estimate:
    """Draws an eye or a lens: one piece without holes, cut at a share of its own peak."""
    peak = probability.values.max()
    piece = largest_piece(probability.values >= peak / 2)
    box = box_of(probability.grid.to_ras(np.argwhere(piece)), grid, 2.5)
    values = in_box(probability, grid, box)
    if peak < MIN_PEAK:
        return Estimate(NOTHING, values, box)
    voxels = ndimage.binary_fill_holes(largest_piece(values > peak_share * values.max()))
    return Estimate(Mask.of(voxels, start_of(box)), values, box)


def voxels_along(points_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """Returns the voxels (n, 3) of a line through the points. Each shares a face with the next."""
    indices = grid.to_index(points_mm)
    along = np.r_[0, np.cumsum(np.abs(np.diff(indices, axis=0)).sum(1))]
    places = np.linspace(0, along[-1], int(3 * along[-1]) + 2)
    nearest = np.floor(np.stack([np.interp(places, along, index) for index in indices.T], 1) + 0.5).astype(int)
    voxels = [nearest[0]]
    for target, axis in product(nearest, range(3)):
        if voxels[-1][axis] != target[axis]:
            voxels.append(np.where(np.arange(3) == axis, target, voxels[-1]))
    return np.array(voxels)
