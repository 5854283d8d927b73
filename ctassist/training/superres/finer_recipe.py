"""Training the network that makes finer pixels on native scans."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ctassist.datasets.slices import load_slices, load_whole_scans
from ctassist.superres.running.lanczos import enlarged
from ctassist.superres.running.stages import PIXEL_SCALE
from ctassist.superres.with_torch import finer
from ctassist.superres.with_torch.features import DETAIL_HU
from ctassist.training.batches import stacked
from ctassist.training.superres import scanner
from ctassist.training.superres.recipe import UpscalingRecipe, turned
from ctassist.training.superres.shapes import generated_blocks

# In fine pixels. The margin takes what the Fourier transform wraps round.
PATCH, MARGIN = 80, 12
MAX_ZOOM = 1.6
# A slope, in HU a fine pixel, below which nothing is an edge, and above which all is.
EDGE_HU = (14.0, 28.0)
# Away from edges the target is this share of the way from Lanczos to a blurred copy, so that noise never grows.
CALMING = 0.25


def recipe(data: Path, chests: Path | None, patches: int, seed: int) -> UpscalingRecipe:
    return UpscalingRecipe(_FinerBatches(data, chests, patches, seed), finer.added_detail, loss)


class _FinerBatches:
    """Gives wide pixels, and what should be added to their interpolation: the true edges, and none of the noise."""

    def __init__(self, data: Path, chests: Path | None, patches: int, seed: int) -> None:
        files = [stack.hu for stack in load_slices(data, "train")]
        scans = [scan.hu for scan in load_whole_scans(data, chests, "train")]
        shapes = generated_blocks(patches, seed)
        self._sources = [(found, share) for found, share in ((files, 0.55), (scans, 0.35), (shapes, 0.1)) if found]

    def __call__(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        shares = np.array([share for _, share in self._sources])
        chosen = rng.choice(len(shares), count, p=shares / shares.sum())
        pairs = [_pair(_patch(self._sources[index][0], rng), rng) for index in chosen]
        return [part[:, None] for part in stacked(pairs)]


def _patch(stacks: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Cuts a patch, mostly one with edges. Half are shrunk, as a wider field of view would show them."""
    stack, size = stacks[rng.integers(len(stacks))], PATCH + 2 * MARGIN
    side = round(size * rng.uniform(1, MAX_ZOOM)) if rng.random() < 0.5 else size
    hu = stack[rng.integers(len(stack))]
    hu = np.pad(hu, [(0, max(side - length, 0)) for length in hu.shape], "symmetric") if min(hu.shape) < side else hu
    for _ in range(6):
        y, x = rng.integers(np.subtract(hu.shape, side - 1))
        patch = hu[y : y + side, x : x + side]
        if patch[::4, ::4].std() > rng.uniform(0, 300):
            break
    image = Image.fromarray(np.ascontiguousarray(turned(patch, rng), np.float32))
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def _pair(fine: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    kernel, twice = scanner.Kernel(rng), (PIXEL_SCALE, PIXEL_SCALE)
    clean = scanner.sampled(fine, kernel(np.hypot(*scanner.frequencies(fine.shape, PIXEL_SCALE))), PIXEL_SCALE)
    noisy = clean + kernel.noise(clean.shape, rng) * scanner.MAX_NOISE_HU * rng.random() ** 3
    interpolated, edges = enlarged(noisy, twice), _edges(fine)
    calming = CALMING * (ndimage.gaussian_filter(interpolated, 1) - interpolated)
    added = edges * (fine - enlarged(clean, twice)) + (1 - edges) * calming
    margin = MARGIN // PIXEL_SCALE
    return noisy[margin:-margin, margin:-margin], added[MARGIN:-MARGIN, MARGIN:-MARGIN]


def _edges(fine: np.ndarray) -> np.ndarray:
    """Returns 1 at edges and as far as an interpolation rings beside them, and 0 where there is only noise."""
    slope = np.hypot(*np.gradient(ndimage.gaussian_filter(fine, 1.5, truncate=2.5)))
    near = np.maximum(ndimage.maximum_filter(slope, 3), ndimage.maximum_filter(slope, 9) / 3)
    return ndimage.uniform_filter(((near - EDGE_HU[0]) / (EDGE_HU[1] - EDGE_HU[0])).clip(0, 1), 3)


def loss(added: Tensor, _small: Tensor, wanted: Tensor) -> Tensor:
    """The absolute error, which weighs a faint ripple as the square would not."""
    return (added - wanted).abs().mean() / DETAIL_HU
