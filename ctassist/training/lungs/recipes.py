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
from ctassist.training.muon import Muon

STEPS, BATCH = 1000, 6
LEARNING_RATE, WEIGHT_DECAY = 8e-3, 0.1


def train_lobes(
    data: Path, folder: Path, steps: int | None = None, minutes: float | None = None, seed: int = 0
) -> Path | None:
    """Trains on the train split's label maps. Returns the weights file, or None if `minutes` ran out first."""
    maps, steps = [LobeMap.of(labels) for labels in load_lobe_maps(data, "train")], steps or STEPS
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
        optimiser=lambda network: Muon(network, WEIGHT_DECAY),
    )
    torch.manual_seed(seed)
    return train(LobeNet(config, FRAME_SHAPE), plan, folder, minutes)
