"""Which nodule of a prior scan each nodule is. The program proposes, and the user confirms."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.assessment.change import Figures
from ctassist.scan.grid import Point
from ctassist.wording import mark as _

STATUSES = {
    "matched": _("Matched"),
    "new": _("New"),
    "outside-prior": _("Outside the prior scan"),
    "resolved": _("Resolved"),
    "outside-current": _("Outside this scan"),
}
MAX_INTERVAL_DAYS = 36500
SAME_PLACE_MM = 2.0


@dataclass(frozen=True)
class Match:
    status: str
    current: str | None
    prior: str | None
    """The two nodules' keys; None where a scan has no such nodule."""
    place_mm: Point | None
    """Where the registration puts the nodule in the scan that lacks it."""
    before: Figures | None = None
    unsure: bool = False
    """The two scans look unlike here, so the registration may have failed."""
    confirmed: bool = False
    unlisted: bool = False
    """The prior scan seems to have the nodule, but adding it there would undo a sign-off."""
    picture: str = field(default="", repr=False)
    """The prior scan at this place, as a data address."""


@dataclass(frozen=True)
class FollowUp:
    prior_key: str
    """Tells the prior scan from others."""
    prior_date: str
    interval_days: float
    links: tuple[Match, ...]

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "FollowUp":
        links = map(_loaded, saved["links"])
        return cls(saved["prior_key"], saved["prior_date"], saved["interval_days"], tuple(links))

    def link_of(self, key: str) -> Match | None:
        return next((link for link in self.links if link.current == key), None)

    def among(self, keys: Collection[str]) -> "FollowUp":
        """Deleting a nodule leaves its prior without a counterpart, which needs confirming anew."""
        links = (
            link if link.current is None or link.current in keys else _without_current(link) for link in self.links
        )
        return replace(self, links=tuple(filter(None, links)))

    def unmatched(self, key: str, status: str) -> Match:
        """A link for a nodule of this scan that has no counterpart."""
        link = self.link_of(key) or Match(status, key, None, None)
        return replace(link, status=status, prior=None, before=None, picture="" if link.prior else link.picture)

    def all_confirmed(self) -> "FollowUp":
        return replace(self, links=tuple(replace(link, confirmed=True) for link in self.links))

    def keeping(self, earlier: "FollowUp | None") -> "FollowUp":
        """With what the user confirmed in an earlier comparison with the same prior scan.

        A prior nodule is known by its place: its number may have gone to another since.
        """
        result = self
        for link in earlier.links if earlier and earlier.prior_key == self.prior_key else ():
            same = next((own for own in self.links if _same_prior(own, link)), None)
            if link.confirmed and same:
                result = result.confirming(replace(same, status=link.status, current=link.current))
            elif link.confirmed and link.current and not link.before:
                result = result.confirming(result.unmatched(link.current, link.status))
        return result

    def with_interval(self, days: float) -> "FollowUp":
        return replace(self, interval_days=_checked(days))

    def confirming(self, chosen: Match) -> "FollowUp":
        """With `chosen` confirmed. A nodule that thereby loses its counterpart needs confirming anew."""
        has = {"matched": (True, True), "new": (True, False), "outside-prior": (True, False)}
        if chosen.status not in STATUSES or has.get(chosen.status, (False, True)) != (
            bool(chosen.current),
            bool(chosen.prior),
        ):
            raise InputError("bad_link", status=chosen.status)
        links: list[Match | None] = []
        for link in self.links:
            same_current = link.current is not None and link.current == chosen.current
            same_prior = link.prior is not None and link.prior == chosen.prior
            if same_current and not same_prior:
                links.append(_without_current(link))
            elif same_prior and not same_current:
                links.append(Match("new", link.current, None, link.place_mm) if link.current else None)
            elif not same_current:
                links.append(link)
        place = next(
            (i for i, link in enumerate(self.links) if (link.current, link.prior) == (chosen.current, chosen.prior)),
            len(links),
        )
        links.insert(place, replace(chosen, confirmed=True))
        return replace(self, links=tuple(filter(None, links)))


def _loaded(saved: dict[str, Any]) -> Match:
    before, place = saved["before"], saved["place_mm"]
    figures = before and Figures(**before | {"centre_mm": tuple(before["centre_mm"])})
    return replace(Match(**saved), before=figures, place_mm=place and tuple(place))


def _same_prior(one: Match, other: Match) -> bool:
    return bool(one.before and other.before and math.dist(one.before.centre_mm, other.before.centre_mm) < SAME_PLACE_MM)


def _checked(days: float) -> float:
    if not 1 <= days <= MAX_INTERVAL_DAYS:
        raise InputError("bad_interval", limit=MAX_INTERVAL_DAYS)
    return days


def _without_current(link: Match) -> Match | None:
    return replace(link, status="resolved", current=None, place_mm=None, confirmed=False) if link.prior else None


def interval_days(current: StudyInfo, prior: StudyInfo, given: float | None, same_patient: bool) -> float:
    """From the study dates unless it is given. Refuses scans that may not be one patient's, in this order."""
    if current.patient_id and prior.patient_id and current.patient_id != prior.patient_id and not same_patient:
        raise InputError("other_patient")
    dated = current.study_date and prior.study_date
    days = (date.fromisoformat(current.study_date) - date.fromisoformat(prior.study_date)).days if dated else 0
    if days < 0:
        raise InputError("prior_is_later", prior=prior.study_date, current=current.study_date)
    if given is not None:
        return _checked(given)
    if days == 0:
        raise InputError("needs_interval")
    return days
