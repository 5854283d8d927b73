"""The presets of `ctassist train optic`: the network that finds the orbits, then those that contour."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ctassist.datasets.heads import Head, Shape, load_heads, load_shapes, load_unlabelled
from ctassist.datasets.slices import load_bodies
from ctassist.inference import SHIPPED, Weights
from ctassist.inference.weights import unusable
from ctassist.networks.deeplab import DeepLab, DeepLabConfig
from ctassist.networks.dsrf import CONTEXT_PLANES, SMALL_DSRF, DSRFConfig, StackDSRF
from ctassist.networks.unet import UNet, UNetConfig
from ctassist.optic.contouring.inputs import COARSE
from ctassist.optic.contouring.model import (
    DSRF_JOB,
    ORBIT_PIPELINE,
    ORBITS_JOB,
    SIDE_PIPELINE,
    UNET_JOB,
    contouring_weights,
    is_dsrf,
    load_model,
)
from ctassist.optic.contouring.window import ORGANS
from ctassist.optic.structures import CHIASM
from ctassist.training.loop import Plan, cosine, starting_point, switched_off, train
from ctassist.training.optic.contour_samples import ContourSampler
from ctassist.training.optic.losses import contour_loss, orbit_loss
from ctassist.training.optic.orbit_samples import OrbitSampler
from ctassist.training.optic.self_training import completed, model_labelled
from ctassist.training.optic.shapes import MIN_CHIASMS, MIN_SHAPES, fit_shape_model, usual_sizes
from ctassist.training.options import TrainingOptions

# The deepest features are 6 pixels wide here, so the paper's rates would see only padding.
_SMALL_FINDER = DeepLabConfig(len(COARSE.context_mm), 2, width=0.25, head_width=32, rates=(1, 1, 2, 3, 4))
LOCATORS = {"paper": DeepLabConfig(len(COARSE.context_mm), 2), "shipped": _SMALL_FINDER, "dsrf": _SMALL_FINDER}
_SMALL_DSRF = replace(SMALL_DSRF, classes=len(ORGANS))
CONTOURERS: dict[str, dict[str, DSRFConfig | UNetConfig]] = {
    "paper": {DSRF_JOB: DSRFConfig(len(CONTEXT_PLANES), len(ORGANS))},
    "shipped": {DSRF_JOB: _SMALL_DSRF, UNET_JOB: UNetConfig(len(ORGANS))},
    "dsrf": {DSRF_JOB: _SMALL_DSRF},
}
FINDER_STEPS, FINDER_BATCH, FINDER_RATE = 1500, 16, 7e-3
FROZEN_BACKBONE_SHARE, FINDER_FINE_TUNING_RATE = 0.1, 1.4e-3
CONTOUR_BATCH = 4
FIRST_STEPS, SECOND_STEPS = 1200, 600
FIRST_RATE, SECOND_RATE = 1e-2, 5e-3
# Fewer heads than this fine-tune at a lower rate, so that the network keeps more of what it knew.
FULL_RATE_HEADS = 15
FIRST_ROUND = "first-round"


def train_optic(options: TrainingOptions) -> Path | None:
    """Trains on every patient outside the fold.

    The contouring networks have two rounds. In the second they also learn from what the first round's weights draw
    where the data has no contours. Weights to start from stand for the first round.
    """
    if options.preset == "shipped" and any(hasattr(SMALL_DSRF, part) for part in options.without):
        options = replace(options, preset="dsrf")
    if options.start_from and options.start_from.is_file():
        options = replace(options, start_from=options.start_from.parent)
    data, folder, start_from = options.data, options.output, options.start_from
    everybody = load_heads(data)
    held_out = {head.id for head in everybody if head.is_held_out(options.fold)}
    heads = [head for head in everybody if head.id not in held_out]
    shapes = [shape for shape in load_shapes(data) if shape.patient not in held_out] or [head.shape for head in heads]
    patients = {head.id for head in heads}
    if start_from:
        patients |= load_model(start_from).patients
    settings = options.head_settings(patients)

    finder = _train_finder(options, settings, heads)
    if finder is None:
        return None
    settings |= _fitted(shapes, start_from)
    teacher = start_from or folder / FIRST_ROUND
    if not start_from:
        # A site's data may have no eyes at all. The shipped weights then draw them.
        nowhere = set(ORGANS).difference(*(head.organs for head in heads))
        if not _train_contourers(options, settings, [completed(head, nowhere, None) for head in heads], teacher, None):
            return None
        shutil.copy(finder, teacher)
    unlabelled = {patient: scan for patient, scan in load_unlabelled(data).items() if patient not in held_out}
    heads = [completed(head, ORGANS, teacher) for head in heads] + model_labelled(unlabelled, teacher)
    return folder if _train_contourers(options, settings, heads, folder, teacher) else None


def _fitted(shapes: list[Shape], start_from: Path | None) -> dict[str, Any]:
    """Returns the shape model and the usual sizes. Few contours refine earlier ones, and many replace them."""
    if len(shapes) >= MIN_SHAPES and sum(shape.volume_mm3(CHIASM) > 0 for shape in shapes) >= MIN_CHIASMS:
        return {"shape_model": fit_shape_model(shapes).to_settings(), "usual": usual_sizes(shapes)}
    earlier = load_model(start_from)
    return {"shape_model": fit_shape_model(shapes, earlier.shape).to_settings(), "usual": earlier.usual}


def _train_finder(options: TrainingOptions, settings: dict[str, Any], heads: list[Head]) -> Path | None:
    sampler, start_from = OrbitSampler(heads, load_bodies(options.data)), options.start_from
    torch.manual_seed(options.seed)
    network, steps = DeepLab(switched_off(LOCATORS[options.preset], options.without)), options.steps or FINDER_STEPS
    start = starting_point(network, start_from, ORBITS_JOB)
    plan = Plan(
        job=ORBITS_JOB,
        settings=settings | start | {"network": asdict(network.config), "steps": steps},
        steps=steps,
        seed=options.seed,
        learning_rate=cosine(FINDER_FINE_TUNING_RATE if start_from else FINDER_RATE, steps),
        batch=lambda _, rng: sampler.batch(rng, options.batch or FINDER_BATCH),
        loss=orbit_loss,
        pipelines=(ORBIT_PIPELINE,),
        weight_decay=0.01,
        uses_adamw=True,
        frozen_at_first=("backbone", round(steps * FROZEN_BACKBONE_SHARE) if start_from else 0),
    )
    return train(network, plan, options.output, options.deadline)


def _train_contourers(
    options: TrainingOptions, settings: dict[str, Any], heads: list[Head], folder: Path, start_from: Path | None
) -> bool:
    """Returns False if time ran out first."""
    sampler = ContourSampler(heads)
    jobs = CONTOURERS[options.preset]
    return all(_train_contourer(options, settings, job, sampler, folder, start_from) for job in jobs)


def _earlier(job: str, start_from: Path) -> Weights:
    """Returns the weights that a network goes on from. The shipped ones stand in for a network that a folder lacks."""
    own = contouring_weights(start_from)
    if "shape_model" not in own[0].settings:
        raise unusable(own[0].path, "other_preset")
    return next(weights for weights in own + contouring_weights(SHIPPED) if is_dsrf(weights) == (job == DSRF_JOB))


def _train_contourer(
    options: TrainingOptions,
    settings: dict[str, Any],
    job: str,
    sampler: ContourSampler,
    folder: Path,
    start_from: Path | None,
) -> Path | None:
    steps = options.steps or (SECOND_STEPS if start_from else FIRST_STEPS)
    config = switched_off(CONTOURERS[options.preset][job], options.without)
    earlier = _earlier(job, start_from) if start_from else None
    if earlier and earlier.settings.get("preset") == options.preset and not options.without:
        config = type(config)(**earlier.settings["network"])  # As that preset was when they were trained.
    torch.manual_seed(options.seed)
    network = UNet(config) if isinstance(config, UNetConfig) else StackDSRF(config)
    start = starting_point(network, earlier.path, earlier.job) if earlier else {}
    if start_from == folder / FIRST_ROUND:
        start = {}  # Both rounds together are one training from scratch.
    rate = SECOND_RATE * min(sampler.head_count / FULL_RATE_HEADS, 1) if start_from else FIRST_RATE
    plan = Plan(
        job=job,
        settings=settings | start | {"network": asdict(config), "steps": steps},
        steps=steps,
        # Each network and round has its own batches: the less two networks share, the more their agreement means.
        seed=4 * options.seed + 2 * (job == DSRF_JOB) + bool(start_from),
        learning_rate=cosine(rate, steps, warm_up=30),
        batch=lambda _, rng: sampler.batch(rng, options.batch or CONTOUR_BATCH),
        forward=nn.Module.__call__,
        loss=contour_loss,
        pipelines=(SIDE_PIPELINE,),
        weight_decay=0.05,
        frozen_norm_share=0.1,
        can_replay=True,
    )
    return train(network, plan, folder, options.deadline)
