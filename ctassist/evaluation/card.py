"""The model card that ends a run: new and shipped weights on the same held-out patients, as users run them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

import ctassist
from ctassist.datasets.crops import load_crops
from ctassist.datasets.heads import Head, load_heads
from ctassist.datasets.skull_base import load_skull_bases
from ctassist.datasets.slices import HU_RANGE, load_slices, load_thin_crops
from ctassist.errors import InputError
from ctassist.evaluation.finder.cases import as_cropped
from ctassist.evaluation.finder.trials import run_trial
from ctassist.evaluation.markdown import table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at, mask_in
from ctassist.evaluation.skull_base.scores import against_observers, contoured
from ctassist.evaluation.superres.trials import restored, whole_voxels
from ctassist.files import replacing
from ctassist.inference.weights import SHIPPED, Weights, load_weights
from ctassist.metrics import MIN_FOR_INTERVAL, dice, mean_interval, psnr
from ctassist.nodule.detection import DEFAULT_THRESHOLD
from ctassist.optic.contour import contour_optic
from ctassist.optic.structures import CHIASM, PATHWAY
from ctassist.progress import ProgressBar
from ctassist.superres.mode import Mode, UpscalingNetwork
from ctassist.superres.task import MIN_THICK_SLICES
from ctassist.training.options import TrainingOptions

HOW_TO_READ = (
    "Each patient counts once, and a refusal scores 0. The interval is a bootstrap over patients, given from "
    f"{MIN_FOR_INTERVAL} up. Use the new weights only if it lies above zero. If these patients are from the public "
    "data that the shipped weights learnt from, the shipped weights have seen them, as have weights started from "
    "those. Contours that began as CTAssist's own favour the shipped weights too."
)
OTHER_START = "**The starting weights are not the shipped ones. If they learnt from these patients, New is too high.**"


class PairedScore(NamedTuple):
    patient: str
    measure: str
    shipped: float
    new: float


def write_card(job: str, options: TrainingOptions, weights: Path) -> Path | None:
    """Writes the card beside `weights`, a file or a folder, and returns it. Returns None if nobody was held out."""
    try:
        scores = list(SCORERS[job](options, weights))
    except InputError as error:
        if error.kind != "no_data":
            raise
        return None
    if not scores:
        return None
    if weights.is_dir():
        files, path = sorted(weights.glob(f"{job}-*.safetensors")), weights / f"{job}-card.md"
    else:
        files, path = [weights], weights.with_name(f"{weights.stem}-card.md")
    with replacing(path) as partial:
        partial.write_text(_card([load_weights(file, file.stem) for file in files], scores), encoding="utf-8")
    return path


def _card(trained: list[Weights], scores: list[PairedScore]) -> str:
    runs = []
    for weights in trained:
        settings = weights.settings
        runs.append((weights.path.name, settings.get("start_from", "scratch"), settings["steps"], settings["seed"]))
    patients = len({score.patient for score in scores})
    parts = [
        f"# Model card: {', '.join(weights.name for weights in trained)}",
        f"Trained with CTAssist {ctassist.__version__} ({trained[0].settings['device'].upper()}).",
        "Research software, not a medical device.",
        table(["File", "Started from", "Steps", "Seed"], runs),
        "## On 1 held-out patient" if patients == 1 else f"## On {patients} held-out patients",
        table(["Measure", "Shipped", "New", "Difference", "95% interval"], _rows(scores)),
        HOW_TO_READ,
    ]
    shipped = {load_weights(file, file.stem).name for file in SHIPPED.glob("*.safetensors")}
    if any(start not in {"scratch", *shipped} for _, start, _, _ in runs):
        parts.append(OTHER_START)
    return "\n\n".join(parts) + "\n"


def _rows(scores: list[PairedScore]) -> Iterator[tuple[str, ...]]:
    for measure in dict.fromkeys(score.measure for score in scores):
        by_patient = defaultdict(list)
        for score in scores:
            if score.measure == measure:
                by_patient[score.patient].append((score.shipped, score.new))
        shipped, new = np.array([np.mean(pairs, 0) for pairs in by_patient.values()]).T
        limits = mean_interval(new - shipped)
        interval = "{:+.3f} to {:+.3f}".format(*limits) if limits else "too few patients"
        yield measure, f"{shipped.mean():.3f}", f"{new.mean():.3f}", f"{(new - shipped).mean():+.3f}", interval


def _nodule_scores(options: TrainingOptions, weights: Path) -> Iterator[PairedScore]:
    crops, progress = load_crops(options.data, "val"), ProgressBar("held-out nodules")
    for done, crop in enumerate(crops, start=1):
        dices = []
        for chosen in (None, weights):
            nodule = click_at(crop.scan, clicks.inside(crop, 0), chosen)
            dices.append(dice(mask_in(crop, nodule), crop.mask))
        progress(done, len(crops))
        yield PairedScore(crop.patient, "Dice from one click", *dices)


def _finder_scores(options: TrainingOptions, weights: Path) -> Iterator[PairedScore]:
    crops, progress = load_crops(options.data, "val"), ProgressBar("held-out nodules")
    for done, crop in enumerate(crops, start=1):
        trials = [run_trial(as_cropped(crop), chosen) for chosen in (None, weights)]
        progress(done, len(crops))
        found = (float(all(trial.found(DEFAULT_THRESHOLD))) for trial in trials)
        yield PairedScore(crop.patient, "Nodules found", *found)
        # Weights that only score everything higher find more, too.
        alone = (float(trial.unmarked_at(DEFAULT_THRESHOLD) == 0) for trial in trials)
        yield PairedScore(crop.patient, "Nodules with no other candidate near them", *alone)


def _optic_scores(options: TrainingOptions, weights: Path) -> Iterator[PairedScore]:
    for head in load_heads(options.data):
        if not head.is_held_out(options.fold):
            continue
        shipped, new = _optic_labels(head, None), _optic_labels(head, weights)
        for structure in PATHWAY:
            if structure != CHIASM or head.has_chiasm:
                dices = [dice(labels == structure.label, head.labels == structure.label) for labels in (shipped, new)]
                yield PairedScore(head.patient, f"Dice, {structure.name}", *dices)


def _optic_labels(head: Head, weights: Path | None) -> np.ndarray:
    try:
        return sitk.GetArrayFromImage(contour_optic(head.scan, weights=weights).to_sitk())
    except InputError:
        return np.zeros_like(head.labels)


def _skull_base_scores(options: TrainingOptions, weights: Path) -> Iterator[PairedScore]:
    for case in load_skull_bases(options.data):
        if case.is_held_out(options.fold):
            shipped, new = (against_observers(case, contoured(case.scan, chosen)) for chosen in (None, weights))
            for one, other in zip(shipped, new, strict=True):
                yield PairedScore(case.patient, f"Dice, {one.structure.name}", one.dice, other.dice)


def _upscale_scores(options: TrainingOptions, weights: Path) -> Iterator[PairedScore]:
    trained = options.upscaling
    assert trained
    mode = trained if isinstance(trained, Mode) else Mode(2, trained.through_plane)
    stacks = load_slices(options.data, "val")
    if mode.through_plane:
        stacks = [*stacks, *load_thin_crops(options.data, "val")]
        stacks = [stack for stack in stacks if stack.contiguous and len(stack.hu) >= MIN_THICK_SLICES * mode.scale]
    for stack in stacks:
        truth = whole_voxels(stack.hu, mode).astype(np.float32)
        ratios = []
        for file in (None, weights):
            result = restored(truth, mode, file, by_spacing=trained is UpscalingNetwork.PIXELS).clip(*HU_RANGE)
            ratios.append(psnr(result, truth, HU_RANGE[1] - HU_RANGE[0]))
        yield PairedScore(stack.patient, "PSNR after reducing and upscaling, dB", *ratios)


SCORERS = {
    "nodule": _nodule_scores,
    "nodule-finder": _finder_scores,
    "optic": _optic_scores,
    "skull-base": _skull_base_scores,
    "upscale": _upscale_scores,
}
