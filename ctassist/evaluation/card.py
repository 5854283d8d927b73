"""The model card that ends a run: new and shipped weights on the same held-out patients, as users run them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ctassist
from ctassist.datasets.crops import load_crops
from ctassist.datasets.heads import Head, load_heads
from ctassist.datasets.slices import HU_RANGE, load_slices, load_thin_crops
from ctassist.errors import InputError
from ctassist.evaluation.markdown import table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at
from ctassist.evaluation.superres.trials import reduced, upscaled, whole_voxels
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.metrics import dice, psnr
from ctassist.optic.contour import contour_optic
from ctassist.progress import ProgressBar
from ctassist.superres.mode import Mode
from ctassist.superres.task import MIN_THICK_SLICES

Score = tuple[str, str, float, float]
"""A patient, a measure, and its value for the shipped and for the new weights."""

MIN_PATIENTS = 5


def write_card(job: str, data: Path, weights: Path, mode: Mode, fold: int | None) -> Path | None:
    """None if nobody was held out."""
    try:
        scores = list({"nodule": _nodule, "optic": _optic, "upscale": _upscale}[job](data, weights, mode, fold))
    except InputError as error:
        if error.kind != "no_data":
            raise
        return None
    if not scores:
        return None
    files = sorted(weights.glob("optic-*.safetensors")) if weights.is_dir() else [weights]
    made = [load_weights(file, file.stem) for file in files]
    patients = len({patient for patient, *_ in scores})
    lines = [
        f"# Model card: {', '.join(w.name for w in made)}",
        f"Trained with CTAssist {ctassist.__version__} ({made[0].settings['device'].upper()}).",
        "Research software, not a medical device.",
        table(
            ["File", "Started from", "Steps", "Seed"],
            [
                (w.path.name, w.settings.get("start_from", "scratch"), w.settings["steps"], w.settings["seed"])
                for w in made
            ],
        ),
        f"## On {patients} held-out patient{'s' * (patients > 1)}",
        table(["Measure", "Shipped", "New", "Difference", "95% interval"], _rows(scores)),
        "Each patient counts once, and a refusal scores 0. The interval is a bootstrap over patients, given from "
        f"{MIN_PATIENTS} up. Use the new weights only if it lies above zero. If these patients are from the public "
        "data that the shipped weights learnt from, the shipped weights have seen them, as have weights "
        "started from those.",
    ]
    shipped = {load_weights(SHIPPED / file.name, file.stem).name for file in files}
    if any(w.settings.get("start_from") not in {None, *shipped} for w in made):
        lines.append(
            "**The starting weights are not the shipped ones. If they learnt from these patients, New is too high.**"
        )
    path = files[0].with_name(f"{'optic' if job == 'optic' else files[0].stem}-card.md")
    path.write_text("\n\n".join(lines) + "\n", encoding="utf-8")
    return path


def _rows(scores: list[Score]) -> Iterator[tuple[str, ...]]:
    by_measure: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for patient, measure, *values in scores:
        by_measure[measure][patient].append(values)
    for measure, by_patient in by_measure.items():
        shipped, new = np.array([np.mean(values, 0) for values in by_patient.values()]).T
        low, high = np.quantile(
            np.random.default_rng(0).choice(new - shipped, (2000, len(new))).mean(1), (0.025, 0.975)
        )
        interval = f"{low:+.3f} to {high:+.3f}" if len(new) >= MIN_PATIENTS else "too few patients"
        yield measure, f"{shipped.mean():.3f}", f"{new.mean():.3f}", f"{(new - shipped).mean():+.3f}", interval


def _nodule(data: Path, weights: Path, _mode: Mode, _fold: int | None) -> Iterator[Score]:
    crops, progress = load_crops(data, "val"), ProgressBar("held-out nodules")
    for done, crop in enumerate(crops, start=1):
        found = (click_at(crop.scan, clicks.inside(crop, 0), chosen) for chosen in (None, weights))
        shipped, new = (dice(n.mask.to_array(crop.hu.shape), crop.mask) if n else 0.0 for n in found)
        progress(done, len(crops))
        yield crop.patient, "Dice from one click", shipped, new


def _optic(data: Path, weights: Path, _mode: Mode, fold: int | None) -> Iterator[Score]:
    for head in (head for head in load_heads(data) if head.is_held_out(fold)):
        names = ["Dice, left nerve", "Dice, right nerve", "Dice, chiasm"][: 2 + head.has_chiasm]
        for name, shipped, new in zip(names, _optic_dice(head, None), _optic_dice(head, weights), strict=False):
            yield head.patient, name, shipped, new


def _optic_dice(head: Head, weights: Path | None) -> list[float]:
    try:
        found = contour_optic(head.scan, weights=weights).structures
    except InputError:
        return [0.0] * 3
    return [dice(contour.mask.to_array(head.labels.shape), head.labels == i) for i, contour in enumerate(found, 1)]


def _upscale(data: Path, weights: Path, mode: Mode, _fold: int | None) -> Iterator[Score]:
    stacks = load_slices(data, "val")
    if mode.through_plane:
        stacks = [
            s
            for s in (*stacks, *load_thin_crops(data, "val"))
            if s.contiguous and len(s.hu) >= MIN_THICK_SLICES * mode.scale
        ]
    for stack in stacks:
        truth = whole_voxels(stack.hu, mode).astype(np.float32)
        results = (upscaled(reduced(truth, mode), mode, folder).clip(*HU_RANGE) for folder in (None, weights.parent))
        shipped, new = (psnr(result, truth, HU_RANGE[1] - HU_RANGE[0]) for result in results)
        yield stack.patient, "PSNR after reducing and upscaling, dB", shipped, new
