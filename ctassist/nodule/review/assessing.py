"""From what is stored to an `Assessment`: the matches, the lifelong numbers, and whether the signature stands."""

import math
from collections.abc import Iterable
from dataclasses import replace

from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.matches import FollowUp, has_same_grounds
from ctassist.nodule.follow_up.numbering import lifelong_numbers
from ctassist.nodule.guidelines.inputs import Sex
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import CandidateList
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.review.old_signatures.conclusions import as_reported, completed
from ctassist.nodule.review.records import ExamRecord
from ctassist.nodule.review.signature import Signature


def assess(
    identity: StudyInfo,
    entries: tuple[Finding, ...],
    candidates: CandidateList | None,
    exam: ExamRecord,
    lacks_lung: bool = False,
) -> Assessment:
    """Gives the exam as it was signed, if its own facts are as they were. Otherwise it is a draft."""
    follow_up = exam.comparison.follow_up([entry.key for entry in entries]) if exam.comparison else None
    facts = Assessment(
        identity, entries, exam.setting, follow_up, None, exam.inputs, candidates, lacks_lung, exam.superseded
    )
    if exam.review is None:
        return _numbered(_with_header(facts))
    review = exam.review if exam.review.old_record is None else completed(exam.review, facts)
    draft = _numbered(replace(_with_header(facts), superseded=(*exam.superseded, _without_pictures(review))))
    if review.content_key not in facts.content_keys():
        return draft
    reported = _in_order(entries if review.uid else as_reported(entries))
    return replace(facts, entries=reported, follow_up=_with_pictures(review, draft), review=review, amendment=draft)


def _with_header(draft: Assessment) -> Assessment:
    """Fills in the age and sex that the reader has not given. Signing stores them, so a signed exam needs no header."""
    inputs, patient = draft.inputs, draft.identity.patient
    age_years = inputs.age_years or (None if patient.may_be_child else patient.age_years)
    sex = inputs.sex or (Sex(patient.sex) if patient.sex else None)
    return replace(draft, inputs=replace(inputs, age_years=age_years, sex=sex))


def _numbered(draft: Assessment) -> Assessment:
    if draft.follow_up is None:
        return replace(draft, entries=_in_order(draft.entries))
    reported = [number for review in draft.superseded for number in review.numbers]
    numbers = lifelong_numbers({entry.key: entry.number for entry in draft.entries}, draft.follow_up, reported)
    entries = _in_order(entry.numbered(numbers[entry.key]) for entry in draft.entries)
    links = sorted(draft.follow_up.links, key=lambda link: numbers.get(link.current or "", math.inf))
    return replace(draft, entries=entries, follow_up=replace(draft.follow_up, links=tuple(links)))


def _in_order(entries: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(entries, key=lambda entry: entry.number))


def _with_pictures(review: Signature, draft: Assessment) -> FollowUp | None:
    """A signature that came back from DICOM has none. While its grounds hold, the prior's are the same."""
    signed, latest = review.follow_up, draft.follow_up
    if signed is None or latest is None or not has_same_grounds(signed, latest):
        return signed
    pictures = {link.pairing: link.picture for link in latest.links}
    links = [replace(link, picture=link.picture or pictures[link.pairing]) for link in signed.links]
    return replace(signed, links=tuple(links))


def _without_pictures(review: Signature) -> Signature:
    """They would be most of a superseded signature's size."""
    if review.follow_up is None:
        return review
    links = []
    for link in review.follow_up.links:
        links.append(replace(link, picture="", before=link.before and replace(link.before, picture="")))
    return replace(review, follow_up=replace(review.follow_up, links=tuple(links)))
