"""The training loop: seeded, resumable and time-boxed."""

import json
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset

from ctassist.errors import InputError
from ctassist.inference import Device, choose_device, load_weights, save_weights
from ctassist.inference.device import leave_gpu, thread_count
from ctassist.inference.graph import SHIPPED_GRAPHS, graph_name
from ctassist.inference.pipeline import as_tensors, channels_last, move_to
from ctassist.inference.weights import unusable, with_input_channels
from ctassist.progress import ProgressBar
from ctassist.training.muon import Muon
from ctassist.training.precision import mixed_precision
from ctassist.training.replay import Replay

CHECKPOINT_SECONDS = 60
LOSS_STEPS = 200
REPORT_STEPS = 10

Config = TypeVar("Config")


@dataclass(frozen=True)
class Plan:
    """What to train on, and how. A batch is a list of arrays, of which the first is the input."""

    job: str
    settings: dict[str, Any]
    steps: int
    seed: int
    learning_rate: Callable[[int], float]
    batch: Callable[[int, np.random.Generator], Sequence[np.ndarray]]
    loss: Callable[..., Tensor]
    """Called with the network's output, then the batch."""
    forward: Callable[[nn.Module, Tensor], Any] = lambda network, channels: network(channels).float()
    prepare: Callable[..., Sequence[Tensor]] = lambda *batch: batch
    """Called with the batch, on the device. `forward` and `loss` get what it returns as their batch."""
    pipelines: tuple[str, ...] = ()
    """Those that run the weights, as 'module:class'. The file gets each graph that is not shipped."""
    weight_decay: float = 0.0
    uses_adamw: bool = False
    """In place of Muon. The papers' presets use it, and the network that finds the orbits."""
    frozen_norm_share: float = 0.0
    """The last share of the steps, in which batch norms use their running statistics."""
    frozen_at_first: tuple[str, int] = ("", 0)
    """The parameters whose names start so do not learn for that many steps."""
    can_replay: bool = False
    """Whether a GPU may record a step and replay it. The plan's steps must then neither read
    values from the GPU nor send it any, and batches must have few shapes."""


def switched_off(config: Config, parts: Sequence[str]) -> Config:
    """Returns a network's configuration without those of `parts` that it has."""
    return replace(config, **{part: False for part in parts if hasattr(config, part)})  # type: ignore[type-var]


def starting_point(network: nn.Module, start_from: Path | None, job: str) -> dict[str, str]:
    """Loads the weights to fine-tune, from a file or its folder. Returns what the new ones should say about it."""
    if start_from is None:
        return {}
    earlier = load_weights(start_from / f"{job}.safetensors" if start_from.is_dir() else start_from, job)
    tensors, own = dict(earlier.tensors), network.state_dict()
    # Input channels that the earlier network lacked start at zero, and so change nothing at first.
    first = next(key for key, tensor in own.items() if tensor.ndim >= 4)
    if first in tensors and own[first].shape[1] > tensors[first].shape[1]:
        tensors[first] = with_input_channels(tensors[first], own[first].shape[1])
    try:
        network.load_state_dict(as_tensors(tensors))
    except RuntimeError as error:
        raise unusable(earlier.path, "other_preset") from error
    return {"start_from": earlier.name}


def cosine(peak: float, steps: int, warm_up: int = 50) -> Callable[[int], float]:
    """Returns a learning rate that rises to `peak`, and falls along a cosine."""
    return lambda step: peak * min((step + 1) / warm_up, (1 + math.cos(math.pi * step / steps)) / 2)


def train(network: nn.Module, plan: Plan, folder: Path, deadline: float = math.inf) -> Path | None:
    """Trains, or resumes from `folder`. Returns the weights file, or None if it paused at the `deadline`."""
    device = training_device()
    move_to(network, device)
    replays = plan.can_replay and device.type == "cuda"
    optimiser = _optimiser(network, plan, replays)
    take_step = partial(_take_step, network, optimiser, plan)
    replay = Replay(take_step) if replays else None
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / f"{plan.job}.checkpoint"
    path = folder / f"{plan.job}.safetensors"
    if path.exists() and not checkpoint.exists():
        raise InputError("exists", path=str(path))
    first = _resume(checkpoint, network, optimiser, plan) if checkpoint.exists() else 0
    losses: deque[Tensor] = deque(maxlen=LOSS_STEPS)
    progress = ProgressBar(f"steps of {plan.job}")
    progress(first, plan.steps)
    saved_at = time.monotonic()
    for step, arrays in enumerate(load_batches(plan, first, device), first):
        batch = [array.to(device, non_blocking=True) for array in arrays]
        phase = _prepare_step(network, optimiser, plan, step)
        losses.append(replay(batch, phase) if replay else take_step(batch))
        done = step + 1
        out_of_time = time.monotonic() > deadline and done < plan.steps
        if time.monotonic() > saved_at + CHECKPOINT_SECONDS or done == plan.steps or out_of_time:
            _save(checkpoint, network, optimiser, plan, done)
            saved_at = time.monotonic()
        # Reading the loss waits for the GPU, so it is done only now and then.
        if done % REPORT_STEPS == 0 or done == plan.steps:
            progress(done, plan.steps, note=f"loss {torch.stack(list(losses)).mean():.4f}")
        if out_of_time:
            return None
    settings = plan.settings | {"device": device.type}
    save_weights(path, plan.job, _on_cpu(network.state_dict()), settings, _own_graphs(plan))
    return path


