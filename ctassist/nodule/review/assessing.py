"""From what is stored to an `Assessment`: the matches, the lifelong numbers, and whether the signature stands."""

import math
from collections.abc import Iterable
from dataclasses import replace

from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.deciding_matches import decide_matches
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
    findings: tuple[Finding, ...],
    candidates: CandidateList | None,
    exam: ExamRecord,
    lacks_lung: bool = False,
) -> Assessment:
    """Gives the exam as it was signed, if its own facts are as they were. Otherwise it is a draft."""
    follow_up = decide_matches(exam.comparison, [finding.key for finding in findings]) if exam.comparison else None
    facts = Assessment(
        identity, findings, exam.setting, follow_up, None, exam.inputs, candidates, lacks_lung, exam.superseded
    )
    if exam.signature is None:
        return _numbered(_with_header(facts))
    signature = exam.signature if exam.signature.old_record is None else completed(exam.signature, facts)
    draft = _numbered(replace(_with_header(facts), superseded=(*exam.superseded, _without_pictures(signature))))
    if signature.content_key not in facts.content_keys():
        return draft
    reported = _in_order(findings if signature.uid else as_reported(findings))
    return replace(
        facts, entries=reported, follow_up=_with_pictures(signature, draft), signature=signature, amendment=draft
    )


def _with_header(draft: Assessment) -> Assessment:
    """Fills in the age and sex that the reader has not given. Signing stores them, so a signed exam needs no header."""
    inputs, patient = draft.inputs, draft.identity.patient
    age_years = inputs.age_years or (None if patient.may_be_child else patient.age_years)
    sex = inputs.sex or (Sex(patient.sex) if patient.sex else None)
    return replace(draft, inputs=replace(inputs, age_years=age_years, sex=sex))


def _numbered(draft: Assessment) -> Assessment:
    if draft.follow_up is None:
        return replace(draft, entries=_in_order(draft.entries))
    reported = [number for signature in draft.superseded for number in signature.numbers]
    numbers = lifelong_numbers({finding.key: finding.number for finding in draft.entries}, draft.follow_up, reported)
    findings = _in_order(finding.numbered(numbers[finding.key]) for finding in draft.entries)
    matches = sorted(draft.follow_up.links, key=lambda match: numbers.get(match.current or "", math.inf))
    return replace(draft, entries=findings, follow_up=replace(draft.follow_up, links=tuple(matches)))


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: finding.number))


def _with_pictures(signature: Signature, draft: Assessment) -> FollowUp | None:
    """Gives the signed matches the draft's pictures of the prior. A signature that came back from DICOM has none."""
    signed, latest = signature.follow_up, draft.follow_up
    if signed is None or latest is None or not has_same_grounds(signed, latest):
        return signed
    pictures = {match.pairing: match.picture for match in latest.links}
    matches = [replace(match, picture=match.picture or pictures[match.pairing]) for match in signed.links]
    return replace(signed, links=tuple(matches))


def _without_pictures(signature: Signature) -> Signature:
    """Drops the prior's pictures, which would be most of a superseded signature's size."""
    if signature.follow_up is None:
        return signature
    matches = []
    for match in signature.follow_up.links:
        matches.append(replace(match, picture="", before=match.before and replace(match.before, picture="")))
    return replace(signature, follow_up=replace(signature.follow_up, links=tuple(matches)))
