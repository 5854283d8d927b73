"""Applying the chosen guideline to an exam."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum, auto
from functools import partial

from ctassist.nodule.guidelines.brock import brock
from ctassist.nodule.guidelines.bts import bts
from ctassist.nodule.guidelines.due import Due, next_scan
from ctassist.nodule.guidelines.error import within_error
from ctassist.nodule.guidelines.fleischner import fleischner
from ctassist.nodule.guidelines.inputs import Category, ExamInputs, Risk, Setting
from ctassist.nodule.guidelines.lung_rads import lung_rads, prior_of
from ctassist.nodule.guidelines.proposal import RANKS, Management, Outcome, Proposal, ReaderNote, highest, in_order
from ctassist.nodule.guidelines.rounds import PART_SOLID, SOLID
from ctassist.nodule.guidelines.timeline import Comparison, Exam, Timeline
from ctassist.nodule.measurement.size import THIN_SLICE_MM, Size

MANY_NEW_NODULES = 7
NO_NODULES: dict[Setting, Outcome] = {
    Setting.SCREENING: Category.C1,
    Setting.INCIDENTAL: Management.NO_FOLLOW_UP,
    Setting.BTS: Management.NO_FOLLOW_UP,
}


class Withheld(StrEnum):
    """Why a nodule gets no proposal."""

    CHILD = auto()
    UPSCALED = auto()
    CUT_OFF = auto()
    TYPE_UNCONFIRMED = auto()
    NOT_COMPARED = auto()
    MATCH_UNCONFIRMED = auto()
    NEEDS_COMPARISON = auto()
    NO_SOLID_PART = auto()


@dataclass(frozen=True)
class NoduleAdvice:
    timeline: Timeline
    proposal: Proposal | None = None
    withheld: Withheld | None = None
    brock: float | None = None
    within_error: tuple[Outcome, ...] = ()
    """What else the guideline would give, within the error of measurement."""
    chosen: Category | None = None
    """The reader's own category."""

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """What stands: the reader's category, or else what was proposed."""
        if self.chosen:
            return (self.chosen,)
        return self.proposal.outcomes if self.proposal else ()


@dataclass(frozen=True)
class Advice:
    exam: Exam
    nodules: Mapping[str, NoduleAdvice] = field(default_factory=dict)
    """By the nodule's key."""
    by_risk: Mapping[Risk, "Advice"] = field(default_factory=dict)
    """Under Fleischner without a given risk: the advice for each."""

    @property
    def setting(self) -> Setting | None:
        return self.exam.setting

    @property
    def inputs(self) -> ExamInputs:
        return self.exam.inputs

    @property
    def undecided(self) -> list[str]:
        """The keys of the nodules for which nothing is proposed or chosen."""
        return [key for key, nodule in self.nodules.items() if not nodule.outcomes]

    @property
    def proposed(self) -> tuple[Outcome, ...]:
        """What the most suspicious nodule gives. Several if that depends on a choice, and none if one is undecided."""
        exam = self.exam
        if exam.setting is None or exam.has_unreviewed or exam.is_unread or exam.is_child:
            return ()
        if exam.setting == Setting.SCREENING and exam.lacks_lung:
            return (Category.C0,)
        if self.undecided or exam.unaccounted:
            return ()
        at_least = self.at_least or NO_NODULES[exam.setting]
        possible = [outcome for nodule in self.nodules.values() for outcome in nodule.outcomes]
        return in_order(at_least, *(highest(outcome, at_least) for outcome in possible))

    @property
    def at_least(self) -> Outcome | None:
        """What the exam comes to at the least, however the reader decides."""
        lowest = [nodule.outcomes[0] for nodule in self.nodules.values() if nodule.outcomes]
        return highest(*lowest) if lowest else None

    @property
    def category(self) -> Category | None:
        """The exam's Lung-RADS category: the reader's, or else the one proposed."""
        if self.setting != Setting.SCREENING:
            return None
        return self.inputs.category or (Category(self.proposed[0]) if len(self.proposed) == 1 else None)

    @property
    def outcome(self) -> Outcome | None:
        """The exam's category or step. None while the reader has to decide."""
        return self.category or (self.proposed[0] if len(self.proposed) == 1 else None)

    @property
    def needs_reader(self) -> bool:
        """Whether a guideline is chosen, and the exam still lacks its category or recommendation."""
        if self.category == Category.C0 and not self.inputs.category:
            # Category 0 must not stand in for the nodules' own, which may call for a work-up.
            return any(len(nodule.outcomes) != 1 for nodule in self.nodules.values())
        if self.setting is None or self.outcome:
            return False
        if self.setting == Setting.SCREENING:
            return True
        has_one_for_each_risk = bool(self.by_risk) and all(each.outcome for each in self.by_risk.values())
        return not (self.inputs.recommendation or has_one_for_each_risk)

    @property
    def leading(self) -> tuple[str, ...]:
        """The keys of the nodules that set the exam's result, the most suspicious first.

        A nodule without an outcome may be the one, so it is among them.
        """
        tops = [nodule.outcomes[-1] for nodule in self.nodules.values() if nodule.outcomes]
        leading = [each for each in self.nodules.values() if not each.outcomes or each.outcomes[-1] == highest(*tops)]
        return tuple(nodule.timeline.key for nodule in sorted(leading, key=_suspicion, reverse=True))

    @property
    def due(self) -> Due | None:
        """When the next scan is due: the earliest that any nodule needs.

        None without the exam's date, for a work-up, and under the reader's own recommendation.
        """
        if not self.exam.date or self.inputs.recommendation:
            return None
        if self.by_risk:
            return self.by_risk[Risk.HIGH].due
        if self.outcome is None:
            return None
        today = date.fromisoformat(self.exam.date)
        if self.category or next_scan(self.outcome, today) is None:
            return next_scan(self.outcome, today)
        dues = []
        for key, nodule in self.nodules.items():
            due = next_scan(nodule.outcomes[-1], today, nodule.timeline.followed_days)
            if due:
                dues.append(due if key in self.leading else replace(due, for_nodule=nodule.timeline.name))
        return min(dues, key=lambda due: (due.is_optional, due.latest, due.for_nodule), default=None)


