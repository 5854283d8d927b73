"""Reading and writing a run: the contours from one press of Contour, as a segmentation node and its companions."""

import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.optic import OpticContours
from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.drawing import Drawing, Drawn, drawn_anew
from ctassist.optic.review.names import prv_name
from ctassist.optic.review.prv import Prv
from ctassist.optic.review.record import OpticRecord, PrvRecord
from ctassist.optic.review.segments import added_segment, organ_segment, plain_prv_segment
from ctassist.optic.structures import EXPORTABLE, EYE
from ctassist.scan import Mask
from ctassist.scan.segment import UNREVIEWED, Segment
from ctassist.scan.slices import SliceLayout
from CTAssistLib import roles
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.segments import add_segment, clear_editor_history, new_segmentation, read_mask, replace_mask
from CTAssistLib.volumes import add_volume, local_grid, scan_near, world_slices
from CTAssistLib.watcher import Pair

PRV_ROLE, MODELLED_ROLE, OTHERS_ROLE = "CTAssist.Prvs", "CTAssist.Modelled", "CTAssist.Others"
"""From a run to its other segmentations."""
RECORD_ATTRIBUTE = "CTAssist.Optic"
MARGIN_ATTRIBUTE = "CTAssist.PrvMargin"
"""Where release 0.2.0 kept its one margin."""
REMAINING = ".Remaining"
"""Ends the ID of what an edit has left of a modelled stretch."""


def ct_of(run: Segmentation) -> Volume:
    return run.GetNodeReference(roles.OPTIC_PATHWAY_OF)


def all_runs() -> list[Segmentation]:
    """Oldest first."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [node for node in nodes if ct_of(node) and ct_of(node).GetImageData()]


def segmentations_of(run: Segmentation) -> list[Segmentation]:
    """The run's organs, PRVs and modelled stretches, and the other structures of the set that it was opened from."""
    return [node for node in (run, *map(run.GetNodeReference, (PRV_ROLE, MODELLED_ROLE, OTHERS_ROLE))) if node]


def nodes_of(run: Segmentation) -> list[slicer.vtkMRMLDisplayableNode]:
    return [node for node in (*segmentations_of(run), run.GetNodeReference(roles.UNCERTAINTY)) if node]


def all_results() -> list[Pair]:
    """Every node of every run, with its CT."""
    return [(ct_of(run), node) for run in all_runs() for node in nodes_of(run)]


def read_record(run: Segmentation) -> OpticRecord:
    record = OpticRecord.from_json(run.GetAttribute(RECORD_ATTRIBUTE) or "", run.GetName())
    if run.GetAttribute(MARGIN_ATTRIBUTE):
        margin = PrvRecord(float(run.GetAttribute(MARGIN_ATTRIBUTE)))
        return replace(record, prvs=dict.fromkeys(record.structures, margin))
    return record


def write_record(run: Segmentation, record: OpticRecord) -> None:
    run.SetAttribute(RECORD_ATTRIBUTE, json.dumps(record.saved()))
    run.RemoveAttribute(MARGIN_ATTRIBUTE)


def write_reviews(run: Segmentation, contours: OpticContours) -> None:
    """Also tags each unreviewed segment, so that training can leave it out of a file that Slicer saved."""
    write_record(run, contours.record)
    for contour in contours.structures:
        segment = run.GetSegmentation().GetSegment(contour.structure.name)
        if segment and contour.review:
            segment.RemoveTag(UNREVIEWED)
        elif segment:
            segment.SetTag(UNREVIEWED, contours.record.structures[contour.structure.name].shape_key)


def read_run(run: Segmentation) -> OpticContours:
    """Returns a run as it is now. It changes nothing in the scene."""
    volume, record = ct_of(run), read_record(run)
    segments = {key: _read_named_mask(volume, *place) for key, place in segment_places(run, record).items()}
    prvs, modelled = {}, {}
    prv_node, modelled_node = run.GetNodeReference(PRV_ROLE), run.GetNodeReference(MODELLED_ROLE)
    for name, segment_id in _prv_ids(record).items():
        if segment_id in _segment_ids(prv_node):
            prvs[name] = _read_named_mask(volume, prv_node, segment_id)
    for name in _segment_ids(modelled_node):
        if name in record.structures:
            modelled[name] = read_mask(volume, modelled_node, name)

    organs = Mask.union([named.mask for key, named in segments.items() if key in record.structures])
    scan = scan_near(volume, organs.box if organs.count else local_grid(volume).box)
    return OpticContours(scan, record, Drawing(segments, prvs, modelled), slices=world_slices(volume, rigid_only=False))


def fingerprint(contours: OpticContours) -> object:
    """Equal for two runs whose exports would hold the same."""
    organs = [(each.name, each.mask.start, each.content_key, each.doubts, each.review) for each in contours.with_union]
    others: list[Drawn | Prv] = [*contours.added.values(), *contours.prvs.values()]
    shapes = [(each.name, each.mask.start, each.mask.shape_key) for each in others]
    return organs, shapes, contours.margins_mm, contours.record.rounding, contours.record.left_out


