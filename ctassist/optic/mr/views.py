"""What the contouring network sees in one window of an MR."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr.model import Model
from ctassist.optic.mr.volume import averaged, corners_mm, seen_on
from ctassist.optic.mr.windows import HIPPOCAMPUS, OUTPUTS, MrWindow, moved_grid, normalised
from ctassist.scan import Grid, Scan

EDGE_VOXELS = 2


@dataclass(frozen=True, eq=False)
class MrView:
    grid: Grid
    """The window, in the MR's RAS."""
    opinions: dict[str, np.ndarray]
    """For each of the window's outputs, the probabilities (2, ...) from two looks at it."""
    is_blank: np.ndarray
    """Beyond the MR, or where it is filled with one value."""
    thickness_mm: float
    """Of the MR's slices here."""

    def probability(self, *outputs: str) -> Field:
        """Of being in any of the outputs."""
        return Field(np.sum([self.opinions[output].mean(0) for output in outputs], 0).clip(0, 1), self.grid)

    def is_cut(self, voxels: np.ndarray) -> bool:
        """Tells if the MR ends in these voxels or next to them."""
        return bool(self.is_blank.any() and ndimage.maximum_filter(self.is_blank, 2 * EDGE_VOXELS + 1)[voxels].any())


def view_of(mr: Scan, window: MrWindow, pose: np.ndarray, model: Model) -> MrView:
    grid = moved_grid(window.grid, pose)
    wider = grid.crop(tuple(slice(0, length + 1) for length in grid.shape))
    signal, thickness_mm = _signal_on(mr, wider)
    # The second look is one voxel further on, which the network's halving makes a new image. Where the window is
    # symmetric, it is also in a mirror.
    sideways = slice(None) if window is HIPPOCAMPUS else slice(None, None, -1)
    looks = [normalised(signal[:-1, :-1, :-1]), normalised(signal[1:, 1:, 1:])[..., sideways]]
    first, shifted = model.outliner.run(np.stack(looks)[:, None])[0]
    second = first.copy()
    second[:, 1:, 1:, 1:] = shifted[..., sideways][:, :-1, :-1, :-1]
    opinions = {
        name: np.stack([first[place], second[place]]) for place, name in enumerate(OUTPUTS) if name in window.outputs
    }
    return MrView(grid, opinions, _blank(signal[:-1, :-1, :-1]), thickness_mm)


def _signal_on(mr: Scan, grid: Grid) -> tuple[np.ndarray, float]:
    """Returns the signal, which is NaN beyond the MR, and how thick the slices are there."""
    indices, margin = mr.grid.to_index(corners_mm(grid)), 2 * np.ceil(grid.spacing_mm.max() / mr.grid.spacing_mm)
    low = np.clip(indices.min(0) - margin, 0, np.array(mr.grid.shape) - 1).astype(int)
    box = tuple(map(slice, low, np.clip(indices.max(0) + margin + 1, low + 1, mr.grid.shape).astype(int)))
    field = averaged(mr.hu[box], mr.grid.crop(box), grid.spacing_mm.min())
    return seen_on(field, grid), mr.coarsest_mm(box)


def _blank(signal: np.ndarray) -> np.ndarray:
    is_beyond = np.isnan(signal)
    is_lowest = signal == signal[~is_beyond].min(initial=np.inf)
    # Air and fluid may be 0 in a few voxels, but only padding is in a whole block of them.
    return is_beyond | ndimage.maximum_filter(ndimage.minimum_filter(is_lowest, 5), 5)
