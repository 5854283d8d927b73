"""The presets of `ctassist train nodule`."""

import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ctassist.datasets.crops import Crop, load_crops
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.nodule.segmentation.inputs import CHANNELS, CLICK_BLOB, presence_logits
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, switched_off, train
from ctassist.training.nodule.paper_slices import centred_slices
from ctassist.training.nodule.samples import ClickSampler

NETWORKS = {"shipped": DFNetConfig(CHANNELS, 2, (16, 32, 48, 64, 96)), "paper": DFNetConfig()}
SHIPPED_STEPS, FINE_TUNING_STEPS = 28_000, 12_000
PAPER_BATCH = 32
PAPER_EPOCHS = 60


def train_nodule(
    data: Path,
    folder: Path,
    *,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: tuple[str, ...] = (),
) -> Path | None:
    """Trains on the train split. Returns the weights file, or None if `minutes` ran out first."""
    config = switched_off(NETWORKS[preset], without)
    crops = load_crops(data, "train")
    if preset == "paper":
        plan = _paper_plan(crops, steps, seed)
    else:
        plan = _shipped_plan(crops, steps, seed, "corrections" not in without, start_from is not None)
    settings = {"network": asdict(config), "preset": preset, "steps": plan.steps, "seed": seed}
    torch.manual_seed(seed)
    network = DFNet(config)
    settings |= {"nodules": len(crops), **data_settings(data), **starting_point(network, start_from, "nodule")}
    return train(network, replace(plan, settings=settings), folder, minutes)


def _shipped_plan(crops: list[Crop], steps: int | None, seed: int, corrected: bool, fine_tuning: bool) -> Plan:
    total = steps or (min(FINE_TUNING_STEPS, 500 + 8 * len(crops)) if fine_tuning else SHIPPED_STEPS)
    sampler = ClickSampler(crops, corrected)
    return Plan(
        job="nodule",
        settings={},
        steps=total,
        seed=seed,
        learning_rate=cosine(1e-3 if fine_tuning else 3e-3, total, warm_up=200),
        batch=lambda _, rng: sampler.batch(rng),
        loss=_click_loss,
        weight_decay=0.05,
        # Batches of different window sizes have different statistics; inference has one set for all.
        frozen_norm_share=0.15,
    )


def _click_loss(output: Tensor, channels: Tensor, target: Tensor, on_nodule: Tensor, area: Tensor) -> Tensor:
    logits = output[:, 0]
    probability, mask = logits.sigmoid(), (target > 0.5).float()
    # Errors count relative to the whole nodule's size, as in 3D Dice, also on its empty and end slices.
    wrong = (probability * (1 - mask) + (1 - probability) * mask).sum((1, 2))
    dice = wrong / ((probability + mask).sum((1, 2)) / 2 + area + 1)
    entropy = cross_entropy(logits, target, reduction="none").sum((1, 2)) / (2 * area + 30)
    outline = ((dice + entropy.log1p()) * on_nodule).sum() / on_nodule.sum()

    # Presence is only ever read on the clicked slice, so it is learnt within about 3 mm of it.
    near_click = (channels[:, CLICK_BLOB].amax((1, 2)) > 1).float()
    presence = cross_entropy(presence_logits(channels, output), on_nodule, reduction="none")
    return outline + 0.25 * (presence * near_click).sum() / near_click.sum()


def _paper_plan(crops: list[Crop], steps: int | None, seed: int) -> Plan:
    images, masks = centred_slices(crops)
    per_epoch = math.ceil(len(images) / PAPER_BATCH)

    def batch(step: int, _: np.random.Generator) -> list[np.ndarray]:
        epoch, index = divmod(step, per_epoch)
        order = np.random.default_rng([seed, epoch]).permutation(len(images))
        chosen = order[index * PAPER_BATCH : (index + 1) * PAPER_BATCH]
        return [images[chosen], masks[chosen].astype(np.float32)]

    return Plan(
        job="nodule",
        settings={},
        steps=steps or PAPER_EPOCHS * per_epoch,
        seed=seed,
        learning_rate=lambda step: 1e-3 * 0.99 ** (step // per_epoch),
        batch=batch,
        loss=_dice_loss,
    )


def _dice_loss(output: Tensor, _: Tensor, mask: Tensor) -> Tensor:
    probability = output[:, 0].sigmoid()
    return 1 - ((2 * (probability * mask).sum((1, 2)) + 1) / ((probability + mask).sum((1, 2)) + 1)).mean()
