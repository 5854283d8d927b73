"""The British Thoracic Society's 2015 guideline. Its intervals count from the first round that measured the nodule."""

from dataclasses import replace

from ctassist.nodule.guidelines.brock import MAX_MM, brock
from ctassist.nodule.guidelines.change import GROWTH_MM, Change, doubling_days
from ctassist.nodule.guidelines.inputs import ExamInputs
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
from ctassist.nodule.guidelines.rounds import SOLID
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.nodule.measurement.size import Size

DIAMETER_STEPS, VOLUME_STEPS, SUBSOLID_STEPS = (5, 6, 8), (80, 300), (5,)
BY_DIAMETER = (Management.DISCHARGE, Management.CT_1_YEAR, Management.CT_3_MONTHS_AND_1_YEAR)
BY_VOLUME = (Management.DISCHARGE, Management.CT_3_MONTHS_AND_1_YEAR)
BROCK_STEP = 0.10
FAST_DOUBLING_DAYS, SLOW_DOUBLING_DAYS = 400, 600


def bts(nodule: Timeline, nodule_count: int, patient: ExamInputs) -> Proposal:
    """Proposes a nodule's next step."""
    if nodule.calcified_or_fat:
        return Proposal((Management.DISCHARGE,), Rule.BENIGN)
    risks = brock(nodule, nodule_count, patient), brock(nodule, 1, patient)
    return _solid(nodule, risks) if nodule.now.type == SOLID else _subsolid(nodule, risks)


def _solid(nodule: Timeline, risks: tuple[float | None, float | None]) -> Proposal:
    first = _solid_baseline(nodule, risks)
    certain: list[Proposal] = []
    possible: list[Proposal] = []
    for change in nodule.measured_changes:
        row = Proposal((), Rule.BY_DOUBLING_TIME, first.band, change=change)
        if change.solid_has_grown:
            certain.append(replace(row, outcomes=(Management.FAVOUR_RESECTION,), rule=Rule.SOLID_PART_GROWING))
        if change.doubling_days:
            by_volume = replace(row, outcomes=(_by_doubling_time(nodule, change, change.doubling_days),))
            (certain if change.has_volumetry else possible).append(by_volume)
        if not change.has_volumetry and change.growth_mm > GROWTH_MM:
            certain.append(
                replace(row, outcomes=(_by_diameter(nodule, change, *change.like_sizes),), rule=Rule.GROWING)
            )
        if change.most_growth_mm > GROWTH_MM:
            step = _by_diameter(nodule, change, *change.most_grown_sizes)
            possible.append(replace(row, outcomes=(step,), rule=Rule.MAY_HAVE_GROWN))
    return most_suspicious([*certain, _solid_unchanged(nodule, first)], possible)


def _solid_baseline(nodule: Timeline, risks: tuple[float | None, float | None]) -> Proposal:
    """Either measure sends a nodule to the risk model. Below that, volumetry is preferred where the slices allow it."""
    now = nodule.now
    if nodule.is_typical_juxtapleural:
        return Proposal((Management.DISCHARGE,), Rule.JUXTAPLEURAL)
    band, steps = Band.of(now.long_mm, DIAMETER_STEPS, Measure.LONG_AXIS), list(BY_DIAMETER)
    if now.long_mm > MAX_MM:
        return Proposal((Management.WORK_UP,), Rule.MASS, band)
    if not band.is_highest and now.has_volumetry:
        band, steps = Band.of(round(now.volume_mm3), VOLUME_STEPS, Measure.VOLUME), list(BY_VOLUME)
    if band.is_highest:
        return _by_brock(risks, Management.CT_3_MONTHS_AND_1_YEAR, Management.PET_THEN_HERDER, band)
    if steps[band.index] == Management.DISCHARGE and nodule.rounds[0].is_new:
        # A nodule that is known to be new is followed even under the size for discharge.
        return Proposal((Management.CT_1_YEAR,), Rule.NEW, band, notes=(ReaderNote.NOT_IN_TABLE,))
    return Proposal((steps[band.index],), Rule.NEW if now.is_new else Rule.BASELINE, band)


