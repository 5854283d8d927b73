"""`ctassist train nodule-finder`: rounds of training, each on the mistakes that the last one left."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import smooth_l1_loss

from ctassist.datasets.chests import FOLDS, Chest, left_out, load_chests, other_scans
from ctassist.datasets.crops import Crop, load_crops
from ctassist.errors import InputError
from ctassist.networks.finder import Finder, FinderConfig
from ctassist.nodule.detection.model import CLASSIFIED_PATCHES, JOB, PROPOSED_CELLS, FinderModel
from ctassist.nodule.detection.pipelines import normalised
from ctassist.training.finder.examples import Image
from ctassist.training.finder.mining import hard_places, places_elsewhere, random_places
from ctassist.training.finder.samples import LESIONS_PER_LEVEL, FinderSampler
from ctassist.training.loop import Plan, cosine, starting_point, train
from ctassist.training.options import TrainingOptions

FILE = f"{JOB}.safetensors"
BATCH = 40
WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class TrainingRound:
    network: str
    steps: int
    learning_rate: float


ROUNDS = (
    TrainingRound("proposer", 600, 8e-3),
    TrainingRound("proposer", 1800, 6e-3),
    TrainingRound("classifier", 1000, 5e-3),
    TrainingRound("classifier", 3500, 4e-3),
    TrainingRound("classifier", 5000, 2.5e-3),
)
FINE_TUNING_ROUNDS = (TrainingRound("proposer", 500, 2.5e-3), TrainingRound("classifier", 1300, 1.2e-3))
BASE_ROUNDS = ROUNDS[:4]
FOLD_ROUNDS = (
    TrainingRound("proposer", 500, 2.5e-3),
    TrainingRound("classifier", 2500, 4e-3),
    TrainingRound("classifier", 3800, 2.5e-3),
)
"""With `BASE_ROUNDS`, each fold has as many steps as the shipped weights had."""


@dataclass(frozen=True)
class TrainingStage:
    """Rounds on one set of patients. They are written to `folder`, and those that are there already are kept."""

    folder: Path
    rounds: Sequence[TrainingRound]
    crops: list[Crop]
    chests: list[Chest]
    lesions_per_level: int = 0
    settings: dict = field(default_factory=dict)


def train_finder(options: TrainingOptions) -> Path | None:
    """Trains on the train split's crops and chests, in which every nodule must be marked."""
    if options.start_from and options.fold is not None:
        raise InputError("fold_and_start")
    result = (options.output if options.fold is None else options.output / f"fold-{options.fold}") / FILE
    if result.exists():
        raise InputError("exists", path=str(result))
    start_from, seed, steps = options.start_from, options.seed, options.steps
    chests = options.chests or options.data / "chests"
    stages = _stages(options, chests)
    others = [Image.of_chest(scan) for scan in other_scans(chests)]
    torch.manual_seed(seed)
    network = Finder(FinderConfig())
    shared = {"network": asdict(FinderConfig()), "preset": options.preset, "seed": seed} | options.data_settings()
    shared |= starting_point(network, start_from, JOB)
    latest = start_from / FILE if start_from and start_from.is_dir() else start_from
    number, can_classify = 0, bool(start_from)
    for stage in stages:
        settings = shared | {"nodules": len(stage.crops), "chests": len(stage.chests)} | stage.settings
        lesions, sampler = min(stage.lesions_per_level, steps or stage.lesions_per_level), None
        for each in stage.rounds:
            number += 1
            path = stage.folder / f"round-{number}" / FILE
            if not path.is_file():
                sampler = sampler or FinderSampler(stage.crops, stage.chests, lesions, seed)
                starting_point(network, latest, JOB)
                _mine(sampler, others, latest, can_classify and each.network == "classifier", seed)
                plan = _plan(each, sampler, steps or each.steps, options.batch or BATCH, settings | {"round": number})
                if not train(network, plan, path.parent, options.deadline):
                    return None
            latest, can_classify = path, can_classify or each.network == "classifier"
    return Path(shutil.copyfile(path, result))


def _stages(options: TrainingOptions, chests_folder: Path) -> list[TrainingStage]:
    """A fold has two: the crops of patients without a chest, which all folds share, and then all but its own."""
    folder, fold = options.output, options.fold
    crops, chests = load_crops(options.data, "train"), load_chests(chests_folder, "train")
    if fold is None:
        return [
            TrainingStage(
                folder, FINE_TUNING_ROUNDS if options.start_from else ROUNDS, crops, chests, LESIONS_PER_LEVEL
            )
        ]
    folds = [left_out(chests_folder, each) for each in range(FOLDS)]
    with_chest = {patient for each in folds for patient in each.values()}
    base = TrainingStage(folder / "base", BASE_ROUNDS, [crop for crop in crops if crop.patient not in with_chest], [])
    own_crops = [crop for crop in crops if crop.patient not in folds[fold].values()]
    own_chests = [chest for chest in chests if chest.id not in folds[fold]]
    own = TrainingStage(folder / f"fold-{fold}", FOLD_ROUNDS, own_crops, own_chests, LESIONS_PER_LEVEL, {"fold": fold})
    return [base, own]


def _mine(sampler: FinderSampler, others: list[Image], weights: Path | None, classified: bool, seed: int) -> None:
    if weights is None:
        sampler.use_empty_places(random_places(sampler.images, np.random.default_rng(seed)))
        return
    model, whole = FinderModel(weights), [image for image in sampler.images if image.chest] + others
    sampler.use_empty_places(
        hard_places(sampler.images, model, classified) + places_elsewhere(whole, model, classified)
    )


def _plan(each: TrainingRound, sampler: FinderSampler, steps: int, size: int, settings: dict) -> Plan:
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
        weight_decay=WEIGHT_DECAY,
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
