"""`ctassist evaluate nodule-finder`: the figures, as Markdown."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import load_crops
from ctassist.evaluation.finder.cases import (
    MarkedScan,
    as_cropped,
    at_low_dose,
    in_dense_lung,
    inside_chests,
    marked_chests,
    off_centre,
    thickened,
)
from ctassist.evaluation.finder.folds import cross_validate
from ctassist.evaluation.finder.gallery import write_gallery
from ctassist.evaluation.finder.trials import SearchTrial, run_trial
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.nodule.report import GROUPS
from ctassist.nodule.detection import DEFAULT_THRESHOLD, finder_name

THRESHOLDS = sorted({0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, DEFAULT_THRESHOLD})
FOUND_GROUPS = GROUPS | {"8 mm and over": lambda crop: crop.diameter_mm >= 8}


def evaluate_finder(
    data: Path, split: str, weights: Path | None, output: Path | None, chests: Path | None, folds: Path | None = None
) -> str:
    def run(cases: Iterable[MarkedScan]) -> list[SearchTrial]:
        return [run_trial(case, weights) for case in cases]

    rng, folder = np.random.default_rng(0), chests or data / "chests"
    if folds:
        return cross_validate(data, split, folds, folder)
    crops, whole = load_crops(data, split), marked_chests(folder, split)
    cropped = [as_cropped(crop) for crop in crops]
    by_view = {"As cropped": run(cropped), "Off centre": run(off_centre(crop, rng) for crop in crops)}
    if whole:
        by_view["Inside whole chests"] = run(inside_chests(crops, whole, rng))
    by_view["On 5 mm slices"] = run(map(thickened, cropped))
    by_view["At a low dose"] = run(at_low_dose(case, rng) for case in cropped)
    by_view["In dense lung"] = run(in_dense_lung(case, rng) for case in cropped)
    in_chests, in_trained = run(whole), run(marked_chests(folder, "train"))
    by_chests = {
        "False candidates a chest": in_chests,
        "On 5 mm slices": run(map(thickened, whole)),
        "At a low dose": run(at_low_dose(case, rng) for case in whole),
        "In the training chests": in_trained,
    }

    patients = len({crop.patient for crop in crops})
    parts = [
        f"{finder_name(weights)} on {split}: {len(crops)} nodules of {patients} patients, and {len(whole)} chests.",
        _found_curve(by_view),
        _false_curve(by_chests),
        f"At the default threshold, {DEFAULT_THRESHOLD}:",
        _by_group(by_view),
    ]
    outside = run(marked_chests(folder, "outside")) if split == "test" else []
    if in_chests or outside:
        parts.append(_by_chest(in_chests + in_trained + outside))
    if output:
        write_gallery(output / "mistakes.png", cropped, by_view["As cropped"], whole, in_chests)
    return "\n\n".join(parts)


def _found_curve(by_view: dict[str, list[SearchTrial]]) -> str:
    rows = []
    for threshold in THRESHOLDS:
        found = [np.mean([hit for trial in trials for hit in trial.found(threshold)]) for trials in by_view.values()]
        rows.append((threshold, *(f"{each:.1%}" for each in found)))
    return table(["Threshold", *by_view], rows)


def _false_curve(by_chests: dict[str, list[SearchTrial]]) -> str:
    rows = []
    for threshold in THRESHOLDS:
        counts = ([trial.unmarked_at(threshold) for trial in trials] for trials in by_chests.values())
        rows.append((threshold, *(mean(each, 1) for each in counts)))
    return table(["Threshold", *by_chests], rows)


def _by_group(by_view: dict[str, list[SearchTrial]]) -> str:
    rows = []
    for name, belongs in FOUND_GROUPS.items():
        cells = []
        for trials in by_view.values():
            scores = [pair for trial in trials for pair in trial.scores.items()]
            cells.append(share([score >= DEFAULT_THRESHOLD for one, score in scores if one.crop and belongs(one.crop)]))
        rows.append((name, *cells))
    return table(["Nodules found", *by_view], rows)


def _by_chest(trials: Sequence[SearchTrial]) -> str:
    rows = []
    for trial in trials:
        nodules = ", ".join(f"{nodule.diameter_mm:.0f} mm: {score:.2f}" for nodule, score in trial.scores.items())
        found = trial.found(DEFAULT_THRESHOLD)
        counts = trial.unmarked_at(DEFAULT_THRESHOLD), trial.outside_at(DEFAULT_THRESHOLD)
        rows.append((trial.id, f"{sum(found)} of {len(found)}", nodules or "-", *counts))
    return table(
        ["Chest", "Found", "Their scores", "Candidates on nothing marked", "Of those, outside the lungs"], rows
    )
