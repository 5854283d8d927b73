"""The types of a match, and of all an exam's matches. `deciding_matches.py` makes them, and nothing edits them."""

from dataclasses import dataclass, field
from enum import StrEnum

from ctassist.nodule.follow_up.earlier import EarlierNodule, is_unchanged
from ctassist.scan.grid import Point
from ctassist.wording import mark as _


class MatchStatus(StrEnum):
    MATCHED = "matched"
    NEW = "new"
    OUTSIDE_PRIOR = "outside-prior"
    RESOLVED = "resolved"
    OUTSIDE_CURRENT = "outside-current"


STATUSES: dict[str, str] = {
    MatchStatus.MATCHED: _("Matched"),
    MatchStatus.NEW: _("New"),
    MatchStatus.OUTSIDE_PRIOR: _("Outside the prior scan"),
    MatchStatus.RESOLVED: _("Resolved"),
    MatchStatus.OUTSIDE_CURRENT: _("Outside this scan"),
}
ONLY_CURRENT = (MatchStatus.NEW, MatchStatus.OUTSIDE_PRIOR)
ONLY_PRIOR = (MatchStatus.RESOLVED, MatchStatus.OUTSIDE_CURRENT)


@dataclass(frozen=True)
class Match:
    """A nodule and its counterpart in the other scan, or why it has none."""

    status: str
    """A `MatchStatus`."""
    current: str | None
    prior: str | None
    """The two nodules' keys; None where a scan has no such nodule."""
    place_mm: Point | None = None
    """Where the registration puts the nodule in the other scan."""
    before: EarlierNodule | None = None
    unsure: bool = False
    """The two scans differ round the nodule, so the registration may have failed."""
    confirmed: bool = False
    unlisted: bool = False
    """Release 0.3.0 or earlier saw the nodule in the prior scan, and did not measure it."""
    picture: str = field(default="", repr=False)
    """The prior scan at this place, as a data address."""
    asked_again: bool = False
    """The reader had confirmed this, on grounds that have changed since."""

    @property
    def is_consistent(self) -> bool:
        """Whether the status fits the scans that have the nodule."""
        if self.current and self.prior:
            return self.status == MatchStatus.MATCHED
        if self.current:
            return self.status in ONLY_CURRENT
        return bool(self.prior) and self.status in ONLY_PRIOR

    @property
    def in_retrospect(self) -> bool:
        """Whether the prior's report does not list the counterpart, which only the comparison has measured."""
        return self.before is not None and self.before.now.in_retrospect

    @property
    def pairing(self) -> tuple[str, str | None, str | None]:
        return self.status, self.current, self.prior


@dataclass(frozen=True)
class FollowUp:
    """A comparison with the last scan, whose nodules bring the rounds before it."""

    prior_key: str
    """Tells the prior scan from others."""
    prior_date: str
    interval_days: float
    links: tuple[Match, ...]
    anatomy_differs: bool = False
    """The two scans did not look like one patient's, and were compared on the reader's word."""
    last_number: int = 0
    """The highest number that a nodule of any earlier round has had."""
    rejected_before: tuple[int, ...] = ()
    """The numbers of this scan's candidates that lie where the signed prior rejected one. It decides nothing."""

    def match_of(self, key: str) -> Match | None:
        """Finds the match of a nodule of this scan."""
        return next((match for match in self.links if match.current == key), None)


def has_same_grounds(one: FollowUp | None, other: FollowUp | None) -> bool:
    """Tells whether two comparisons say the same of the same nodules."""
    if one is None or other is None:
        return one is other
    ours, theirs = ({(match.pairing, match.confirmed): match.before for match in each.links} for each in (one, other))
    return (
        one.interval_days == other.interval_days
        and ours.keys() == theirs.keys()
        and all(is_unchanged(before, theirs[pairing]) for pairing, before in ours.items())
    )
