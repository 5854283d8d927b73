"""`ctassist train mr`: the network that finds how the head lies, then the one that outlines."""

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
from ctassist.training.mr.anatomy import AtlasHead, prepared
from ctassist.training.mr.losses import locator_loss, outline_loss
from ctassist.training.mr.samples import halved, locator_batch, outline_batch
from ctassist.training.options import TrainingOptions


@dataclass(frozen=True)
class MrRecipe:
    job: str
    pipeline: str
    network: AtlasUNetConfig
    steps: int
    batch: int
    rate: float
    prepare: Callable[[AtlasHead], AtlasHead]
    draw: Callable[[Sequence[AtlasHead], int, int, np.random.Generator], list[np.ndarray]]
    """Called with the heads, the step and the batch's size."""
    loss: Callable[..., Tensor]


LOCATOR = MrRecipe(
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
OUTLINER = MrRecipe(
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


def train_mr(options: TrainingOptions) -> Path | None:
    """Trains both networks on scans that are generated from the label maps."""
    heads = [prepared(load_label_map(file)) for file in label_map_files(options.data, "train")]
    for recipe in (LOCATOR, OUTLINER):
        if not _train_network(options, recipe, heads):
            return None
    return options.output


def _train_network(options: TrainingOptions, recipe: MrRecipe, heads: Sequence[AtlasHead]) -> Path | None:
    steps, seed = options.steps or recipe.steps, options.seed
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
        weight_decay=0.03,
        frozen_norm_share=0.2,
    )
    return train(AtlasUNet(recipe.network), plan, options.output, options.deadline)
