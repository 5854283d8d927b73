"""Decides which nodule of the prior each nodule of this scan matches.

1. A reader's answer stands while its grounds do: the prior nodule is unchanged, and no rival has appeared there.
2. The other nodules are paired by where the registration puts them, as proposals.
3. A nodule that is left over is proposed as new or resolved, or as outside the other scan.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.follow_up.comparison import Answer, ComparisonRecord, Counterplace, retrospect_key
from ctassist.nodule.follow_up.earlier import EarlierNodule, is_unchanged
from ctassist.nodule.follow_up.matches import FollowUp, Match, MatchStatus
from ctassist.scan import Point

TOLERANCE_MM = 6.0
"""How far outside a nodule's edge the registration may put its counterpart's centre."""


def decide_matches(comparison: ComparisonRecord, keys: Sequence[str]) -> FollowUp:
    """Gives the confirmed matches that still stand, and proposes the rest. `keys` are this scan's nodules."""
    matches = []
    for answer in comparison.answers:
        if _stands(comparison, answer, keys):
            matches.append(_match(comparison, answer.status, answer.current, answer.prior, confirmed=True))
    matches += _proposals(comparison, keys, matches)
    order = [*((key, None) for key in keys), *((None, key) for key in comparison.nodules)]
    matches.sort(key=lambda match: order.index((match.current, None) if match.current else (None, match.prior)))
    return FollowUp(
        comparison.prior_key,
        comparison.prior_date,
        comparison.interval_days,
        tuple(matches),
        comparison.anatomy_differs,
        comparison.last_number,
        comparison.rejected_before,
    )


def with_answer(comparison: ComparisonRecord, match: Match, keys: Sequence[str]) -> ComparisonRecord:
    """Stores a match as confirmed, in place of any earlier answer about either nodule."""
    if not match.is_consistent:
        raise InputError("bad_link", status=match.status)
    before = comparison.counterpart(match.current, match.prior)
    if match.current and match.current not in keys:
        raise InputError("no_such_nodule", name=match.current)
    if match.prior and before is None:
        raise InputError("no_such_nodule", name=match.prior)
    rivals = _rivals(comparison, match.current, match.prior, keys)
    answer = Answer(match.status, match.current, match.prior, before and replace(before, picture=""), rivals)
    others = [other for other in comparison.answers if not _share_a_nodule(other, answer)]
    return replace(comparison, answers=(*others, answer))


def is_at(place_mm: Point, nodule: EarlierNodule) -> bool:
    """Tells whether a nodule is near enough to a place to be the one that was looked for."""
    return _cost(place_mm, nodule) < 1


def reach_mm(long_axis_mm: float) -> float:
    """Gives how far a nodule's centre may lie from the place where it was looked for."""
    return TOLERANCE_MM + long_axis_mm / 2


def _stands(comparison: ComparisonRecord, answer: Answer, keys: Sequence[str]) -> bool:
    return (
        (answer.current is None or answer.current in keys)
        and is_unchanged(answer.before, comparison.counterpart(answer.current, answer.prior))
        and _rivals(comparison, answer.current, answer.prior, keys) <= answer.rivals
    )


def _rivals(
    comparison: ComparisonRecord, current: str | None, prior: str | None, keys: Sequence[str]
) -> frozenset[str]:
    """For an answer that leaves a nodule unpaired, lists the other scan's nodules that lie at its place."""
    if prior and prior in comparison.nodules:
        if current:
            return frozenset()
        places = {key: comparison.in_prior[key] for key in keys if key in comparison.in_prior}
        return frozenset(key for key, place in places.items() if is_at(place.point_mm, comparison.nodules[prior]))
    if current is None or current not in comparison.in_prior:
        return frozenset()
    place = comparison.in_prior[current]
    rivals = {key for key, nodule in comparison.nodules.items() if is_at(place.point_mm, nodule)}
    if place.seen and prior is None:
        rivals.add(retrospect_key(current))
    return frozenset(rivals)


