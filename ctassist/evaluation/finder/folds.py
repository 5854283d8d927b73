"""`ctassist evaluate nodule-finder --folds`: every marked chest is searched by weights that never saw its patient."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.datasets.chests import FOLDS, left_out
from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.evaluation.finder.cases import as_cropped, marked_chests
from ctassist.evaluation.finder.trials import LOWEST_THRESHOLD, SearchTrial, run_trial
from ctassist.evaluation.markdown import mean, share, table
from ctassist.inference import load_weights
from ctassist.nodule.detection import DEFAULT_THRESHOLD
from ctassist.nodule.detection.model import JOB

SHARES_FOUND = (0.95, 0.9, 0.85)


@dataclass(frozen=True)
class Fold:
    val_scores: list[float]
    crops: list[SearchTrial]
    chests: list[SearchTrial]

    def threshold_for(self, share_found: float) -> float:
        """Gives the highest threshold that finds this share of the val nodules."""
        needed = int(np.ceil(share_found * len(self.val_scores)))
        return max(sorted(self.val_scores, reverse=True)[needed - 1], LOWEST_THRESHOLD)


def cross_validate(data: Path, split: str, folder: Path, chests: Path) -> str:
    """The split's own crops and chests, which no fold saw, are shared out among the folds."""
    paths = [folder / f"fold-{number}" / f"{JOB}.safetensors" for number in range(FOLDS)]
    for number, path in enumerate(paths):
        if load_weights(path, JOB).settings.get("fold") != number:
            raise InputError("nobody_left_out")
    val, crops = ([as_cropped(crop) for crop in load_crops(data, each)] for each in ("val", split))
    trained, unseen = marked_chests(chests, "train"), marked_chests(chests, split)
    folds = []
    for number, path in enumerate(paths):
        own = [case for case in trained if case.id in left_out(chests, number)] + unseen[number::FOLDS]
        scores = [score for case in val for score in run_trial(case, path).scores.values()]
        folds.append(Fold(scores, *([run_trial(case, path) for case in each] for each in (crops[number::FOLDS], own))))

    thresholds = {f"To find {each:.0%} of val": [fold.threshold_for(each) for fold in folds] for each in SHARES_FOUND}
    thresholds["The default"] = [DEFAULT_THRESHOLD] * FOLDS
    header = ["Threshold", "In each fold", "Crops found", "Found in the chests", "False candidates a chest", "Outside"]
    by_chest = [
        (trial.id, number, *(trial.unmarked_at(each[number]) for each in thresholds.values()))
        for number, fold in enumerate(folds)
        for trial in fold.chests
    ]
    return "\n\n".join(
        [
            f"{FOLDS} folds, on {len(by_chest)} chests and the {len(crops)} nodules of {split}.",
            table(header, [_row(name, folds, each) for name, each in thresholds.items()]),
            table(["False candidates in", "Fold", *thresholds], by_chest),
        ]
    )


def _row(name: str, folds: list[Fold], thresholds: list[float]) -> list[object]:
    crops = [(trial, least) for fold, least in zip(folds, thresholds, strict=True) for trial in fold.crops]
    chests = [(trial, least) for fold, least in zip(folds, thresholds, strict=True) for trial in fold.chests]
    return [
        name,
        ", ".join(f"{each:.2f}" for each in thresholds),
        *(share([hit for trial, least in each for hit in trial.found(least)]) for each in (crops, chests)),
        mean([trial.unmarked_at(least) for trial, least in chests], 1),
        sum(trial.outside_at(least) for trial, least in chests),
    ]
