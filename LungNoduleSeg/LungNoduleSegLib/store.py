"""A CT's nodules in the scene: one segmentation node, whose masks are the source of every figure."""

import itertools
import uuid
from dataclasses import dataclass, field

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.nodule.measure import Measurements, measure
from ctassist.nodule.region import Outline
from ctassist.nodule.style import nodule_segment
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask
from CTAssistLib.segments import add_segment, new_segmentation, read_mask, shape_key
from CTAssistLib.volumes import scan_near
from LungNoduleSegLib import records
from LungNoduleSegLib.axis_lines import draw_axes

CT_ROLE = "CTAssist.NodulesOf"
COUNT_ATTRIBUTE = "CTAssist.NodulesAdded"


@dataclass(frozen=True)
class SceneNodule:
    """A nodule as it was when listed. Points are world RAS mm."""

    volumeNode: slicer.vtkMRMLScalarVolumeNode = field(repr=False)
    segmentationNode: slicer.vtkMRMLSegmentationNode = field(repr=False)
    segmentId: str
    name: str
    measurements: Measurements | None
    """None if the segment was erased."""
    doubts: tuple[str, ...]
    edited: bool
    click_mm: Point
    weights: str
    mask: Mask = field(repr=False, compare=False)


def all_segmentations() -> list[tuple[slicer.vtkMRMLScalarVolumeNode, slicer.vtkMRMLSegmentationNode]]:
    """Each CT that has nodules, with their segmentation."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [(volume, node) for node in nodes if (volume := node.GetNodeReference(CT_ROLE)) and volume.GetImageData()]


def find_segmentation(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
    return next((node for owner, node in all_segmentations() if owner is volume), None)


def add_nodule(volume: slicer.vtkMRMLScalarVolumeNode, outline: Outline, click_mm: Point) -> str:
    """Returns the new segment's ID."""
    node = find_segmentation(volume) or new_segmentation(volume, _("{ct} nodules").format(ct=volume.GetName()), CT_ROLE)
    segmentation = node.GetSegmentation()
    # A deleted nodule's number is not given out again: a report may already speak of it.
    names = {segmentation.GetSegment(segment_id).GetName() for segment_id in segmentation.GetSegmentIDs()}
    numbers = itertools.count(int(node.GetAttribute(COUNT_ATTRIBUTE) or 0) + 1)
    number = next(n for n in numbers if _name(n) not in names)
    node.SetAttribute(COUNT_ATTRIBUTE, str(number))

    side = measure(scan_near(volume, outline.mask.box), outline.mask).side
    segment_id = f"Nodule_{uuid.uuid4().hex[:12]}"
    segment = add_segment(nodule_segment(_name(number), number, outline.mask, side), volume, node, segment_id)
    stored = read_mask(volume, node, segment_id)
    records.write_origin(segment, records.Origin(click_mm, outline.doubts, outline.weights, shape_key(stored)))
    return segment_id


def list_nodules(volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode) -> list[SceneNodule]:
    """Also brings the stored measurements and the drawn axes up to date."""
    nodules = []
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        segment = node.GetSegmentation().GetSegment(segment_id)
        if origin := records.read_origin(segment):
            mask = read_mask(volume, node, segment_id)
            nodules.append(
                SceneNodule(
                    volumeNode=volume,
                    segmentationNode=node,
                    segmentId=segment_id,
                    name=segment.GetName(),
                    measurements=_measurements(volume, node, segment_id, mask) if mask.count else None,
                    doubts=origin.doubts,
                    edited=shape_key(mask) != origin.shape_key,
                    click_mm=origin.click_mm,
                    weights=origin.weights,
                    mask=mask,
                )
            )
    measured = {nodule.segmentId: nodule.measurements for nodule in nodules if nodule.measurements}
    records.forget_measurements(node, keep=set(measured))
    draw_axes(node, measured)
    return nodules


def _name(number: int) -> str:
    return str(_("Nodule {number}")).format(number=number)


def _measurements(
    volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode, segment_id: str, mask: Mask
) -> Measurements:
    scan = scan_near(volume, mask.box)
    points_mm = scan.grid.to_ras(mask.indices)
    # Adding zero turns -0.0, which would print differently, into 0.0.
    place = (np.round([points_mm.mean(0), points_mm.std(0)], 3) + 0).ravel().tolist()
    key = f"{shape_key(mask)} {place} {scan.hu[mask.box][mask.voxels].sum(dtype=float):.0f}"
    found = records.read_measurements(node, segment_id, key)
    if found is None:
        found = measure(scan, mask)
        records.write_measurements(node, segment_id, key, found)
    return found
