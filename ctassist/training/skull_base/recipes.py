"""`ctassist train skull-base`: the finder, then the networks that draw the brainstem and a cochlea."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctassist.datasets.skull_base import SkullBase, load_skull_bases
from ctassist.datasets.slices import load_bodies, load_whole_scans
from ctassist.errors import InputError
from ctassist.networks.cubic_unet import CubicUNet
from ctassist.optic.contouring.inputs import overview
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.locate import sightings
from ctassist.optic.skull_base.model import EAR_JOB, FINDER_JOB, PIPELINES, STEM_JOB, load_network, weights_file
from ctassist.optic.skull_base.pipelines import NETWORKS
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA
from ctassist.training.loop import Plan, cosine, starting_point, train
from ctassist.training.options import TrainingOptions
from ctassist.training.skull_base.losses import finder_loss, organ_loss
from ctassist.training.skull_base.samples import EarSampler, Placed, Sampler, SkullBaseSampler, StemSampler


@dataclass(frozen=True)
class SkullBaseRecipe:
    loss: Callable[..., torch.Tensor]
    steps: int
    batch: int


RECIPES = {
    FINDER_JOB: SkullBaseRecipe(finder_loss, 300, 8),
    STEM_JOB: SkullBaseRecipe(organ_loss, 600, 3),
    EAR_JOB: SkullBaseRecipe(organ_loss, 700, 8),
}
RATE, FINE_TUNING_RATE = 1e-2, 3e-3
FIRST_ROUND = "first-round"
# Fewer contours than this fine-tune at a lower rate, and leave the usual volumes as they were.
ENOUGH_CONTOURS = 15
USUAL_DEVIATIONS = 2.5


def train_skull_base(options: TrainingOptions) -> Path | None:
    """Trains on every patient outside the fold.

    Fine-tuning keeps the finder, which must go on refusing other parts of the body, and the network of an organ that
    nobody drew.
    """
    folder, start_from = options.output, options.start_from
    cases = [case for case in load_skull_bases(options.data) if not case.is_held_out(options.fold)]
    settings = options.head_settings({case.id for case in cases})
    if start_from:
        heads = _found(cases, start_from)
    else:
        trained = _train_finder(options, settings | {"usual": {}}, cases)
        if trained is None:
            return None
        heads = trained
    organs = ((STEM_JOB, "brainstem", StemSampler(heads)), (EAR_JOB, "cochlea", EarSampler(heads)))
    if not any(len(sampler) for _, _, sampler in organs):
        raise InputError("misplaced_contours")
    if start_from:
        _keep(FINDER_JOB, start_from, folder)
    for job, key, sampler in organs:
        if start_from and not len(sampler):
            _keep(job, start_from, folder)
            continue
        usual = {f"{key}_mm3": _usual_mm3(sampler.volumes_mm3)} if len(sampler.volumes_mm3) > 1 else {}
        if start_from and len(sampler.volumes_mm3) < ENOUGH_CONTOURS:
            usual = load_network(start_from, job).usual
        rate = FINE_TUNING_RATE * min(len(sampler) / ENOUGH_CONTOURS, 1) if start_from else RATE
        if not _train(options, settings | {"usual": usual}, job, sampler, folder, start_from, rate):
            return None
    return folder


def _usual_mm3(volumes_mm3: list[float]) -> list[float]:
    logs = np.log(volumes_mm3)
    return np.exp(logs.mean() + USUAL_DEVIATIONS * logs.std() * np.array([-1, 1])).round().tolist()


def _keep(job: str, start_from: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / f"{job}.safetensors").exists():
        shutil.copy(weights_file(start_from, job), folder)


def _train_finder(options: TrainingOptions, settings: dict[str, Any], cases: list[SkullBase]) -> list[Placed] | None:
    """Returns the heads with their frames. The first round's weights give those of the heads that lack a contour."""
    heads = []
    for case in cases:
        if case.has_all:
            left_mm, right_mm = (case.points_mm(cochlea).mean(0) for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA))
            heads.append((case, Frame.of_contours(left_mm, right_mm, case.points_mm(BRAINSTEM))))
    if not heads:
        raise InputError("lacks_skull_base")
    bodies = load_bodies(options.data) + load_whole_scans(options.data, options.chests, "train")
    sampler, first = SkullBaseSampler(heads, bodies), options.output / FIRST_ROUND
    if not _train(options, settings, FINDER_JOB, sampler, first, None, RATE):
        return None
    others = _found([case for case in cases if not case.has_all], first)
    sampler.add(others)
    if not _train(options, settings, FINDER_JOB, sampler, options.output, first, RATE / 2):
        return None
    return heads + others


def _found(cases: list[SkullBase], weights: Path) -> list[Placed]:
    """Returns the heads in which the finder sees a skull base."""
    finder, heads = load_network(weights, FINDER_JOB), []
    for case in cases:
        if seen := [each for each in sightings(overview(case.scan), finder) if each.is_credible]:
            heads.append((case, max(seen, key=lambda sighting: sighting.cells).frame))
    return heads


def _train(
    options: TrainingOptions,
    settings: dict[str, Any],
    job: str,
    sampler: Sampler,
    folder: Path,
    start_from: Path | None,
    rate: float,
) -> Path | None:
    recipe = RECIPES[job]
    steps = options.steps or recipe.steps
    torch.manual_seed(options.seed)
    network = CubicUNet(NETWORKS[job])
    start = starting_point(network, start_from and weights_file(start_from, job), job)
    if start_from and start_from != folder / FIRST_ROUND:
        patients = {*settings["patients"], *load_network(start_from, job).patients}
        settings = settings | start | {"patients": sorted(patients)}
    plan = Plan(
        job=job,
        settings=settings | {"network": asdict(NETWORKS[job]), "steps": steps},
        steps=steps,
        seed=2 * options.seed + bool(start_from),
        learning_rate=cosine(rate, steps, warm_up=20),
        batch=lambda _, rng: sampler.batch(rng, options.batch or recipe.batch),
        loss=recipe.loss,
        pipelines=(PIPELINES[job],),
        weight_decay=0.05,
        frozen_norm_share=0.15,
        can_replay=True,
    )
    return train(network, plan, folder, options.deadline)
