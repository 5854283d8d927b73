"""`ctassist train skull-base`: the finder, then the networks that draw the brainstem and a cochlea."""

import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctassist.datasets.skull_base import SkullBase, load_skull_bases
from ctassist.datasets.slices import Stack, load_slices, load_whole_scans
from ctassist.errors import InputError
from ctassist.networks.cubic_unet import CubicUNet
from ctassist.optic.contouring.inputs import overview
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.locate import sightings
from ctassist.optic.skull_base.model import EAR_JOB, FINDER_JOB, PIPELINES, STEM_JOB, load_network, weights_file
from ctassist.optic.skull_base.pipelines import NETWORKS
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA
from ctassist.training.loop import Plan, cosine, data_settings, starting_point, train
from ctassist.training.muon import Muon
from ctassist.training.skull_base.losses import finder_loss, organ_loss
from ctassist.training.skull_base.samples import EarSampler, FinderSampler, Placed, Sampler, StemSampler


@dataclass(frozen=True)
class Recipe:
    loss: Callable[..., torch.Tensor]
    steps: int
    batch: int


RECIPES = {
    FINDER_JOB: Recipe(finder_loss, 300, 8),
    STEM_JOB: Recipe(organ_loss, 600, 3),
    EAR_JOB: Recipe(organ_loss, 700, 8),
}
RATE, FINE_TUNING_RATE = 1e-2, 3e-3
FIRST_ROUND = "first-round"
# Fewer contours than this fine-tune at a lower rate, and leave the usual volumes as they were.
ENOUGH_CONTOURS = 15
USUAL_DEVIATIONS = 2.5


@dataclass(frozen=True)
class _Run:
    """What the networks of one training share."""

    steps: int | None
    batch: int | None
    seed: int
    deadline: float
    settings: dict[str, Any]


def train_skull_base(
    data: Path,
    folder: Path,
    *,
    fold: int | None = None,
    start_from: Path | None = None,
    preset: str = "shipped",
    steps: int | None = None,
    batch: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    without: tuple[str, ...] = (),
    chests: Path | None = None,
) -> Path | None:
    """Trains on every patient outside `fold`. Returns `folder`, or None if `minutes` ran out first.

    Fine-tuning keeps the finder, which must go on refusing other parts of the body, and the network of an organ that
    nobody drew.
    """
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    cases = [case for case in load_skull_bases(data) if not case.is_held_out(fold)]
    settings = {**data_settings(data), "preset": preset, "seed": seed, "patients": sorted(case.id for case in cases)}
    run = _Run(steps, batch, seed, deadline, settings | ({"batch": batch} if batch else {}))
    if start_from:
        heads = _found(cases, start_from)
    else:
        trained = _train_finder(run, cases, _bodies(data, chests), folder)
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
        if not _train(run, job, sampler, folder, start_from, rate, {"usual": usual}):
            return None
    return folder


def _usual_mm3(volumes_mm3: list[float]) -> list[float]:
    logs = np.log(volumes_mm3)
    return np.exp(logs.mean() + USUAL_DEVIATIONS * logs.std() * np.array([-1, 1])).round().tolist()


def _keep(job: str, start_from: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / f"{job}.safetensors").exists():
        shutil.copy(weights_file(start_from, job), folder)


def _bodies(data: Path, chests: Path | None) -> list[Stack]:
    slices = load_slices(data, "train") if any((data / "slices" / "train").glob("*.npz")) else []
    return [stack for stack in slices if "head" not in stack.region] + load_whole_scans(data, chests, "train")


def _train_finder(run: _Run, cases: list[SkullBase], bodies: list[Stack], folder: Path) -> list[Placed] | None:
    """Returns the heads with their frames. The first round's weights give those of the heads that lack a contour."""
    heads = []
    for case in cases:
        if case.has_all:
            left_mm, right_mm = (case.points_mm(cochlea).mean(0) for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA))
            heads.append((case, Frame.of_contours(left_mm, right_mm, case.points_mm(BRAINSTEM))))
    if not heads:
        raise InputError("lacks_skull_base")
    sampler, first = FinderSampler(heads, bodies), folder / FIRST_ROUND
    if not _train(run, FINDER_JOB, sampler, first, None, RATE, {"usual": {}}):
        return None
    others = _found([case for case in cases if not case.has_all], first)
    sampler.add(others)
    return heads + others if _train(run, FINDER_JOB, sampler, folder, first, RATE / 2, {"usual": {}}) else None


def _found(cases: list[SkullBase], weights: Path) -> list[Placed]:
    """Returns the heads in which the finder sees a skull base."""
    finder, heads = load_network(weights, FINDER_JOB), []
    for case in cases:
        if seen := [each for each in sightings(overview(case.scan), finder) if each.is_credible]:
            heads.append((case, max(seen, key=lambda sighting: sighting.cells).frame))
    return heads


def _train(
    run: _Run, job: str, sampler: Sampler, folder: Path, start_from: Path | None, rate: float, fitted: dict[str, Any]
) -> Path | None:
    recipe, settings = RECIPES[job], run.settings | fitted
    steps = run.steps or recipe.steps
    torch.manual_seed(run.seed)
    network = CubicUNet(NETWORKS[job])
    start = starting_point(network, start_from and weights_file(start_from, job), job)
    if start_from and start_from != folder / FIRST_ROUND:
        settings |= start | {"patients": sorted({*settings["patients"], *load_network(start_from, job).patients})}
    plan = Plan(
        job=job,
        settings=settings | {"network": asdict(NETWORKS[job]), "steps": steps},
        steps=steps,
        seed=2 * run.seed + bool(start_from),
        learning_rate=cosine(rate, steps, warm_up=20),
        batch=lambda _, rng: sampler.batch(rng, run.batch or recipe.batch),
        loss=recipe.loss,
        pipelines=(PIPELINES[job],),
        optimiser=lambda network: Muon(network, weight_decay=0.05),
        frozen_norm_share=0.15,
        can_replay=True,
    )
    return train(network, plan, folder, (run.deadline - time.monotonic()) / 60)
