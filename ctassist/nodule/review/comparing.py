"""The reader's Compare and Confirm: they store the registration's places and the reader's answers in a worksheet.

The matches follow from those, in `follow_up/deciding_matches.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import ClickError, InputError
from ctassist.io.html import data_address
from ctassist.io.picture import plane_tile
from ctassist.nodule.follow_up.comparison import ComparisonRecord, Counterplace, retrospect_key
from ctassist.nodule.follow_up.deciding_matches import decide_matches, reach_mm, with_answer
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.interval import checked_interval, days_apart, interval_days
from ctassist.nodule.follow_up.matches import Match, MatchStatus
from ctassist.nodule.follow_up.registration import register
from ctassist.nodule.review.candidates import CandidateState, ListedCandidate, same_within_mm
from ctassist.nodule.review.editing import amend, describe, list_nodule, require_finding
from ctassist.nodule.review.finding import Annotations, Finding
from ctassist.nodule.review.handing_on import out_of_view, prior_picture
from ctassist.nodule.review.key_image import LUNG_WINDOW_HU, width_for
from ctassist.nodule.review.rounds import round_of
from ctassist.nodule.review.worksheet import Worksheet
from ctassist.nodule.segmentation.doubts import MASS_MM, Doubt
from ctassist.nodule.segmentation.outliner import Outliner, Request
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan import Mask, Point, Scan
from ctassist.scan.hounsfield import require_hounsfield, require_unwindowed
from ctassist.worker.job import Job, in_worker

if TYPE_CHECKING:  # Its libraries are slow to import, and only a comparison needs them.
    from ctassist.nodule.follow_up.registration import MappedPoint


def compare(
    worksheet: Worksheet,
    prior: Worksheet,
    outliner: Outliner,
    days: float | None = None,
    same_patient: bool = False,
    read_only: bool = False,
) -> Job[None]:
    """Registers the two CTs and proposes each nodule's counterpart. The reader's answers stay while their grounds do.

    A counterpart that was not listed yet is added to its worksheet. If that is the prior's, and it has been signed
    or is `read_only`, the counterpart is measured into the comparison instead. Without `days`, the study dates give
    the interval. Scans whose patient IDs or anatomy differ are refused, unless `same_patient` is set. A worksheet
    without a guideline takes the prior's when it is first compared. Candidates at a place that a signed prior rejected
    are noted, and stay for the reader to decide.
    """
    scan, prior_scan = worksheet.ct.whole_scan(), prior.ct.whole_scan()
    require_pair(worksheet, prior, same_patient)
    findings, then = worksheet.findings(), prior.assessment()
    days = interval_days(worksheet.identity, then.identity, days, same_patient)
    if not (findings or worksheet.search() or then.entries or then.follow_up or then.signature):
        raise InputError("nothing_to_compare")
    current_mm = [finding.nodule.centre_mm for finding in findings]
    prior_mm = [finding.nodule.centre_mm for finding in then.entries]
    prior_mm += [nodule.centre_mm for nodule in out_of_view(then).values()]
    rejected = then.candidates.having(CandidateState.REJECTED) if then.signature and then.candidates else []
    searched = worksheet.candidates() if rejected else None
    candidates = searched.listed if searched else ()
    current_mm += [each.centre_mm for each in candidates]
    registration = yield from in_worker(register, scan, prior_scan, current_mm, prior_mm)
    if registration.anatomy_differs and not same_patient:
        raise InputError("other_anatomy")

    earlier = _earlier(worksheet, prior)
    in_prior, in_current = {}, {}
    for finding, place in zip(findings, registration.in_prior[: len(findings)], strict=True):
        seen = earlier.in_prior[finding.key].seen if finding.key in earlier.in_prior else None
        in_prior[finding.key] = Counterplace(place.point_mm, place.inside, place.unsure, seen=seen)
    for centre_mm, place in zip(prior_mm, registration.in_current, strict=True):
        in_current[centre_mm] = Counterplace(place.point_mm, place.inside, place.unsure)
    facts = replace(
        earlier,
        prior_date=then.identity.study_date,
        interval_days=days,
        in_prior=in_prior,
        in_current=in_current,
        anatomy_differs=registration.anatomy_differs,
    )
    matches = decide_matches(worksheet.with_nodules_of(prior, facts), list(in_prior)).links
    in_prior = in_prior | (yield from _look_for_resolved(worksheet, outliner, matches))
    new_keys = [match.current for match in matches if match.status == MatchStatus.NEW]
    new = [finding for finding in findings if finding.key in new_keys and not in_prior[finding.key].seen]
    is_final = read_only or bool(then.signature or then.superseded)
    in_prior = in_prior | (yield from _look_for_new(prior, outliner, new, in_prior, is_final))
    for finding in findings:
        in_prior[finding.key] = _with_picture(in_prior[finding.key], prior_scan, finding)

    earlier = _earlier(worksheet, prior)
    mapped = (
        () if registration.anatomy_differs else zip(candidates, registration.in_prior[len(findings) :], strict=True)
    )
    rejected_before = tuple(each.number for each, place in mapped if _lies_on_any(each, place, rejected))
    if worksheet.exam().comparison is None and worksheet.exam().setting is None:
        worksheet.change_exam(setting=then.setting)
    worksheet.store_prior(prior)
    _store(worksheet, replace(facts, in_prior=in_prior, answers=earlier.answers, rejected_before=rejected_before))


def measure_in_retrospect(
    worksheet: Worksheet, outliner: Outliner, key: str, point_mm: Sequence[float] | None = None
) -> Job[None]:
    """Outlines a nodule's counterpart where the reader sees one and the network did not, and proposes the match.

    `point_mm` lies in the prior scan. By default it is where the registration puts the nodule.
    """
    prior, finding, place = worksheet.prior(), require_finding(worksheet, key), _comparison(worksheet).in_prior.get(key)
    if prior is None:
        raise InputError("needs_the_prior")
    if place is None:
        raise InputError("not_compared", names=finding.name)
    request = Request(place.point_mm if point_mm is None else point_mm)
    mask, history = yield from outliner.segment(prior.ct, request, True, prior.masks)
    seen = _in_retrospect(Nodule.of(prior.ct.scan_near(mask.box), mask, history), prior, finding)
    comparison = _comparison(worksheet)
    in_prior = {**comparison.in_prior, key: replace(place, point_mm=seen.centre_mm, seen=seen)}
    answers = tuple(answer for answer in comparison.answers if answer.current != key or answer.prior)
    _store(worksheet, replace(comparison, in_prior=in_prior, answers=answers))


def require_pair(worksheet: Worksheet, prior: Worksheet, same_patient: bool = False) -> None:
    """Refuses a prior that, by its header or its voxels, is not an earlier CT of this patient."""
    scan, prior_scan = worksheet.ct.whole_scan(), prior.ct.whole_scan()
    require_hounsfield(prior_scan.hu)
    require_unwindowed(prior_scan.hu)
    if scan.upscaling or prior_scan.upscaling:
        raise InputError("upscaled_comparison")
    if np.array_equal(scan.hu, prior_scan.hu):
        raise InputError("same_scan")
    theirs = prior.exam().comparison
    if prior.prior() is worksheet or (theirs and theirs.prior_key == scan.content_key):
        raise InputError("prior_follows_this")
    days_apart(worksheet.identity, prior.identity, same_patient)


def confirm(worksheet: Worksheet, match: Match) -> None:
    """Confirms a match: one that was proposed, or one with another status.

    The nodule takes over what the prior's reader said of it and this one has not: see `Assessment.carried`.
    """
    comparison, assessment = _comparison(worksheet), worksheet.assessment()
    assessment.require_grounds()
    answered = with_answer(comparison, match, [finding.key for finding in assessment.entries])
    is_repeated = any((each.current, each.prior) == (match.current, match.prior) for each in comparison.answers)
    before = comparison.counterpart(match.current, match.prior)
    carried = assessment.carried(
        Match(match.status, match.current, match.prior, before=before, asked_again=is_repeated)
    )
    _store(worksheet, answered)
    if match.current and carried:
        describe(worksheet, match.current, **carried)


def confirm_all(worksheet: Worksheet) -> None:
    _comparison(worksheet)
    assessment = worksheet.assessment()
    assessment.require_compared()
    assessment.require_grounds()
    for match in assessment.follow_up.links if assessment.follow_up else ():
        if not match.confirmed:
            confirm(worksheet, match)


def set_counterpart(worksheet: Worksheet, key: str, prior_key: str) -> None:
    """Confirms that a nodule is the prior CT's nodule `prior_key`."""
    confirm(worksheet, Match(MatchStatus.MATCHED, require_finding(worksheet, key).key, prior_key))


