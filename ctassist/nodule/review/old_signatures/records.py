"""The exam's record of versions 1 to 3, whose `links` mixed the prior's figures, the proposal and the answer."""

from ctassist.nodule.follow_up.comparison import ComparisonRecord, Counterplace
from ctassist.nodule.follow_up.deciding_matches import with_answer
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.matches import FollowUp, Match, MatchStatus
from ctassist.nodule.guidelines import Category, Round
from ctassist.nodule.measurement.size import Size
from ctassist.nodule.review.finding import number_in
from ctassist.nodule.review.signature import Signature
from ctassist.records import Json
from ctassist.scan.grid import as_point


def signature_of(exam: Json) -> Signature | None:
    saved = exam["review"]
    if not saved:
        return None
    covers_advice = saved.get("covers_advice", False)
    return Signature(
        saved["name"],
        saved["organisation"],
        saved["time"],
        saved["content_key"],
        release="0.3.0" if covers_advice else "0.2.0",
        follow_up=_follow_up(exam["follow_up"]) if exam["follow_up"] else None,
        old_record={"follow_up": exam["follow_up"], "covers_advice": covers_advice},
    )


def comparison_of(exam: Json) -> ComparisonRecord | None:
    """Splits each of the old `links` into the registration's facts and the reader's answer."""
    if not exam["follow_up"]:
        return None
    old = _follow_up(exam["follow_up"])
    nodules, in_prior, in_current = {}, {}, {}
    for match in old.links:
        if match.prior and match.before:
            nodules[match.prior] = match.before
        inside = match.status not in (MatchStatus.OUTSIDE_PRIOR, MatchStatus.OUTSIDE_CURRENT)
        if match.current and match.before:
            in_prior[match.current] = Counterplace(match.before.centre_mm, unsure=match.unsure)
        elif match.current and match.place_mm:
            in_prior[match.current] = Counterplace(
                match.place_mm, inside, match.unsure, match.picture, None, match.unlisted
            )
        elif match.before and match.place_mm:
            in_current[match.before.centre_mm] = Counterplace(match.place_mm, inside, match.unsure)
    record = ComparisonRecord(
        old.prior_key,
        old.prior_date,
        old.interval_days,
        nodules,
        old.last_number,
        in_prior,
        in_current,
        old.anatomy_differs,
    )
    keys = [match.current for match in old.links if match.current]
    for match in old.links:
        if match.confirmed:
            record = with_answer(record, match, keys)
    return record


def _follow_up(saved: Json) -> FollowUp:
    matches = tuple(_match(own, saved["prior_date"]) for own in saved["links"])
    last_number = max((match.before.number for match in matches if match.before), default=0)
    differs = saved.get("anatomy_differs", False)
    return FollowUp(saved["prior_key"], saved["prior_date"], saved["interval_days"], matches, differs, last_number)


def _match(saved: Json, date: str) -> Match:
    return Match(
        status=MatchStatus(saved["status"]),
        current=saved["current"],
        prior=saved["prior"],
        place_mm=saved["place_mm"] and as_point(saved["place_mm"]),
        before=saved["before"] and _nodule(saved["before"], date, saved["picture"]),
        unsure=saved["unsure"],
        confirmed=saved["confirmed"],
        unlisted=saved["unlisted"],
        picture=saved["picture"],
    )


def _nodule(saved: Json, date: str, picture: str) -> EarlierNodule:
    mean_mm, solid_mm = saved["mean_diameter_mm"], saved["solid_mm"]
    # 0.2.0 kept only the solid part's long axis.
    solid_short_mm = 2 * (saved.get("solid_mean_mm") or solid_mm) - solid_mm
    only = Round(
        day=0,
        type=saved["type"],
        sizes=(Size(mean_mm, mean_mm),),
        volume_mm3=saved["volume_mm3"],
        solid=Size(solid_mm, solid_short_mm) if solid_mm else None,
        slice_mm=saved["slice_mm"],
        pixel_mm=saved["pixel_mm"],
        kernel=saved["kernel"],
        whole=saved["whole"],
        doubtful=saved["doubtful"],
        date=date,
        category=Category(saved["category"]) if saved.get("category") else None,
    )
    name, centre_mm = saved["name"], as_point(saved["centre_mm"])
    return EarlierNodule(
        name, number_in(name), saved["tracking_uid"], centre_mm, (only,), is_abridged=True, picture=picture
    )
