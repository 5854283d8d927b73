"""Whether the doubts and the figures behind them tell a poor contour from a good one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.optic.cases import Scores
from ctassist.optic import OpticContours
from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.structures import NERVE, OPTIC_CHIASM, PATHWAY

HEADER = [
    "Checks",
    "Flagged",
    "Flagged, of the worst third",
    "Dice if flagged",
    "Dice if not",
    "Confidence against Dice, r",
    "Agreement against Dice, r",
]


class ScoredContour(NamedTuple):
    contour: CheckedContour
    dice: float


def scored_pathway(found: OpticContours, scores: Scores) -> list[ScoredContour]:
    return [
        ScoredContour(found[structure.name], scores[structure].dice) for structure in PATHWAY if structure in scores
    ]


def checks_table(scored: Sequence[ScoredContour]) -> str:
    rows = []
    for name, organ in (("Nerves", NERVE), ("Chiasm", OPTIC_CHIASM)):
        contours = [each.contour for each in scored if each.contour.structure.organ is organ]
        dice = np.array([each.dice for each in scored if each.contour.structure.organ is organ])
        # The chiasm's standing mark tells no contour from another.
        flagged = np.array([bool(set(contour.doubts) - {"chiasm"}) for contour in contours], bool)
        worst = flagged[np.argsort(dice)[: len(dice) // 3]]
        by_flag = mean(dice[flagged].tolist()), mean(dice[~flagged].tolist())
        confidence = _correlation(dice, [contour.confidence for contour in contours])
        agreement = _correlation(dice, [contour.agreement for contour in contours])
        rows.append((name, share(flagged.tolist()), share(worst.tolist()), *by_flag, confidence, agreement))
    return table(HEADER, rows)


def _correlation(dice: np.ndarray, checks: Sequence[float | None]) -> str:
    return "-" if None in checks or len(dice) < 3 else f"{np.corrcoef(dice, np.array(checks))[0, 1]:.2f}"
