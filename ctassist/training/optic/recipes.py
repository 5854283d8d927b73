"""The presets of `ctassist train optic`: the network that finds the orbits, then the one that contours."""

import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ctassist.datasets.heads import Shape, load_heads, load_shapes
from ctassist.datasets.slices import load_slices
from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.dsrf import DSRF, DSRFConfig, Pass
from ctassist.optic.inputs import COARSE, FINE
from ctassist.optic.model import load_model
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, switched_off, train
from ctassist.training.optic.samples import UNKNOWN, ContourSampler, OrbitSampler

LOCATORS = {
    "paper": DeepLabConfig(len(COARSE.context_mm), 2),
    # The deepest features are 6 pixels wide here, so the paper's rates would see only padding.
    "shipped": DeepLabConfig(len(COARSE.context_mm), 2, width=0.25, head_width=32, rates=(1, 1, 2, 3, 4)),
}
CONTOURERS = {
    "paper": DSRFConfig(len(FINE.context_mm)),
    "shipped": DSRFConfig(len(FINE.context_mm), 3, (16, 32, 48, 64, 64), (1, 1, 1, 1), False, 1, (16, 16, 32, 32, 32)),
}
LOCATOR_STEPS = 1500
CONTOUR_STEPS = 4000
FROZEN_BACKBONE_SHARE = 0.1
FINE_TUNING_RATE = 0.2
MIN_SHAPES = 20


def train_optic(
    data: Path,
    folder: Path,
    *,
    fold: int | None = None,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: tuple[str, ...] = (),
) -> Path | None:
    """Trains on every patient outside `fold`. Returns `folder`, or None if `minutes` ran out first."""
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    heads = load_heads(data)
    held_out = {head.id for head in heads if head.is_held_out(fold)}
    heads = [head for head in heads if head.id not in held_out]
    shapes = [shape for shape in load_shapes(data) if shape.patient not in held_out]
    settings = {**data_settings(data), "preset": preset, "seed": seed, "patients": [head.id for head in heads]}
    if start_from:
        start_from = start_from.parent if start_from.is_file() else start_from
        settings["patients"] = sorted(load_model(start_from).patients | {head.id for head in heads})
    # A clinic's own contours set the usual sizes once there are enough of them.
    shapes = shapes or [head.shape for head in heads]
    enough = sum(shape.volumes_mm3[2] > 0 for shape in shapes) >= MIN_SHAPES
    usual, rate = usual_sizes(shapes) if enough else load_model(start_from).usual, FINE_TUNING_RATE if start_from else 1
    torch.manual_seed(seed)

    bodies = load_slices(data, "train") if any((data / "slices" / "train").glob("*.npz")) else []
    orbits = OrbitSampler(heads, [stack for stack in bodies if "head" not in stack.region])
    contours = ContourSampler(heads, shapes)
    total = steps or LOCATOR_STEPS
    locator = DeepLab(switched_off(LOCATORS[preset], without))
    locator_plan = Plan(
        job="optic-orbits",
        settings=settings | {"network": asdict(locator.config), "steps": total},
        steps=total,
        seed=seed,
        learning_rate=cosine(7e-3 * rate, total),
        batch=lambda _, rng: orbits.batch(rng),
        loss=lambda logits, _, truth: cross_entropy(
            logits, truth.long(), logits.new_tensor([1, 3]), ignore_index=UNKNOWN
        ),
        weight_decay=0.01,
        frozen_at_first=("backbone", round(total * FROZEN_BACKBONE_SHARE)) if start_from else ("", 0),
    )
    total = steps or CONTOUR_STEPS
    contourer = DSRF(switched_off(CONTOURERS[preset], without))
    contour_plan = Plan(
        job="optic-contours",
        settings=settings | {"network": asdict(contourer.config), "steps": total, "usual": usual},
        steps=total,
        seed=seed,
        learning_rate=cosine(5e-3 * rate, total),
        batch=lambda _, rng: contours.batch(rng),
        forward=nn.Module.__call__,
        loss=_contour_loss,
        weight_decay=0.05,
        # Both passes share their batch norms, and inference has one set of statistics for the two.
        frozen_norm_share=0.1,
    )
    for network, plan in ((locator, locator_plan), (contourer, contour_plan)):
        plan.settings.update(starting_point(network, start_from, plan.job))
        if train(network, plan, folder, (deadline - time.monotonic()) / 60) is None:
            return None
    return folder


def usual_sizes(shapes: list[Shape]) -> dict[str, list[float]]:
    """The central 95% of the shape maps' volumes, and of the ratio of one nerve's to the other's."""
    volumes = np.array([shape.volumes_mm3 for shape in shapes])
    ratios = volumes[:, 0] / volumes[:, 1]
    values = {
        "nerve_mm3": volumes[:, :2],
        "chiasm_mm3": volumes[volumes[:, 2] > 0, 2],
        "ratio": np.r_[ratios, 1 / ratios],
    }
    return {name: np.quantile(found, (0.025, 0.975)).round(2).tolist() for name, found in values.items()}


def _mask_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Dice over the batch for each structure, and cross entropy, where the truth is known."""
    probability, truth = logits.sigmoid() * known, target * known
    overlap, total = (probability * truth).sum((0, 2, 3)), (probability.square() + truth.square()).sum((0, 2, 3))
    return (1 - (2 * overlap + 10) / (total + 10)).mean() + 5 * binary_cross_entropy_with_logits(logits, target, known)


def _contour_loss(passes: list[Pass], _: Tensor, target: Tensor, known: Tensor) -> Tensor:
    target, known = (x.contiguous(memory_format=torch.channels_last) for x in (target, known))
    losses = []
    for fused, sides, residual in passes:
        losses.append(_mask_loss(fused, target, known))
        losses += [_mask_loss(side, target, known) / len(sides) for side in sides]
        if residual is not None:
            error = ((target - passes[0].fused.detach().sigmoid()).abs() * known).amax(1, keepdim=True)
            losses.append(5 * binary_cross_entropy_with_logits(residual, error))
    return torch.stack(losses).sum()
