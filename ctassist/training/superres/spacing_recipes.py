"""Training the two networks that give any spacing."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ctassist.inference import Weights, load_weights
from ctassist.networks.residual_unet import ResidualUNet
from ctassist.superres.mode import Network
from ctassist.superres.spacing_models import PIPELINES
from ctassist.training.loop import Plan, data_settings, starting_point, train
from ctassist.training.soap import Soap
from ctassist.training.superres import finer_recipe, thinner_recipe

RECIPES = {Network.SLICES: thinner_recipe, Network.PIXELS: finer_recipe}
PEAK_RATE, FINE_TUNING_RATE = 4e-3, 5e-4
WARM_UP_STEPS = 50
WEIGHT_DECAY = 0.02


def train_for_spacing(
    data: Path,
    folder: Path,
    kind: Network,
    job: str,
    *,
    start_from: Path | None = None,
    chests: Path | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    batch: int | None = None,
) -> Path | None:
    """Trains on the train split, and writes weights for `job`. Returns None if `minutes` ran out first."""
    recipe = RECIPES[kind]
    total = steps or recipe.STEPS
    batches = recipe.Batches(data, chests, total, seed)
    torch.manual_seed(seed)
    network = ResidualUNet(recipe.CONFIG)
    settings: dict[str, Any] = {"network": asdict(recipe.CONFIG), **data_settings(data), "preset": "shipped"}
    settings |= {"steps": total, "seed": seed} | ({"batch": batch} if batch else {})
    if start_from:
        earlier = starting_weights(start_from, job, kind.job)
        settings |= starting_point(network, earlier.path, earlier.job)
    peak = FINE_TUNING_RATE if start_from else PEAK_RATE
    plan = Plan(
        job=job,
        settings=settings,
        steps=total,
        seed=seed,
        learning_rate=lambda step: peak * min((step + 1) / WARM_UP_STEPS, 1 - step / total),
        batch=lambda _, rng: batches(rng, batch),
        forward=recipe.forward,
        loss=recipe.loss,
        pipelines=PIPELINES[kind],
        optimiser=lambda network: Soap(network.parameters(), WEIGHT_DECAY),
    )
    return train(network, plan, folder, minutes)


def starting_weights(start_from: Path, *jobs: str) -> Weights:
    """Reads a file for one of `jobs`, or in a folder that of the first job which it has."""
    if start_from.is_dir():
        paths = [start_from / f"{job}.safetensors" for job in jobs]
        start_from = next((path for path in paths if path.exists()), paths[0])
    return load_weights(start_from, *jobs)
