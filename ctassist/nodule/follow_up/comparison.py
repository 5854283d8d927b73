"""What is stored of a comparison: the machine's facts and the reader's answers. The matches follow from those."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ctassist.errors import InputError
from ctassist.nodule.follow_up.earlier import EarlierNodule, is_unchanged
from ctassist.nodule.follow_up.matches import FollowUp, Match, MatchStatus
from ctassist.nodule.follow_up.matching import is_at, pair_up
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

    def follow_up(self, keys: Sequence[str]) -> FollowUp:
        """Gives the answers that stand for these nodules of this scan, and a proposal for all others."""
        matches = []
        for answer in self.answers:
            if self._stands(answer, keys):
                matches.append(self._match(answer.status, answer.current, answer.prior, confirmed=True))
        matches += self._proposals(keys, matches)
        order = [*((key, None) for key in keys), *((None, key) for key in self.nodules)]
        matches.sort(key=lambda match: order.index((match.current, None) if match.current else (None, match.prior)))
        return FollowUp(
            self.prior_key,
            self.prior_date,
            self.interval_days,
            tuple(matches),
            self.anatomy_differs,
            self.last_number,
            self.rejected_before,
        )

    def answering(self, match: Match, keys: Sequence[str]) -> "ComparisonRecord":
        """Confirms a match, in place of any earlier answer about either nodule."""
        if not match.is_consistent:
            raise InputError("bad_link", status=match.status)
        before = self.counterpart(match.current, match.prior)
        if match.current and match.current not in keys:
            raise InputError("no_such_nodule", name=match.current)
        if match.prior and before is None:
            raise InputError("no_such_nodule", name=match.prior)
        rivals = self._rivals(match.current, match.prior, keys)
        answer = Answer(match.status, match.current, match.prior, before and replace(before, picture=""), rivals)
        others = [other for other in self.answers if not _share_a_nodule(other, answer)]
        return replace(self, answers=(*others, answer))

    def counterpart(self, current: str | None, prior: str | None) -> EarlierNodule | None:
        """Finds a listed nodule of the prior scan, or the one that was seen in retrospect for `current`."""
        if current and current in self.in_prior and prior == retrospect_key(current):
            return self.in_prior[current].seen
        return self.nodules.get(prior or "")

    def _stands(self, answer: Answer, keys: Sequence[str]) -> bool:
        return (
            (answer.current is None or answer.current in keys)
            and is_unchanged(answer.before, self.counterpart(answer.current, answer.prior))
            and self._rivals(answer.current, answer.prior, keys) <= answer.rivals
        )

    def _rivals(self, current: str | None, prior: str | None, keys: Sequence[str]) -> frozenset[str]:
        """Lists the nodules that would make a match where an answer says that the results list none."""
        if prior and prior in self.nodules:
            if current:
                return frozenset()
            places = {key: self.in_prior[key] for key in keys if key in self.in_prior}
            return frozenset(key for key, place in places.items() if is_at(place.point_mm, self.nodules[prior]))
        if current is None or current not in self.in_prior:
            return frozenset()
        place = self.in_prior[current]
        rivals = {key for key, nodule in self.nodules.items() if is_at(place.point_mm, nodule)}
        if place.seen and prior is None:
            rivals.add(retrospect_key(current))
        return frozenset(rivals)

    def _proposals(self, keys: Sequence[str], confirmed: Sequence[Match]) -> list[Match]:
        taken, taken_prior = {match.current for match in confirmed}, {match.prior for match in confirmed}
        current = [key for key in keys if key not in taken]
        prior = {key: nodule for key, nodule in self.nodules.items() if key not in taken_prior}
        pairs = self._pairs(current, prior)
        matches = []
        for key in current:
            place = self.in_prior.get(key)
            if key in pairs:
                matches.append(self._match(MatchStatus.MATCHED, key, pairs[key]))
            elif place and place.seen:
                matches.append(self._match(MatchStatus.MATCHED, key, retrospect_key(key)))
            elif place:
                matches.append(self._match(MatchStatus.NEW if place.inside else MatchStatus.OUTSIDE_PRIOR, key, None))
        for key, nodule in prior.items():
            if key not in pairs.values():
                place = self._place_in_current(nodule)
                is_outside = place is not None and not place.inside
                matches.append(
                    self._match(MatchStatus.OUTSIDE_CURRENT if is_outside else MatchStatus.RESOLVED, None, key)
                )
        return matches

    def _pairs(self, current: Sequence[str], prior: Mapping[str, EarlierNodule]) -> dict[str, str]:
        """Proposes again what the reader paired before the prior nodule changed, and pairs the others by place."""
        pairs = {}
        for answer in self.answers:
            key, before = answer.current or "", prior.get(answer.prior or "")
            if key in current and answer.prior and answer.before and before and is_at(answer.before.centre_mm, before):
                pairs[key] = answer.prior
        places_mm = {key: self.in_prior[key].point_mm for key in current if key in self.in_prior and key not in pairs}
        return pairs | pair_up(places_mm, {key: nodule for key, nodule in prior.items() if key not in pairs.values()})

    def _place_in_current(self, nodule: EarlierNodule) -> Counterplace | None:
        nearest = min(self.in_current, key=lambda centre_mm: math.dist(centre_mm, nodule.centre_mm), default=None)
        return self.in_current[nearest] if nearest and is_at(nearest, nodule) else None

    def _match(self, status: str, current: str | None, prior: str | None, confirmed: bool = False) -> Match:
        before = self.counterpart(current, prior)
        answered = any((each.status, each.current, each.prior) == (status, current, prior) for each in self.answers)
        match = Match(status, current, prior, None, before, confirmed=confirmed, asked_again=answered and not confirmed)
        match = replace(match, picture=before.picture) if before else match
        place = self.in_prior.get(current) if current else before and self._place_in_current(before)
        if not place:
            return match
        match = replace(match, place_mm=place.point_mm, unsure=place.unsure)
        return match if before else replace(match, unlisted=place.unlisted, picture=place.picture)


def retrospect_key(current: str) -> str:
    """Gives the key of a counterpart that the prior's results do not list."""
    return f"{current} in retrospect"


def _share_a_nodule(one: Answer, other: Answer) -> bool:
    return bool(one.current and one.current == other.current) or bool(one.prior and one.prior == other.prior)
