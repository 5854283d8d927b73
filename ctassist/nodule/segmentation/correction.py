"""From the network's probabilities and the user's corrections to a mask. It needs no torch, so it is instant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask

MAX_INCLUDE_MM = 25.0
# Below this the network's probabilities no longer rank voxels in any useful order.
FAINTEST = 1e-4


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """How likely each voxel in and round a lesion is to belong to it."""

    values: np.ndarray
    start: tuple[int, ...]

    @cached_property
    def mask(self) -> Mask:
        return Mask.of(self.values > 0.5, self.start)

    def loosened(self, looseness: float) -> Mask:
        """The likeliest voxels, 2 ** looseness times as many. Each mask holds all tighter ones."""
        if not looseness or not self.mask.count:
            return self.mask
        ranked = np.sort(self.values, None)[::-1]
        wanted = min(max(round(self.mask.count * 2**looseness), 1), len(ranked))
        inside = self.values >= max(ranked[wanted - 1], FAINTEST)
        return Mask.of(ndimage.binary_propagation(inside & (self.values > 0.5), mask=inside), self.start)


@dataclass(frozen=True)
class Click:
    voxel: tuple[int, ...]
    include: bool

    @classmethod
    def at(cls, grid: Grid, index: np.ndarray, include: bool) -> "Click":
        if not grid.contains(index):
            raise InputError("click_outside")
        return cls(tuple(np.rint(index).clip(0, np.subtract(grid.shape, 1)).astype(int).tolist()), include)


@dataclass(frozen=True)
class Loosening:
    looseness: float

    def __post_init__(self) -> None:
        if not -1 <= self.looseness <= 1:
            raise InputError("bad_looseness")


@dataclass(frozen=True)
class Painting:
    """What was changed by hand."""

    added: Mask
    removed: Mask


Step = Click | Loosening | Painting


def clicks_of(steps: Sequence[Step]) -> tuple[Click, ...]:
    """Of several on one voxel, the last."""
    return tuple({step.voxel: step for step in steps if isinstance(step, Click)}.values())


def looseness_of(steps: Sequence[Step]) -> float:
    return next((step.looseness for step in reversed(steps) if isinstance(step, Loosening)), 0.0)


def corrected(likelihood: ProbabilityMap, steps: Sequence[Step], grid: Grid, others: Sequence[Mask] = ()) -> Mask:
    """A voxel that the user included or excluded stays so, until the user says otherwise. `others` are neighbours."""
    mask = likelihood.loosened(looseness_of(steps))
    for other in others:
        mask -= other
    for step in steps:
        if isinstance(step, Painting):
            mask = (mask | step.added) - step.removed
        elif isinstance(step, Click):
            voxel = Mask.at(np.array([step.voxel]))
            if step.include:
                away_mm = np.linalg.norm(((mask | likelihood.mask).indices - step.voxel) * grid.spacing_mm, axis=1)
                if away_mm.min(initial=np.inf) > MAX_INCLUDE_MM:
                    raise InputError("correction_too_far", limit=f"{MAX_INCLUDE_MM:g}")
            mask = mask | voxel if step.include else mask - voxel
    if not mask.count:
        raise InputError("nothing_left")
    return mask
