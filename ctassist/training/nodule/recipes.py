"""The presets of `ctassist train nodule`."""

import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ctassist.datasets.chests import find_chests
from ctassist.datasets.crops import Crop, load_crops
from ctassist.networks.dfnet import DFNet, DFNetConfig
from ctassist.nodule.segmentation.inputs import CHANNELS, CLICK_BLOB, DIAMETER_LINE
from ctassist.nodule.segmentation.model import CENTRED_SLICES, CLICKED_SLICES
from ctassist.nodule.segmentation.pipelines import presence_logits
from ctassist.training.loop import Plan, cosine, starting_point, switched_off, train
from ctassist.training.nodule.paper_slices import centred_slices
from ctassist.training.nodule.samples import GENERATED_LESIONS, ClickSampler
from ctassist.training.options import TrainingOptions

NETWORKS = {"shipped": DFNetConfig(CHANNELS, 2, (16, 32, 48, 64, 96)), "paper": DFNetConfig()}
SHIPPED_STEPS, FINE_TUNING_STEPS = 28_000, 3_000
SHIPPED_RATE, FINE_TUNING_RATE = 3e-3, 7e-4
SHIPPED_BATCH = 31
PAPER_BATCH = 32
PAPER_EPOCHS = 60
PAPER_RATE = 1e-3


def train_nodule(options: TrainingOptions) -> Path | None:
    """Trains on the train split's crops, and on masses and ground glass that are generated in its whole chests."""
    preset, seed, batch = options.preset, options.seed, options.batch
    config = switched_off(NETWORKS[preset], options.without)
    crops = load_crops(options.data, "train")
    settings = {"network": asdict(config), "preset": preset, "seed": seed, "nodules": len(crops)}
    settings |= options.data_settings()
    if preset == "paper":
        plan = _paper_plan(crops, options.steps, batch or PAPER_BATCH, seed)
    else:
        fine_tuning = options.start_from is not None
        steps = options.steps or (min(FINE_TUNING_STEPS, 500 + 8 * len(crops)) if fine_tuning else SHIPPED_STEPS)
        chests = find_chests(options.data, options.chests, "train")
        sampler = ClickSampler(crops, chests, "corrections" not in options.without, min(GENERATED_LESIONS, steps))
        plan = _shipped_plan(sampler, steps, (batch or SHIPPED_BATCH) / SHIPPED_BATCH, seed, fine_tuning)
        settings["chests"] = len(chests)
    if batch:
        settings["batch"] = batch
    torch.manual_seed(seed)
    network = DFNet(config)
    settings |= {"steps": plan.steps, **starting_point(network, options.start_from, "nodule")}
    return train(network, replace(plan, settings=settings), options.output, options.deadline)


def _shipped_plan(sampler: ClickSampler, steps: int, batch_factor: float, seed: int, fine_tuning: bool) -> Plan:
    return Plan(
        job="nodule",
        settings={},
        steps=steps,
        seed=seed,
        learning_rate=cosine(
            FINE_TUNING_RATE if fine_tuning else SHIPPED_RATE, steps, warm_up=min(200, steps // 4 + 1)
        ),
        batch=lambda _, rng: sampler.batch(rng, batch_factor),
        loss=_click_loss,
        pipelines=(CLICKED_SLICES,),
        weight_decay=0.05,
        # Batches of different window sizes have different statistics; inference has one set for all.
        frozen_norm_share=0.15,
    )


def _click_loss(output: Tensor, channels: Tensor, target: Tensor, on_lesion: Tensor, area: Tensor) -> Tensor:
    logits = output[:, 0]
    probability, mask = logits.sigmoid(), (target > 0.5).float()
    # Errors count relative to the whole lesion's size, as in 3D Dice, also on its empty and end slices.
    wrong = (probability * (1 - mask) + (1 - probability) * mask).sum((1, 2))
    dice = wrong / ((probability + mask).sum((1, 2)) / 2 + area + 1)
    entropy = cross_entropy(logits, target, reduction="none").sum((1, 2)) / (2 * area + 30)
    outline = ((dice + entropy.log1p()) * on_lesion).sum() / on_lesion.sum()

    # Growth is judged between two scans, so the two views of a slice must agree even where the readers do not.
    views = probability[on_lesion > 0]
    scatter = (views[::2] - views[1::2].flip(1, 2)).square().sum((1, 2)) / (2 * area[on_lesion > 0][::2] + 10)

    # Presence is only ever read on the clicked slice, so it is learnt within about 3 mm of it.
    near_click = channels[:, CLICK_BLOB].amax((1, 2)) > 1
    # A diameter gives the answer away, and from deep inside a mass nobody could tell it from the liver.
    judged = (near_click & (channels[:, DIAMETER_LINE].amax((1, 2)) == 0) & (mask.mean((1, 2)) < 0.7)).float()
    presence = cross_entropy(presence_logits(channels, output), on_lesion, reduction="none")
    return outline + scatter.mean() + 0.3 * (presence * judged).sum() / judged.sum().clamp(min=1)


def _paper_plan(crops: list[Crop], steps: int | None, batch_size: int, seed: int) -> Plan:
    images, masks = centred_slices(crops)
    per_epoch = math.ceil(len(images) / batch_size)

    def batch(step: int, _: np.random.Generator) -> list[np.ndarray]:
        epoch, index = divmod(step, per_epoch)
        order = np.random.default_rng([seed, epoch]).permutation(len(images))
        chosen = order[index * batch_size : (index + 1) * batch_size]
        return [images[chosen], masks[chosen].astype(np.float32)]

    return Plan(
        job="nodule",
        settings={},
        steps=steps or PAPER_EPOCHS * per_epoch,
        seed=seed,
        learning_rate=lambda step: PAPER_RATE * 0.99 ** (step // per_epoch),
        batch=batch,
        loss=_dice_loss,
        pipelines=(CENTRED_SLICES,),
        uses_adamw=True,
        can_replay=True,
    )


def _dice_loss(output: Tensor, _: Tensor, mask: Tensor) -> Tensor:
    probability = output[:, 0].sigmoid()
    return 1 - ((2 * (probability * mask).sum((1, 2)) + 1) / ((probability + mask).sum((1, 2)) + 1)).mean()
