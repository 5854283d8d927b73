"""Lung-RADS v2022, for screening."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from ctassist.nodule.guidelines.change import GROWTH_MM, Change
from ctassist.nodule.guidelines.inputs import Category, Form
from ctassist.nodule.guidelines.proposal import (
    Band,
    Proposal,
    ReaderNote,
    Rule,
    has_reached,
    highest,
    in_order,
    most_suspicious,
    sign_of_growth,
)
from ctassist.nodule.guidelines.rounds import GROUND_GLASS, PART_SOLID, SOLID, Round
from ctassist.nodule.guidelines.timeline import Timeline
from ctassist.nodule.measurement.size import rounded

Row = tuple[tuple[int, ...], tuple[Category, ...]]
"""The steps in mean diameter, and the category of each band."""

C0, C1, C2, C3, C4A, C4B, C4X = (Category(name) for name in ("0", "1", "2", "3", "4A", "4B", "4X"))
SOLID_BASELINE = (6, 8, 15), (C2, C3, C4A, C4B)
SOLID_NEW = (4, 6, 8), (C2, C3, C4A, C4B)
SOLID_GROWING = (8,), (C4A, C4B)
SOLID_PART_BASELINE = (6, 8), (C3, C4A, C4B)
SOLID_PART_NEW_OR_GROWING = (4,), (C4A, C4B)
GROUND_GLASS_BASELINE = (30,), (C2, C3)
BENIGN_FORMS = (Form.SUBSEGMENTAL_AIRWAY, Form.AIRWAY_SECRETIONS)
PART_SOLID_STEP_MM = 6
YEAR_DAYS = 366
SLOW_STEP_MM = 0.5
"""Slow growth shows at least this much both before and after some round in between."""
STEPS_DOWN = {C3: (6, C2), C4A: (3, C3)}
"""After how many stable months a category becomes which."""


@dataclass(frozen=True)
class PriorCategory:
    """The category with which a nodule comes to an exam."""

    category: Category
    since_day: float
    is_inferred: bool = False

    @property
    def notes(self) -> tuple[ReaderNote, ...]:
        return (ReaderNote.PRIOR_CATEGORY_INFERRED,) if self.is_inferred else ()


def lung_rads(nodule: Timeline) -> Proposal:
    """Proposes a nodule's category. 0, 4X and S are the reader's to add."""
    proposal = _propose(nodule, prior_of(nodule))
    if {C3, C4A, C4B} & set(proposal.outcomes):
        if nodule.inputs.spiculated:
            return proposal.noting(ReaderNote.CONSIDER_4X)
        if nodule.now.type == GROUND_GLASS and any(map(_doubled_in_a_year, nodule.measured_changes)):
            return proposal.noting(ReaderNote.DOUBLED_CONSIDER_4X)
    return proposal


def prior_of(nodule: Timeline) -> PriorCategory | None:
    """Follows the category through the earlier rounds. One that lacks it gets the highest that it could have had."""
    prior = None
    for count, then in enumerate(nodule.rounds[:-1], 1):
        given = [each for each in (then.category, then.exam_category) if each not in (None, C0)]
        if count == len(nodule.rounds) - 1 and nodule.inputs.prior_category not in (None, C0):
            given = [nodule.inputs.prior_category]
        if given:
            category = highest(*filter(None, given))
        elif then.whole:
            category = _propose(nodule.with_rounds(*nodule.rounds[:count]), prior).outcomes[-1]
        else:
            continue
        since_day = prior.since_day if prior and prior.category == category else then.day
        prior = PriorCategory(Category(category), since_day, is_inferred=not given)
    return prior


def _propose(nodule: Timeline, prior: PriorCategory | None) -> Proposal:
    stays = []
    if prior and prior.category in (C4B, C4X):
        stays = [
            Proposal((prior.category,), Rule.PRIOR_CATEGORY_STAYS, notes=prior.notes, prior_category=prior.category)
        ]
    if nodule.calcified_or_fat:
        return Proposal((C1,), Rule.BENIGN).or_else((row.outcomes[0] for row in stays), ReaderNote.PRIOR_CATEGORY_KEPT)
    if prior is None or not nodule.measured_changes:
        return most_suspicious([_new(nodule) if nodule.now.is_new else _baseline(nodule), *stays])
    stays = [replace(row, band=_baseline(nodule).band) for row in stays]
    growing = [_keeping(prior, row) for row in _growing(nodule)]
    possible = [_keeping(prior, row) for row in _possibly_growing(nodule)]
    return most_suspicious([*growing, *stays, _unchanged(nodule, prior)], possible)


def _baseline(nodule: Timeline) -> Proposal:
    now, form = nodule.now, nodule.inputs.form
    if form:
        return Proposal((C2 if form in BENIGN_FORMS else C4A,), Rule.BASELINE)
    if nodule.is_typical_juxtapleural:
        return Proposal((C2,), Rule.JUXTAPLEURAL)
    if now.type != PART_SOLID:
        return _by_size(now, SOLID_BASELINE if now.type == SOLID else GROUND_GLASS_BASELINE, Rule.BASELINE)
    proposal = _by_solid_part(now, SOLID_PART_BASELINE, Rule.BASELINE)
    return replace(proposal, outcomes=(C2,)) if now.mean_diameter_mm < PART_SOLID_STEP_MM else proposal


def _new(nodule: Timeline) -> Proposal:
    now, baseline = nodule.now, _baseline(nodule)
    if baseline.rule == Rule.JUXTAPLEURAL:
        return baseline
    if nodule.inputs.form or now.type == GROUND_GLASS:
        others = [C4B] if nodule.inputs.form == Form.CENTRAL_AIRWAY else []
        return replace(baseline, rule=Rule.NEW).or_else(others, ReaderNote.SOURCES_DIFFER)
    if now.type == SOLID:
        return _by_size(now, SOLID_NEW, Rule.NEW)
    proposal = _by_solid_part(now, SOLID_PART_NEW_OR_GROWING, Rule.NEW)
    if now.mean_diameter_mm < PART_SOLID_STEP_MM and proposal.outcome == C4A:
        return replace(proposal, outcomes=(C3,))
    return proposal.or_else([highest(C3, *baseline.outcomes)], ReaderNote.SOURCES_DIFFER)


def _growing(nodule: Timeline) -> Iterator[Proposal]:
    """Yields a row for each earlier round since which it has grown. Over more than a year, growth counts per year."""
    for change in nodule.measured_changes:
        years = max(change.days / YEAR_DAYS, 1)
        if change.solid_is_new or rounded(change.solid_growth_mm / years) > GROWTH_MM:
            yield _solid_part_grown(nodule, change)
        if rounded(change.growth_mm / years) > GROWTH_MM:
            yield _grown(nodule, change)
    if nodule.now.type != GROUND_GLASS and not nodule.inputs.form:
        yield from _slowly_growing(nodule)


def _slowly_growing(nodule: Timeline) -> Iterator[Proposal]:
    """Note 8: growth over several screens may be 4B, though no one year shows enough of it."""
    for first, second in combinations(nodule.measured_changes, 2):
        if first.days <= YEAR_DAYS:
            continue
        before = Change(first.before, second.before)
        rows = []
        if first.solid_growth_mm > GROWTH_MM and min(before.solid_growth_mm, second.solid_growth_mm) >= SLOW_STEP_MM:
            rows.append(replace(_solid_part_grown(nodule, first), rule=Rule.SOLID_PART_SLOW_GROWTH))
        if first.growth_mm > GROWTH_MM and min(before.growth_mm, second.growth_mm) >= SLOW_STEP_MM:
            rows.append(replace(_grown(nodule, first), rule=Rule.SLOW_GROWTH))
        for row in rows:
            yield row.or_else([C4B], ReaderNote.SLOW_GROWTH_MAY_BE_4B)


def _possibly_growing(nodule: Timeline) -> Iterator[Proposal]:
    """Yields what it would get if it had grown, wherever anything says so."""
    for change in nodule.measured_changes:
        if change.solid_growth_mm > GROWTH_MM:
            yield _solid_part_grown(nodule, change)
        if change.most_growth_mm > GROWTH_MM:
            yield replace(_grown(nodule, change), rule=Rule.MAY_HAVE_GROWN)
        if change.suggests_growth:
            yield replace(_baseline(nodule), rule=sign_of_growth(change), change=change)


def _solid_part_grown(nodule: Timeline, change: Change) -> Proposal:
    if nodule.inputs.form or nodule.now.type != PART_SOLID:
        return replace(_grown(nodule, change), rule=Rule.SOLID_PART_GROWING)
    return replace(_by_solid_part(nodule.now, SOLID_PART_NEW_OR_GROWING, Rule.SOLID_PART_GROWING), change=change)


def _grown(nodule: Timeline, change: Change) -> Proposal:
    row = replace(_baseline(nodule), rule=Rule.GROWING, change=change)
    form = nodule.inputs.form
    if form == Form.AIRWAY_SECRETIONS:
        return row
    if form == Form.SUBSEGMENTAL_AIRWAY:
        return row.or_else([C4A, C4B], ReaderNote.NOT_IN_TABLE)
    if form:
        # A thick-walled cyst is 3 if its cystic part grew and 4B if its wall did, which only the reader can see.
        return replace(row, outcomes=(C3, C4B) if form == Form.THICK_WALLED_CYST else (C4B,))
    if nodule.now.type == SOLID:
        return replace(_by_size(nodule.now, SOLID_GROWING, Rule.GROWING), change=change)
    if nodule.now.type == PART_SOLID:
        return replace(row, rule=Rule.ONLY_GROUND_GLASS_GROWING)
    # The table has no row for ground glass that grows beyond 30 mm.
    return row.or_else([C2], ReaderNote.SOURCES_DIFFER)


def _unchanged(nodule: Timeline, prior: PriorCategory) -> Proposal:
    """Gives the row for a nodule that has not grown: reclassified if it crossed a step, and else stepped down."""
    change = nodule.measured_changes[-1]
    now = replace(_baseline(nodule), change=change)
    if nodule.inputs.form == Form.CENTRAL_AIRWAY:
        return replace(now, outcomes=(C4B if has_reached(nodule.followed_days, 3) else C4A,), rule=Rule.PERSISTENT)
    stable = _stable(nodule, prior, now)
    if not _has_crossed(nodule, change):
        return stable
    crossed = replace(now, rule=Rule.CROSSED_STEP)
    if nodule.now.type == GROUND_GLASS:
        crossed = crossed.or_else([C2], ReaderNote.SOURCES_DIFFER)
    crossed = _keeping(prior, crossed)
    # A nodule that sits on a step crosses it by noise alone, again and again.
    as_high = [each for each in nodule.measured_changes if not _has_crossed(nodule, each)]
    if nodule.suggests_growth or all(map(_has_gained, (change, *as_high))):
        return crossed
    return crossed.or_else(stable.outcomes, ReaderNote.CROSSED_WITHIN_ERROR)


def _has_crossed(nodule: Timeline, change: Change) -> bool:
    now, then = _baseline(nodule), _baseline(nodule.with_rounds(change.before))
    return highest(*now.outcomes, *then.outcomes) != then.outcome


def _has_gained(change: Change) -> bool:
    """Tells whether the volume bears out a larger diameter, beyond its error. A solid part's is that of a ball."""
    solid_mm, before_mm = change.after.solid_mean_mm, change.before.solid_mean_mm
    if change.concerns_solid_part and solid_mm and solid_mm**3 >= change.repeat_ratio(solid_mm) * before_mm**3:
        return True
    return round(change.volume_ratio, 6) >= change.repeat_ratio(change.after.mean_diameter_mm)


