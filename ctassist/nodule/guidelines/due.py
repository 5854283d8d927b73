"""When the next scan is due."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta

from ctassist.nodule.guidelines.inputs import Category
from ctassist.nodule.guidelines.proposal import Management, Outcome, has_reached

MONTHS_FROM_THIS_SCAN: dict[Outcome, int] = {
    Category.C1: 12,
    Category.C2: 12,
    Category.C3: 6,
    Category.C4A: 3,
    Management.CONSIDER_DISCHARGE: 12,
    Management.CT_EVERY_2_YEARS: 24,
    Management.YEARLY_CT_5_YEARS: 12,
    Management.YEARLY_CT_OR_BIOPSY: 12,
}
# Each of a step's scans, as its earliest and its latest month.
MONTHS_FROM_FIRST_SCAN: dict[Outcome, tuple[tuple[int, int], ...]] = {
    Management.CONSIDER_CT_2_AND_4_YEARS: ((24, 24), (48, 48)),
    Management.OPTIONAL_CT_12_MONTHS: ((12, 12),),
    Management.CONSIDER_CT_18_24: ((18, 24),),
    Management.CT_2_YEARS: ((24, 24),),
    Management.CT_18_24: ((18, 24),),
    Management.CT_1_YEAR: ((12, 12),),
    Management.CT_1_2_AND_4_YEARS: ((12, 12), (24, 24), (48, 48)),
    Management.CT_6_12_CONSIDER_18_24: ((6, 12),),
    Management.CT_6_12_THEN_18_24: ((6, 12),),
    Management.CT_6_12_THEN_TO_5_YEARS: ((6, 12),),
    Management.CT_3_6_CONSIDER_2_AND_4_YEARS: ((3, 6),),
    Management.CT_3_6_CONSIDER_18_24: ((3, 6),),
    Management.CT_3_6_THEN_18_24: ((3, 6),),
    Management.CT_3_6_THEN_MOST_SUSPICIOUS: ((3, 6),),
    Management.CT_3_6_THEN_BY_SOLID_PART: ((3, 6),),
    Management.CT_3_6_THEN_WORK_UP: ((3, 6),),
    Management.CT_3_MONTHS: ((3, 3),),
    Management.CT_3_MONTHS_AND_1_YEAR: ((3, 3),),
    Management.CT_3_MONTHS_PET_OR_SAMPLING: ((3, 3),),
}
OPTIONAL = (
    Management.CONSIDER_DISCHARGE,
    Management.CONSIDER_CT_2_AND_4_YEARS,
    Management.OPTIONAL_CT_12_MONTHS,
    Management.CONSIDER_CT_18_24,
)
ENDS_AT_5_YEARS = (Management.CT_EVERY_2_YEARS, Management.YEARLY_CT_5_YEARS)


@dataclass(frozen=True)
class Due:
    earliest: date
    latest: date
    is_optional: bool = False
    is_alternative: bool = False
    """A work-up may be chosen in its place."""
    for_nodule: str = ""
    """The name of the nodule that needs it, if that is not the one that leads the exam."""


def next_scan(outcome: Outcome, today: date, followed_days: float = 0) -> Due | None:
    """Dates the scan that an outcome asks for. None if it asks for none, or for a work-up."""
    first = today - timedelta(days=round(followed_days))
    if outcome in MONTHS_FROM_THIS_SCAN:
        day = months_after(today, MONTHS_FROM_THIS_SCAN[outcome])
        if outcome in ENDS_AT_5_YEARS:
            day = min(day, months_after(first, 60))
        return Due(day, day, outcome in OPTIONAL)
    for earliest, latest in MONTHS_FROM_FIRST_SCAN.get(outcome, ()):
        if not has_reached(followed_days, earliest):
            is_alternative = outcome == Management.CT_3_MONTHS_PET_OR_SAMPLING
            return Due(months_after(first, earliest), months_after(first, latest), outcome in OPTIONAL, is_alternative)
    return None


def months_after(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
