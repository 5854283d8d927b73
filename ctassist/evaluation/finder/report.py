"""`ctassist evaluate nodule-finder`: the figures, as Markdown."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import load_crops
from ctassist.evaluation.finder.cases import Case, as_cropped, inside_chests, marked_chests, off_centre, thickened
from ctassist.evaluation.finder.gallery import write_gallery
from ctassist.evaluation.finder.trials import Trial, run_trial
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.nodule.report import GROUPS
from ctassist.nodule.detection import DEFAULT_THRESHOLD, finder_name

THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
FOUND_GROUPS = GROUPS | {"8 mm and over": lambda crop: crop.diameter_mm >= 8}


def evaluate_finder(data: Path, split: str, weights: Path | None, output: Path | None, chests: Path | None) -> str:
    def run(cases: Iterable[Case]) -> list[Trial]:
        return [run_trial(case, weights) for case in cases]

    rng, folder = np.random.default_rng(0), chests or data / "chests"
    crops, whole = load_crops(data, split), marked_chests(folder, split)
    cropped = [as_cropped(crop) for crop in crops]
    by_view = {"As cropped": run(cropped), "Off centre": run(off_centre(crop, rng) for crop in crops)}
    if whole:
        by_view["Inside whole chests"] = run(inside_chests(crops, whole, rng))
    by_view["On 5 mm slices"] = run(map(thickened, cropped))
    in_chests, in_thick_chests = run(whole), run(map(thickened, whole))

    patients = len({crop.patient for crop in crops})
    parts = [
        f"{finder_name(weights)} on {split}: {len(crops)} nodules of {patients} patients, and {len(whole)} chests.",
        _curve(by_view, in_chests, in_thick_chests),
        f"At the default threshold, {DEFAULT_THRESHOLD}:",
        _by_group(by_view),
    ]
    outside = run(marked_chests(folder, "outside")) if split == "test" else []
    if in_chests or outside:
        parts.append(_by_chest(in_chests + outside))
    if output:
        write_gallery(output / "mistakes.png", cropped, by_view["As cropped"], whole, in_chests)
    return "\n\n".join(parts)


def _curve(by_view: dict[str, list[Trial]], chests: Sequence[Trial], thick_chests: Sequence[Trial]) -> str:
    rows = []
    for threshold in sorted({*THRESHOLDS, DEFAULT_THRESHOLD}):
        found = [np.mean([hit for trial in trials for hit in trial.found(threshold)]) for trials in by_view.values()]
        false = [mean([trial.unmarked_at(threshold) for trial in trials], 1) for trials in (chests, thick_chests)]
        rows.append((threshold, *(f"{each:.1%}" for each in found), *false))
    return table(["Threshold", *by_view, "False candidates a chest", "The same on 5 mm slices"], rows)


def _by_group(by_view: dict[str, list[Trial]]) -> str:
    rows = []
    for name, belongs in FOUND_GROUPS.items():
        cells = []
        for trials in by_view.values():
            scores = [pair for trial in trials for pair in trial.scores.items()]
            cells.append(share([score >= DEFAULT_THRESHOLD for one, score in scores if one.crop and belongs(one.crop)]))
        rows.append((name, *cells))
    return table(["Nodules found", *by_view], rows)


def _by_chest(trials: Sequence[Trial]) -> str:
    rows = []
    for trial in trials:
        nodules = ", ".join(f"{nodule.diameter_mm:.0f} mm: {score:.2f}" for nodule, score in trial.scores.items())
        found = trial.found(DEFAULT_THRESHOLD)
        rows.append((trial.id, f"{sum(found)} of {len(found)}", nodules or "-", trial.unmarked_at(DEFAULT_THRESHOLD)))
    return table(["Chest", "Found", "Their scores", "Candidates on nothing marked"], rows)
