"""`ctassist evaluate mr`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np

from ctassist.datasets.label_maps import label_map_files, load_label_map
from ctassist.evaluation.markdown import mean, table
from ctassist.evaluation.mr.cases import (
    FREESURFER_BRAINSTEM,
    LabelledMr,
    MrScore,
    generated_case,
    real_case,
    score,
    with_sellar_mass,
)
from ctassist.evaluation.mr.pairs import RegistrationTrial, generated_trials, real_trials
from ctassist.evaluation.mr.scans import head_grid, noisy, on_grid, random_pose, shaded, slab, thickened
from ctassist.optic.mr.windows import affine
from ctassist.optic.structures import BRAINSTEM, CHIASM, HIPPOCAMPI, ON_MR, Structure
from ctassist.training.mr.anatomy import AtlasHead, prepared
from ctassist.training.mr.contrast import OTHER_SEQUENCES
from ctassist.training.mr.mass import KINDS

LIFTS_MM = (5, 8, 12, 15)
NEAR_MM = 4.0
REGISTRATIONS = 12


def evaluate_mr(data: Path, label_maps: Path | None = None, weights: Path | None = None, seed: int = 0) -> str:
    """Reports on the data folder's real scans and, with `label_maps`, on heads generated from the left-out maps."""
    rng, real = np.random.default_rng(seed), real_case(data)
    sections = {
        "The real T1": organs_table(copies_of(real, rng), weights),
        "Masses put into the real T1": masses_table(with_masses([real], rng), weights),
    }
    trials = list(real_trials(data, REGISTRATIONS, rng))
    if label_maps:
        heads = [prepared(load_label_map(file)) for file in label_map_files(label_maps, "val")]
        cases = [generated_case(head, rng) for head in heads * 2]
        sections["Generated heads, by slice thickness"] = organs_table(by_thickness(cases, (1, 3, 4, 5)), weights)
        sections["Masses put into generated heads"] = masses_table(with_masses(cases[: len(heads)], rng), weights)
        diseased = [with_sellar_mass(case, 10, kind, False, rng) for case, kind in zip(cases, cycle(KINDS))]
        sections["Masses, by slice thickness"] = masses_table(by_thickness(diseased, (1, 3, 5)), weights)
        sections["Other sequences, generated"] = _sequences_table(heads, weights, rng)
        trials += generated_trials(heads, rng)
    sections["Registration"] = _registration_table(trials)
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items())


def copies_of(case: LabelledMr, rng: np.random.Generator) -> Iterator[tuple[str, LabelledMr]]:
    mr = case.mr
    yield "As it is", case
    for _ in range(3):
        yield "Turned by up to 30° about each axis", case.placed(random_pose(rng, 30))
    for size in (0.7, 0.85, 1.1):
        scaled = case.placed(affine(size * np.eye(3), -size * case.chiasm_mm))
        yield f"At {size} of its size", replace(scaled, mr=on_grid(scaled.mr, head_grid(1, (170, 200, 160))))
    yield "Noise of 10% of white matter", replace(case, mr=noisy(mr, 0.1 * case.white, rng))
    yield "Shading of 30%", replace(case, mr=shaded(mr, 0.3, rng))
    yield "A slab of 90 mm", replace(case, mr=slab(mr, 2, case.chiasm_mm - (0, 0, 20), 90))
    for factor, direction in product((2, 3), range(3)):
        yield f"{factor} mm slices, in each plane", replace(case, mr=thickened(mr, direction, factor))
    yield "5 mm slices", replace(case, mr=thickened(mr, 2, 5))


def by_thickness(cases: Sequence[LabelledMr], factors: Sequence[int]) -> Iterator[tuple[str, LabelledMr]]:
    for factor, (place, case) in product(factors, enumerate(cases)):
        # Thick slices are put back on the thin grid, so that those beyond the limit are not refused.
        mr = on_grid(thickened(case.mr, 2 - place % 3, factor), case.mr.grid)
        yield f"{factor * case.mr.grid.spacing_mm[0]:.1f} mm", replace(case, mr=mr)