def advise(exam: Exam) -> Advice:
    """Applies the exam's guideline to each of its nodules."""
    if exam.setting is None:
        return Advice(exam, {nodule.key: NoduleAdvice(nodule) for nodule in exam.nodules})
    by_risk = {}
    if exam.setting == Setting.INCIDENTAL and exam.inputs.risk is None:
        by_risk = {risk: advise(replace(exam, inputs=replace(exam.inputs, risk=risk))) for risk in Risk}
    return Advice(exam, {nodule.key: _advise_nodule(exam, nodule) for nodule in exam.nodules}, by_risk)


def nodule_count(nodules: Iterable[Timeline]) -> int:
    """Counts the nodules for the Brock model. Those marked benign are left out."""
    return max(sum(not nodule.is_benign for nodule in nodules), 1)


def _advise_nodule(exam: Exam, nodule: Timeline) -> NoduleAdvice:
    chosen = nodule.inputs.category if exam.setting == Setting.SCREENING else None
    withheld = _why_withheld(exam, nodule)
    if withheld:
        return NoduleAdvice(nodule, withheld=withheld, chosen=chosen)
    propose = partial(_propose, exam)
    proposal = propose(nodule)
    if nodule.calcified_or_fat:
        return NoduleAdvice(nodule, proposal, chosen=chosen)
    risk = None if exam.setting == Setting.INCIDENTAL else brock(nodule, nodule_count(exam.nodules), exam.inputs)
    nearby = {outcome for variant in within_error(nodule) for outcome in propose(variant).outcomes}
    proposal = proposal.noting(*_caveats(exam, nodule, propose))
    return NoduleAdvice(nodule, proposal, None, risk, in_order(*nearby.difference(proposal.outcomes)), chosen)


def _propose(exam: Exam, nodule: Timeline) -> Proposal:
    if exam.setting == Setting.SCREENING:
        return lung_rads(nodule)
    if exam.setting == Setting.BTS:
        return bts(nodule, nodule_count(exam.nodules), exam.inputs)
    alike = [other for other in exam.nodules if (other.now.type == SOLID) == (nodule.now.type == SOLID)]
    is_multiple = nodule_count(alike) > 1
    if exam.inputs.risk:
        return fleischner(nodule, is_multiple, exam.inputs.risk)
    low, high = (fleischner(nodule, is_multiple, risk) for risk in Risk)
    return high.or_else(low.outcomes, ReaderNote.NEEDS_RISK)


def _why_withheld(exam: Exam, nodule: Timeline) -> Withheld | None:
    is_screening = exam.setting == Setting.SCREENING
    if exam.is_child:
        return Withheld.CHILD
    if nodule.upscaled:
        return Withheld.UPSCALED
    if nodule.calcified_or_fat:
        return None
    if not nodule.now.whole:
        return Withheld.CUT_OFF
    if not (nodule.type_confirmed or (is_screening and nodule.inputs.form)):
        return Withheld.TYPE_UNCONFIRMED
    if nodule.comparison == Comparison.MISSING:
        return Withheld.NOT_COMPARED
    if nodule.comparison == Comparison.UNCONFIRMED:
        return Withheld.MATCH_UNCONFIRMED
    has_given_prior = nodule.inputs.prior_category not in (None, Category.C0)
    if is_screening and not nodule.measured_changes and (has_given_prior or prior_of(nodule)):
        return Withheld.NEEDS_COMPARISON
    if nodule.type_confirmed and nodule.now.type == PART_SOLID and nodule.now.solid is None:
        return Withheld.NO_SOLID_PART
    return None


def _caveats(exam: Exam, nodule: Timeline, propose: Callable[[Timeline], Proposal]) -> Iterator[ReaderNote]:
    now = nodule.now
    new_count = sum(other.now.is_new for other in exam.nodules)
    if exam.setting == Setting.SCREENING and now.is_new and new_count >= MANY_NEW_NODULES:
        yield ReaderNote.MAY_BE_INFECTION
    if nodule.juxtapleural and not nodule.is_typical_juxtapleural:
        yield ReaderNote.JUXTAPLEURAL_DOES_NOT_COUNT
    if nodule.comparison == Comparison.CONFIRMED and not (now.is_new or nodule.measured_changes):
        yield ReaderNote.NOT_COMPARED
    if now.slice_mm > THIN_SLICE_MM:
        yield ReaderNote.THICK_SLICES
        if nodule.off_axial_long_mm:
            tall = replace(now, sizes=(*now.sizes, Size(nodule.off_axial_long_mm, now.long_mm, "off-axial")))
            if propose(nodule.with_rounds(tall)).outcomes != propose(nodule.with_rounds(now)).outcomes:
                yield ReaderNote.LARGER_OFF_AXIAL


def _suspicion(nodule: NoduleAdvice) -> tuple[int, bool, float]:
    timeline = nodule.timeline
    rank = RANKS[nodule.outcomes[0]] if nodule.outcomes else -1
    return rank, timeline.suggests_growth or timeline.now.is_new, timeline.now.mean_diameter_mm
