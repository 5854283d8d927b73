"""`ctassist evaluate skull-base`: each patient is contoured by weights that have not seen them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ctassist.datasets.skull_base import SkullBase, load_skull_bases
from ctassist.errors import InputError
from ctassist.evaluation.markdown import table
from ctassist.evaluation.skull_base.scores import Found, ObserverScore, against_observers, between_observers, contoured
from ctassist.evaluation.skull_base.variations import VARIATIONS, below_brainstem, in_source
from ctassist.optic.skull_base.model import load_model
from ctassist.progress import ProgressBar

ORGANS = ("brainstem", "cochlea")
VARIED_HEADS = 8
NECK_MARGIN_MM = 10.0
FIGURES = {
    "Dice": ("dice", ".3f"),
    "Surface Dice, 1 mm": ("surface_dice_1mm", ".3f"),
    "2 mm": ("surface_dice_2mm", ".3f"),
    "Centres apart, mm": ("centre_mm", ".2f"),
    "Volume ratio": ("volume_ratio", ".2f"),
    "Top higher, mm": ("top_mm", "+.1f"),
    "Bottom higher, mm": ("bottom_mm", "+.1f"),
}

HeadAndWeights = tuple[SkullBase, Path]


def evaluate_skull_base(data: Path, folds: Sequence[Path], with_variations: bool = True) -> str:
    """Returns the report, as Markdown."""
    trials = _left_out([case for case in load_skull_bases(data) if case.contours], folds)
    progress, found = ProgressBar("heads"), []
    for case, weights in trials:
        found.append(contoured(case.scan, weights))
        progress(len(found), len(trials))
    scores = [score for (case, _), each in zip(trials, found, strict=True) for score in against_observers(case, each)]
    observers = [score for case, _ in trials for score in between_observers(case)]
    header = ["Organ", "Against", "Patients", *FIGURES]
    necks = [contoured(below_brainstem(case, NECK_MARGIN_MM), weights) for case, weights in trials if case.has_all]
    parts = [
        f"# The brainstem and cochleae of {len(trials)} left-out scans",
        "Each patient counts once. A missing contour scores 0.",
        table(header, _rows(scores)),
        "## The observers against each other",
        table(header, _rows(observers)) if observers else "No scan has two.",
        "## The worst",
        table(["Organ", "Patients and their Dice"], [(organ, _worst(scores, organ)) for organ in ORGANS]),
        "## Doubts",
        table(["Organ", "Contours", "Doubts"], [(organ, *_doubts(found, organ)) for organ in ORGANS]),
        f"Cut {NECK_MARGIN_MM:g} mm below the brainstem, {sum(map(_is_refused, necks))} of {len(necks)} are refused.",
    ]
    varied = sorted((trial for trial in trials if trial[0].has_all), key=lambda trial: -len(trial[0].scan.hu))
    if with_variations and varied:
        header = ["Scan", "Brainstem Dice", "Doubts", "Cochlea Dice", "Centres apart, mm", "Doubts"]
        longest = varied[:VARIED_HEADS]
        parts += [f"## The {len(longest)} longest scans with cochleae, varied", table(header, _varied_rows(longest))]
    return "\n\n".join(parts)


def _left_out(cases: list[SkullBase], folds: Sequence[Path]) -> list[HeadAndWeights]:
    """Pairs each head with the first weights that know nothing of its patient."""
    trials: dict[str, HeadAndWeights] = {}
    for weights in folds:
        seen = set().union(*(network.patients for network in load_model(weights).values()))
        known = {case.patient for case in cases if case.id in seen}
        trials = {case.id: (case, weights) for case in cases if case.patient not in known} | trials
    if not trials:
        raise InputError("nobody_left_out")
    return [trials[name] for name in sorted(trials)]


def _by_patient(scores: Sequence[ObserverScore], figure: str) -> dict[str, float]:
    values = defaultdict(list)
    for score in scores:
        if np.isfinite(value := getattr(score, figure)):
            values[score.patient].append(value)
    return {patient: float(np.mean(own)) for patient, own in values.items()}


def _mean(scores: Sequence[ObserverScore], figure: str, style: str) -> str:
    values = list(_by_patient(scores, figure).values())
    return format(np.mean(values), style) if values else "-"


def _of(scores: Sequence[ObserverScore], organ: str) -> list[ObserverScore]:
    return [score for score in scores if score.structure.organ.key == organ]


def _rows(scores: Sequence[ObserverScore]) -> Iterator[tuple[object, ...]]:
    for organ in ORGANS:
        own = _of(scores, organ)
        groups = {name: [each for each in own if each.observer == name] for name in sorted({s.observer for s in own})}
        for name, group in ({"all": own} | groups if len(groups) > 1 else groups).items():
            yield organ, name, len(_by_patient(group, "dice")), *(_mean(group, *each) for each in FIGURES.values())


def _worst(scores: Sequence[ObserverScore], organ: str) -> str:
    dices = _by_patient(_of(scores, organ), "dice")
    return ", ".join(f"{patient} {dices[patient]:.2f}" for patient in sorted(dices, key=dices.__getitem__)[:4])


def _doubts(found: Sequence[Found], organ: str) -> tuple[int, str]:
    own = [doubts for each in found for structure, (_, doubts) in each.items() if structure.organ.key == organ]
    counts = Counter(doubt for doubts in own for doubt in doubts)
    return len(own), ", ".join(f"`{doubt}` {count}" for doubt, count in counts.most_common()) or "none"


def _is_refused(found: Found) -> bool:
    return not any(mask.count for mask, _ in found.values())


def _varied_rows(trials: list[HeadAndWeights]) -> Iterator[tuple[str, ...]]:
    progress = ProgressBar("variations")
    for done, (name, vary) in enumerate(VARIATIONS.items(), 1):
        found, scores = [], list[ObserverScore]()
        for case, weights in trials:
            varied = vary(case)
            each = contoured(varied.scan, weights)
            found.append({key: (in_source(mask, varied, case), doubts) for key, (mask, doubts) in each.items()})
            scores += against_observers(case, found[-1])
        progress(done, len(VARIATIONS))
        stems, ears = (_of(scores, organ) for organ in ORGANS)
        stem_doubts, ear_doubts = (_doubts(found, organ)[1] for organ in ORGANS)
        dices = [_mean(each, "dice", ".3f") for each in (stems, ears)]
        yield name, dices[0], stem_doubts, dices[1], _mean(ears, "centre_mm", ".2f"), ear_doubts
