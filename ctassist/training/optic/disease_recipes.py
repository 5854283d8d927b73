"""`ctassist train optic-diseases`: the networks that look for a sellar mass, a thickened nerve or a removed eye.

They are kept apart from DSRF and its U-Net, which draw healthy nerves too thick once they have seen thickened ones.
"""

import time
from dataclasses import asdict, dataclass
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
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, train
from ctassist.training.muon import Muon
from ctassist.training.optic.contour_samples import ContourSampler
from ctassist.training.optic.losses import contour_loss, sella_loss
from ctassist.training.optic.self_training import completed
from ctassist.training.optic.sella_samples import SellaSampler
from ctassist.training.optic.sellas import generated_sellas, real_sella

SELLA_NETWORK = UNetConfig(len(OUTPUTS), (16, 32, 48))
GENERATED_STEPS, GENERATED_RATE = 700, 1e-2
SELLA_STEPS, SELLA_BATCH, SELLA_RATE = 1400, 6, 7e-3
ORBIT_STEPS, ORBIT_BATCH, ORBIT_RATE = 500, 4, 5e-3
SCANS_PER_MAP = 5
GENERATED_ROUND = "generated-round"


@dataclass(frozen=True)
class _Run:
    folder: Path
    heads: list[Head]
    data: dict[str, str]
    steps: int | None
    seed: int
    deadline: float

    @property
    def minutes_left(self) -> float:
        return (self.deadline - time.monotonic()) / 60

    def settings(self, network: UNetConfig, heads: list[Head], steps: int) -> dict[str, Any]:
        patients = sorted(head.id for head in heads)
        return {"network": asdict(network), "steps": steps, "seed": self.seed, "patients": patients, **self.data}


def train_diseases(
    data: Path,
    folder: Path,
    *,
    label_maps: Path | None = None,
    fold: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> Path | None:
    """Generates diseases in the patients outside `fold`, who must be healthy, and trains on those.

    Returns `folder`, or None if `minutes` ran out first.
    """
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    heads = [head for head in load_heads(data) if not head.is_held_out(fold)]
    if not any(head.mask(CHIASM).count for head in heads):
        raise InputError("no_data", path=str(data / "optic"), split="train")
    run = _Run(folder, heads, data_settings(data), steps, seed, deadline)
    return folder if _train_sella(run, label_maps) and _train_orbits(run) else None


def _train_sella(run: _Run, label_maps: Path | None) -> Path | None:
    """Starts on heads that are generated from the label maps, and goes on with those and the real ones."""
    rng = np.random.default_rng(run.seed)
    files = sorted(label_map_files(label_maps, "train") + label_map_files(label_maps, "val")) if label_maps else []
    generated = [sella for file in files for sella in generated_sellas(load_label_map(file), SCANS_PER_MAP, rng)]

    def one_round(heads: list[Head], steps: int, rate: float, folder: Path, start: Path | None) -> Path | None:
        torch.manual_seed(run.seed)
        network, sampler = UNet(SELLA_NETWORK), SellaSampler([real_sella(head) for head in heads], generated)
        starting_point(network, start, SELLA_JOB)
        plan = Plan(
            job=SELLA_JOB,
            settings=run.settings(SELLA_NETWORK, heads, steps),
            steps=steps,
            seed=2 * run.seed + bool(start),
            learning_rate=cosine(rate, steps, warm_up=30),
            batch=lambda _, rng: sampler.batch(rng, SELLA_BATCH),
            loss=sella_loss,
            pipelines=(SELLA_PIPELINE,),
            optimiser=lambda network: Muon(network, weight_decay=0.05),
            frozen_norm_share=0.15,
            can_replay=True,
        )
        return train(network, plan, folder, run.minutes_left)

    first = None
    if generated:
        first = one_round([], run.steps or GENERATED_STEPS, GENERATED_RATE, run.folder / GENERATED_ROUND, None)
        if first is None:
            return None
    heads = [head for head in run.heads if head.mask(CHIASM).count]
    return one_round(heads, run.steps or SELLA_STEPS, SELLA_RATE, run.folder, first)


def _train_orbits(run: _Run) -> Path | None:
    """Goes on from the U-Net of `ctassist train optic` in the same folder, or else from the shipped one."""
    teacher = run.folder if weights_file(run.folder, UNET_JOB).exists() else SHIPPED
    earlier = load_weights(weights_file(teacher, UNET_JOB), UNET_JOB)
    config, steps = UNetConfig(**earlier.settings["network"]), run.steps or ORBIT_STEPS
    network = UNet(config)
    starting_point(network, earlier.path, UNET_JOB)
    sampler = ContourSampler([completed(head, ORGANS, teacher) for head in run.heads], diseased=True)
    settings = run.settings(config, run.heads, steps)
    plan = Plan(
        job=ORBIT_DISEASE_JOB,
        settings=settings | {"patients": sorted({*settings["patients"], *earlier.settings["patients"]})},
        steps=steps,
        seed=run.seed,
        learning_rate=cosine(ORBIT_RATE, steps, warm_up=30),
        batch=lambda _, rng: sampler.batch(rng, ORBIT_BATCH),
        loss=contour_loss,
        pipelines=(SIDE_PIPELINE,),
        optimiser=lambda network: Muon(network, weight_decay=0.05),
        frozen_norm_share=0.1,
        can_replay=True,
    )
    return train(network, plan, run.folder, run.minutes_left)
