"""The Fleischner Society's 2017 guideline, for incidental nodules."""

from collections.abc import Iterator
from dataclasses import replace

from ctassist.nodule.guidelines.inputs import Form, Risk
from ctassist.nodule.guidelines.proposal import (
    Band,
    Management,
    Measure,
    Proposal,
    ReaderNote,
    Rule,
    has_reached,
    most_suspicious,
    sign_of_growth,
)
from ctassist.nodule.guidelines.rounds import GROUND_GLASS, PART_SOLID, SOLID
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.nodule.measurement.size import rounded

MIN_AGE = 35
GROWTH_MM = 2
# Sizes are whole mm, so "over 8 mm" starts at 9.
SOLID_STEPS, SUBSOLID_STEPS = (6, 9), (6,)
SMALL_SOLID = {Risk.LOW: Management.NO_FOLLOW_UP, Risk.HIGH: Management.OPTIONAL_CT_12_MONTHS}
SINGLE_SOLID = {Risk.LOW: Management.CT_6_12_CONSIDER_18_24, Risk.HIGH: Management.CT_6_12_THEN_18_24}
MULTIPLE_SOLID = {Risk.LOW: Management.CT_3_6_CONSIDER_18_24, Risk.HIGH: Management.CT_3_6_THEN_18_24}
LAST_SOLID = {Risk.LOW: Management.CONSIDER_CT_18_24, Risk.HIGH: Management.CT_18_24}
GROWN = {
    SOLID: Management.WORK_UP,
    PART_SOLID: Management.PET_BIOPSY_OR_EXCISION,
    GROUND_GLASS: Management.CONSIDER_RESECTION,
}
CYSTS = (Form.THICK_WALLED_CYST, Form.MULTILOCULAR_CYST)


def fleischner(nodule: Timeline, is_multiple: bool, risk: Risk) -> Proposal:
    """Proposes a nodule's follow-up. Solid and subsolid nodules are counted apart for `is_multiple`."""
    if nodule.calcified_or_fat:
        return Proposal((Management.NO_FOLLOW_UP,), Rule.BENIGN)
    changes = nodule.measured_changes
    unchanged = _unchanged(nodule, is_multiple, risk, nodule.followed_days)
    afresh = _unchanged(nodule, is_multiple, risk, 0)
    possible = [
        replace(afresh, rule=sign_of_growth(change), change=change) for change in changes if change.suggests_growth
    ]
    possible += [
        replace(afresh, outcomes=(GROWN[nodule.now.type],), rule=Rule.MAY_HAVE_GROWN, change=change)
        for change in changes
        if change.most_growth_mm >= GROWTH_MM
    ]
    return most_suspicious([*_grown(nodule), replace(unchanged, change=changes[0] if changes else None)], possible)


def _grown(nodule: Timeline) -> Iterator[Proposal]:
    step = GROWN[nodule.now.type]
    row = _row(nodule, step, Rule.GROWING)
    if nodule.now.type == SOLID:
        row = row.noting(ReaderNote.NOT_IN_TABLE)
    for change in nodule.measured_changes:
        if change.solid_is_new or change.solid_growth_mm >= GROWTH_MM:
            yield replace(row, rule=Rule.SOLID_PART_GROWING, change=change)
        if change.growth_mm >= GROWTH_MM:
            yield replace(row, change=change)


def _unchanged(nodule: Timeline, is_multiple: bool, risk: Risk, days: float) -> Proposal:
    """Gives what is left of the follow-up after `days` without growth.

    The most suspicious nodule guides, so one of several gets at least what it would get alone.
    """
    if nodule.is_typical_juxtapleural:
        return Proposal((Management.NO_FOLLOW_UP,), Rule.JUXTAPLEURAL)
    if nodule.now.type == SOLID:
        alone = _solid(nodule, risk, days)
        as_one_of_several = _row(nodule, (SMALL_SOLID if _is_small(nodule) else MULTIPLE_SOLID)[risk], Rule.MULTIPLE)
    else:
        alone = _subsolid(nodule, is_multiple, days)
        step = Management.CT_3_6_CONSIDER_2_AND_4_YEARS if _is_small(nodule) else Management.CT_3_6_THEN_MOST_SUSPICIOUS
        as_one_of_several = _row(nodule, step, Rule.MULTIPLE)
    if not is_multiple:
        return alone
    if alone.rule == Rule.SINGLE:
        alone = replace(alone, rule=Rule.MOST_SUSPICIOUS)
    return alone if has_reached(days, 3) else most_suspicious([as_one_of_several, alone])


