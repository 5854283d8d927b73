"""What the guidelines are given: each nodule over all its rounds, and the facts of the exam."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import Self

from ctassist.nodule.guidelines.change import Change
from ctassist.nodule.guidelines.inputs import ExamInputs, NoduleInputs, Setting
from ctassist.nodule.guidelines.rounds import SOLID, Round

JUXTAPLEURAL_LIMIT_MM = 10


class Comparison(StrEnum):
    """How far a nodule has been compared with the prior scan."""

    NONE = auto()
    """There is no prior scan."""
    CONFIRMED = auto()
    """The reader has confirmed that it is matched, new, or outside the prior scan."""
    UNCONFIRMED = auto()
    MISSING = auto()
    """It was added after the comparison."""


@dataclass(frozen=True)
class Timeline:
    """One nodule."""

    key: str
    name: str
    rounds: tuple[Round, ...]
    """Oldest first. The last is the exam that is being reported."""
    inputs: NoduleInputs = field(default_factory=NoduleInputs)
    site: str = ""
    """Such as 'left upper lobe'."""
    calcified_or_fat: bool = False
    juxtapleural: bool = False
    upper_lobe: bool | None = None
    type_confirmed: bool = True
    upscaled: bool = False
    off_axial_long_mm: float | None = None
    """The coronal or sagittal long axis, where that is longer than the axial one."""
    comparison: Comparison = Comparison.NONE

    @property
    def now(self) -> Round:
        return self.rounds[-1]

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """The change since every earlier round, oldest first."""
        return tuple(Change(before, self.now) for before in self.rounds[:-1])

    @property
    def measured_changes(self) -> tuple[Change, ...]:
        """The changes since the rounds in which it was outlined whole. Only these tell whether it grew."""
        return tuple(change for change in self.changes if change.before.whole and self.now.whole)

    @property
    def followed_days(self) -> float:
        """How long it has been followed, from the first round that measured it."""
        return self.measured_changes[0].days if self.measured_changes else 0.0

    @property
    def suggests_growth(self) -> bool:
        return any(change.suggests_growth for change in self.changes)

    @property
    def has_had_solid_part(self) -> bool:
        """Whether its solid part is a size of its own: it is not all solid, or all ground glass, in every round."""
        return any(each.type != SOLID for each in self.rounds) and any(each.solid for each in self.rounds)

    @property
    def is_typical_juxtapleural(self) -> bool:
        """The reader vouches for its shape. Its type and size are checked here."""
        is_small = self.now.mean_diameter_mm < JUXTAPLEURAL_LIMIT_MM
        return self.juxtapleural and self.now.type == SOLID and is_small and not self.inputs.spiculated

    @property
    def is_benign(self) -> bool:
        return self.calcified_or_fat or self.is_typical_juxtapleural

    def with_rounds(self, *rounds: Round) -> Self:
        return replace(self, rounds=rounds)


@dataclass(frozen=True)
class Exam:
    setting: Setting | None
    nodules: tuple[Timeline, ...] = ()
    inputs: ExamInputs = field(default_factory=ExamInputs)
    date: str = ""
    """As 2026-01-31, or empty if unknown."""
    lacks_lung: bool = False
    """Part of the lungs lies outside the scan."""
    resolved: tuple[str, ...] = ()
    """The names of the prior nodules that are confirmed as resolved."""
    unaccounted: tuple[str, ...] = ()
    """The names of the prior nodules that are neither matched nor confirmed as resolved."""
    has_unreviewed: bool = False
    """A candidate of the search is neither accepted nor rejected."""
    is_unread: bool = False
    """Only a search has found no nodule."""
    is_child: bool = False
    """The guidelines are all for adults, so nothing is proposed."""
