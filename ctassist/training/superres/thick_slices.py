"""Training batches for thinner slices: real thin slices, and the thick ones that a scanner would make of them.

A GPU learns from far more patches than processors can cut. So a batch is drawn as a few numbers for each patch,
and is cut on the device that trains, which holds all the voxels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr

from ctassist.superres.slice_profile import MAX_RATIO, NEIGHBOURS, THICKNESSES, Thinning, linear_guess, terms_at
from ctassist.superres.task import MIN_THICK_SLICES

PATCH = 56
# Scans are held as columns of this many pixels a side, and of at most this many slices.
COLUMN_PIXELS, COLUMN_SLICES = 64, 80
CANDIDATE_COLUMNS = 16
FINE_STEPS = 8
# How blurred a slice's box is: the least, the likeliest and the most. No header says.
HELICAL_BLURS = (0.02, 0.25, 0.36)
# Heads are often scanned with the couch at rest, which gives nearly square slices.
HEAD_BLURS = (0.02, 0.02, 0.45)


@dataclass(frozen=True)
class BlockSource:
    """Blocks of HU (z, y, x) that together get a share of the patches."""

    blocks: list[np.ndarray]
    share: float
    max_ratio: float = MAX_RATIO
    blurs: tuple[float, float, float] = HELICAL_BLURS


class ThinningSampler:
    def __init__(self, sources: list[BlockSource]) -> None:
        self._sources: list[tuple[BlockSource, np.ndarray, np.ndarray]] = []
        columns: list[np.ndarray] = []
        for source in sources:
            if found := [column for block in source.blocks for column in _columns(block)]:
                interest = np.array([_interest(column) for column in found])
                self._sources.append((source, len(columns) + np.arange(len(found)), interest / interest.sum()))
                columns += found
        self._lengths = np.array([len(column) for column in columns])
        self._firsts = self._lengths.cumsum() - self._lengths
        self._voxels = torch.from_numpy(np.concatenate(columns)).flatten()

    def draw(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        """Returns the arguments of `cut`."""
        shares = np.array([source.share for source, *_ in self._sources])
        counts = rng.multinomial(count, shares / shares.sum())
        parts = [self._draw(*source, rng, count) for source, count in zip(self._sources, counts, strict=True) if count]
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def _draw(
        self, source: BlockSource, columns: np.ndarray, odds: np.ndarray, rng: np.random.Generator, count: int
    ) -> list[np.ndarray]:
        ratios = np.minimum(_ratios(rng, count), source.max_ratio)
        # Longer columns hold more slices that have all their neighbours.
        candidates = rng.choice(columns, (count, CANDIDATE_COLUMNS), p=odds)
        thick_slices = self._lengths[candidates] / ratios[:, None]
        fitness = np.where(thick_slices >= MIN_THICK_SLICES, np.minimum(thick_slices, 10) - 2, 1e-6)
        chosen = candidates[np.arange(count), _pick(fitness, rng)]
        lengths = self._lengths[chosen]
        ratios = np.minimum(ratios, np.floor(10 * lengths / MIN_THICK_SLICES) / 10)
        # Most series are as thick as they are far apart.
        thicknesses = np.where(rng.random(count) < 0.72, 1, rng.uniform(*THICKNESSES, count)).round(1)
        thinnings = [Thinning(*pair) for pair in zip(ratios.tolist(), thicknesses.tolist(), strict=True)]

        centres = _centres(lengths, ratios, rng)
        middle = centres[:, NEIGHBOURS, None]
        own = np.ceil(middle - ratios[:, None] / 2 - 0.5 - 1e-6) + np.arange(MAX_RATIO)
        heights = (own + 0.5 - middle) / ratios[:, None]
        counted = (heights <= 0.5) & (own < lengths[:, None])
        terms = terms_at(heights * counted)
        # The thin slices have a thickness of their own already.
        widths = np.sqrt(np.maximum((thicknesses * ratios) ** 2 - 1, 0.1))
        profiles = np.column_stack([widths, rng.triangular(*source.blurs, count), lengths, centres])
        guess = terms @ np.stack([linear_guess(thinning) for thinning in thinnings])
        conditions = np.stack([thinning.conditions for thinning in thinnings])
        floats = (profiles, conditions, terms, guess, counted / counted.sum(1, keepdims=True))
        walks = _walks(self._firsts[chosen], lengths, rng)
        return [walks, (own * counted).astype(np.int64), *(array.astype(np.float32) for array in floats)]

    def cut(self, walks: Tensor, own: Tensor, profiles: Tensor, conditions: Tensor, *rest: Tensor) -> list[Tensor]:
        """Returns thick slices, thin slices, terms, the linear guess, and the thin slices' weights in the loss.

        The loop gives the network one tensor, so the conditions travel as two more channels of the thick slices.
        """
        self._voxels = self._voxels.to(walks.device)
        steps = torch.arange(COLUMN_SLICES, device=walks.device)
        start, to_slice, to_row, to_column = walks.T[..., None, None]
        pixels = (start + to_row * steps[:PATCH, None] + to_column * steps[:PATCH]).flatten(1)[:, None]
        slices = torch.minimum(steps, profiles[:, 2:3].long() - 1)[..., None]
        thin = self._voxels[pixels + to_slice * slices].float()
        thick = _sensitivities(profiles) @ thin
        truth = thin.gather(1, own[..., None].expand(-1, -1, PATCH**2))
        inputs = torch.cat([thick, conditions[..., None].expand(-1, -1, PATCH**2)], 1)
        return [inputs.unflatten(2, (PATCH, PATCH)), truth.unflatten(2, (PATCH, PATCH)), *rest]


def _columns(block: np.ndarray) -> Iterator[np.ndarray]:
    """Divides a block that has enough slices into columns."""
    if len(block) <= MIN_THICK_SLICES:
        return
    missing = np.maximum(COLUMN_PIXELS - np.array(block.shape[1:]), 0)
    block = np.pad(block, [(0, 0), (0, missing[0]), (0, missing[1])], "reflect").astype(np.int16, copy=False)
    rows, columns = (np.linspace(0, n - COLUMN_PIXELS, round(n / COLUMN_PIXELS), dtype=int) for n in block.shape[1:])
    for part, y, x in product(np.array_split(block, math.ceil(len(block) / COLUMN_SLICES)), rows, columns):
        yield part[:, y : y + COLUMN_PIXELS, x : x + COLUMN_PIXELS]


def _interest(column: np.ndarray) -> float:
    """Prefers a column with edges to one of air or plain tissue."""
    sparse = column[::2, ::2, ::2]
    return float(np.mean((sparse.max((1, 2)) > -500) * np.minimum(sparse.std((1, 2)), 200))) + 1


def _ratios(rng: np.random.Generator, count: int) -> np.ndarray:
    """Half of the ratios are the commonest ones."""
    common, any_other = rng.choice((2, 4, 5), count, p=(0.4, 0.4, 0.2)), MAX_RATIO ** rng.uniform(0.05, 1, count)
    return np.where(rng.random(count) < 0.5, common, any_other).round(1)


def _pick(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws an index for each row of `odds`."""
    return (odds / rng.exponential(size=odds.shape)).argmax(1)


