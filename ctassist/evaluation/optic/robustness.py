"""How the contours hold on other scanners and poses, and whether scans without orbits are refused."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ctassist.datasets import samples
from ctassist.datasets.heads import Head
from ctassist.datasets.slices import load_slices
from ctassist.errors import InputError
from ctassist.evaluation.markdown import share, table
from ctassist.evaluation.optic import variations
from ctassist.evaluation.optic.cases import ContouredHead, is_one_piece, means, score_labels
from ctassist.evaluation.optic.checks import ScoredContour, checks_table, scored_pathway
from ctassist.evaluation.varied import Varied
from ctassist.optic import OpticContours, contour_optic
from ctassist.optic.structures import CHIASM, LEFT, PATHWAY, RIGHT
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES

BELOW_ORBITS_MM = 15.0
HEADER = [
    "Variation",
    "Dice, left / right / chiasm",
    "ASSD, mm",
    "Worst chiasm",
    "One piece",
    "Nerves flagged",
    "Dice of the labels after the same resampling",
]


def robustness_tables(data: Path, cases: list[ContouredHead]) -> list[str]:
    trunks, ways = _trunks(data), dict(variations.VARIATIONS)
    if trunks:
        ways["Stitched to a trunk"] = lambda head: variations.stitched(head, list(trunks.values()))
    rows, scored = [], []
    for name, vary in ways.items():
        row, own = _variation(name, vary, cases)
        rows.append(row)
        scored += own

    refused = defaultdict(list)
    for case in cases:
        short = variations.cut_below_orbits(case.head, BELOW_ORBITS_MM)
        name = f"Head that stops {BELOW_ORBITS_MM:g} mm below the nerves"
        refused[name].append(_contour(short, case.weights) is None)
    for weights in {case.weights for case in cases}:
        for name, scan in trunks.items():
            refused[f"{name}, by each fold"].append(_contour(scan, weights) is None)
    refusals = [(name, share(flags)) for name, flags in refused.items()]
    return [table(HEADER, rows), checks_table(scored), table(["Scan without orbits", "Refused"], refusals)]


def _variation(
    name: str, vary: Callable[[Head], Varied], cases: list[ContouredHead]
) -> tuple[list[str], list[ScoredContour]]:
    """Contours each varied head, and scores it back on its own grid. A refusal scores 0."""
    scores, ceilings, scored, whole, flagged = [], [], [], 0, 0
    for case in cases:
        head, varied = case.head, vary(case.head)
        found = _contour(varied.scan, case.weights)
        labels = np.zeros(varied.scan.grid.shape, np.uint8)
        if found is not None:
            whole += is_one_piece(found)
            flagged += sum(bool(found[nerve.name].doubts) for nerve in (LEFT, RIGHT))
            for structure in PATHWAY:
                mask = found[structure.name].mask
                labels[mask.box][mask.voxels] = structure.label
        scores.append(score_labels(varied.labels_on(labels, head.scan.grid), head))
        scored += scored_pathway(found, scores[-1]) if found is not None else []
        there = varied.labels_from(np.where(head.labels <= CHIASM.label, head.labels, 0), head.scan.grid)
        ceilings.append(score_labels(varied.labels_on(there, head.scan.grid), head))
    chiasms = [each[CHIASM].dice for each in scores if CHIASM in each]
    figures = [means(scores, "dice", ".3f"), means(scores, "assd_mm", ".2f"), f"{min(chiasms):.2f}" if chiasms else "-"]
    counts = [f"{whole} of {len(cases)}", f"{flagged} of {2 * len(cases)}"]
    return [name, *figures, *counts, means(ceilings, "dice", ".2f")], scored


def _trunks(data: Path) -> dict[str, Scan]:
    """Returns scans without orbits, from the top down. A site's converted heads come without them."""
    if not (data / samples.CHEST_ARCHIVE).is_file():
        return {}
    return {"Chest": samples.read_series(data / samples.CHEST_ARCHIVE), "Abdomen and pelvis": _abdomen(data)}


def _abdomen(data: Path) -> Scan:
    """Single slices, each repeated to 25 mm, stand in for an abdomen and a pelvis."""
    lower = [stack for stack in load_slices(data, "test") if stack.region in ("abdomen", "pelvis")]
    lower.sort(key=lambda stack: stack.region, reverse=True)
    hu = np.repeat([stack.hu[0] for stack in lower], 5, axis=0)
    return Scan(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES * [[5], [0.75], [0.75]]))


def _contour(scan: Scan, weights: Path) -> OpticContours | None:
    try:
        return contour_optic(scan, organs="pathway,eyes,lenses", weights=weights)
    except InputError:
        return None
