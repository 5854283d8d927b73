"""What `ctassist train` and `ctassist evaluate` do, from the data to the model card or the report."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctassist.datasets.site import SiteData, is_prepared
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.inference.weights import SHIPPED
from ctassist.io.zips import located
from ctassist.superres.mode import Mode, UpscalingNetwork
from ctassist.training import require_training_packages

REPORT = "report.md"


@dataclass(frozen=True)
class Trainable:
    """A job's functions are named, and imported only when they run, since they may need torch."""

    recipe: str
    report: str
    parts: tuple[str, ...]
    """The parts of its network that can be switched off."""
    other_switches: tuple[str, ...] = ()
    """What can be switched off while the shipped weights still fit."""
    presets: tuple[str, ...] = ("shipped", "paper")
    paper_has_card: bool = True


JOBS = {
    "nodule": Trainable(
        "ctassist.training.nodule.recipes:train_nodule",
        "ctassist.evaluation.nodule.report:evaluate_nodule",
        ("spdd", "dpfm"),
        ("corrections",),
        paper_has_card=False,  # That network takes no click.
    ),
    "nodule-finder": Trainable(
        "ctassist.training.finder.recipes:train_finder",
        "ctassist.evaluation.finder.report:evaluate_finder",
        (),
        presets=("shipped",),
    ),
    "lobes": Trainable(
        "ctassist.training.lungs.recipes:train_lobes",
        "ctassist.evaluation.lungs.report:evaluate_lobes",
        (),
        presets=("shipped",),
    ),
    "optic": Trainable(
        "ctassist.training.optic.recipes:train_optic",
        "ctassist.evaluation.optic.report:evaluate_optic",
        ("fusion", "dense_aspp", "sge", "hybrid_pooling", "deep_supervision", "feedback_passes"),
        presets=("shipped", "paper", "dsrf"),
    ),
    "skull-base": Trainable(
        "ctassist.training.skull_base.recipes:train_skull_base",
        "ctassist.evaluation.skull_base.report:evaluate_skull_base",
        (),
        presets=("shipped",),
    ),
    "mr": Trainable(
        "ctassist.training.mr.recipes:train_mr",
        "ctassist.evaluation.mr.report:evaluate_mr",
        (),
        presets=("shipped",),
    ),
    "upscale": Trainable(
        "ctassist.training.superres.recipes:train_upscale",
        "ctassist.evaluation.superres.report:evaluate_upscale",
        ("error_fusion", "error_reconstruction", "global_feedback"),
    ),
}


@dataclass(frozen=True)
class TrainingRun:
    """The options of `ctassist train`, which docs/researcher/training.md describes."""

    job: str
    data: Path
    output: Path
    start_from: Path | None = None
    from_scratch: bool = False
    preset: str = "shipped"
    without: tuple[str, ...] = ()
    seed: int = 0
    names: Mapping[str, str] = field(default_factory=dict)
    lidc: bool = False
    mode: Mode | UpscalingNetwork | None = None
    """For upscaling."""
    fold: int | None = None
    """For the optic and skull-base jobs on the data folder."""
    recipe_options: Mapping[str, object] = field(default_factory=dict)
    """What only the recipe needs, such as `steps`, `minutes` and `batch`."""


def list_data(run: TrainingRun, say: Callable[[str], None]) -> None:
    """Says what a run would train on."""
    site = _site_data(run)
    if site is None:
        say("This is a data folder already.")
    else:
        for line in site.listing(run.seed):
            say(line)
    say("Nothing was trained.")


def train(run: TrainingRun, say: Callable[[str], None]) -> None:
    """Converts a site's data, trains or resumes, and compares the new weights with the shipped ones."""
    require_training_packages()
    from ctassist.evaluation.card import write_card

    job, site = JOBS[run.job], _site_data(run)
    data, start_from = run.data, run.start_from
    if site:
        site.convert(run.seed, say)
        data = site.folder
        fits_shipped = run.preset == "shipped" and not set(run.without) & set(job.parts)
        if fits_shipped and not run.from_scratch:
            start_from = start_from or SHIPPED
    options = {"start_from": start_from, "mode": run.mode, "fold": run.fold, **run.recipe_options}
    given = {name: value for name, value in options.items() if value is not None}
    recipe = pkgutil.resolve_name(job.recipe)
    weights = recipe(data, run.output, preset=run.preset, without=run.without, seed=run.seed, **given)
    if weights is None:
        say("Paused. Run the same command to go on.")
        return
    say(f"Wrote {weights}.")
    if run.preset != "paper" or job.paper_has_card:
        card = write_card(run.job, data, weights, run.mode, run.fold)
        if card:
            say(f"\n{card.read_text(encoding='utf-8')}\nWrote {card}.")
        else:
            say("Nobody was held out, so there is no model card.")


def evaluate(job: str, report_folder: Path | None, **options: Any) -> str:
    """Scores weights on held-out patients and returns the report, which also goes to `report_folder`.

    `options` are those of the job's report function.
    """
    if report_folder:
        report_folder.mkdir(parents=True, exist_ok=True)
    try:
        report = str(pkgutil.resolve_name(JOBS[job].report)(**options))
    except ModuleNotFoundError:  # Some measurements and baselines need torch.
        require_training_packages()
        raise
    if report_folder:
        with replacing(report_folder / REPORT) as partial:
            partial.write_text(report + "\n", encoding="utf-8")
    return report


def _site_data(run: TrainingRun) -> SiteData | None:
    """Returns None for a data folder, which needs no converting."""
    if not located(run.data).is_dir():
        raise InputError("not_found", path=str(run.data))
    if is_prepared(run.data):
        return None
    if run.fold is not None:
        raise InputError("fold_on_own")
    return SiteData(run.data, run.output, run.job, bool(run.mode and run.mode.through_plane), run.names, run.lidc)
