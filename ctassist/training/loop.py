"""The training loop: seeded, resumable and time-boxed."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ctassist.errors import InputError
from ctassist.errors.networks import REASONS
from ctassist.inference.device import choose_device, has_fast_bfloat16
from ctassist.inference.weights import load_weights, save_weights
from ctassist.progress import ProgressBar

CHECKPOINT_STEPS = 200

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
    weight_decay: float = 0.0
    frozen_norm_share: float = 0.0
    """The last share of the steps, in which batch norms use their running statistics."""
    frozen_at_first: tuple[str, int] = ("", 0)
    """The parameters whose names start so do not learn for that many steps."""


def switched_off(config: Config, parts: Sequence[str]) -> Config:
    """A network's configuration without those of `parts` that it has."""
    return replace(config, **{part: False for part in parts if hasattr(config, part)})  # type: ignore[type-var]


def data_settings(data: Path) -> dict[str, str]:
    """Ties a checkpoint to converted data, so that it is not resumed on other data."""
    return {"data": json.loads(path.read_text(encoding="utf-8"))} if (path := data / "key.json").is_file() else {}


def starting_point(network: nn.Module, start_from: Path | None, job: str) -> dict[str, str]:
    """Loads the weights to fine-tune, from a file or its folder. Returns what the new ones should say about it."""
    if start_from is None:
        return {}
    earlier = load_weights(start_from / f"{job}.safetensors" if start_from.is_dir() else start_from, job)
    tensors, own = dict(earlier.tensors), network.state_dict()
    # Input channels that the earlier network lacked start at zero, and so change nothing at first.
    first = next(key for key, tensor in own.items() if tensor.ndim == 4)
    if first in tensors and (missing := own[first].shape[1] - tensors[first].shape[1]) > 0:
        tensors[first] = nn.functional.pad(tensors[first], (0, 0, 0, 0, 0, missing))
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError("bad_weights", path=str(earlier.path), reason=REASONS["other_preset"]) from error
    return {"start_from": earlier.name}


def cosine(peak: float, steps: int, warm_up: int = 50) -> Callable[[int], float]:
    return lambda step: peak * min((step + 1) / warm_up, (1 + math.cos(math.pi * step / steps)) / 2)


def train(network: nn.Module, plan: Plan, folder: Path, minutes: float | None = None) -> Path | None:
    """Trains, or resumes from `folder`. Returns the weights file, or None if time ran out first."""
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    device = choose_device()
    # The fused optimiser and bfloat16 are not on every Mac.
    device = device if device.type == "cuda" else torch.device("cpu")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=plan.weight_decay, fused=True)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / f"{plan.job}.checkpoint"
    path = folder / f"{plan.job}.safetensors"
    if path.exists() and not checkpoint.exists():
        raise InputError("exists", path=str(path))
    done = _resume(checkpoint, network, optimiser, plan) if checkpoint.exists() else 0
    losses, progress = [], ProgressBar(f"steps of {plan.job}")
    progress(done, plan.steps)
    for step in range(done, plan.steps):
        network.train(step < plan.steps * (1 - plan.frozen_norm_share))
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(step >= plan.frozen_at_first[1] or not name.startswith(plan.frozen_at_first[0]))
        for group in optimiser.param_groups:
            group["lr"] = plan.learning_rate(step)
        # A generator per step makes a resumed run see the batches of an unbroken one.
        arrays = plan.batch(step, np.random.default_rng([plan.seed, step]))
        batch = [torch.from_numpy(array).to(device) for array in arrays]
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            output = plan.forward(network, batch[0].contiguous(memory_format=torch.channels_last))
        loss = plan.loss(output, *batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        losses.append(loss.item())

        done = step + 1
        out_of_time = time.monotonic() > deadline and done < plan.steps
        if done % CHECKPOINT_STEPS == 0 or done == plan.steps or out_of_time:
            _save(checkpoint, network, optimiser, plan, done)
        progress(done, plan.steps, note=f"loss {np.mean(losses[-CHECKPOINT_STEPS:]):.4f}")
        if out_of_time:
            return None
    save_weights(path, plan.job, network.state_dict(), plan.settings | {"device": device.type})
    return path


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, plan: Plan, done: int) -> None:
    tensors = dict(network.state_dict())
    for name, parameter in network.named_parameters():
        tensors |= {f"{name}/{key}": value for key, value in optimiser.state[parameter].items()}
    save_weights(path, f"{plan.job} checkpoint", tensors, {"done": done, "plan": plan.settings})


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, plan: Plan) -> int:
    saved = load_weights(path, f"{plan.job} checkpoint")
    if saved.settings["plan"] != json.loads(json.dumps(plan.settings)):
        raise InputError("other_run", path=str(path))
    network.load_state_dict({key: saved.tensors[key] for key in network.state_dict()})
    for name, parameter in network.named_parameters():
        if f"{name}/step" not in saved.tensors:
            continue
        # The fused optimiser needs its moments laid out in memory as the parameter is.
        optimiser.state[parameter] = {
            "step": saved.tensors[f"{name}/step"].to(parameter.device),
            **{
                key: torch.empty_like(parameter).copy_(saved.tensors[f"{name}/{key}"])
                for key in ("exp_avg", "exp_avg_sq")
            },
        }
    return int(saved.settings["done"])
