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


def handed_on(study: Assessment, entry: Finding) -> EarlierNodule:
    """Gives a nodule as the next exam knows it, without a picture."""
    follow_up = _best_known(study, entry)
    link, signed = follow_up.link_of(entry.key) if follow_up else None, study.link(entry)
    is_confirmed = bool(link and signed and signed.confirmed)
    now = _with_categories(study, entry, _best_measured(study, entry))
    return EarlierNodule(
        name=entry.name,
        number=entry.number,
        tracking_uid=study.tracking_uid(entry),
        centre_mm=as_point(np.round(entry.nodule.centre_mm, 2)),
        rounds=all_rounds(entry.key, now, follow_up) if is_confirmed else (now,),
        description=description_of(entry),
        suggested_type=str(entry.appearance.suggested_type),
        is_open=bool(follow_up and (not is_confirmed or (link and link.before and link.before.is_open))),
    )


def out_of_view(study: Assessment) -> dict[str, EarlierNodule]:
    """Gives the earlier nodules that lay outside this scan. They wait for one that shows them again."""
    nodules = {}
    for link in study.gone:
        if study.follow_up and link.status == MatchStatus.OUTSIDE_CURRENT and link.before and link.place_mm:
            days = study.follow_up.interval_days
            rounds = tuple(replace(then, day=then.day - days) for then in link.before.rounds)
            nodules[f"Earlier {link.before.number}"] = replace(link.before, centre_mm=link.place_mm, rounds=rounds)
    return nodules


def last_number(study: Assessment) -> int:
    """Gives the highest number that a nodule of this exam or of an earlier one has had in a report."""
    numbers = [0, *(entry.number for entry in study.entries)]
    for review in (*study.superseded, study.review):
        numbers += review.numbers if review else ()
    for follow_up in (study.follow_up, (study.amendment or study).follow_up):
        numbers.append(follow_up.last_number if follow_up else 0)
    return max(numbers)


def prior_picture(entry: Finding, width_mm: float) -> str:
    return data_address(tile(entry.nodule, "axial", width_mm=width_mm))


def _best_known(study: Assessment, entry: Finding) -> FollowUp | None:
    """Gives the comparison that has the nodule's earlier rounds.

    A signed report keeps those that it was signed on. The next exam should have them as they have been corrected.
    """
    signed, latest = study.link(entry), study.amendment.link(entry) if study.amendment else None
    if study.amendment and signed and latest and latest.pairing == signed.pairing:
        return study.amendment.follow_up
    return study.follow_up


def _best_measured(study: Assessment, entry: Finding) -> Round:
    """Gives the figures that were signed. A signature of 0.3.0 or earlier lacks the coronal and sagittal ones."""
    if study.review and study.amendment and not study.review.uid:
        return study.amendment.round_of(study.amendment.entry(entry.key))
    return study.round_of(entry)


def _with_categories(study: Assessment, entry: Finding, now: Round) -> Round:
    """Adds the categories that were signed last. They stand while an amendment is a draft, unless it has its own."""
    category = exam_category = None
    for review in (*study.superseded, study.review):
        if review and entry.key in review.conclusions.nodules:
            signed = review.conclusions
            category = signed.nodules[entry.key].category
            exam_category = signed.category.removesuffix("S") if entry.key in signed.leading else None
    if study.review is None and study.setting == Setting.SCREENING:
        category = entry.notes.inputs.category or category
        if study.inputs.category and entry.key in study.advice.leading:
            exam_category = study.inputs.category
    # The exam's category says something of its own only where it differs from the nodule's.
    own, exam = (Category(each) if each else None for each in (category, exam_category))
    return replace(now, category=own, exam_category=None if exam in (own, Category.C0) else exam)
