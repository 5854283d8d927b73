"""What a guideline answers for one nodule."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from ctassist.nodule.guidelines.change import GROWTH_MM, Change
from ctassist.nodule.guidelines.inputs import Category

# Appointments do not fall on the day, so each interval counts from a little earlier.
DAYS_FOR_MONTHS = {3: 75, 6: 150, 12: 330, 18: 510, 24: 700, 48: 1400, 60: 1765}


def has_reached(days: float, months: int) -> bool:
    return days >= DAYS_FOR_MONTHS[months]


class Measure(StrEnum):
    MEAN_DIAMETER = auto()
    LONG_AXIS = auto()
    VOLUME = auto()


@dataclass(frozen=True)
class Band:
    """The interval between a guideline's steps in which a size lies. A size on a step is in the higher band."""

    measure: Measure
    size: float
    low: int | None
    high: int | None
    index: int

    @classmethod
    def of(cls, size: float, steps: tuple[int, ...], measure: Measure = Measure.MEAN_DIAMETER) -> "Band":
        index = bisect_right(steps, size)
        limits = (None, *steps, None)
        return cls(measure, size, limits[index], limits[index + 1], index)

    @property
    def is_highest(self) -> bool:
        return self.high is None


class Management(StrEnum):
    """What Fleischner or BTS recommends, from the least urgent."""

    NO_FOLLOW_UP = auto()
    FOLLOW_UP_COMPLETE = auto()
    DISCHARGE = auto()
    CONSIDER_DISCHARGE = auto()
    CONSIDER_CT_2_AND_4_YEARS = auto()
    OPTIONAL_CT_12_MONTHS = auto()
    CONSIDER_CT_18_24 = auto()
    CT_EVERY_2_YEARS = auto()
    CT_2_YEARS = auto()
    CT_18_24 = auto()
    CT_1_YEAR = auto()
    CT_1_2_AND_4_YEARS = auto()
    YEARLY_CT_5_YEARS = auto()
    YEARLY_CT_OR_BIOPSY = auto()
    CT_6_12_CONSIDER_18_24 = auto()
    CT_6_12_THEN_18_24 = auto()
    CT_6_12_THEN_TO_5_YEARS = auto()
    CT_3_6_CONSIDER_2_AND_4_YEARS = auto()
    CT_3_6_CONSIDER_18_24 = auto()
    CT_3_6_THEN_18_24 = auto()
    CT_3_6_THEN_MOST_SUSPICIOUS = auto()
    CT_3_6_THEN_BY_SOLID_PART = auto()
    CT_3_6_THEN_WORK_UP = auto()
    CT_3_MONTHS = auto()
    CT_3_MONTHS_AND_1_YEAR = auto()
    SURVEILLANCE_BIOPSY_OR_RESECTION = auto()
    CT_3_MONTHS_PET_OR_SAMPLING = auto()
    CONSIDER_RESECTION = auto()
    PET_THEN_HERDER = auto()
    PET_BIOPSY_OR_EXCISION = auto()
    WORK_UP = auto()
    FAVOUR_RESECTION = auto()


class Rule(StrEnum):
    """The row of a guideline that applied."""

    BENIGN = auto()
    JUXTAPLEURAL = auto()
    BASELINE = auto()
    NEW = auto()
    GROWING = auto()
    SOLID_PART_GROWING = auto()
    ONLY_GROUND_GLASS_GROWING = auto()
    SLOW_GROWTH = auto()
    SOLID_PART_SLOW_GROWTH = auto()
    MAY_HAVE_GROWN = auto()
    SOLID_PART_LONGER = auto()
    VOLUME_GROWN = auto()
    CROSSED_STEP = auto()
    STABLE = auto()
    STEPPED_DOWN = auto()
    TOO_EARLY_TO_STEP = auto()
    PRIOR_CATEGORY_STAYS = auto()
    SINGLE = auto()
    MULTIPLE = auto()
    MOST_SUSPICIOUS = auto()
    LARGE_SOLID_PART = auto()
    SUSPICIOUS_SHAPE = auto()
    PERSISTENT = auto()
    MASS = auto()
    BY_BROCK = auto()
    BY_DOUBLING_TIME = auto()
    STABLE_BY_VOLUME = auto()
    STABLE_BY_DIAMETER = auto()


