"""What the scene stores about a nodule besides its mask. docs/formats.md describes it."""

import json
from dataclasses import asdict, dataclass

import slicer
import vtk

from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.measurement.measure import Measurements
from ctassist.scan.grid import Point

FORMAT_VERSION = 1
ORIGIN_TAG = "CTAssist.Nodule"
MEASUREMENTS_ATTRIBUTE = "CTAssist.Measurements."


@dataclass(frozen=True)
class Origin:
    """How a segment came about. It never changes."""

    click_mm: Point
    doubts: tuple[str, ...]
    weights: str
    shape_key: str


def write_origin(segment: slicer.vtkSegment, origin: Origin) -> None:
    segment.SetTag(ORIGIN_TAG, json.dumps({"format_version": FORMAT_VERSION, **asdict(origin)}))


def read_origin(segment: slicer.vtkSegment) -> Origin | None:
    """None for a segment that this module did not make."""
    text = vtk.reference("")
    if not segment.GetTag(ORIGIN_TAG, text):
        return None
    saved = json.loads(str(text))
    return Origin(tuple(saved["click_mm"]), tuple(saved["doubts"]), saved["weights"], saved["shape_key"])


def write_measurements(node: slicer.vtkMRMLSegmentationNode, segment_id: str, key: str, found: Measurements) -> None:
    """`key` identifies the mask and its place, so that the figures stand until either changes."""
    saved = {"format_version": FORMAT_VERSION, "key": key, "measurements": asdict(found)}
    node.SetAttribute(MEASUREMENTS_ATTRIBUTE + segment_id, json.dumps(saved))


def read_measurements(node: slicer.vtkMRMLSegmentationNode, segment_id: str, key: str) -> Measurements | None:
    saved = json.loads(node.GetAttribute(MEASUREMENTS_ATTRIBUTE + segment_id) or "{}")
    if saved.get("key") != key:
        return None
    fields = saved["measurements"]
    for name in ("long_axis", "short_axis", "off_axial_long_axis"):
        if axis := fields[name]:
            fields[name] = Axis(axis["plane"], tuple(axis["start_mm"]), tuple(axis["end_mm"]))
    return Measurements(**fields | {"centre_mm": tuple(fields["centre_mm"])})


def forget_measurements(node: slicer.vtkMRMLSegmentationNode, keep: set[str]) -> None:
    for name in node.GetAttributeNames():
        if name.startswith(MEASUREMENTS_ATTRIBUTE) and name.removeprefix(MEASUREMENTS_ATTRIBUTE) not in keep:
            node.RemoveAttribute(name)
