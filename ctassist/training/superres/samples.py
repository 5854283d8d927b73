"""Batches for the error-feedback network: patches of real CT, and the same as a coarser scan would show them."""

import numpy as np
import torch
from scipy import ndimage

from ctassist.datasets.slices import THIN_MM, Stack
from ctassist.errors import InputError
from ctassist.superres import in_plane, through_plane
from ctassist.superres.paper_model import NEIGHBOURS

# By scale: a patch's width before reduction, and the patches in a batch.
PATCHES = {2: (64, 12), 4: (112, 6), 8: (160, 4)}
THICK_PATCH = (40, 8)
CELL = 16


def turned(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.rot90(patch[..., :: rng.choice((-1, 1))], int(rng.integers(4)), (-2, -1))


class PatchSampler:
    """Gives each file the same weight, and within a slice prefers places with detail to empty air."""

    def __init__(self, stacks: list[Stack], scale: int) -> None:
        self._stacks, self._scale = stacks, scale
        self._odds = [[self._cell_odds(hu) for hu in stack.hu] for stack in stacks]

    def _cell_odds(self, hu: np.ndarray) -> np.ndarray:
        detail = hu - ndimage.gaussian_filter(hu.astype(np.float32), self._scale / 2)
        odds = np.sqrt(ndimage.uniform_filter(detail**2, CELL)[CELL // 2 :: CELL, CELL // 2 :: CELL].clip(0)) + 1
        return odds / odds.sum()

    def batch(self, rng: np.random.Generator, count: int | None = None) -> list[np.ndarray]:
        size, usual_count = PATCHES[self._scale]
        patches = []
        for index in rng.integers(len(self._stacks), size=count or usual_count):
            z = rng.integers(len(self._odds[index]))
            hu, odds = self._stacks[index].hu[z], self._odds[index][z]
            centre = (np.unravel_index(rng.choice(odds.size, p=odds.ravel()), odds.shape) + rng.random(2)) * CELL
            y, x = np.clip(centre - size / 2, 0, np.subtract(hu.shape, size)).astype(int)
            patches.append(turned(hu[y : y + size, x : x + size], rng))
        large = np.stack(patches, dtype=np.float32)[:, None]
        return [in_plane.reduce(torch.from_numpy(large), self._scale).numpy(), large]


class ThickSliceSampler:
    """Averages thin slices into thick ones. `blocks` are few, but only they hold bone and contrast at true HU."""

    def __init__(self, crops: list[Stack], blocks: list[Stack], scale: int) -> None:
        self._scale = scale
        self._stacks = [stack for stack in crops + blocks if len(stack.hu) >= 3 * scale]
        if not self._stacks:
            raise InputError("not_thin", mm=THIN_MM, slices=3 * scale)
        volume = np.array([(len(stack.hu) - 2 * scale) * stack.hu[0].size ** 0.5 for stack in self._stacks])
        is_block = np.array([any(stack is block for block in blocks) for stack in self._stacks])
        odds = volume / np.where(is_block, 3 * volume[is_block].sum(), volume[~is_block].sum())
        self._odds = odds / odds.sum()

    def batch(self, rng: np.random.Generator, count: int | None = None) -> list[np.ndarray]:
        chosen = rng.choice(len(self._odds), count or THICK_PATCH[1], p=self._odds)
        pairs = [self._pair(self._stacks[index], rng) for index in chosen]
        return [np.stack(part, dtype=np.float32) for part in zip(*pairs, strict=True)]

    def _pair(self, stack: Stack, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        size, scale = THICK_PATCH[0], self._scale
        for _ in range(5):
            y, x = rng.integers(np.subtract(stack.hu.shape[1:], size - 1))
            thin = turned(stack.hu[:: rng.choice((-1, 1)), y : y + size, x : x + size], rng)
            if thin[0].max() > -500:
                break
        thin = thin[rng.integers(min(scale, len(thin) - 3 * scale + 1)) :]
        count = len(thin) // scale
        profile = through_plane.slice_profile(count, scale, rng.uniform(0.15, 0.35)).numpy()
        # Few slices of a real scan are at its end, but most of a short crop's are.
        odds = 0.15 + np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]), 2)
        index = rng.choice(count, p=odds / odds.sum())
        context = np.arange(index - NEIGHBOURS, index + NEIGHBOURS + 1).clip(0, count - 1)
        thick = np.tensordot(profile[context], thin[: count * scale], 1)
        return thick, thin[index * scale : (index + 1) * scale]
