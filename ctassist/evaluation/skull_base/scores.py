"""How a contour of the brainstem or a cochlea agrees with an observer's."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from ctassist.datasets.skull_base import SkullBase
from ctassist.errors import InputError
from ctassist.optic.contour import contour_optic
from ctassist.optic.structures import SKULL_BASE, Structure
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.agreement import agreement

Found = dict[Structure, tuple[Mask, tuple[str, ...]]]
"""Each structure's mask and doubts."""


@dataclass(frozen=True)
class ObserverScore:
    patient: str
    structure: Structure
    observer: str
    dice: float
    surface_dice_1mm: float
    surface_dice_2mm: float
    centre_mm: float
    """How far apart the centres are. Like the next three, it is not a number if there is no contour."""
    volume_ratio: float
    top_mm: float
    """How much higher the contour ends. Not a number, too, if the scan cuts the observer's."""
    bottom_mm: float


def contoured(scan: Scan, weights: Path | None) -> Found:
    """Contours as a user does. A refusal leaves every structure empty, with its kind as the doubt."""
    try:
        found = contour_optic(scan, organs=[structure.name for structure in SKULL_BASE], weights=weights)
    except InputError as refusal:
        return dict.fromkeys(SKULL_BASE, (Mask.empty(), (refusal.kind,)))
    return {structure: (found[structure.name].mask, found[structure.name].doubts) for structure in SKULL_BASE}


def against_observers(case: SkullBase, found: Found) -> Iterator[ObserverScore]:
    for structure, drawn in case.contours.items():
        for observer, truth in drawn.items():
            yield ObserverScore(
                case.patient, structure, observer, *_figures(found[structure][0], truth, case.scan.grid)
            )


def between_observers(case: SkullBase) -> Iterator[ObserverScore]:
    for structure, drawn in case.contours.items():
        for one, other in combinations(drawn, 2):
            figures = _figures(drawn[one], drawn[other], case.scan.grid)
            yield ObserverScore(case.patient, structure, f"{one} and {other}", *figures)


def _figures(found: Mask, truth: Mask, grid: Grid) -> tuple[float, ...]:
    if not found.count:
        return 0.0, 0.0, 0.0, *[np.nan] * 4
    agreed = agreement(found, truth, grid)
    ours_mm, theirs_mm = grid.to_ras(found.indices), grid.to_ras(truth.indices)
    return (
        agreed.dice,
        agreed.surface_dice_1mm,
        agreed.surface_dice_2mm,
        float(np.linalg.norm(ours_mm.mean(0) - theirs_mm.mean(0))),
        1 + agreed.volume_bias,
        ours_mm[:, 2].max() - theirs_mm[:, 2].max() if truth.box[0].stop < grid.shape[0] else np.nan,
        ours_mm[:, 2].min() - theirs_mm[:, 2].min() if truth.box[0].start > 0 else np.nan,
    )
