"""A comparison as JSON. Every key is written by name, and docs/reference/formats.md describes them."""

from typing import Any

from ctassist.nodule.follow_up.comparison import Answer, ComparisonRecord, Counterplace
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.matches import FollowUp, Match, MatchStatus
from ctassist.nodule.guidelines import Round
from ctassist.scan.grid import as_point

Json = dict[str, Any]


def comparison_to_json(record: ComparisonRecord) -> Json:
    return {
        "prior_key": record.prior_key,
        "prior_date": record.prior_date,
        "interval_days": record.interval_days,
        "anatomy_differs": record.anatomy_differs,
        "last_number": record.last_number,
        "nodules": {key: _nodule_to_json(nodule) for key, nodule in record.nodules.items()},
        "in_prior": {key: _place_to_json(place) for key, place in record.in_prior.items()},
        "in_current": [{"centre_mm": mm, **_place_to_json(place)} for mm, place in record.in_current.items()],
        "answers": [_answer_to_json(answer) for answer in record.answers],
        "rejected_before": list(record.rejected_before),
    }


def comparison_from_json(saved: Json) -> ComparisonRecord:
    return ComparisonRecord(
        prior_key=saved["prior_key"],
        prior_date=saved["prior_date"],
        interval_days=saved["interval_days"],
        anatomy_differs=saved["anatomy_differs"],
        last_number=saved["last_number"],
        nodules={key: _nodule_from_json(own) for key, own in saved["nodules"].items()},
        in_prior={key: _place_from_json(own) for key, own in saved["in_prior"].items()},
        in_current={as_point(own["centre_mm"]): _place_from_json(own) for own in saved["in_current"]},
        answers=tuple(map(_answer_from_json, saved["answers"])),
        rejected_before=tuple(saved.get("rejected_before", ())),
    )


def follow_up_to_json(follow_up: FollowUp) -> Json:
    """Only a signature stores the matches, as its reader saw them."""
    return {
        "prior_key": follow_up.prior_key,
        "prior_date": follow_up.prior_date,
        "interval_days": follow_up.interval_days,
        "anatomy_differs": follow_up.anatomy_differs,
        "last_number": follow_up.last_number,
        "links": [_match_to_json(match) for match in follow_up.links],
        "rejected_before": list(follow_up.rejected_before),
    }


def follow_up_from_json(saved: Json) -> FollowUp:
    return FollowUp(
        prior_key=saved["prior_key"],
        prior_date=saved["prior_date"],
        interval_days=saved["interval_days"],
        anatomy_differs=saved["anatomy_differs"],
        last_number=saved["last_number"],
        links=tuple(map(_match_from_json, saved["links"])),
        rejected_before=tuple(saved.get("rejected_before", ())),
    )


def _nodule_to_json(nodule: EarlierNodule) -> Json:
    return {
        "name": nodule.name,
        "number": nodule.number,
        "tracking_uid": nodule.tracking_uid,
        "centre_mm": nodule.centre_mm,
        "rounds": [each.stored() for each in nodule.rounds],
        "description": dict(nodule.description),
        "suggested_type": nodule.suggested_type,
        "is_open": nodule.is_open,
        "is_abridged": nodule.is_abridged,
        "picture": nodule.picture,
    }


def _nodule_from_json(saved: Json) -> EarlierNodule:
    return EarlierNodule(
        name=saved["name"],
        number=saved["number"],
        tracking_uid=saved["tracking_uid"],
        centre_mm=as_point(saved["centre_mm"]),
        rounds=tuple(map(Round.from_stored, saved["rounds"])),
        description=dict(saved["description"]),
        suggested_type=saved["suggested_type"],
        is_open=saved["is_open"],
        is_abridged=saved["is_abridged"],
        picture=saved["picture"],
    )


def _place_to_json(place: Counterplace) -> Json:
    return {
        "point_mm": place.point_mm,
        "inside": place.inside,
        "unsure": place.unsure,
        "picture": place.picture,
        "seen": place.seen and _nodule_to_json(place.seen),
        "unlisted": place.unlisted,
    }


def _place_from_json(saved: Json) -> Counterplace:
    return Counterplace(
        point_mm=as_point(saved["point_mm"]),
        inside=saved["inside"],
        unsure=saved["unsure"],
        picture=saved["picture"],
        seen=saved["seen"] and _nodule_from_json(saved["seen"]),
        unlisted=saved["unlisted"],
    )


def _answer_to_json(answer: Answer) -> Json:
    return {
        "status": answer.status,
        "current": answer.current,
        "prior": answer.prior,
        "before": answer.before and _nodule_to_json(answer.before),
        "rivals": sorted(answer.rivals),
    }


def _answer_from_json(saved: Json) -> Answer:
    return Answer(
        status=MatchStatus(saved["status"]),
        current=saved["current"],
        prior=saved["prior"],
        before=saved["before"] and _nodule_from_json(saved["before"]),
        rivals=frozenset(saved["rivals"]),
    )


def _match_to_json(match: Match) -> Json:
    """A counterpart has the picture, if there is one."""
    return {
        "status": match.status,
        "current": match.current,
        "prior": match.prior,
        "place_mm": match.place_mm,
        "before": match.before and _nodule_to_json(match.before),
        "unsure": match.unsure,
        "confirmed": match.confirmed,
        "unlisted": match.unlisted,
        "picture": "" if match.before else match.picture,
    }


def _match_from_json(saved: Json) -> Match:
    before = saved["before"] and _nodule_from_json(saved["before"])
    return Match(
        status=MatchStatus(saved["status"]),
        current=saved["current"],
        prior=saved["prior"],
        place_mm=saved["place_mm"] and as_point(saved["place_mm"]),
        before=before,
        unsure=saved["unsure"],
        confirmed=saved["confirmed"],
        unlisted=saved["unlisted"],
        picture=before.picture if before else saved["picture"],
    )
