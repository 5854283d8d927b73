"""`ctassist train nodule-finder`: rounds of training, each on the mistakes that the last one left."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import smooth_l1_loss

from ctassist.datasets.chests import load_chests
from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.networks.finder import Finder, FinderConfig
from ctassist.nodule.detection.model import CLASSIFIED_PATCHES, JOB, PROPOSED_CELLS, FinderModel
from ctassist.nodule.detection.pipelines import normalised
from ctassist.training.finder.mining import hard_places, random_places
from ctassist.training.finder.samples import LESIONS_PER_LEVEL, FinderSampler
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, train
from ctassist.training.muon import Muon

BATCH = 40
WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class Round:
    network: str
    steps: int
    learning_rate: float


ROUNDS = (
    Round("proposer", 600, 8e-3),
    Round("proposer", 1800, 6e-3),
    Round("classifier", 1000, 5e-3),
    Round("classifier", 3500, 4e-3),
    Round("classifier", 5000, 2.5e-3),
)
FINE_TUNING_ROUNDS = (Round("proposer", 500, 2.5e-3), Round("classifier", 1300, 1.2e-3))


def train_finder(
    data: Path,
    folder: Path,
    *,
    chests: Path | None = None,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    batch: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: Sequence[str] = (),
) -> Path | None:
    """Trains on the train split's crops and chests. Returns the weights file, or None if `minutes` ran out first.

    Every nodule in the chests must be marked. `steps` counts for each round. There is one `preset`, and no part to
    train `without`.
    """
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    result = folder / f"{JOB}.safetensors"
    if result.exists():
        raise InputError("exists", path=str(result))
    crops, whole = load_crops(data, "train"), load_chests(chests or data / "chests", "train")
    sampler = FinderSampler(crops, whole, min(LESIONS_PER_LEVEL, steps or LESIONS_PER_LEVEL), seed)
    config = FinderConfig()
    settings = {"network": asdict(config), "preset": preset, "seed": seed, "nodules": len(crops), "chests": len(whole)}
    settings |= data_settings(data)
    torch.manual_seed(seed)
    network = Finder(config)
    latest = start_from / result.name if start_from and start_from.is_dir() else start_from
    settings |= starting_point(network, start_from, JOB)
    rounds = FINE_TUNING_ROUNDS if start_from else ROUNDS
    for number, each in enumerate(rounds, 1):
        path = folder / f"round-{number}" / result.name
        if not path.is_file():
            starting_point(network, latest, JOB)
            places = random_places(sampler.images, np.random.default_rng(seed))
            if latest:
                is_trained = bool(start_from) or any(one.network == "classifier" for one in rounds[: number - 1])
                places = hard_places(sampler.images, FinderModel(latest), is_trained and each.network == "classifier")
            sampler.use_empty_places(places)
            plan = _plan(each, sampler, steps or each.steps, batch or BATCH, settings | {"round": number})
            if not train(network, plan, path.parent, (deadline - time.monotonic()) / 60):
                return None
        latest = path
    return Path(shutil.copyfile(path, result))


def _plan(each: Round, sampler: FinderSampler, steps: int, size: int, settings: dict) -> Plan:
    is_proposer = each.network == "proposer"
    make_batch: Callable[..., list[np.ndarray]] = sampler.proposer_batch if is_proposer else sampler.classifier_batch

    def forward(network: nn.Module, hu: Tensor) -> Tensor:
        return network.get_submodule(each.network)(normalised(hu)).float()

    return Plan(
        job=JOB,
        settings=settings | {"steps": steps, "batch": size},
        steps=steps,
        seed=settings["seed"] * len(ROUNDS) + settings["round"],
        learning_rate=cosine(each.learning_rate, steps),
        batch=lambda _, rng: make_batch(size, rng),
        loss=_proposer_loss if is_proposer else _classifier_loss,
        forward=forward,
        pipelines=(PROPOSED_CELLS, CLASSIFIED_PATCHES),
        optimiser=lambda network: Muon(network, WEIGHT_DECAY),
    )


def _proposer_loss(output: Tensor, _: Tensor, levels: Tensor, target: Tensor, offsets: Tensor) -> Tensor:
    output = output[torch.arange(len(levels)), levels].flatten(2)
    on_nodule = target > 0
    # Each nodule counts once, however many cells it has.
    weights = torch.where(on_nodule, 1 / on_nodule.sum(1, keepdim=True).clamp(min=1), 0.3 * (target == 0))
    entropy = cross_entropy(output[:, 0], target.clamp(min=0), reduction="none")
    misplaced = smooth_l1_loss(output[:, 1:], offsets, reduction="none").mean(1) * on_nodule
    return ((entropy + 0.5 * misplaced) * weights).sum() / len(levels)


def _classifier_loss(output: Tensor, _: Tensor, levels: Tensor, target: Tensor) -> Tensor:
    output = output[torch.arange(len(levels)), levels]
    misplaced = smooth_l1_loss(output[:, 1:4], target[:, 1:4], reduction="none").mean(1)
    missized = smooth_l1_loss(output[:, 4], target[:, 4], reduction="none", beta=0.2)
    return cross_entropy(output[:, 0], target[:, 0]) + ((0.5 * misplaced + missized) * (target[:, 0] > 0)).mean()
