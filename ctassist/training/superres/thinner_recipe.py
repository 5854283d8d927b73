"""Training the network that makes thinner slices."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from ctassist.datasets.slices import THIN_MM, load_head_scans, load_slices, load_thin_crops, load_whole_scans
from ctassist.errors import InputError
from ctassist.superres.slice_profile import CONTEXT, NEIGHBOURS
from ctassist.superres.task import MIN_THICK_SLICES
from ctassist.superres.with_torch import thinner
from ctassist.superres.with_torch.features import DETAIL_HU
from ctassist.training.superres.recipe import UpscalingRecipe
from ctassist.training.superres.shapes import generated_blocks
from ctassist.training.superres.thick_slices import HEAD_BLURS, BlockSource, ThinningSampler

MAX_THICK_MM = 3.05
DIP_WEIGHT = 3.0


def recipe(data: Path, chests: Path | None, patches: int, seed: int) -> UpscalingRecipe:
    crops = [stack.hu for stack in load_thin_crops(data, "train")]
    blocks = [stack.hu for stack in load_slices(data, "train") if stack.contiguous]
    scans = load_whole_scans(data, chests, "train")
    thin = [scan.hu for scan in scans if scan.spacing_mm[0] <= THIN_MM + 0.01]
    thick = [scan.hu for scan in scans if THIN_MM + 0.01 < scan.spacing_mm[0] <= MAX_THICK_MM]
    if not any(len(hu) >= 2 * MIN_THICK_SLICES for hu in crops + blocks + thin):
        raise InputError("not_thin", mm=THIN_MM, slices=2 * MIN_THICK_SLICES)
    sources = [
        # The crops come from far more scanners than the chests, but are short and mostly clipped.
        BlockSource(crops, 0.5),
        BlockSource(thin + blocks, 0.28),
        BlockSource(thick, 0.02, 3),
        BlockSource([scan.hu for scan in load_head_scans(data)], 0.06, 3, HEAD_BLURS),
        BlockSource(generated_blocks(patches, seed), 0.14, blurs=HEAD_BLURS),
    ]
    sampler = ThinningSampler(sources)
    return UpscalingRecipe(sampler.draw, forward, loss, sampler.cut)


def forward(network: nn.Module, inputs: Tensor) -> Tensor:
    return thinner.added_series(network, inputs[:, :CONTEXT], inputs[:, CONTEXT:, 0, 0])


def loss(series: Tensor, inputs: Tensor, truth: Tensor, terms: Tensor, guess: Tensor, weights: Tensor) -> Tensor:
    """Each patch's root mean square error, and its dips.

    Thin slices are mostly noise, in which L1 would drown the few real edges. But beside bone the square heeds only
    the edge itself, and not a dip of 50 HU next to it, which a brain window shows as a dark line.
    """
    thick = inputs[:, :CONTEXT]
    thin = thinner.thin_slices(thick, series, terms, guess)
    squares = ((thin - truth) / DETAIL_HU).square().mean((2, 3))
    lowest = torch.minimum(-max_pool2d(-truth, 3, 1, 1), thick[:, NEIGHBOURS - 1 : NEIGHBOURS + 2].amin(1, True))
    dips = ((lowest - thin) / DETAIL_HU).relu().mean((2, 3))
    return (((squares * weights).sum(1) + 1e-4).sqrt() + DIP_WEIGHT * (dips * weights).sum(1)).mean()