def _centres(lengths: np.ndarray, ratios: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Places a thick slice and its neighbours in each column, in thin slices from its start."""
    spare = np.clip(lengths - MIN_THICK_SLICES * ratios, 0, ratios)
    is_aligned = (ratios % 1 == 0) & (rng.random(len(ratios)) < 0.7)
    starts = np.where(is_aligned, rng.integers(spare.astype(int) + 1), rng.uniform(0, spare))
    lasts = ((lengths - starts) / ratios + 1e-6).astype(int)[:, None] - 1
    # Few slices of a real scan are at its end, but most of a short column's are.
    places = np.arange(COLUMN_SLICES)
    odds = (0.25 + np.minimum(places, lasts - places).clip(0, NEIGHBOURS) ** 1.5) * (places <= lasts)
    indices = (_pick(odds, rng)[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)).clip(0, lasts)
    return starts[:, None] + (indices + 0.5) * ratios[:, None]


def _walks(firsts: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns each patch's first voxel, and its steps to the next slice, row and column. They turn and mirror it."""
    count = len(firsts)
    strides = np.tile([COLUMN_PIXELS**2, COLUMN_PIXELS, 1], (count, 1))
    strides[:, 1:] = rng.permuted(strides[:, 1:], axis=1)
    corners = np.column_stack([firsts, rng.integers(COLUMN_PIXELS - PATCH + 1, size=(count, 2))])
    sizes = np.column_stack([lengths, np.full((count, 2), PATCH)])
    is_mirrored = rng.random((count, 3)) < 0.5
    start = ((corners + is_mirrored * (sizes - 1)) * strides).sum(1)
    return np.column_stack([start, np.where(is_mirrored, -strides, strides)])


def _sensitivities(profiles: Tensor) -> Tensor:
    """Returns (patches, thick slices, thin slices). The profile is that of `slice_profile.sensitivity`."""
    width, blur, length = profiles.T[:3, :, None, None]
    fine = (torch.arange(COLUMN_SLICES * FINE_STEPS, device=profiles.device) + 0.5) / FINE_STEPS
    middles = torch.arange(COLUMN_SLICES, device=profiles.device) + 0.5
    heights = (fine - profiles[:, 3:, None]) / width
    box = (ndtr((heights + 0.5) / blur) - ndtr((heights - 0.5) / blur)) * (fine < length)
    weights = box @ _cubic(fine[:, None] - middles) * (middles < length)
    return weights / weights.sum(2, keepdim=True)


def _cubic(distances: Tensor) -> Tensor:
    """Keys's kernel, which interpolates without blurring."""
    d = distances.abs().clamp(max=2)
    return torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((-0.5 * d + 2.5) * d - 4) * d + 2)
