"""Training the network that makes thinner slices."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from ctassist.datasets.slices import THIN_MM, load_slices, load_thin_crops, load_whole_scans
from ctassist.errors import InputError
from ctassist.networks.residual_unet import ResidualUNetConfig
from ctassist.superres import thinner
from ctassist.superres.in_plane import DETAIL_HU
from ctassist.superres.slice_profile import CONTEXT, TERMS
from ctassist.superres.task import MIN_THICK_SLICES
from ctassist.training.superres.shapes import generated_blocks
from ctassist.training.superres.thick_slices import Source, ThinningSampler

CONFIG = ResidualUNetConfig(thinner.CHANNELS, TERMS)
STEPS = 19_000
MAX_THICK_MM = 3.05


class Batches:
    """The loop gives the network one array, so the conditions travel in it as two more channels."""

    def __init__(self, data: Path, chests: Path | None, steps: int, seed: int) -> None:
        crops = [stack.hu for stack in load_thin_crops(data, "train")]
        blocks = [stack.hu for stack in load_slices(data, "train") if stack.contiguous]
        scans = load_whole_scans(data, chests, "train")
        thin = [scan.hu for scan in scans if scan.spacing_mm[0] <= THIN_MM + 0.01]
        thick = [scan.hu for scan in scans if THIN_MM + 0.01 < scan.spacing_mm[0] <= MAX_THICK_MM]
        if not any(len(hu) >= 2 * MIN_THICK_SLICES for hu in crops + blocks + thin):
            raise InputError("not_thin", mm=THIN_MM, slices=2 * MIN_THICK_SLICES)
        generated = generated_blocks(steps, seed)
        # The crops come from far more scanners than the chests, but are short and mostly clipped.
        sources = [Source(crops, 0.48), Source(thin + blocks, 0.38), Source(thick, 0.05, 3), Source(generated, 0.09)]
        self._sampler = ThinningSampler(sources)

    def __call__(self, rng: np.random.Generator, count: int | None) -> list[np.ndarray]:
        thick, conditions, *rest = self._sampler.batch(rng, count)
        planes = np.broadcast_to(conditions[..., None, None], (*conditions.shape, *thick.shape[2:]))
        return [np.concatenate([thick, planes], 1), *rest]


def forward(network: nn.Module, inputs: Tensor) -> Tensor:
    return thinner.added_series(network, inputs[:, :CONTEXT], inputs[:, CONTEXT:, 0, 0])


def loss(series: Tensor, inputs: Tensor, terms: Tensor, guess: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Each patch's root mean square error. Thin slices are mostly noise, in which L1 would drown the few real edges."""
    errors = (thinner.thin_slices(inputs[:, :CONTEXT], series, terms, guess) - truth) / DETAIL_HU
    return ((errors.square().mean((2, 3)) * weights).sum(1) + 1e-4).sqrt().mean()
