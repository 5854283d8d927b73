"""A CT's setting, comparison and sign-off in the scene. docs/formats.md describes the record."""

import json
from dataclasses import asdict, replace

import slicer

from ctassist.errors import InputError
from ctassist.nodule.assessment.assessment import Assessment, Review
from ctassist.nodule.assessment.finding import Annotations, Finding
from ctassist.nodule.assessment.follow_up import FollowUp, Match
from ctassist.nodule.assessment.links import link_to
from CTAssistLib.sources import identity_of
from LungNoduleSegLib import store

FORMAT_VERSION = 1
ATTRIBUTE = "CTAssist.Study"
PRIOR_ROLE = "CTAssist.PriorCt"
PRIOR_NODULES_ROLE = "CTAssist.PriorNodules"


def study_of(volume: slicer.vtkMRMLScalarVolumeNode, later: tuple[slicer.vtkMRMLNode, ...] = ()) -> Assessment:
    """As the masks of this CT and its prior are now. A review that no longer holds is removed for good."""
    node = store.find_segmentation(volume)
    entries = tuple(nodule.entry for nodule in store.nodules_of(volume) if nodule.entry)
    if node is None or not node.GetAttribute(ATTRIBUTE):
        return Assessment(identity_of(volume), entries)
    saved = json.loads(node.GetAttribute(ATTRIBUTE))
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError("newer_format", path=node.GetName())
    follow_up = saved["follow_up"] and FollowUp.load(saved["follow_up"])
    prior, priors = prior_of(volume), node.GetNodeReference(PRIOR_NODULES_ROLE)
    if follow_up and prior and prior not in later and priors and priors is store.find_segmentation(prior):
        follow_up = _refreshed(follow_up, entries, study_of(prior, (*later, volume)), priors)
    # Links to nodules that are erased just now are kept in the record, since the next stroke may restore them.
    study = Assessment(
        identity_of(volume), entries, saved["setting"], follow_up, saved["review"] and Review(**saved["review"])
    )
    current = {"follow_up": follow_up and asdict(follow_up), "review": study.review and saved["review"]}
    node.SetAttribute(ATTRIBUTE, json.dumps(saved | current))
    return study


def write_study(volume: slicer.vtkMRMLScalarVolumeNode, study: Assessment) -> None:
    saved = {
        "format_version": FORMAT_VERSION,
        "setting": study.setting,
        "follow_up": study.follow_up and asdict(study.follow_up),
        "review": study.review and asdict(study.review),
    }
    store.segmentation_for(volume).SetAttribute(ATTRIBUTE, json.dumps(saved))


def prior_of(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    node = store.find_segmentation(volume)
    return node.GetNodeReference(PRIOR_ROLE) if node else None


def set_prior(volume: slicer.vtkMRMLScalarVolumeNode, prior: slicer.vtkMRMLScalarVolumeNode | None) -> None:
    node = store.segmentation_for(volume)
    node.SetNodeReferenceID(PRIOR_ROLE, prior.GetID() if prior else None)
    node.SetNodeReferenceID(PRIOR_NODULES_ROLE, store.segmentation_for(prior).GetID() if prior else None)


def part_uids(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """A prior that was outlined as a nodule's counterpart has its UID, and needs its own if the user parts the two."""
    study = study_of(volume)
    owners = {entry.notes.tracking_uid: study.link(entry) for entry in study.entries}
    for old in store.nodules_of(prior_of(volume)):
        link = owners.get(old.edits.notes.tracking_uid)
        if link and link.prior != old.segmentId:
            store.change_edits(
                old, replace(old.edits, notes=replace(old.edits.notes, tracking_uid=Annotations().tracking_uid))
            )


def _refreshed(
    follow_up: FollowUp, entries: tuple[Finding, ...], prior: Assessment, priors: slicer.vtkMRMLSegmentationNode
) -> FollowUp:
    now, then = ({entry.key: entry for entry in listed} for listed in (entries, prior.entries))
    links = []
    for link in follow_up.links:
        old = then.pop(link.prior or "", None)
        if old and prior.figures(old) != link.before:
            fresh = link_to(link.status, now.get(link.current or ""), prior, old)
            links.append(replace(link, before=fresh.before, picture=fresh.picture))
        elif old or not link.prior:
            links.append(link)
        elif priors.GetSegmentation().GetSegment(link.prior):  # Erased, perhaps only for now.
            links.append(replace(link, confirmed=False))
        elif link.current:
            links.append(Match("new", link.current, None, link.place_mm))
    # Those that were added to the prior since.
    return replace(follow_up, links=(*links, *(link_to("resolved", None, prior, old) for old in then.values())))


def drop_stale_reviews() -> None:
    """At once, so that undoing an edit does not bring its review back."""
    for volume, node in store.all_segmentations():
        if json.loads(node.GetAttribute(ATTRIBUTE) or "{}").get("review"):
            study_of(volume)
