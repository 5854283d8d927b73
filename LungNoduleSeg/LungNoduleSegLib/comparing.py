"""The job that registers a prior CT and proposes counterparts."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import Annotations, Finding
from ctassist.nodule.assessment.follow_up import FollowUp, interval_days
from ctassist.nodule.assessment.links import proposed
from ctassist.nodule.assessment.matching import is_at, pair_up
from ctassist.nodule.assessment.registration import MappedPoint
from ctassist.nodule.measurement.measure import measure
from ctassist.nodule.segmentation.region import Outline
from ctassist.scan.scan import Scan, require_hounsfield
from ctassist.worker.job import Job
from CTAssistLib.volumes import local_grid, scan_near
from LungNoduleSegLib import store, studies
from LungNoduleSegLib.outlining import Outliner

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode


def compare(
    outliner: Outliner, volume: Volume, prior: Volume, days: float | None, same_patient: bool
) -> Job[Assessment]:
    scan, prior_scan = (scan_near(node, local_grid(node).box) for node in (volume, prior))
    require_hounsfield(prior_scan.hu)
    if scan.upscaling or prior_scan.upscaling:
        raise InputError("upscaled_comparison")
    if np.array_equal(scan.hu, prior_scan.hu):
        raise InputError("same_scan")
    now, then = studies.study_of(volume), studies.study_of(prior)
    days = interval_days(now.identity, then.identity, days, same_patient)
    if not now.entries and not then.entries:
        raise InputError("no_nodules")
    centres = [[entry.nodule.centre_mm for entry in study.entries] for study in (now, then)]
    places = yield "ctassist.nodule.assessment.registration:counterparts", (scan, prior_scan, *centres)

    pairings, unlisted = [], []
    for pairing in pair_up(now.entries, then.entries, *places):
        _require(prior)
        if pairing.status == "new":
            assert pairing.current
            seen, entry = yield from _look_at(
                outliner, prior, pairing.place, not then.review, pairing.current.notes.tracking_uid
            )
            unlisted += [pairing.current.key] * (seen and bool(then.review))
            pairing = replace(pairing, prior=entry)
        elif pairing.status == "resolved":
            pairing = replace(pairing, current=(yield from _look_at(outliner, volume, pairing.place, True, None))[1])
        pairings.append(pairing)
    _require(prior)
    now, then = studies.study_of(volume), studies.study_of(prior)
    links = tuple(proposed(pairing, then, prior_scan) for pairing in pairings)
    links = tuple(replace(link, unlisted=link.current in unlisted) for link in links)
    follow_up = FollowUp(prior_scan.content_key, then.identity.study_date, days, links).keeping(now.follow_up)
    studies.set_prior(volume, prior)
    studies.write_study(volume, replace(now, follow_up=follow_up))
    return studies.study_of(volume)


def _require(prior: Volume) -> None:
    if prior.GetScene() is None:
        raise InputError("removed")


def _look_at(
    outliner: Outliner, volume: Volume, place: MappedPoint, add: bool, uid: str | None
) -> Job[tuple[bool, Finding | None]]:
    """Whether there is a nodule, and its entry if it was added. With `uid` the other nodule keeps that when matched."""
    listed, seen = {nodule.segmentId for nodule in store.nodules_of(volume)}, False

    def accept(scan: Scan, outline: Outline) -> bool:
        nonlocal seen
        _require(volume)
        seen = is_at(place, measure(scan, outline.mask))
        return seen and add

    try:
        nodule = yield from outliner.add(volume, place.point_mm, False, accept)
    except InputError as error:
        if "path" in error.values:
            raise
        return seen, None
    if nodule.segmentId in listed:
        return False, None
    return True, (
        store.change_edits(nodule, replace(nodule.edits, notes=Annotations(tracking_uid=uid))) if uid else nodule
    ).entry
