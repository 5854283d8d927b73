"""Training batches for thinner slices: real thin slices, and the thick ones that a scanner would make of them."""

import math
from dataclasses import dataclass

import numpy as np

from ctassist.superres.slice_profile import (
    MAX_RATIO,
    NEIGHBOURS,
    THICKNESSES,
    Thinning,
    linear_guess,
    sensitivity,
    terms_at,
)
from ctassist.superres.task import MIN_THICK_SLICES
from ctassist.training.superres.samples import turned

PATCH, BATCH = 48, 12
# The least, the likeliest and the most. No header says how square a scanner's slices are.
BLURS = (0.02, 0.25, 0.36)
FINE_STEPS = 8


@dataclass(frozen=True)
class Source:
    """Blocks of HU (z, y, x) that together get a share of the patches."""

    blocks: list[np.ndarray]
    share: float
    max_ratio: float = MAX_RATIO


class ThinningSampler:
    def __init__(self, sources: list[Source], patch: int = PATCH) -> None:
        self._sources, self._patch = [source for source in sources if source.blocks], patch
        self._lengths = [np.array([len(block) for block in source.blocks]) for source in self._sources]

    def batch(self, rng: np.random.Generator, count: int | None = None) -> list[np.ndarray]:
        """Returns thick slices, conditions, terms, the linear guess, thin slices, and their weights in the loss."""
        shares = np.array([source.share for source in self._sources])
        chosen = rng.choice(len(shares), count or BATCH, p=shares / shares.sum())
        samples = [self._sample(index, rng) for index in chosen]
        return [np.stack(part, dtype=np.float32) for part in zip(*samples, strict=True)]

    def _sample(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        source, lengths = self._sources[index], self._lengths[index]
        thinning = _thinning(rng, min(source.max_ratio, lengths.max() // MIN_THICK_SLICES))
        # Longer blocks hold more slices that have all their neighbours.
        odds = np.where(lengths >= MIN_THICK_SLICES * thinning.ratio, np.minimum(lengths / thinning.ratio, 10) - 2, 0)
        block = source.blocks[rng.choice(len(odds), p=odds / odds.sum())]
        thin = self._column(block, math.ceil(thinning.ratio * (2 * NEIGHBOURS + 4)), rng)
        profiles, heights = _cut(len(thin), thinning, rng)
        own = np.flatnonzero(np.abs(heights) <= 0.5)[:MAX_RATIO]
        counted = np.arange(MAX_RATIO) < len(own)
        own = np.resize(own, MAX_RATIO)
        terms = terms_at(heights[own])
        thick = np.tensordot(profiles, thin, 1)
        return thick, thinning.conditions, terms, terms @ linear_guess(thinning), thin[own], counted / counted.sum()

    def _column(self, block: np.ndarray, slices: int, rng: np.random.Generator) -> np.ndarray:
        """Cuts a patch through at most `slices` slices. It prefers one with edges to air or plain tissue."""
        size = np.minimum((slices, self._patch, self._patch), block.shape)
        for _ in range(6):
            z, y, x = rng.integers(block.shape - size + 1)
            column = block[z : z + size[0], y : y + size[1], x : x + size[2]]
            middle = column[len(column) // 2]
            if middle.max() > -500 and middle.std() > rng.uniform(0, 200):
                break
        missing = [(0, 0), *((0, self._patch - n) for n in size[1:])]
        column = np.pad(column, missing, "reflect") if size[1:].min() < self._patch else column
        return np.ascontiguousarray(turned(column[:: rng.choice((-1, 1))], rng), np.float32)


def _thinning(rng: np.random.Generator, max_ratio: float) -> Thinning:
    """Half of the ratios are the commonest ones. Most series are as thick as they are far apart."""
    ratio = rng.choice((2, 4, 5), p=(0.4, 0.4, 0.2)) if rng.random() < 0.5 else MAX_RATIO ** rng.uniform(0.05, 1)
    thickness = 1 if rng.random() < 0.72 else rng.uniform(*THICKNESSES)
    return Thinning(round(min(float(ratio), max_ratio), 1), round(thickness, 1))


def _cut(slices: int, thinning: Thinning, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Places a thick slice and its neighbours. Returns their profiles, and the thin slices' heights."""
    ratio = thinning.ratio
    spare = min(ratio, slices - MIN_THICK_SLICES * ratio)
    start = rng.integers(int(spare) + 1) if ratio % 1 == 0 and rng.random() < 0.7 else rng.uniform(0, spare)
    count = int((slices - start) / ratio + 1e-6)
    # Few slices of a real scan are at its end, but most of a short block's are.
    odds = 0.25 + np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]), NEIGHBOURS) ** 1.5
    index = rng.choice(count, p=odds / odds.sum())
    centres = start + (np.arange(index - NEIGHBOURS, index + NEIGHBOURS + 1).clip(0, count - 1) + 0.5) * ratio
    fine = (np.arange(slices * FINE_STEPS) + 0.5) / FINE_STEPS
    # The thin slices have a thickness of their own already.
    width = math.sqrt(max((thinning.thickness * ratio) ** 2 - 1, 0.1))
    middles = np.arange(slices) + 0.5
    profiles = sensitivity(fine - centres[:, None], width, rng.triangular(*BLURS)) @ _cubic(fine[:, None] - middles)
    return (profiles / profiles.sum(1, keepdims=True)).astype(np.float32), (middles - centres[NEIGHBOURS]) / ratio


def _cubic(distances: np.ndarray) -> np.ndarray:
    """Keys's kernel, which interpolates without blurring."""
    d = np.minimum(np.abs(distances), 2)
    return np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((-0.5 * d + 2.5) * d - 4) * d + 2)