def _solid(nodule: Timeline, risk: Risk, days: float) -> Proposal:
    complete = _row(nodule, Management.FOLLOW_UP_COMPLETE, Rule.STABLE)
    if _is_small(nodule):
        return complete if risk == Risk.HIGH and has_reached(days, 12) else _row(nodule, SMALL_SOLID[risk], Rule.SINGLE)
    last = _row(nodule, LAST_SOLID[risk], Rule.STABLE)
    if not _band(nodule).is_highest:
        if has_reached(days, 18):
            return complete
        return last if has_reached(days, 6) else _row(nodule, SINGLE_SOLID[risk], Rule.SINGLE)
    if has_reached(days, 24):
        return complete
    if has_reached(days, 3):
        # The table says nothing of a large nodule after its first stable scan.
        next_scan = Management.CT_18_24 if has_reached(days, 6) else Management.CT_6_12_THEN_18_24
        return replace(last, outcomes=(next_scan,)).or_else(
            [Management.CT_3_MONTHS_PET_OR_SAMPLING], ReaderNote.NOT_IN_TABLE
        )
    return _row(nodule, Management.CT_3_MONTHS_PET_OR_SAMPLING, Rule.SINGLE)


def _subsolid(nodule: Timeline, is_multiple: bool, days: float) -> Proposal:
    complete = _row(nodule, Management.FOLLOW_UP_COMPLETE, Rule.STABLE)
    if _is_small(nodule):
        if not (nodule.inputs.spiculated or is_multiple):
            return _row(nodule, Management.NO_FOLLOW_UP, Rule.SINGLE)
        rule = Rule.SUSPICIOUS_SHAPE if nodule.inputs.spiculated else Rule.MULTIPLE
        return complete if has_reached(days, 48) else _row(nodule, Management.CONSIDER_CT_2_AND_4_YEARS, rule)
    solid_band = _solid_band(nodule)
    if solid_band and solid_band.low:
        return _with_large_solid_part(nodule, solid_band, days)
    if has_reached(days, 60):
        return complete
    if solid_band:
        if has_reached(days, 3):
            return _row(nodule, Management.YEARLY_CT_5_YEARS, Rule.PERSISTENT)
        return _row(nodule, Management.CT_3_6_THEN_BY_SOLID_PART, Rule.SINGLE)
    if has_reached(days, 6):
        return _row(nodule, Management.CT_EVERY_2_YEARS, Rule.PERSISTENT)
    return _row(nodule, Management.CT_6_12_THEN_TO_5_YEARS, Rule.SINGLE)


def _with_large_solid_part(nodule: Timeline, solid_band: Band, days: float) -> Proposal:
    """Recommendation 4, for a solid part of 6 mm or more."""
    if solid_band.is_highest:
        return _row(nodule, Management.PET_BIOPSY_OR_EXCISION, Rule.LARGE_SOLID_PART)
    if nodule.inputs.spiculated or nodule.inputs.form in CYSTS:
        return _row(nodule, Management.PET_BIOPSY_OR_EXCISION, Rule.SUSPICIOUS_SHAPE)
    if has_reached(days, 3):
        return _row(nodule, Management.PET_BIOPSY_OR_EXCISION, Rule.PERSISTENT)
    return _row(nodule, Management.CT_3_6_THEN_WORK_UP, Rule.SINGLE)


def _row(nodule: Timeline, step: Management, rule: Rule) -> Proposal:
    return Proposal((step,), rule, _band(nodule), _solid_band(nodule))


def _band(nodule: Timeline) -> Band:
    return _whole_mm_band(nodule.now.mean_diameter_mm, SOLID_STEPS if nodule.now.type == SOLID else SUBSOLID_STEPS)


def _solid_band(nodule: Timeline) -> Band | None:
    if nodule.now.type != PART_SOLID:
        return None
    return _whole_mm_band(nodule.now.solid_long_mm, SOLID_STEPS, Measure.LONG_AXIS)


def _whole_mm_band(mm: float, steps: tuple[int, ...], measure: Measure = Measure.MEAN_DIAMETER) -> Band:
    """Finds the band by the nearest whole mm, and keeps the size as the report prints it."""
    return replace(Band.of(rounded(mm, 0), steps, measure), size=mm)


def _is_small(nodule: Timeline) -> bool:
    return _band(nodule).low is None
