"""The presets of `ctassist train upscale`."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from ctassist.datasets.slices import load_slices, load_thin_crops
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import Mode
from ctassist.superres.model import pipelines
from ctassist.training.loop import Plan, data_settings, starting_point, switched_off, train
from ctassist.training.superres.samples import PatchSampler, ThickSliceSampler

COMPACT = ErrorFeedbackConfig(small_width=32, large_width=8, blocks=2, iterations=1, fusion_kernel=1, up_margin=0)
SHIPPED_STEPS = {"upscale-x2": 4000, "upscale-x4": 4000, "upscale-x8": 2500, "upscale-z2": 5500, "upscale-z4": 4000}
# The paper's 300 epochs of 600 slices, two at a time.
PAPER_STEPS = 90_000


def network_config(mode: Mode, preset: str) -> ErrorFeedbackConfig:
    config = ErrorFeedbackConfig() if preset == "paper" else COMPACT
    if mode.through_plane:
        width = config.small_width
        return replace(config, scale=1, in_channels=through_plane.CHANNELS, out_channels=mode.scale, large_width=width)
    # At x4 and x8 most of the work is at full size, so a second iteration at the small size costs little.
    if preset != "paper" and mode.scale > 2:
        config = replace(config, small_width=48, blocks=1, iterations=2)
    return replace(config, scale=mode.scale, in_channels=in_plane.CHANNELS)


def train_upscale(
    data: Path,
    folder: Path,
    mode: Mode,
    *,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: tuple[str, ...] = (),
    batch: int | None = None,
) -> Path | None:
    """Trains on the train split. Returns the weights file, or None if `minutes` ran out first."""
    config = switched_off(network_config(mode, preset), without)
    plan = upscale_plan(data, mode, preset, steps, seed, fine_tuning=start_from is not None, batch=batch)
    torch.manual_seed(seed)
    network = ErrorFeedbackNet(config)
    settings = {"network": asdict(config), **plan.settings, **starting_point(network, start_from, mode.job)}
    return train(network, replace(plan, settings=settings), folder, minutes)


def upscale_plan(
    data: Path,
    mode: Mode,
    preset: str,
    steps: int | None,
    seed: int,
    fine_tuning: bool = False,
    batch: int | None = None,
) -> Plan:
    total = steps or (PAPER_STEPS if preset == "paper" else SHIPPED_STEPS[mode.job])
    stacks = load_slices(data, "train")
    sampler = (
        ThickSliceSampler(load_thin_crops(data, "train"), [s for s in stacks if s.contiguous], mode.scale)
        if mode.through_plane
        else PatchSampler(stacks, mode.scale)
    )

    def learning_rate(step: int) -> float:
        if preset == "paper":
            return 1e-4 if step < total * 2 / 3 else 5e-5
        return (5e-4 if fine_tuning else 3e-3) * min((step + 1) / 50, 1 - step / total)

    settings = {**data_settings(data), "preset": preset, "steps": total, "seed": seed}
    if batch:
        settings["batch"] = batch
    return Plan(
        job=mode.job,
        settings=settings,
        steps=total,
        seed=seed,
        learning_rate=learning_rate,
        batch=lambda _, rng: sampler.batch(rng, batch),
        forward=partial((through_plane if mode.through_plane else in_plane).predict, scale=mode.scale),
        pipelines=pipelines(mode),
        loss=_root_mean_square if mode.through_plane else _mean_absolute,
    )


def _mean_absolute(output: Tensor, _: Tensor, truth: Tensor) -> Tensor:
    return (output - truth).abs().mean() / in_plane.DETAIL_HU


def _root_mean_square(output: Tensor, _: Tensor, truth: Tensor) -> Tensor:
    """Per patch. Thin slices are mostly noise, in which L1 would drown the few edges that can be restored."""
    return (((output - truth) / in_plane.DETAIL_HU).square().mean((1, 2, 3)) + 1e-4).sqrt().mean()
