"""`ctassist train upscale`: one way of training, for the networks of slices, pixels and each scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ctassist.errors import InputError
from ctassist.inference import Weights, load_weights
from ctassist.networks.error_feedback import ErrorFeedbackConfig, ErrorFeedbackNet
from ctassist.networks.lean_feedback import LeanFeedbackConfig, LeanFeedbackNet
from ctassist.superres.mode import Mode, UpscalingNetwork
from ctassist.superres.model import stage_class
from ctassist.superres.running.stages import PixelStage, ScaleStage, SliceStage, Stage
from ctassist.superres.with_torch import presets
from ctassist.training.loop import Plan, starting_point, switched_off, train, training_device
from ctassist.training.options import TrainingOptions
from ctassist.training.superres import finer_recipe, scale_recipe, thinner_recipe
from ctassist.training.superres.recipe import UpscalingRecipe

# The paper's 300 epochs of 600 slices, two at a time.
PAPER_STEPS = 90_000
FINE_TUNING_RATE = 3e-4
WARM_UP_STEPS = 50
WEIGHT_DECAY = 0.02


@dataclass(frozen=True)
class _Kind:
    stage: type[Stage]
    config: ErrorFeedbackConfig | LeanFeedbackConfig
    recipe: Callable[[Path, Path | None, int, int], UpscalingRecipe]
    """Takes the data, the chests, the number of patches in the whole run, and the seed."""
    on_cpu: tuple[int, int]
    on_gpu: tuple[int, int]
    """The steps, and the patches in each."""
    peak_rate: float = 3e-3


def _kind(mode: Mode | UpscalingNetwork, preset: str) -> _Kind:
    if isinstance(mode, Mode) and not mode.through_plane:
        steps, batch = scale_recipe.SCHEDULES[mode.scale]
        schedule = (PAPER_STEPS if preset == "paper" else steps, batch)
        recipe = partial(scale_recipe.recipe, mode.scale)
        return _Kind(ScaleStage, presets.scale_config(mode.scale, preset), recipe, schedule, schedule, 1.2e-2)
    if preset == "paper":
        raise InputError("paper_needs_scale")
    if mode.through_plane:
        return _Kind(SliceStage, presets.SLICES, thinner_recipe.recipe, (20_000, 10), (23_000, 192))
    return _Kind(PixelStage, presets.PIXELS, finer_recipe.recipe, (8000, 10), (23_000, 32))


def train_upscale(options: TrainingOptions) -> Path | None:
    """Trains the network that `options.upscaling` names, on the train split."""
    mode, preset, seed = options.upscaling, options.preset, options.seed
    assert mode
    kind = _kind(mode, preset)
    for part in options.without:
        if not hasattr(kind.config, part):
            raise InputError("no_such_part", part=part)
    config = switched_off(kind.config, options.without)
    earlier = _starting_weights(options.start_from, mode, kind) if options.start_from else None
    if earlier and isinstance(config, ErrorFeedbackConfig):
        # Weights from 0.2.0 are not factorised, and stay so.
        config = replace(config, inner_width=earlier.settings["network"].get("inner_width", 0))
    usual_steps, usual_batch = kind.on_gpu if training_device().type == "cuda" else kind.on_cpu
    steps, batch = options.steps or usual_steps, options.batch or usual_batch
    recipe = kind.recipe(options.data, options.chests, steps * batch, seed)

    torch.manual_seed(seed)
    network = ErrorFeedbackNet(config) if isinstance(config, ErrorFeedbackConfig) else LeanFeedbackNet(config)
    settings: dict[str, Any] = {"network": presets.stored_config(config), **options.data_settings(), "preset": preset}
    settings |= {"steps": steps, "batch": batch, "seed": seed}
    if earlier:
        settings |= starting_point(network, earlier.path, earlier.job)
    plan = Plan(
        job=mode.job,
        settings=settings,
        steps=steps,
        seed=seed,
        learning_rate=partial(_falling_rate, FINE_TUNING_RATE if earlier else kind.peak_rate, steps),
        batch=lambda _, rng: recipe.draw(rng, batch),
        prepare=recipe.prepare,
        forward=recipe.forward,
        loss=recipe.loss,
        pipelines=kind.stage.pipelines,
        weight_decay=WEIGHT_DECAY,
        can_replay=True,
    )
    if preset == "paper":
        plan = replace(plan, learning_rate=partial(_paper_rate, steps), uses_adamw=True, weight_decay=0.0)
    return train(network, plan, options.output, options.deadline)


def _falling_rate(peak: float, steps: int, step: int) -> float:
    return peak * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)


def _paper_rate(steps: int, step: int) -> float:
    return 1e-4 if step < steps * 2 / 3 else 5e-5


def _starting_weights(start_from: Path, mode: Mode | UpscalingNetwork, kind: _Kind) -> Weights:
    """Reads a file, or the one in a folder. The slices' network also serves each scale between slices."""
    jobs = [mode.job, UpscalingNetwork.SLICES.job] if mode.through_plane else [mode.job]
    if start_from.is_dir():
        paths = [start_from / f"{job}.safetensors" for job in jobs]
        start_from = next((path for path in paths if path.exists()), paths[0])
    weights = load_weights(start_from, *dict.fromkeys(jobs))
    if stage_class(weights) is not kind.stage:
        raise InputError("earlier_network", path=str(start_from))
    return weights