def organs_table(cases: Iterable[tuple[str, LabelledMr]], weights: Path | None) -> str:
    rows = []
    for name, group in _scores(cases, weights, ON_MR).items():
        errors_mm = [each.error_mm for each in group if each.error_mm is not None]
        organs = ([BRAINSTEM.name], [FREESURFER_BRAINSTEM], [structure.name for structure in HIPPOCAMPI])
        notes = Counter(note for each in group for note in {each.refusal, *each.doubts} if note)
        chiasm = f"{mean(errors_mm, 1)} ({max(errors_mm):.1f})" if errors_mm else "-"
        rows.append([name, len(group), chiasm, *(_agreement(group, names) for names in organs), _counted(notes)])
    header = [
        "Scan",
        "n",
        "Chiasm, mm (worst)",
        "Brainstem",
        "Against FreeSurfer's alone",
        "Hippocampi",
        "Doubts, refusals",
    ]
    return table(header, rows) + "\n\nOrgans give Dice / surface Dice at 1 mm / at 2 mm. An empty one counts as 0."


def with_masses(cases: Sequence[LabelledMr], rng: np.random.Generator) -> Iterator[tuple[str, LabelledMr]]:
    for is_ball, kind, case, lift_mm in product((False, True), KINDS, cases, LIFTS_MM):
        yield f"{'Ball' if is_ball else 'As in training'}, {kind}", with_sellar_mass(case, lift_mm, kind, is_ball, rng)


def masses_table(cases: Iterable[tuple[str, LabelledMr]], weights: Path | None) -> str:
    rows = []
    for name, scores in _scores(cases, weights, [CHIASM]).items():
        errors_mm = [each.error_mm for each in scores if each.error_mm is not None]
        near = sum(error_mm <= NEAR_MM for error_mm in errors_mm)
        counts = [len(scores), sum(each.sees_mass for each in scores), near, len(scores) - len(errors_mm)]
        wrong = [len(errors_mm) - near, sum(each.is_in_mass for each in scores)]
        rows.append([name, *counts, *wrong, mean(errors_mm, 1)])
    return table(["Mass", "n", "Mass seen", "Within 4 mm", "Withheld", "Farther", "In the mass", "Mean, mm"], rows)


def _scores(
    cases: Iterable[tuple[str, LabelledMr]], weights: Path | None, structures: Sequence[Structure]
) -> dict[str, list[MrScore]]:
    groups = defaultdict(list)
    for name, case in cases:
        groups[name].append(score(case, weights, [structure.name for structure in structures]))
    return groups


def _sequences_table(heads: Sequence[AtlasHead], weights: Path | None, rng: np.random.Generator) -> str:
    rows = []
    for sequence in OTHER_SEQUENCES:
        scores = [score(generated_case(head, rng, sequence, 2), weights, [CHIASM.name]) for head in [*heads] * 2]
        rows.append([sequence.upper(), len(scores), _counted(Counter(each.refusal or "taken" for each in scores))])
    return table(["Sequence", "n", "Answers"], rows)


def _registration_table(trials: Sequence[RegistrationTrial]) -> str:
    rows = []
    for pair in dict.fromkeys(trial.pair for trial in trials):
        own = [trial for trial in trials if trial.pair == pair]
        errors_mm = [trial.error_mm for trial in own if trial.error_mm is not None]
        error = f"{mean(errors_mm, 1)} ({max(errors_mm):.1f})" if errors_mm else "-"
        rows.append([pair, len(own), len(errors_mm), error, _counted(Counter(t.refusal for t in own if t.refusal))])
    return table(["Pair", "n", "Accepted", "Error, mm (worst)", "Refusals"], rows)


def _agreement(scores: Sequence[MrScore], names: Sequence[str]) -> str:
    values = [each.organs[name] for each, name in product(scores, names) if name in each.organs]
    return " / ".join(f"{value:.2f}" for value in np.mean(values, 0)) if values else "-"


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"`{name}` {count}" for name, count in sorted(counts.items())) or "none"
