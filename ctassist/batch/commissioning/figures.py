"""How the report words a figure, and what it calls poor."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctassist.batch.commissioning.scored import CLICK, SEARCH, Result, Run, Score
from ctassist.optic.structures import EXPORTABLE

COLUMNS = {
    "dice": ("Dice", ".2f"),
    "surface_dice_1mm": ("Surface Dice, 1\N{NO-BREAK SPACE}mm", ".2f"),
    "surface_dice_2mm": ("Surface Dice, 2\N{NO-BREAK SPACE}mm", ".2f"),
    "hd95_mm": ("95% distance, mm", ".1f"),
    "added_path_mm": ("Added path, mm", ".0f"),
    "volume_bias": ("Volume bias", "+z.0%"),
}
"""Each figure's heading and format."""
GROUPS = {**{name: name for name in EXPORTABLE}, CLICK: "Clicked nodules", SEARCH: "Nodules sought"}
"""Their titles, in the report's order."""
POOR_DICE = {"eye": 0.85, "lens": 0.7, "brainstem": 0.8, "cochlea": 0.5, "hippocampus": 0.7}
"""By organ. A small one loses more Dice by the same error."""
OTHER_POOR_DICE, POOR_VOLUME_ERROR = 0.6, 0.3


class Listed(NamedTuple):
    """A score with its case's ID."""

    case: str
    score: Score


def by_group(run: Run) -> dict[str, list[Listed]]:
    """Gives the scores that have figures."""
    groups = defaultdict(list)
    for case in run.cases:
        for score in case.scores:
            if score.figures:
                groups[score.group].append(Listed(case.id, score))
    return {group: groups[group] for group in GROUPS if group in groups}


def poor_dice(group: str) -> float:
    return POOR_DICE.get(EXPORTABLE[group].organ.key, OTHER_POOR_DICE) if group in EXPORTABLE else OTHER_POOR_DICE


def is_poor(score: Score) -> bool:
    """A nodule's volume decides its category, so that counts too."""
    is_far_off = score.group == CLICK and abs(score.figures["volume_bias"]) > POOR_VOLUME_ERROR
    return is_far_off or score.merit < poor_dice(score.group)


def is_flagged(score: Score) -> bool:
    """Tells whether a reader was warned. A missing contour is its own warning."""
    return bool(score.doubts) or score.result is not Result.GIVEN


def worded(figure: str, value: float) -> str:
    return "∞" if math.isinf(value) else format(value, COLUMNS[figure][1])


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" if hits else "-"


def named(cases: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(cases))
