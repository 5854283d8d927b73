"""The presets of `ctassist train upscale`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ctassist.datasets.slices import load_slices, load_thin_crops
from ctassist.errors import InputError
from ctassist.inference import load_weights
from ctassist.networks.error_feedback import ErrorFeedbackNet
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import Mode, Network
from ctassist.superres.model import is_unet
from ctassist.superres.paper_model import pipelines
from ctassist.superres.presets import network_config, stored_config
from ctassist.training.loop import Plan, data_settings, starting_point, switched_off, train
from ctassist.training.soap import Soap
from ctassist.training.superres.factorise import factorise
from ctassist.training.superres.samples import PatchSampler, ThickSliceSampler
from ctassist.training.superres.spacing_recipes import starting_weights, train_for_spacing

SHIPPED_STEPS = {"upscale-x2": 4000, "upscale-x4": 4000, "upscale-x8": 2500, "upscale-z2": 5500, "upscale-z4": 4000}
# The paper's 300 epochs of 600 slices, two at a time.
PAPER_STEPS = 90_000
FACTORISING_BATCHES = 8


def train_upscale(
    data: Path,
    folder: Path,
    mode: Mode | Network,
    *,
    chests: Path | None = None,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: tuple[str, ...] = (),
    batch: int | None = None,
) -> Path | None:
    """Trains on the train split. Returns the weights file, or None if `minutes` ran out first."""
    kind = _spacing_network(mode, preset, without, start_from)
    if kind:
        return train_for_spacing(
            data,
            folder,
            kind,
            mode.job,
            start_from=start_from,
            chests=chests,
            steps=steps,
            minutes=minutes,
            seed=seed,
            batch=batch,
        )
    assert isinstance(mode, Mode)
    config = switched_off(network_config(mode, preset), without)
    plan = upscale_plan(data, mode, preset, steps, seed, fine_tuning=start_from is not None, batch=batch)
    torch.manual_seed(seed)
    network = ErrorFeedbackNet(config)
    settings = {"network": stored_config(config), **plan.settings}
    if start_from:
        settings |= _start(network, start_from, plan)
    return train(network, replace(plan, settings=settings), folder, minutes)


def _spacing_network(mode: Mode | Network, preset: str, without: tuple[str, ...], start: Path | None) -> Network | None:
    """Returns the U-Net to train, or None for the error-feedback network.

    Between slices that is trained only if its preset, one of its parts or its weights are named.
    """
    names_error_feedback = preset != "shipped" or bool(without)
    if isinstance(mode, Network):
        if names_error_feedback:
            raise InputError("network_and_preset")
        return mode
    if names_error_feedback or not mode.through_plane:
        return None
    if start and not is_unet(starting_weights(start, mode.job, Network.SLICES.job).settings):
        return None
    return Network.SLICES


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
