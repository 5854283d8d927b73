"""What is stored of a comparison: the registration's places, the prior's nodules and the reader's answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.scan.grid import Point


@dataclass(frozen=True)
class Counterplace:
    """Where the registration puts a nodule in the other scan, and what that scan shows there."""

    point_mm: Point
    inside: bool = True
    unsure: bool = False
    picture: str = field(default="", repr=False)
    seen: EarlierNodule | None = None
    """The nodule as it was measured there in retrospect, where the prior's results are not to be touched."""
    unlisted: bool = False
    """As `Match.unlisted`."""


@dataclass(frozen=True)
class Answer:
    """The reader's word on a nodule, with its grounds. It counts only while those hold."""

    status: str
    current: str | None
    prior: str | None
    before: EarlierNodule | None = None
    """The prior nodule as the reader saw it."""
    rivals: frozenset[str] = frozenset()
    """The keys of the other scan's nodules at that place, which the reader saw and passed over."""


@dataclass(frozen=True)
class ComparisonRecord:
    """Comparing replaces the facts, and never touches the answers. The prior's results replace `nodules` whole."""

    prior_key: str
    """Tells the prior scan from others."""
    prior_date: str
    interval_days: float
    nodules: Mapping[str, EarlierNodule] = field(default_factory=dict)
    """Those that the prior's results list, by their key there."""
    last_number: int = 0
    """The highest number that a nodule of any earlier round has had."""
    in_prior: Mapping[str, Counterplace] = field(default_factory=dict)
    """By the key of this scan's nodule. One that was added after comparing has none."""
    in_current: Mapping[Point, Counterplace] = field(default_factory=dict)
    """By the centre of the prior's nodule, since its key may go to another if those results are made anew."""
    anatomy_differs: bool = False
    answers: tuple[Answer, ...] = ()
    rejected_before: tuple[int, ...] = ()
    """As `FollowUp.rejected_before`."""

    def counterpart(self, current: str | None, prior: str | None) -> EarlierNodule | None:
        """Finds a listed nodule of the prior scan, or the one that was seen in retrospect for `current`."""
        if current and current in self.in_prior and prior == retrospect_key(current):
            return self.in_prior[current].seen
        return self.nodules.get(prior or "")


def retrospect_key(current: str) -> str:
    """Gives the key of a counterpart that the prior's results do not list."""
    return f"{current} in retrospect"