def _proposals(comparison: ComparisonRecord, keys: Sequence[str], confirmed: Sequence[Match]) -> list[Match]:
    taken, taken_prior = {match.current for match in confirmed}, {match.prior for match in confirmed}
    current = [key for key in keys if key not in taken]
    prior = {key: nodule for key, nodule in comparison.nodules.items() if key not in taken_prior}
    pairs = _pairs(comparison, current, prior)
    matches = []
    for key in current:
        place = comparison.in_prior.get(key)
        if key in pairs:
            matches.append(_match(comparison, MatchStatus.MATCHED, key, pairs[key]))
        elif place and place.seen:
            matches.append(_match(comparison, MatchStatus.MATCHED, key, retrospect_key(key)))
        elif place:
            status = MatchStatus.NEW if place.inside else MatchStatus.OUTSIDE_PRIOR
            matches.append(_match(comparison, status, key, None))
    for key, nodule in prior.items():
        if key not in pairs.values():
            place = _place_in_current(comparison, nodule)
            is_outside = place is not None and not place.inside
            status = MatchStatus.OUTSIDE_CURRENT if is_outside else MatchStatus.RESOLVED
            matches.append(_match(comparison, status, None, key))
    return matches


def _pairs(comparison: ComparisonRecord, current: Sequence[str], prior: Mapping[str, EarlierNodule]) -> dict[str, str]:
    """Proposes again what the reader paired before the prior nodule changed, and pairs the others by place."""
    pairs = {}
    for answer in comparison.answers:
        key, before = answer.current or "", prior.get(answer.prior or "")
        if key in current and answer.prior and answer.before and before and is_at(answer.before.centre_mm, before):
            pairs[key] = answer.prior
    places_mm = {
        key: comparison.in_prior[key].point_mm for key in current if key in comparison.in_prior and key not in pairs
    }
    unpaired = {key: nodule for key, nodule in prior.items() if key not in pairs.values()}
    return pairs | _pair_by_place(places_mm, unpaired)


def _pair_by_place(places_mm: Mapping[str, Point], prior: Mapping[str, EarlierNodule]) -> dict[str, str]:
    """Gives the prior key of each nodule that has one. `places_mm` has where the nodules lie in the prior scan."""
    if not places_mm or not prior:
        return {}
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only a comparison needs it.

    keys, prior_keys = list(places_mm), list(prior)
    costs = np.ones((len(keys), len(prior_keys)))
    for i, j in np.ndindex(costs.shape):
        costs[i, j] = min(_cost(places_mm[keys[i]], prior[prior_keys[j]]), 1)
    return {keys[i]: prior_keys[j] for i, j in zip(*linear_sum_assignment(costs), strict=True) if costs[i, j] < 1}


def _cost(place_mm: Point, nodule: EarlierNodule) -> float:
    """Gives the distance as a share of the nodule's reach. Below 1 it is near enough."""
    return math.dist(place_mm, nodule.centre_mm) / reach_mm(nodule.now.sizes[0].long_mm)


def _place_in_current(comparison: ComparisonRecord, nodule: EarlierNodule) -> Counterplace | None:
    nearest = min(comparison.in_current, key=lambda centre_mm: math.dist(centre_mm, nodule.centre_mm), default=None)
    return comparison.in_current[nearest] if nearest and is_at(nearest, nodule) else None


def _match(
    comparison: ComparisonRecord, status: str, current: str | None, prior: str | None, confirmed: bool = False
) -> Match:
    before = comparison.counterpart(current, prior)
    answered = any((each.status, each.current, each.prior) == (status, current, prior) for each in comparison.answers)
    match = Match(status, current, prior, None, before, confirmed=confirmed, asked_again=answered and not confirmed)
    if before:
        match = replace(match, picture=before.picture)
    place = comparison.in_prior.get(current) if current else before and _place_in_current(comparison, before)
    if not place:
        return match
    match = replace(match, place_mm=place.point_mm, unsure=place.unsure)
    return match if before else replace(match, unlisted=place.unlisted, picture=place.picture)


def _share_a_nodule(one: Answer, other: Answer) -> bool:
    return bool(one.current and one.current == other.current) or bool(one.prior and one.prior == other.prior)