def _stable(nodule: Timeline, prior: PriorCategory, now: Proposal) -> Proposal:
    """Gives what `now`, its baseline row, becomes if it is stable or smaller."""
    change, form = nodule.measured_changes[-1], nodule.inputs.form
    if now.rule == Rule.JUXTAPLEURAL:
        return now
    now = replace(now, change=nodule.measured_changes[0])
    if form in BENIGN_FORMS or (nodule.now.type == GROUND_GLASS and not form):
        return replace(now, outcomes=(C2,), rule=Rule.STABLE)
    now = replace(now, prior_category=prior.category, notes=prior.notes)
    if prior.category not in STEPS_DOWN:
        return replace(now, outcomes=(highest(prior.category, C2),), rule=Rule.STABLE)
    months, lower = STEPS_DOWN[prior.category]
    since = next((each for each in nodule.measured_changes if each.before.day >= prior.since_day), change)
    if has_reached(nodule.now.day - prior.since_day, months):
        return replace(now, outcomes=(lower,), rule=Rule.STEPPED_DOWN, change=since)
    return replace(now, outcomes=(prior.category,), rule=Rule.TOO_EARLY_TO_STEP, change=since)


def _keeping(prior: PriorCategory, row: Proposal) -> Proposal:
    """Only a nodule that is stable or smaller steps down, so a larger one keeps a higher prior category."""
    outcomes = in_order(*(highest(outcome, prior.category) for outcome in row.outcomes))
    if outcomes == row.outcomes:
        return row
    notes = row.notes if len(outcomes) > 1 else ()
    return replace(
        row, outcomes=outcomes, prior_category=prior.category, notes=(*notes, ReaderNote.PRIOR_CATEGORY_KEPT)
    )


def _by_size(now: Round, row: Row, rule: Rule) -> Proposal:
    steps, categories = row
    band = Band.of(now.mean_diameter_mm, steps)
    return Proposal((categories[band.index],), rule, band)


def _by_solid_part(now: Round, row: Row, rule: Rule) -> Proposal:
    steps, categories = row
    solid = Band.of(now.solid_mean_mm, steps)
    return Proposal((categories[solid.index],), rule, Band.of(now.mean_diameter_mm, (PART_SOLID_STEP_MM,)), solid)


def _doubled_in_a_year(change: Change) -> bool:
    return change.days <= YEAR_DAYS and change.after.mean_diameter_mm >= 2 * change.before.mean_diameter_mm
