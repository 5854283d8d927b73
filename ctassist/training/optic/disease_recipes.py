"""`ctassist train optic-diseases`: the networks that look for a sellar mass, a thickened nerve or a removed eye.

They are kept apart from DSRF and its U-Net, which draw healthy nerves too thick once they have seen thickened ones.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctassist.datasets.heads import Head, load_heads
from ctassist.datasets.label_maps import label_map_files, load_label_map
from ctassist.errors import InputError
from ctassist.inference import SHIPPED, load_weights
from ctassist.networks.unet import UNet, UNetConfig
from ctassist.optic.contouring.model import (
    ORBIT_DISEASE_JOB,
    SELLA_JOB,
    SELLA_PIPELINE,
    SIDE_PIPELINE,
    UNET_JOB,
    weights_file,
)
from ctassist.optic.contouring.sella import OUTPUTS
from ctassist.optic.contouring.window import ORGANS
from ctassist.optic.structures import CHIASM
from ctassist.training.loop import Plan, cosine, starting_point, train
from ctassist.training.optic.contour_samples import ContourSampler
from ctassist.training.optic.losses import contour_loss, sella_loss
from ctassist.training.optic.self_training import completed
from ctassist.training.optic.sella_samples import SellaSampler
from ctassist.training.optic.sellas import generated_sellas, real_sella
from ctassist.training.options import TrainingOptions

SELLA_NETWORK = UNetConfig(len(OUTPUTS), (16, 32, 48))
GENERATED_STEPS, GENERATED_RATE = 700, 1e-2
SELLA_STEPS, SELLA_BATCH, SELLA_RATE = 1400, 6, 7e-3
ORBIT_STEPS, ORBIT_BATCH, ORBIT_RATE = 500, 4, 5e-3
SCANS_PER_MAP = 5
GENERATED_ROUND = "generated-round"


def train_diseases(options: TrainingOptions) -> Path | None:
    """Generates diseases in the patients outside the fold, who must be healthy, and trains on those."""
    heads = [head for head in load_heads(options.data) if not head.is_held_out(options.fold)]
    with_chiasm = [head for head in heads if head.mask(CHIASM).count]
    if not with_chiasm:
        raise InputError("no_data", path=str(options.data / "optic"), split="train")
    return options.output if _train_sella(options, with_chiasm) and _train_orbits(options, heads) else None


def _settings(options: TrainingOptions, network: UNetConfig, steps: int, patients: set[str]) -> dict[str, Any]:
    settings = {"network": asdict(network), "steps": steps, "seed": options.seed, "patients": sorted(patients)}
    return settings | options.data_settings()


def _train_sella(options: TrainingOptions, real_heads: list[Head]) -> Path | None:
    """Starts on heads that are generated from the label maps, and goes on with those and the real ones."""
    rng, maps = np.random.default_rng(options.seed), options.label_maps
    files = sorted(label_map_files(maps, "train") + label_map_files(maps, "val")) if maps else []
    generated = [sella for file in files for sella in generated_sellas(load_label_map(file), SCANS_PER_MAP, rng)]

    def one_round(heads: list[Head], steps: int, rate: float, folder: Path, start: Path | None) -> Path | None:
        torch.manual_seed(options.seed)
        network, sampler = UNet(SELLA_NETWORK), SellaSampler([real_sella(head) for head in heads], generated)
        starting_point(network, start, SELLA_JOB)
        plan = Plan(
            job=SELLA_JOB,
            settings=_settings(options, SELLA_NETWORK, steps, {head.id for head in heads}),
            steps=steps,
            seed=2 * options.seed + bool(start),
            learning_rate=cosine(rate, steps, warm_up=30),
            batch=lambda _, rng: sampler.batch(rng, SELLA_BATCH),
            loss=sella_loss,
            pipelines=(SELLA_PIPELINE,),
            weight_decay=0.05,
            frozen_norm_share=0.15,
            can_replay=True,
        )
        return train(network, plan, folder, options.deadline)

    first = None
    if generated:
        first = one_round([], options.steps or GENERATED_STEPS, GENERATED_RATE, options.output / GENERATED_ROUND, None)
        if first is None:
            return None
    return one_round(real_heads, options.steps or SELLA_STEPS, SELLA_RATE, options.output, first)


def _train_orbits(options: TrainingOptions, heads: list[Head]) -> Path | None:
    """Goes on from the U-Net of `ctassist train optic` in the same folder, or else from the shipped one."""
    teacher = options.output if weights_file(options.output, UNET_JOB).exists() else SHIPPED
    earlier = load_weights(weights_file(teacher, UNET_JOB), UNET_JOB)
    config, steps = UNetConfig(**earlier.settings["network"]), options.steps or ORBIT_STEPS
    network = UNet(config)
    starting_point(network, earlier.path, UNET_JOB)
    sampler = ContourSampler([completed(head, ORGANS, teacher) for head in heads], diseased=True)
    patients = {head.id for head in heads} | set(earlier.settings["patients"])
    plan = Plan(
        job=ORBIT_DISEASE_JOB,
        settings=_settings(options, config, steps, patients),
        steps=steps,
        seed=options.seed,
        learning_rate=cosine(ORBIT_RATE, steps, warm_up=30),
        batch=lambda _, rng: sampler.batch(rng, ORBIT_BATCH),
        loss=contour_loss,
        pipelines=(SIDE_PIPELINE,),
        weight_decay=0.05,
        frozen_norm_share=0.1,
        can_replay=True,
    )
    return train(network, plan, options.output, options.deadline)
