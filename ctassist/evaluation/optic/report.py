"""`ctassist evaluate optic`: each patient is scored by the fold that left it out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.datasets.heads import Head, load_heads, load_shapes
from ctassist.errors import InputError
from ctassist.evaluation.markdown import mean, table
from ctassist.evaluation.optic import variations
from ctassist.evaluation.optic.atlas import atlas_labels
from ctassist.evaluation.optic.cases import ContouredHead, Scores, is_one_piece, means, score, score_labels
from ctassist.evaluation.optic.checks import checks_table, scored_pathway
from ctassist.evaluation.optic.hard_cases import hard_case_tables
from ctassist.evaluation.optic.robustness import robustness_tables
from ctassist.io.picture import caption, write_picture
from ctassist.optic import contour_optic
from ctassist.optic.contouring.model import load_model
from ctassist.optic.export.picture import optic_tiles
from ctassist.optic.review.prv import grow
from ctassist.optic.structures import (
    CHIASM,
    LEFT,
    LEFT_EYE,
    LEFT_LENS,
    ORBITAL,
    PATHWAY,
    RIGHT,
    RIGHT_EYE,
    RIGHT_LENS,
)
from ctassist.scan import Mask

PRV_MM = 3.0
COLUMNS = ["Dice, left / right / chiasm", "ASSD, mm", "HD95, mm", "Volume bias"]
EYES, LENSES = (LEFT_EYE, RIGHT_EYE), (LEFT_LENS, RIGHT_LENS)


def evaluate_optic(data: Path, folds: Sequence[Path], with_atlas: bool, output: Path | None) -> str:
    """Returns the report as Markdown, and writes a picture of every case into `output`."""
    rng = np.random.default_rng(0)
    heads = [variations.recropped(head, rng) for head in load_heads(data) if head.fold is not None]
    cases = held_out_cases(heads, folds)
    if not cases:
        raise InputError("nobody_left_out")
    groups = {
        f"CTAssist, {len(cases)} patients": [case.scores for case in cases],
        "CTAssist, original labels": [case.scores for case in cases if case.head.original_labels],
    }
    if all(len(load_model(case.weights).contourers) > 1 for case in cases):
        groups["DSRF alone"] = [case.scores for case in held_out_cases(heads, folds, dsrf_only=True)]
    if with_atlas and len({head.fold for head in heads}) > 1:
        groups["Multi-atlas registration"] = [_atlas_scores(case.head, heads) for case in cases]
    if output:
        _write_gallery(output / "cases.png", cases)
    checks = checks_table([each for case in cases for each in scored_pathway(case.found, case.scores)])
    parts = [_summary(groups), _by_organ(cases), _per_case(cases), _eyes(cases), checks, _second_observers(data, cases)]
    seen = sum(case.head.id in load_model(case.weights).finder_patients for case in cases)
    parts.append(f"The orbit finder was trained on {seen} of these {len(cases)} patients.")
    seen = sum(case.head.id in load_model(case.weights).disease_patients for case in cases)
    parts.append(f"The networks for diseases were trained on {seen} of them.")
    return "\n\n".join([*parts, *hard_case_tables(cases), *robustness_tables(data, cases)])


def held_out_cases(heads: list[Head], folds: Sequence[Path], dsrf_only: bool = False) -> list[ContouredHead]:
    """Contours each head with the first of the folds whose contouring network has not seen it."""
    cases = []
    for head in heads:
        unseen_by = [fold for fold in folds if head.id not in load_model(fold).patients]
        if not unseen_by:
            continue
        found, scores = (
            contour_optic(head.scan, organs="pathway,eyes,lenses", weights=unseen_by[0], dsrf_only=dsrf_only),
            {},
        )
        for structure in ORBITAL:
            if head.mask(structure).count:
                scores[structure] = score(found[structure.name].mask, head.mask(structure), head.scan.grid)
        cases.append(ContouredHead(head, unseen_by[0], found, scores))
    return cases


def _atlas_scores(head: Head, heads: list[Head]) -> Scores:
    return score_labels(atlas_labels(head, [other for other in heads if other.fold != head.fold]), head)


def _cells(scores: list[Scores], dice_style: str) -> list[str]:
    styles = {"dice": dice_style, "assd_mm": ".2f", "hd95_mm": ".1f", "volume_bias": "+.0%"}
    return [means(scores, figure, style) for figure, style in styles.items()]


def _summary(groups: dict[str, list[Scores]]) -> str:
    rows = []
    for name, scores in groups.items():
        if scores:
            errors_mm = [abs(each[CHIASM].too_high_mm) for each in scores if CHIASM in each]
            rows.append((name, *_cells(scores, ".3f"), mean(errors_mm, 1)))
    return table(["Mean", *COLUMNS, "Chiasm height error, mm"], rows)


def _by_organ(cases: list[ContouredHead]) -> str:
    rows = []
    for name, structures in {"Nerves": (LEFT, RIGHT), "Chiasm": (CHIASM,), "Eyes": EYES, "Lenses": LENSES}.items():
        scores = [case.scores[each] for case in cases for each in structures if each in case.scores]
        figures = ("dice", "surface_dice_1mm", "surface_dice_2mm")
        cells = [mean([getattr(each, key) for each in scores], 3) for key in figures]
        rows.append([name, str(len(scores)), *cells, mean([each.added_path_mm for each in scores], 0)])
    return table(["Organ", "Contours", "Dice", "Surface Dice, 1 mm", "2 mm", "Added path, mm"], rows)


def _per_case(cases: list[ContouredHead]) -> str:
    rows = []
    for case in cases:
        modelled = " / ".join(f"{sum(case.found[nerve.name].gaps_mm):.0f}" for nerve in (LEFT, RIGHT))
        whole = "yes" if is_one_piece(case.found) else "no"
        too_high = means([case.scores], "too_high_mm", "+.1f", [CHIASM])
        rows.append((case.head.id, *_cells([case.scores], ".2f"), too_high, modelled, whole))
    return table(["Patient", *COLUMNS, "Chiasm too high, mm", "Modelled nerve, mm", "One piece"], rows)


def _eyes(cases: list[ContouredHead]) -> str:
    groups = {case.head.id: [case.scores] for case in cases if {"eye", "lens"} <= case.head.organs}
    if not groups:
        return "No patient has contours of the eyes and lenses."
    groups["Mean"] = [scores for (scores,) in groups.values()]
    rows = []
    for name, scores in groups.items():
        dice = [means(scores, "dice", ".3f", pair) for pair in (EYES, LENSES)]
        rows.append([name, *dice, *(means(scores, "volume_bias", "+.0%", pair) for pair in (EYES, LENSES))])
    return table(
        ["Patient", "Eyes' Dice, left / right", "Lenses' Dice", "Eyes' volume bias", "Lenses' volume bias"], rows
    )


def _second_observers(data: Path, cases: list[ContouredHead]) -> str:
    by_patient, covered = {case.head.id: case for case in cases}, []
    for opinion in load_shapes(data, "second_opinions"):
        if opinion.patient not in by_patient:
            continue
        case = by_patient[opinion.patient]
        grid = case.head.scan.grid
        start = np.rint(grid.to_index(opinion.grid.origin_mm)).astype(int)
        for nerve in (LEFT, RIGHT):
            theirs = Mask.of(opinion.labels == nerve.label, tuple(start))
            covered.append(theirs.shared_with(grow(case.found[nerve.name].mask, grid, PRV_MM)) / theirs.count)
    result = f"mean {np.mean(covered):.1%}, least {min(covered):.1%}" if covered else "none"
    return f"Second observers' nerves inside our {PRV_MM:g} mm PRV ({len(covered)} nerves): {result}."


def _write_gallery(path: Path, cases: list[ContouredHead]) -> None:
    """Writes a row of slices for each case, the worst first."""
    rows = []
    for case in sorted(cases, key=lambda case: np.mean([case.scores[s].dice for s in PATHWAY if s in case.scores])):
        tiles = optic_tiles(case.found, [case.head.mask(structure) for structure in case.scores])
        text = f"{case.head.id}: Dice {means([case.scores], 'dice', '.2f')}. Red: the experts' contours."
        rows += [caption([text], tiles.shape[1]), tiles]
    write_picture(path, np.vstack(rows))
