"""`ctassist train optic-sella`: the network that looks for a sellar mass, and for the chiasm beside it."""

import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from ctassist.datasets.heads import load_heads
from ctassist.datasets.label_maps import label_map_files, load_label_map
from ctassist.networks.unet import UNet, UNetConfig
from ctassist.optic.contouring.model import SELLA_JOB, SELLA_PIPELINE
from ctassist.optic.contouring.sella import OUTPUTS
from ctassist.optic.structures import CHIASM
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, train
from ctassist.training.muon import Muon
from ctassist.training.optic.losses import sella_loss
from ctassist.training.optic.sella_samples import SellaSampler
from ctassist.training.optic.sellas import generated_sellas, real_sella

NETWORK = UNetConfig(len(OUTPUTS), (16, 32, 48))
GENERATED_STEPS, STEPS, BATCH = 700, 1400, 6
GENERATED_RATE, RATE = 1e-2, 7e-3
SCANS_PER_MAP = 5
GENERATED_ROUND = "generated-round"


def train_sella(
    data: Path,
    folder: Path,
    *,
    label_maps: Path | None = None,
    fold: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> Path | None:
    """Trains on generated heads, then on those and every patient outside `fold`. All of them must be healthy.

    Returns the weights file, or None if `minutes` ran out first.
    """
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    rng = np.random.default_rng(seed)
    files = sorted(label_map_files(label_maps, "train") + label_map_files(label_maps, "val")) if label_maps else []
    generated = [sella for file in files for sella in generated_sellas(load_label_map(file), SCANS_PER_MAP, rng)]
    heads = [head for head in load_heads(data) if head.mask(CHIASM).count and not head.is_held_out(fold)]

    def run(sampler: SellaSampler, length: int, rate: float, output: Path, start: Path | None) -> Path | None:
        torch.manual_seed(seed)
        network = UNet(NETWORK)
        starting_point(network, start, SELLA_JOB)
        patients = {"patients": sorted(head.id for head in heads), **data_settings(data)} if output == folder else {}
        plan = Plan(
            job=SELLA_JOB,
            settings={"network": asdict(NETWORK), "steps": length, "batch": BATCH, "seed": seed, **patients},
            steps=length,
            seed=2 * seed + bool(start),
            learning_rate=cosine(rate, length, warm_up=30),
            batch=lambda _, rng: sampler.batch(rng, BATCH),
            loss=sella_loss,
            pipelines=(SELLA_PIPELINE,),
            optimiser=lambda network: Muon(network, weight_decay=0.05),
            frozen_norm_share=0.15,
            can_replay=True,
        )
        return train(network, plan, output, (deadline - time.monotonic()) / 60)

    first = None
    if generated:
        first = run(
            SellaSampler([], generated), steps or GENERATED_STEPS, GENERATED_RATE, folder / GENERATED_ROUND, None
        )
        if first is None:
            return None
    return run(SellaSampler([real_sella(head) for head in heads], generated), steps or STEPS, RATE, folder, first)
