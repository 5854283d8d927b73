"""The presets of `ctassist train upscale`."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctassist.datasets.slices import load_slices, load_thin_crops
from ctassist.inference import load_weights
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import Mode
from ctassist.superres.model import pipelines
from ctassist.training.loop import Plan, data_settings, starting_point, switched_off, train
from ctassist.training.soap import Soap
from ctassist.training.superres.factorise import factorise
from ctassist.training.superres.samples import PatchSampler, ThickSliceSampler

COMPACT = ErrorFeedbackConfig(small_width=32, large_width=8, blocks=2, iterations=1, fusion_kernel=1, up_margin=0)
INNER_WIDTH = 16
SHIPPED_STEPS = {"upscale-x2": 4000, "upscale-x4": 4000, "upscale-x8": 2500, "upscale-z2": 5500, "upscale-z4": 4000}
# The paper's 300 epochs of 600 slices, two at a time.
PAPER_STEPS = 90_000
FACTORISING_BATCHES = 8


def network_config(mode: Mode, preset: str) -> ErrorFeedbackConfig:
    if preset == "paper":
        config = ErrorFeedbackConfig()
    elif mode.through_plane or mode.scale == 2:
        config = replace(COMPACT, inner_width=INNER_WIDTH)
    else:
        # At x4 and x8 most of the work is at full size, so a second iteration at the small size costs little.
        config = replace(COMPACT, small_width=48, blocks=1, iterations=2)
    if mode.through_plane:
        width = config.small_width
        return replace(config, scale=1, in_channels=through_plane.CHANNELS, out_channels=mode.scale, large_width=width)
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
    settings = {"network": _stored(config), **plan.settings}
    if start_from:
        settings |= _start(network, start_from, plan)
    return train(network, replace(plan, settings=settings), folder, minutes)


def _stored(config: ErrorFeedbackConfig) -> dict[str, Any]:
    """Leaves out an unused `inner_width`, so that the graphs of earlier weights serve."""
    stored = asdict(config)
    if not config.inner_width:
        del stored["inner_width"]
    return stored


def _start(network: ErrorFeedbackNet, start_from: Path, plan: Plan) -> dict[str, str]:
    """Loads the weights to fine-tune, and factorises them if the network is factorised and they are not."""
    path = start_from / f"{plan.job}.safetensors" if start_from.is_dir() else start_from
    if not network.config.inner_width or "inner_width" in load_weights(path, plan.job).settings["network"]:
        return starting_point(network, path, plan.job)
    whole = ErrorFeedbackNet(replace(network.config, inner_width=0))
    settings = starting_point(whole, path, plan.job)
    rng = np.random.default_rng(plan.seed)
    inputs = [torch.from_numpy(plan.batch(0, rng)[0]) for _ in range(FACTORISING_BATCHES)]
    factorise(whole, network, lambda: plan.forward(whole, torch.cat(inputs)))
    return settings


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
    sampler: ThickSliceSampler | PatchSampler
    if mode.through_plane:
        blocks = [stack for stack in stacks if stack.contiguous]
        sampler = ThickSliceSampler(load_thin_crops(data, "train"), blocks, mode.scale)
    else:
        sampler = PatchSampler(stacks, mode.scale)
    is_factorised = network_config(mode, preset).inner_width > 0
    peak = 3e-3
    if fine_tuning:
        peak = 1.5e-3 if is_factorised else 5e-4

    def learning_rate(step: int) -> float:
        if preset == "paper":
            return 1e-4 if step < total * 2 / 3 else 5e-5
        return peak * min((step + 1) / 50, 1 - step / total)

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
        optimiser=(lambda network: Soap(network.parameters())) if is_factorised else None,
        loss=_root_mean_square if mode.through_plane else _mean_absolute,
    )


def _mean_absolute(output: Tensor, _: Tensor, truth: Tensor) -> Tensor:
    return (output - truth).abs().mean() / in_plane.DETAIL_HU


def _root_mean_square(output: Tensor, _: Tensor, truth: Tensor) -> Tensor:
    """Averages over patches. Thin slices are mostly noise, in which L1 would drown the few real edges."""
    return (((output - truth) / in_plane.DETAIL_HU).square().mean((1, 2, 3)) + 1e-4).sqrt().mean()
