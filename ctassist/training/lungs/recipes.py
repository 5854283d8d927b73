"""`ctassist train lobes`."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy

from ctassist.datasets.lobes import load_lobe_maps
from ctassist.networks.lobes import LobeNet, LobeNetConfig
from ctassist.nodule.lungs.lobes import FRAME_SHAPE, JOB, LOBE_LOGITS
from ctassist.training.loop import Plan, cosine, train
from ctassist.training.lungs.samples import LobeMap, batch
from ctassist.training.options import TrainingOptions

STEPS, BATCH = 1000, 6
LEARNING_RATE, WEIGHT_DECAY = 8e-3, 0.1


def train_lobes(options: TrainingOptions) -> Path | None:
    """Trains on the train split's label maps."""
    maps = [LobeMap.of(labels) for labels in load_lobe_maps(options.data, "train")]
    steps, seed = options.steps or STEPS, options.seed
    config = LobeNetConfig()
    plan = Plan(
        job=JOB,
        settings={"network": asdict(config), "seed": seed, "maps": len(maps), "steps": steps, "batch": BATCH},
        steps=steps,
        seed=seed,
        learning_rate=cosine(LEARNING_RATE, steps),
        batch=lambda _, rng: batch(maps, BATCH, rng),
        loss=lambda logits, _, target: cross_entropy(logits, target, ignore_index=-1),
        pipelines=(LOBE_LOGITS,),
        weight_decay=WEIGHT_DECAY,
    )
    torch.manual_seed(seed)
    return train(LobeNet(config, FRAME_SHAPE), plan, options.output, options.deadline)