def _solid_unchanged(nodule: Timeline, first: Proposal) -> Proposal:
    """A year without growth ends the follow-up if both scans allow volumetry. By diameter it takes two."""
    days = nodule.followed_days
    if first.outcome in (Management.DISCHARGE, Management.WORK_UP) or not has_reached(days, 3):
        return first
    by_volume = [change for change in nodule.measured_changes if change.has_volumetry]
    if by_volume and has_reached(by_volume[0].days, 12):
        return Proposal((Management.DISCHARGE,), Rule.STABLE_BY_VOLUME, first.band, change=by_volume[0])
    step = Management.CT_1_YEAR
    if has_reached(days, 12):
        step = Management.DISCHARGE if has_reached(days, 24) else Management.CT_2_YEARS
    change = nodule.measured_changes[0]
    rule = Rule.STABLE_BY_VOLUME if change.has_volumetry else Rule.STABLE_BY_DIAMETER
    return Proposal((step,), rule, first.band, change=change)


def _by_doubling_time(nodule: Timeline, change: Change, days: float | None) -> Management:
    if days is not None and round(days) <= FAST_DOUBLING_DAYS:
        return Management.WORK_UP
    if not has_reached(nodule.followed_days, 12):
        return Management.CT_1_YEAR
    if change.has_volumetry and (days is None or round(days) > SLOW_DOUBLING_DAYS):
        return Management.CONSIDER_DISCHARGE
    return Management.YEARLY_CT_OR_BIOPSY


def _by_diameter(nodule: Timeline, change: Change, then: Size, now: Size) -> Management:
    """Goes by the doubling time of a ball with these diameters."""
    return _by_doubling_time(nodule, change, doubling_days(change.days, (now.mean_mm / then.mean_mm) ** 3))


def _subsolid(nodule: Timeline, risks: tuple[float | None, float | None]) -> Proposal:
    band = Band.of(nodule.now.long_mm, SUBSOLID_STEPS, Measure.LONG_AXIS)
    certain, possible = [], []
    for change in nodule.measured_changes:
        row = Proposal((Management.FAVOUR_RESECTION,), Rule.GROWING, band, change=change)
        if change.solid_has_grown:
            certain.append(replace(row, rule=Rule.SOLID_PART_GROWING))
        if change.doubling_days and change.growth_mm > GROWTH_MM:
            certain.append(row)
        if change.most_growth_mm > GROWTH_MM:
            possible.append(replace(row, rule=Rule.MAY_HAVE_GROWN))
        if change.suggests_growth and band.is_highest:
            rule = sign_of_growth(change)
            possible.append(replace(row, outcomes=(Management.SURVEILLANCE_BIOPSY_OR_RESECTION,), rule=rule))
    return most_suspicious([*certain, _subsolid_unchanged(nodule, risks, band)], possible)


def _subsolid_unchanged(nodule: Timeline, risks: tuple[float | None, float | None], band: Band) -> Proposal:
    if not band.is_highest or not has_reached(nodule.followed_days, 3):
        step = Management.CT_3_MONTHS if band.is_highest else Management.DISCHARGE
        return Proposal((step,), Rule.NEW if nodule.now.is_new else Rule.BASELINE, band)
    if has_reached(nodule.followed_days, 48):
        return Proposal((Management.DISCHARGE,), Rule.STABLE, band, change=nodule.measured_changes[0])
    if nodule.now.long_mm > MAX_MM:
        return Proposal((Management.SURVEILLANCE_BIOPSY_OR_RESECTION,), Rule.MASS, band)
    return _by_brock(risks, Management.CT_1_2_AND_4_YEARS, Management.SURVEILLANCE_BIOPSY_OR_RESECTION, band)


def _by_brock(risks: tuple[float | None, float | None], below: Management, above: Management, band: Band) -> Proposal:
    """`risks` are the nodule's among the others, and alone. Each further nodule lowers the model's risk."""
    risk, alone = risks
    if risk is None or alone is None:
        return Proposal((below, above), Rule.BY_BROCK, band, notes=(ReaderNote.NEEDS_BROCK,))
    step, step_alone = (above if round(each, 3) >= BROCK_STEP else below for each in (risk, alone))
    return Proposal((step,), Rule.BY_BROCK, band).or_else([step_alone], ReaderNote.BROCK_LOWERED_BY_COUNT)
