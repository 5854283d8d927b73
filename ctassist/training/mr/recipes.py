"""`ctassist train mr`: the network that finds how the head lies, then the one that outlines."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ctassist.datasets.label_maps import label_map_files, load_label_map
from ctassist.networks.atlas_unet import AtlasUNet, AtlasUNetConfig
from ctassist.optic.mr.model import LOCATOR_JOB, LOCATOR_PIPELINE, OUTLINER_JOB, OUTLINER_PIPELINE
from ctassist.optic.mr.windows import OUTPUTS
from ctassist.training.loop import Plan, cosine, train
from ctassist.training.mr.anatomy import Head, prepared
from ctassist.training.mr.losses import locator_loss, outline_loss
from ctassist.training.mr.samples import halved, locator_batch, outline_batch
from ctassist.training.muon import Muon


@dataclass(frozen=True)
class Recipe:
    job: str
    pipeline: str
    network: AtlasUNetConfig
    steps: int
    batch: int
    rate: float
    prepare: Callable[[Head], Head]
    draw: Callable[[Sequence[Head], int, int, np.random.Generator], list[np.ndarray]]
    """Called with the heads, the step and the batch's size."""
    loss: Callable[..., Tensor]


LOCATOR = Recipe(
    job=LOCATOR_JOB,
    pipeline=LOCATOR_PIPELINE,
    network=AtlasUNetConfig(5, (16, 32, 48), is_full_size=False),
    steps=1300,
    batch=6,
    rate=1e-2,
    prepare=halved,
    draw=lambda heads, _, size, rng: locator_batch(heads, size, rng),
    loss=locator_loss,
)
OUTLINER = Recipe(
    job=OUTLINER_JOB,
    pipeline=OUTLINER_PIPELINE,
    network=AtlasUNetConfig(len(OUTPUTS), (16, 48, 64)),
    steps=1900,
    batch=4,
    rate=8e-3,
    prepare=lambda head: head,
    draw=outline_batch,
    loss=outline_loss,
)


def train_mr(
    label_maps: Path, folder: Path, *, steps: int | None = None, minutes: float | None = None, seed: int = 0
) -> Path | None:
    """Trains both networks, or resumes them. Returns `folder`, or None if `minutes` ran out first."""
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    heads = [prepared(load_label_map(file)) for file in label_map_files(label_maps, "train")]
    for recipe in (LOCATOR, OUTLINER):
        if not train_network(recipe, heads, folder, steps or recipe.steps, (deadline - time.monotonic()) / 60, seed):
            return None
    return folder


def train_network(
    recipe: Recipe, heads: Sequence[Head], folder: Path, steps: int, minutes: float, seed: int
) -> Path | None:
    heads = [recipe.prepare(head) for head in heads]
    torch.manual_seed(seed)
    maps = [head.number for head in heads]
    plan = Plan(
        job=recipe.job,
        settings={"network": asdict(recipe.network), "steps": steps, "seed": seed, "label_maps": maps},
        steps=steps,
        seed=seed,
        learning_rate=cosine(recipe.rate, steps, warm_up=30),
        batch=lambda step, rng: recipe.draw(heads, step, recipe.batch, rng),
        loss=recipe.loss,
        pipelines=(recipe.pipeline,),
        optimiser=lambda network: Muon(network, weight_decay=0.03),
        frozen_norm_share=0.2,
    )
    return train(AtlasUNet(recipe.network), plan, folder, minutes)
