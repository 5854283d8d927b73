"""What a report concludes, as plain words and figures. A signature stores them, so no later rule can change them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ctassist.nodule.guidelines.advice import Advice
from ctassist.nodule.guidelines.course_text import cautions, course
from ctassist.nodule.guidelines.exam_text import exam_category, impression, recommendation
from ctassist.nodule.guidelines.nodule_text import category_of, rule_line, size_band


@dataclass(frozen=True)
class NoduleConclusions:
    category: str = ""
    rule: str = ""
    """The guideline's row that applied, and what it gave."""
    size_band: str = ""
    brock_percent: float | None = None
    growth: str = ""
    """Its course over all rounds."""


@dataclass(frozen=True)
class Conclusions:
    """An exam's conclusions, in English and without the hints to the reader."""

    category: str = ""
    """With its modifier, such as '3S'."""
    recommendation: str = ""
    due: str = ""
    """The last day for the next scan, as 2026-01-31. Empty if none is dated."""
    leading: tuple[str, ...] = ()
    """The keys of the nodules that set the result."""
    impression: tuple[str, ...] = ()
    nodules: Mapping[str, NoduleConclusions] = field(default_factory=dict)


def conclude(advice: Advice) -> Conclusions:
    nodules = {}
    for key, nodule in advice.nodules.items():
        nodules[key] = NoduleConclusions(
            category=category_of(advice, key),
            rule=rule_line(advice, key),
            size_band=size_band(advice, key),
            brock_percent=None if nodule.brock is None else round(100 * nodule.brock, 1),
            growth=f"{course(nodule.timeline)} {cautions(nodule.timeline)}".strip(),
        )
    return Conclusions(
        category=exam_category(advice),
        recommendation=recommendation(advice),
        due=advice.due.latest.isoformat() if advice.due else "",
        leading=advice.leading if advice.setting else (),
        impression=tuple(impression(advice, with_hints=False)),
        nodules=nodules,
    )
