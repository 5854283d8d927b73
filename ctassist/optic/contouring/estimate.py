"""A structure's mask with the probabilities behind it, from which its confidence and uncertainty follow."""

from dataclasses import dataclass, replace

import numpy as np

from ctassist.optic.contouring.voxels import NOTHING, start_of
from ctassist.scan.grid import Box, Grid
from ctassist.scan.mask import Mask

Patch = tuple[np.ndarray, tuple[int, ...]]
"""Uncertainty in a box, and the array index of its first voxel."""
FAINT = 0.05


@dataclass(frozen=True, eq=False)
class Estimate:
    """One structure, before it is checked. Its mask may reach beyond the scan."""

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


def joined_patches(patches: list[Patch]) -> Patch:
    """Returns one patch that holds them all, with the greatest uncertainty wherever they overlap."""
    low = np.min([start for _, start in patches], 0)
    high = np.max([np.add(start, values.shape) for values, start in patches], 0)
    joined = np.zeros(high - low, np.float32)
    for values, start in patches:
        part = joined[tuple(map(slice, start - low, start - low + values.shape))]
        np.maximum(part, values, out=part)
    return joined, tuple(low.tolist())


def combined_uncertainty(estimates: list[Estimate], grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Returns the greatest uncertainty of any structure at each voxel, and the index of its first voxel."""
    if not estimates:
        return np.zeros((1, 1, 1), np.float32), np.zeros(3, int)
    combined, first = joined_patches([(estimate.uncertainty, estimate.start) for estimate in estimates])
    low = np.array(first)
    start = low.clip(0, np.array(grid.shape) - 1)
    uncertainty = combined[tuple(map(slice, (start - low).clip(0), (grid.shape - low).clip(0)))]
    return (uncertainty if uncertainty.size else np.zeros((1, 1, 1), np.float32)), start