SAYS_STABLE = (Rule.STABLE, Rule.TOO_EARLY_TO_STEP, Rule.STABLE_BY_VOLUME, Rule.STABLE_BY_DIAMETER)


class ReaderNote(StrEnum):
    """A hint to the reader. No signed text holds it."""

    SOURCES_DIFFER = auto()
    NOT_IN_TABLE = auto()
    NOT_STEPPED_DOWN = auto()
    CROSSED_WITHIN_ERROR = auto()
    NEEDS_RISK = auto()
    NEEDS_BROCK = auto()
    BROCK_LOWERED_BY_COUNT = auto()
    PRIOR_CATEGORY_INFERRED = auto()
    PRIOR_CATEGORY_KEPT = auto()
    SLOW_GROWTH_MAY_BE_4B = auto()
    CONSIDER_4X = auto()
    DOUBLED_CONSIDER_4X = auto()
    MAY_BE_INFECTION = auto()
    JUXTAPLEURAL_DOES_NOT_COUNT = auto()
    THICK_SLICES = auto()
    LARGER_OFF_AXIAL = auto()
    NOT_COMPARED = auto()


Outcome = Category | Management
OUTCOMES: tuple[Outcome, ...] = (*Category, *Management)
RANKS = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}


@dataclass(frozen=True)
class Proposal:
    outcomes: tuple[Outcome, ...]
    """One, or several among which the reader must choose, the mildest first."""
    rule: Rule
    band: Band | None = None
    solid_band: Band | None = None
    notes: tuple[ReaderNote, ...] = ()
    change: Change | None = None
    """The comparison on which the rule rests."""
    prior_category: Category | None = None
    """What a stable nodule was stepped from, or what a growing one keeps."""

    @property
    def outcome(self) -> Outcome | None:
        """None while the reader has to decide."""
        return self.outcomes[0] if len(self.outcomes) == 1 else None

    def noting(self, *notes: ReaderNote) -> "Proposal":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def or_else(self, others: Iterable[Outcome], note: ReaderNote) -> "Proposal":
        """Leaves the choice to the reader, if `others` add to the outcomes."""
        outcomes = in_order(*self.outcomes, *others)
        return self if outcomes == self.outcomes else replace(self, outcomes=outcomes).noting(note)


def sign_of_growth(change: Change) -> Rule:
    """Names what says that a nodule grew, where its guideline's own rule for growth is not met."""
    if change.most_growth_mm > GROWTH_MM:
        return Rule.MAY_HAVE_GROWN
    if change.solid_has_grown:
        return Rule.SOLID_PART_GROWING
    return Rule.VOLUME_GROWN if change.doubling_days else Rule.SOLID_PART_LONGER


def in_order(*outcomes: Outcome) -> tuple[Outcome, ...]:
    """Returns the distinct outcomes, least suspicious first."""
    return tuple(sorted(set(outcomes), key=RANKS.__getitem__))


def highest(*outcomes: Outcome) -> Outcome:
    return in_order(*outcomes)[-1]


def most_suspicious(certain: Iterable[Proposal], possible: Iterable[Proposal] = ()) -> Proposal:
    """Joins all the rows that apply to a nodule, so that none hides another.

    The nodule gets at least the highest of the `certain` rows. Whatever is higher still, in those or in the `possible`
    rows, is left to the reader. The first row with the highest outcome gives the rule.
    """
    certain, possible = list(certain), list(possible)
    rows = [*certain, *possible]
    at_least = highest(*(row.outcomes[0] for row in certain))
    outcomes = in_order(*(highest(outcome, at_least) for row in rows for outcome in row.outcomes))
    leading = next(row for row in rows if outcomes[-1] in row.outcomes)
    if leading not in certain:
        leading = leading.noting(ReaderNote.NOT_STEPPED_DOWN)
    elif possible and leading.rule in SAYS_STABLE:
        # The outcome is the same either way, but the nodule must not be called stable.
        leading = replace(leading, rule=possible[0].rule, change=possible[0].change)
    return replace(leading, outcomes=outcomes)
