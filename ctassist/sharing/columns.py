"""The cells of a results table that may be passed on: numbers, and words of CTAssist's own.

A column that is not listed here is left out, so a new one is private until someone decides otherwise.
"""

import math
import re
from collections.abc import Collection, Mapping

from ctassist.batch.jobs import scores
from ctassist.io.table import Row
from ctassist.nodule.guidelines import Category, ChangeCaution, Verdict
from ctassist.nodule.lungs import Side
from ctassist.nodule.measurement.appearance import NoduleType
from ctassist.nodule.measurement.hints import Hint
from ctassist.nodule.review.finding import BenignFeature, Lobe
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.optic.doubts import OPTIC_DOUBTS
from ctassist.optic.export.table import WITHHELD
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import EXPORTABLE
from ctassist.scan.section import PLANES

FIGURES = {
    *("volume_mm3", "long_axis_mm", "short_axis_mm", "mean_diameter_mm", "off_axial_long_axis_mm", "solid_part_mm"),
    *("mean_hu", "min_hu", "max_hu", "brock_percent"),
    *("volume_low_mm3", "volume_high_mm3", "diameter_low_mm", "diameter_high_mm"),
    *(f"{point}_{axis}_mm" for point in ("centre", "click") for axis in "ras"),
    *("prior_mean_diameter_mm", "prior_volume_mm3", "interval_days", "doubling_days", "rounds"),
    *("diameter_change_mm", "volume_change_percent", "solid_part_change_mm", "amendment"),
    *("unreviewed_candidates", "candidate_score", "candidate_size_mm"),
    *("longest_gap_before_repair_mm", "longest_open_gap_mm", "modelled_mm", "confidence", "agreement"),
    *scores.COLUMNS,
}
CATEGORIES = {f"{category}{modifier}" for category in Category for modifier in ("", "S")}
WORDS: Mapping[str, Collection[str]] = {
    "outcome": {"done", "incomplete", "refused", "failed"},
    "status": {"draft", "reviewed", "unreviewed", "candidate", WITHHELD},
    "drawn_from": set(Origin),
    "side": set(Side),
    "lobe": set(Lobe),
    "suggested_lobe": set(Lobe),
    "other_lobe": set(Lobe),
    "hints": set(Hint),
    "outline_checked": {"yes", "no"},
    "type": set(NoduleType),
    "suggested_type": set(NoduleType),
    "marked_as": set(BenignFeature),
    "off_axial_plane": set(PLANES),
    "mean_diameter_plane": set(PLANES),
    "doubts": {*NODULE_DOUBTS, *OPTIC_DOUBTS},
    "edited": {"yes", "no"},
    "grounds_changed": {"yes"},
    "category": CATEGORIES,
    "exam_category": CATEGORIES,
    "comparison": {"proposed", "matched", "new", "resolved", "outside-prior", "outside-current"},
    "change": {*Verdict, *ChangeCaution},
}
OWN_NAME = re.compile(r"(?:(?:Prior )?Nodule|Candidate|Click) [1-9]\d{0,2}")


def safe_row(row: Row, names: Mapping[str, str]) -> Row:
    """Keeps a row's figures and fixed words. `names` gives the name that each mask has in the copy."""
    safe: dict[str, str | float | None] = {}
    for column, cell in row.items():
        if column in FIGURES:
            safe[column] = cell if isinstance(cell, int | float) and math.isfinite(cell) else None
        elif column in WORDS:
            safe[column] = " ".join(word for word in str(cell or "").split() if word in WORDS[column])
        elif column == "name":
            safe[column] = _safe_name(str(cell or ""), names)
        elif column == "weights":
            safe[column] = weights_hashes(str(cell or ""))
    return safe


def weights_hashes(text: str) -> str:
    """Names weights by their hashes alone, since anyone may have named their file."""
    return "; ".join(re.findall(r" ([0-9a-f]{12})(?=;|$)", text))


def _safe_name(name: str, names: Mapping[str, str]) -> str:
    if name in names:
        return names[name]
    if OWN_NAME.fullmatch(name) or name in EXPORTABLE:
        return name
    return "Prior nodule" if name.startswith("Prior ") else ""
