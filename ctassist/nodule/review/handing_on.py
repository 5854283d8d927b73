"""What an exam hands on to the next: each nodule's identity, and all its rounds with their categories."""

from dataclasses import replace

import numpy as np

from ctassist.io.html import data_address
from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.follow_up.matches import FollowUp, MatchStatus
from ctassist.nodule.guidelines import Category, Round, Setting
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.description import description_of
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.review.key_image import tile
from ctassist.nodule.review.rounds import all_rounds
from ctassist.scan.grid import as_point


def handed_on(assessment: Assessment, finding: Finding) -> EarlierNodule:
    """Gives a nodule as the next exam knows it, without a picture."""
    follow_up = _best_known(assessment, finding)
    match, signed = follow_up.match_of(finding.key) if follow_up else None, assessment.match(finding)
    is_confirmed = bool(match and signed and signed.confirmed)
    now = _with_categories(assessment, finding, _best_measured(assessment, finding))
    return EarlierNodule(
        name=finding.name,
        number=finding.number,
        tracking_uid=assessment.tracking_uid(finding),
        centre_mm=as_point(np.round(finding.nodule.centre_mm, 2)),
        rounds=all_rounds(finding.key, now, follow_up) if is_confirmed else (now,),
        description=description_of(finding),
        suggested_type=str(finding.appearance.suggested_type),
        is_open=bool(follow_up and (not is_confirmed or (match and match.before and match.before.is_open))),
    )


def out_of_view(assessment: Assessment) -> dict[str, EarlierNodule]:
    """Gives the earlier nodules that lay outside this scan. They wait for one that shows them again."""
    nodules = {}
    for match in assessment.gone:
        if assessment.follow_up and match.status == MatchStatus.OUTSIDE_CURRENT and match.before and match.place_mm:
            days = assessment.follow_up.interval_days
            rounds = tuple(replace(then, day=then.day - days) for then in match.before.rounds)
            nodules[f"Earlier {match.before.number}"] = replace(match.before, centre_mm=match.place_mm, rounds=rounds)
    return nodules


def last_number(assessment: Assessment) -> int:
    """Gives the highest number that a nodule of this exam or of an earlier one has had in a report."""
    numbers = [0, *(finding.number for finding in assessment.entries)]
    for signature in (*assessment.superseded, assessment.signature):
        numbers += signature.numbers if signature else ()
    for follow_up in (assessment.follow_up, (assessment.amendment or assessment).follow_up):
        numbers.append(follow_up.last_number if follow_up else 0)
    return max(numbers)


def prior_picture(finding: Finding, width_mm: float) -> str:
    return data_address(tile(finding.nodule, "axial", width_mm=width_mm))


def _best_known(assessment: Assessment, finding: Finding) -> FollowUp | None:
    """Gives the comparison that has the nodule's earlier rounds.

    A signed report keeps those that it was signed on. The next exam should have them as they have been corrected.
    """
    signed, latest = assessment.match(finding), assessment.amendment.match(finding) if assessment.amendment else None
    if assessment.amendment and signed and latest and latest.pairing == signed.pairing:
        return assessment.amendment.follow_up
    return assessment.follow_up


def _best_measured(assessment: Assessment, finding: Finding) -> Round:
    """Gives the figures that were signed. A signature of 0.3.0 or earlier lacks the coronal and sagittal ones."""
    if assessment.signature and assessment.amendment and not assessment.signature.uid:
        return assessment.amendment.round_of(assessment.amendment.finding(finding.key))
    return assessment.round_of(finding)


def _with_categories(assessment: Assessment, finding: Finding, now: Round) -> Round:
    """Adds the categories that were signed last. They stand while an amendment is a draft, unless it has its own."""
    category = exam_category = None
    for signature in (*assessment.superseded, assessment.signature):
        if signature and finding.key in signature.conclusions.nodules:
            signed = signature.conclusions
            category = signed.nodules[finding.key].category
            exam_category = signed.category.removesuffix("S") if finding.key in signed.leading else None
    if assessment.signature is None and assessment.setting == Setting.SCREENING:
        category = finding.annotations.inputs.category or category
        if assessment.inputs.category and finding.key in assessment.advice.leading:
            exam_category = assessment.inputs.category
    # The exam's category says something of its own only where it differs from the nodule's.
    own, exam = (Category(each) if each else None for each in (category, exam_category))
    return replace(now, category=own, exam_category=None if exam in (own, Category.C0) else exam)
