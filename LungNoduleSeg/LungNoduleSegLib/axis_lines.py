"""The measured axes, drawn as locked line markups."""

from collections.abc import Mapping

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.nodule.axes import Axis
from ctassist.nodule.measure import Measurements
from CTAssistLib.volumes import file_beside

OWNER_ROLE = "CTAssist.Segmentation"
AXIS_ATTRIBUTE = "CTAssist.Axis"


def draw_axes(node: slicer.vtkMRMLSegmentationNode, measured: Mapping[str, Measurements]) -> None:
    """Makes the scene's lines for `node` match these measurements, which are by segment ID."""
    lines = {line.GetAttribute(AXIS_ATTRIBUTE): line for line in _lines() if line.GetNodeReference(OWNER_ROLE) is node}
    for segment_id, found in measured.items():
        segment = node.GetSegmentation().GetSegment(segment_id)
        for kind, name, axis in (
            ("long", _("{nodule} long axis"), found.long_axis),
            ("short", _("{nodule} short axis"), found.short_axis),
            ("off-axial", _("{nodule} off-axial long axis"), found.off_axial_long_axis),
        ):
            if axis:
                line = lines.pop(f"{kind} {segment_id}", None) or _new_line(node, f"{kind} {segment_id}")
                line.SetName(name.format(nodule=segment.GetName()))
                line.GetDisplayNode().SetVisibility(_is_shown(node, segment_id))
                _place(line, axis, node)
    for line in lines.values():
        slicer.mrmlScene.RemoveNode(line)


def remove_orphaned_axes() -> None:
    """Removes the lines of segmentations that were deleted."""
    for line in _lines():
        if line.GetNodeReference(OWNER_ROLE) is None:
            slicer.mrmlScene.RemoveNode(line)


def _lines() -> list[slicer.vtkMRMLMarkupsLineNode]:
    return [n for n in slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode") if n.GetAttribute(AXIS_ATTRIBUTE)]


def _is_shown(node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> bool:
    display = node.GetDisplayNode()
    return bool(display and display.GetVisibility() and display.GetSegmentVisibility(segment_id))


def _new_line(node: slicer.vtkMRMLSegmentationNode, key: str) -> slicer.vtkMRMLMarkupsLineNode:
    line = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode")
    line.SetAttribute(AXIS_ATTRIBUTE, key)
    line.SetNodeReferenceID(OWNER_ROLE, node.GetID())
    line.SetLocked(True)
    line.CreateDefaultDisplayNodes()
    display = line.GetDisplayNode()
    display.SetSelectedColor(0.0, 0.45, 1.0)
    display.SetGlyphScale(1.0)
    display.SetLineThickness(0.4)
    # A label would cover a small nodule; the table has the lengths.
    display.SetPropertiesLabelVisibility(False)
    file_beside(line, node)
    return line


def _place(line: slicer.vtkMRMLMarkupsLineNode, axis: Axis, node: slicer.vtkMRMLSegmentationNode) -> None:
    line.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    ends = np.array([axis.start_mm, axis.end_mm])
    drawn = slicer.util.arrayFromMarkupsControlPoints(line, world=True)
    if drawn.shape != ends.shape or not np.allclose(drawn, ends, atol=1e-3):
        slicer.util.updateMarkupsControlPointsFromArray(line, ends, world=True)