def set_unmatched(worksheet: Worksheet, key: str, status: str) -> None:
    """Confirms that a nodule has no counterpart: it is 'new', or 'outside-prior'."""
    confirm(worksheet, Match(status, require_finding(worksheet, key).key, None))


def counterparts(worksheet: Worksheet, key: str) -> dict[str, EarlierNodule]:
    """Lists, by key, the prior CT's nodules that a nodule could be, with one that was seen in retrospect for it."""
    comparison = _comparison(worksheet)
    seen = comparison.counterpart(key, retrospect_key(key))
    return {**comparison.nodules, **({retrospect_key(key): seen} if seen else {})}


def prior_key_of(worksheet: Worksheet, key: str, number: int) -> str:
    """Finds a nodule's counterpart by its number. One that was seen in retrospect has the nodule's own."""
    for prior_key, nodule in counterparts(worksheet, key).items():
        if number == (worksheet.record(key).number if nodule.now.in_retrospect else nodule.number):
            return prior_key
    raise InputError("no_such_nodule", name=number)


def compared_nodules(worksheet: Worksheet, prior_scan: Scan) -> list[EarlierNodule]:
    """Lists what the comparison holds of this scan's own results. Comparing without those would lose it.

    A counterpart that 0.3.0 outlined itself has its nodule's tracking UID, and came from no results.
    """
    stored = worksheet.exam().comparison
    if stored is None or prior_scan.with_key(stored.prior_key).content_key != stored.prior_key:
        return []
    own_uids = {record.annotations.tracking_uid for record in worksheet.records().values()}
    return [each for each in stored.nodules.values() if each.tracking_uid not in own_uids]