def unbent_slices(volume: Volume) -> SliceLayout | None:
    """Where each slice lies. None if a transform bends them, so that they have no one place."""
    try:
        return world_slices(volume, rigid_only=True)
    except InputError as refusal:
        if refusal.kind != "warped":
            raise
        return None


def segment_places(run: Segmentation, record: OpticRecord) -> dict[str, tuple[Segmentation, str]]:
    """The node and ID of each organ and of each segment that the user added, by its key in the run's `Drawing`."""
    places = {segment_id: (run, segment_id) for segment_id in _segment_ids(run)}
    added = {key: run.GetSegmentation().GetSegment(key).GetName() for key in places if key not in record.structures}
    vacant = [name for name in record.structures if added and not read_mask(ct_of(run), run, name).count]
    for name, segment_id in drawn_anew(added, vacant).items():
        places[name] = places.pop(segment_id)
    prv_node = run.GetNodeReference(PRV_ROLE)
    for segment_id in _segment_ids(prv_node):
        if segment_id not in _prv_ids(record).values():
            places[f"Prvs.{segment_id}"] = prv_node, segment_id
    return places


def add_run(volume: Volume, contours: OpticContours) -> Segmentation:
    """Adds new nodes each time, so that running again cannot overwrite an edit."""
    run = new_segmentation(volume, _("{ct} optic pathway").format(ct=volume.GetName()), roles.OPTIC_PATHWAY_OF)
    for contour in contours.structures:
        add_organ(run, contour, contour.structure.name)
    for key, named in contours.added.items():
        add_segment(added_segment(named), volume, run, key)
    write_record(run, replace(contours.record, prvs={}))
    write_prvs(run, contours)
    _add_modelled(run, contours.structures)
    _add_uncertainty(run, contours)
    if contours.others:
        node = _add_companion(run, _("{contours} other structures"), OTHERS_ROLE, roles.OTHERS_ON)
        node.GetDisplayNode().SetSliceIntersectionThickness(1)
        for number, named in enumerate(contours.others, start=1):
            add_segment(added_segment(named), volume, node, f"Other_{number}")
    return run


def add_organ(run: Segmentation, contour: CheckedContour, segment_id: str) -> None:
    add_segment(_organ_segment(contour), ct_of(run), run, segment_id)
    if contour.structure.organ is EYE:
        run.GetDisplayNode().SetSegmentOpacity3D(segment_id, 0.35)  # Its lens shows through.


def read_with_uncertainty(run: Segmentation) -> OpticContours:
    contours, overlay = read_run(run), run.GetNodeReference(roles.UNCERTAINTY)
    if overlay is None:
        return contours
    start = np.rint(local_grid(ct_of(run)).to_index(local_grid(overlay).origin_mm)).astype(int)
    return replace(contours, uncertainty=slicer.util.arrayFromVolume(overlay), uncertainty_start=tuple(start.tolist()))


def write_redrawn(run: Segmentation, contours: OpticContours) -> None:
    """Puts the structures that were drawn anew into a run. The other segments are not touched."""
    volume, earlier = ct_of(run), read_run(run)
    places, modelled = segment_places(run, earlier.record), run.GetNodeReference(MODELLED_ROLE)
    redrawn = []
    for contour in contours.structures:
        name = contour.structure.name
        is_same = earlier.record.structures.get(name) == contours.record.structures[name]
        if is_same and earlier[name].content_key == contour.content_key:
            continue
        redrawn.append(contour)
        if name in places:
            _replace_overlapping(contour.mask, volume, *places[name])
            for tag, value in _organ_segment(contour).tags.items():
                run.GetSegmentation().GetSegment(places[name][1]).SetTag(tag, value)
        else:
            add_organ(run, contour, name)
        for segment_id in {name, name + REMAINING}.intersection(_segment_ids(modelled)):
            modelled.RemoveSegment(segment_id)
    clear_editor_history(run)
    write_prvs(run, contours)
    _add_modelled(run, redrawn)
    overlay = run.GetNodeReference(roles.UNCERTAINTY)
    _add_uncertainty(run, contours)
    if overlay and overlay is not run.GetNodeReference(roles.UNCERTAINTY):
        slicer.mrmlScene.RemoveNode(overlay)


