"""Studies from scans and clicks, for the command line and batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import Annotations, Finding
from ctassist.nodule.assessment.follow_up import FollowUp, interval_days
from ctassist.nodule.assessment.links import proposed
from ctassist.nodule.assessment.matching import Pairing, is_at, pair_up
from ctassist.nodule.assessment.registration import counterparts
from ctassist.nodule.export.folder import new_entry, number_of
from ctassist.nodule.segmentation.segment import segment_nodule
from ctassist.scan.grid import Point
from ctassist.scan.scan import Scan


@dataclass(frozen=True)
class Request:
    click_mm: Point
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    looseness: float = 0.0


def segment_all(
    scan: Scan, requests: Sequence[Request], force: bool, weights: Path | None
) -> tuple[Assessment, dict[int, InputError]]:
    """Nodules are numbered as their clicks are. Also returns why each other click gave none."""
    entries: list[Finding] = []
    refusals = {}
    for number, request in enumerate(requests, start=1):
        try:
            entries.append(_another(scan, entries, number, request, force, weights))
        except InputError as error:
            if "path" in error.values:  # A file is at fault, whatever the click.
                raise
            refusals[number] = error
    return Assessment(StudyInfo.of(scan), tuple(entries)), refusals


def compare(
    study: Assessment,
    scan: Scan,
    prior: Assessment,
    prior_scan: Scan,
    days: float | None = None,
    same_patient: bool = False,
    weights: Path | None = None,
) -> tuple[Assessment, Assessment]:
    """Both studies, with the counterparts that were not listed yet. The first has the proposals."""
    if scan.upscaling or prior_scan.upscaling:
        raise InputError("upscaled_comparison")
    if np.array_equal(scan.hu, prior_scan.hu):
        raise InputError("same_scan")
    days = interval_days(study.identity, prior.identity, days, same_patient)
    now, then = list(study.entries), list(prior.entries)
    places = counterparts(scan, prior_scan, *([entry.nodule.centre_mm for entry in listed] for listed in (now, then)))
    pairings = []
    for pairing in pair_up(now, then, *places):
        if pairing.status == "new":
            pairing = replace(pairing, prior=_look_at(prior_scan, then, pairing, weights))
        elif pairing.status == "resolved":
            pairing = replace(pairing, current=_look_at(scan, now, pairing, weights))
        pairings.append(pairing)
    prior = replace(prior, entries=tuple(then))
    links = tuple(proposed(pairing, prior, prior_scan) for pairing in pairings)
    follow_up = FollowUp(prior_scan.content_key, prior.identity.study_date, days, links).keeping(study.follow_up)
    return replace(study, entries=tuple(now), follow_up=follow_up), prior


def _another(
    scan: Scan, listed: list[Finding], number: int, request: Request, force: bool, weights: Path | None
) -> Finding:
    nodule = segment_nodule(scan, **vars(request), force=force, weights=weights)
    mask = nodule.mask.unclaimed(entry.nodule.mask for entry in listed)
    if mask is None:
        raise InputError("already_listed")
    return new_entry(number, nodule if mask.count == nodule.mask.count else nodule.with_mask(mask))


def _look_at(scan: Scan, listed: list[Finding], pairing: Pairing, weights: Path | None) -> Finding | None:
    place = pairing.place
    try:
        entry = _another(
            scan, listed, max(map(number_of, listed), default=0) + 1, Request(place.point_mm), False, weights
        )
    except InputError as error:
        if "path" in error.values:
            raise
        return None
    if not is_at(place, entry.nodule):
        return None
    # A prior that was never listed has no UID to hand on, so the current nodule keeps its own.
    if pairing.current:
        entry = replace(entry, notes=Annotations(tracking_uid=pairing.current.notes.tracking_uid))
    listed.append(entry)
    return entry