def set_interval(worksheet: Worksheet, days: float) -> None:
    _store(worksheet, replace(_comparison(worksheet), interval_days=checked_interval(days)))


def remove_comparison(worksheet: Worksheet) -> None:
    worksheet.store_prior(None)
    _store(worksheet, None)


def _comparison(worksheet: Worksheet) -> ComparisonRecord:
    comparison = worksheet.comparison()
    if comparison is None:
        raise InputError("no_comparison")
    return comparison


def _earlier(worksheet: Worksheet, prior: Worksheet) -> ComparisonRecord:
    """Gives the stored comparison if it is with this prior's scan, and otherwise an empty one."""
    stored = worksheet.exam().comparison
    scan = prior.ct.whole_scan()
    if stored and (worksheet.prior() is prior or scan.with_key(stored.prior_key).content_key == stored.prior_key):
        return stored
    return ComparisonRecord(scan.content_key, "", 0)


def _lies_on_any(candidate: ListedCandidate, place: "MappedPoint", earlier: Sequence[ListedCandidate]) -> bool:
    is_near = any(math.dist(place.point_mm, old.centre_mm) <= same_within_mm(candidate, old) for old in earlier)
    return is_near and place.inside and not place.unsure


def _store(worksheet: Worksheet, comparison: ComparisonRecord | None) -> None:
    """Stores a comparison that the reader asked for. If that changes a signed report's, it starts an amendment."""
    worksheet.change_exam(comparison=comparison)
    if worksheet.exam().signature and worksheet.assessment().grounds_changed:
        amend(worksheet)