class _Batches(Dataset):
    """The batch of each step. Each has its own generator, so a resumed run sees the batches of an unbroken one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __getitem__(self, step: int) -> list[np.ndarray]:
        return list(self._plan.batch(step, np.random.default_rng([self._plan.seed, step])))


def load_batches(plan: Plan, first_step: int, device: torch.device) -> DataLoader:
    """Gives the batches from `first_step` on. For a GPU on Linux, other processes make them ahead of time."""
    # Forked processes share the data. Elsewhere each would need its own copy.
    workers = thread_count() if device.type == "cuda" and sys.platform == "linux" else 0
    return DataLoader(
        _Batches(plan),
        batch_size=None,
        sampler=range(first_step, plan.steps),
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=device.type == "cuda" and torch.cuda.is_available(),
        generator=torch.Generator(),
    )


def training_device() -> torch.device:
    """Returns CUDA if it can train, and else the CPU. The fused optimiser and bfloat16 are not on every Mac."""
    if choose_device() is Device.CUDA:
        try:
            # A build of torch can see a card for which it has no kernels.
            nn.Conv2d(1, 1, 3).cuda()(torch.ones(1, 1, 8, 8, device="cuda")).sum().item()
            return torch.device("cuda")
        except RuntimeError:
            leave_gpu("failure")
    return torch.device("cpu")


def _optimiser(network: nn.Module, plan: Plan, replays: bool) -> Optimizer:
    optimiser: Optimizer
    if plan.uses_adamw:
        parameters = network.parameters()
        optimiser = torch.optim.AdamW(parameters, weight_decay=plan.weight_decay, fused=True, capturable=replays)
    else:
        optimiser = Muon(network, plan.weight_decay)
    if replays:  # A number would be recorded with the step, and never change again.
        for group in optimiser.param_groups:
            group["lr"] = torch.zeros((), device="cuda")
    return optimiser


def _prepare_step(network: nn.Module, optimiser: Optimizer, plan: Plan, step: int) -> tuple[bool, bool]:
    """Sets the learning rate and what learns. Returns the phase: whether the norms, and all parameters, do."""
    frozen_prefix, frozen_steps = plan.frozen_at_first
    norms_learn, all_learn = step < plan.steps * (1 - plan.frozen_norm_share), step >= frozen_steps
    network.train(norms_learn)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(all_learn or not name.startswith(frozen_prefix))
    rate = plan.learning_rate(step)
    for group in optimiser.param_groups:
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
    return norms_learn, all_learn


def _take_step(network: nn.Module, optimiser: Optimizer, plan: Plan, batch: list[Tensor]) -> Tensor:
    """Returns the loss, without waiting for it."""
    batch = list(plan.prepare(*batch))
    optimiser.zero_grad()
    with mixed_precision(batch[0].device):
        output = plan.forward(network, channels_last(batch[0]))
    loss = plan.loss(output, *batch)
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    optimiser.step()
    return loss.detach()


def _on_cpu(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {key: tensor.cpu().numpy() for key, tensor in tensors.items()}


def _own_graphs(plan: Plan) -> dict[str, bytes]:
    """Exports the pipelines for which no graph of this configuration is shipped."""
    graphs = {}
    for pipeline in plan.pipelines:
        name = graph_name(pipeline, plan.settings["network"])
        if not (SHIPPED_GRAPHS / name).is_file():
            from ctassist.inference.export import export_graph

            graphs[name] = export_graph(pipeline, plan.settings["network"])
    return graphs


def _save(path: Path, network: nn.Module, optimiser: Optimizer, plan: Plan, done: int) -> None:
    tensors = dict(network.state_dict())
    for name, parameter in network.named_parameters():
        for key, value in optimiser.state[parameter].items():
            tensors[f"{name}/{key}"] = value
    arrays = _on_cpu(tensors)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("diverged", step=done)
    save_weights(path, f"{plan.job} checkpoint", arrays, {"done": done, "plan": plan.settings})


def _resume(path: Path, network: nn.Module, optimiser: Optimizer, plan: Plan) -> int:
    """Loads a checkpoint, and returns the number of steps that it has behind it."""
    saved = load_weights(path, f"{plan.job} checkpoint")
    if saved.settings["plan"] != json.loads(json.dumps(plan.settings)):
        raise InputError("other_run", path=str(path))
    tensors, parameters = as_tensors(saved.tensors), dict(network.named_parameters())
    network.load_state_dict({key: tensors.pop(key) for key in network.state_dict()})
    for place, value in tensors.items():
        name, key = place.split("/")
        parameter = parameters[name]
        if value.shape == parameter.shape:
            # The fused optimiser needs its moments laid out in memory as the parameter is.
            value = torch.empty_like(parameter).copy_(value)
        optimiser.state[parameter][key] = value.to(parameter.device)
    return int(saved.settings["done"])