def write_prvs(run: Segmentation, contours: OpticContours) -> None:
    """Makes the scene's PRVs those of `contours`, and leaves alone the segments that are so already.

    They have a node of their own: in the organs', a brush stroke on a PRV would erase the organ under it.
    """
    volume, node, earlier = ct_of(run), run.GetNodeReference(PRV_ROLE), read_record(run)
    ids = {name: segment_id for name, segment_id in _prv_ids(contours.record).items() if name in contours.margins_mm}
    if ids and not node:
        node = _add_companion(run, _("{contours} PRVs"), PRV_ROLE, roles.PRVS_ON)
        node.GetDisplayNode().SetSliceIntersectionThickness(1)
    for segment_id in set(_prv_ids(earlier).values()).intersection(_segment_ids(node)).difference(ids.values()):
        node.RemoveSegment(segment_id)
        clear_editor_history(node)
    for name, segment_id in ids.items():
        named, segment = contours.drawing.prvs[name], node.GetSegmentation().GetSegment(segment_id)
        if segment is None:
            add_segment(plain_prv_segment(named, EXPORTABLE[name]), volume, node, segment_id)
        elif read_mask(volume, node, segment_id).shape_key != named.mask.shape_key:
            _replace_overlapping(named.mask, volume, node, segment_id)
    if node and not _segment_ids(node):
        slicer.mrmlScene.RemoveNode(node)
    write_record(run, contours.record)


def write_modelled(run: Segmentation, contours: OpticContours) -> None:
    """Fills only what is left of each modelled stretch. The whole one is hidden and kept, since Undo may need it."""
    volume, node = ct_of(run), run.GetNodeReference(MODELLED_ROLE)
    for name, whole in contours.drawing.modelled.items():
        contour, segment_id, display = contours[name], name + REMAINING, node.GetDisplayNode()
        is_whole, exists = contour.modelled.count == whole.count, segment_id in _segment_ids(node)
        if display.GetSegmentVisibility(name) != is_whole:
            display.SetSegmentVisibility(name, is_whole)
        if is_whole or not contour.modelled.count:
            if exists:
                node.RemoveSegment(segment_id)
        elif not exists:
            add_segment(_modelled_segment(contour), volume, node, segment_id)
        elif read_mask(volume, node, segment_id).shape_key != contour.modelled.shape_key:
            _replace_overlapping(contour.modelled, volume, node, segment_id)


def _organ_segment(contour: CheckedContour) -> Segment:
    """Leaves the doubts out of the segment's tags, where an edit would make them out of date."""
    return replace(organ_segment(contour), doubts=())


def _modelled_segment(contour: CheckedContour) -> Segment:
    return replace(_organ_segment(contour), mask=contour.modelled, unreviewed=False)


def _replace_overlapping(mask: Mask, volume: Volume, node: Segmentation, segment_id: str) -> None:
    """Segments that do not overlap may share a label map, in which the new mask would erase its neighbours."""
    node.GetSegmentation().SeparateSegmentLabelmap(segment_id)
    if mask.count:
        replace_mask(mask, volume, node, segment_id)
    else:
        node.GetSegmentation().ClearSegment(segment_id)


def _add_companion(run: Segmentation, name: str, role: str, ct_role: str) -> Segmentation:
    node = new_segmentation(ct_of(run), name.format(contours=run.GetName()), ct_role)
    node.SetDisplayVisibility(run.GetDisplayVisibility())
    node.GetDisplayNode().SetVisibility3D(False)
    run.SetNodeReferenceID(role, node.GetID())
    return node


def _add_modelled(run: Segmentation, contours: Iterable[CheckedContour]) -> None:
    """Fills the stretches that rest on the shape model, where the organs are only outlined."""
    marked, node = [contour for contour in contours if contour.modelled.count], run.GetNodeReference(MODELLED_ROLE)
    if marked and not node:
        node = _add_companion(run, _("{contours} shape model"), MODELLED_ROLE, roles.MODELLED_ON)
        node.GetDisplayNode().SetOpacity2DFill(0.3)
        node.GetDisplayNode().SetVisibility2DOutline(False)
    for contour in marked:
        add_segment(_modelled_segment(contour), ct_of(run), node, contour.structure.name)
        node.GetDisplayNode().SetSegmentVisibility(contour.structure.name, True)


def _add_uncertainty(run: Segmentation, contours: OpticContours) -> None:
    if contours.uncertainty is None:
        return
    volume, ends = ct_of(run), zip(contours.uncertainty_start, contours.uncertainty.shape, strict=True)
    grid = local_grid(volume).crop(tuple(slice(start, start + size) for start, size in ends))
    overlay = add_volume(contours.uncertainty, grid, _("{contours} uncertainty").format(contours=run.GetName()), volume)
    display = overlay.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRed")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(-1, 1)
    display.SetThreshold(0.1, 2)
    display.SetApplyThreshold(True)
    run.SetNodeReferenceID(roles.UNCERTAINTY, overlay.GetID())


def _prv_ids(record: OpticRecord) -> dict[str, str]:
    return {name: prv_name(name, saved.margin_mm) for name, saved in record.prvs.items()}


def _segment_ids(node: Segmentation | None) -> list[str]:
    return list(node.GetSegmentation().GetSegmentIDs()) if node else []


def _read_named_mask(volume: Volume, node: Segmentation, segment_id: str) -> Drawn:
    segment = node.GetSegmentation().GetSegment(segment_id)
    return Drawn(segment.GetName(), segment.GetColor(), read_mask(volume, node, segment_id), segment.GetTerminology())