def _look_for_resolved(
    worksheet: Worksheet, outliner: Outliner, matches: Sequence[Match]
) -> Job[dict[str, Counterplace]]:
    """Lists the prior's nodules that this CT shows too, and returns their places in the prior."""
    places = {}
    for match in matches:
        if match.status == MatchStatus.RESOLVED and not match.confirmed and match.before and match.place_mm:
            found = yield from _look_at(worksheet, outliner, match.place_mm)
            if found and not _was_rejected(worksheet, found):
                key = list_nodule(worksheet, found.mask, found.history)
                places[key] = Counterplace(match.before.centre_mm, unsure=match.unsure)
    return places


def _look_for_new(
    prior: Worksheet, outliner: Outliner, new: Sequence[Finding], in_prior: dict[str, Counterplace], is_final: bool
) -> Job[dict[str, Counterplace]]:
    """Outlines in the prior the nodules that it does not list. Returns those that must not be added to its results."""
    places: dict[str, Counterplace] = {}
    unlisted: dict[str, Mask] = {}
    for finding in new:
        place = in_prior[finding.key]
        found = yield from _look_at(prior, outliner, place.point_mm, unlisted)
        if found is None or _is_unsure_mass(found, finding):
            continue
        if is_final or _was_rejected(prior, found):
            places[finding.key] = replace(place, seen=_in_retrospect(found, prior, finding))
            unlisted[retrospect_key(finding.key)] = found.mask
        else:
            list_nodule(prior, found.mask, found.history)
    return places


def _look_at(
    worksheet: Worksheet, outliner: Outliner, point_mm: Point, unlisted: dict[str, Mask] | None = None
) -> Job[Nodule | None]:
    """Clicks where the registration puts a nodule's counterpart. None if no further nodule is there."""
    try:
        mask, history = yield from outliner.segment(
            worksheet.ct, Request(point_mm), False, lambda: worksheet.masks() | (unlisted or {})
        )
    except ClickError:
        return None
    found = Nodule.of(worksheet.ct.scan_near(mask.box), mask, history)
    return found if math.dist(point_mm, found.centre_mm) < reach_mm(found.long_axis_mm) else None


def _was_rejected(worksheet: Worksheet, found: Nodule) -> bool:
    """What a reader has rejected as a candidate is never added to that CT's results."""
    candidates = worksheet.candidates()
    rejected = candidates.having(CandidateState.REJECTED) if candidates else ()
    return any(math.dist(each.centre_mm, found.centre_mm) <= found.short_axis_mm / 2 for each in rejected)


def _is_unsure_mass(found: Nodule, current: Finding) -> bool:
    """A new nodule beside the heart or the diaphragm must not be taken for what is left of a mass."""
    is_mass = found.long_axis_mm > max(MASS_MM, 2 * current.nodule.long_axis_mm)
    return is_mass and Doubt.MAY_BE_NORMAL in found.history.doubts


def _in_retrospect(found: Nodule, prior: Worksheet, current: Finding) -> EarlierNodule:
    """Makes a counterpart that the prior's results do not list. It takes today's nodule's name and tracking UID."""
    old = Finding.of(current.key, current.name, found, Annotations(), "", {})
    return EarlierNodule(
        name=current.name,
        number=0,
        tracking_uid=current.annotations.tracking_uid,
        centre_mm=found.centre_mm,
        rounds=(replace(round_of(old, prior.identity), in_retrospect=True),),
        picture=prior_picture(old, max(width_for(found), width_for(current.nodule))),
    )


def _with_picture(place: Counterplace, prior_scan: Scan, finding: Finding) -> Counterplace:
    """Adds what the prior scan shows there, for the reader to judge a nodule that is new."""
    if not place.inside:
        return place
    rgb = plane_tile(prior_scan, "axial", np.array(place.point_mm), width_for(finding.nodule), LUNG_WINDOW_HU, [])
    return replace(place, picture=data_address(rgb))
