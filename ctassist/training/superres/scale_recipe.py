"""Training the networks that undo a bicubic reduction, on patches of real CT."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ctassist.datasets.slices import Stack, load_slices
from ctassist.superres.with_torch import in_plane
from ctassist.superres.with_torch.features import DETAIL_HU
from ctassist.training.superres.recipe import UpscalingRecipe, turned

# By scale: a patch's width before reduction; the steps, and the patches in each.
PATCH_PIXELS = {2: 64, 4: 112, 8: 160}
SCHEDULES = {2: (5000, 12), 4: (4000, 6), 8: (2500, 4)}
CELL = 16


def recipe(scale: int, data: Path, _chests: Path | None, _patches: int, _seed: int) -> UpscalingRecipe:
    return UpscalingRecipe(
        PatchSampler(load_slices(data, "train"), scale).batch, partial(in_plane.predict, scale=scale), loss
    )


def loss(output: Tensor, _small: Tensor, truth: Tensor) -> Tensor:
    return (output - truth).abs().mean() / DETAIL_HU


class PatchSampler:
    """Gives each file the same weight, and within a slice prefers places with detail to empty air."""

    def __init__(self, stacks: list[Stack], scale: int) -> None:
        self._stacks, self._scale = stacks, scale
        self._odds = [[self._cell_odds(hu) for hu in stack.hu] for stack in stacks]

    def _cell_odds(self, hu: np.ndarray) -> np.ndarray:
        detail = hu - ndimage.gaussian_filter(hu.astype(np.float32), self._scale / 2)
        odds = np.sqrt(ndimage.uniform_filter(detail**2, CELL)[CELL // 2 :: CELL, CELL // 2 :: CELL].clip(0)) + 1
        return odds / odds.sum()

    def batch(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        size = PATCH_PIXELS[self._scale]
        patches = []
        for index in rng.integers(len(self._stacks), size=count):
            z = rng.integers(len(self._odds[index]))
            hu, odds = self._stacks[index].hu[z], self._odds[index][z]
            centre = (np.unravel_index(rng.choice(odds.size, p=odds.ravel()), odds.shape) + rng.random(2)) * CELL
            y, x = np.clip(centre - size / 2, 0, np.subtract(hu.shape, size)).astype(int)
            patches.append(turned(hu[y : y + size, x : x + size], rng))
        large = np.stack(patches, dtype=np.float32)[:, None]
        return [in_plane.reduce(torch.from_numpy(large), self._scale).numpy(), large]
