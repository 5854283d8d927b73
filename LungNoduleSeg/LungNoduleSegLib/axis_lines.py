"""The measured axes, drawn as line markups whose ends can be dragged."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from ctassist.nodule.assessment.finding import AXES, Finding
from ctassist.nodule.measurement.axes import Axis
from CTAssistLib.volumes import file_beside

OWNER_ROLE = "CTAssist.Segmentation"
AXIS_ATTRIBUTE = "CTAssist.Axis"
AXIAL_COLOUR, SOLID_COLOUR, OFF_AXIAL_COLOUR = (0.0, 0.45, 1.0), (0.9, 0.1, 0.8), (0.0, 0.6, 0.3)

Line: TypeAlias = slicer.vtkMRMLMarkupsLineNode
_being_dragged: set[Line] = set()


def draw_axes(node: slicer.vtkMRMLSegmentationNode, entries: Mapping[str, Finding]) -> None:
    """Makes the scene's lines for `node` match these entries, which are by segment ID."""
    lines = {line.GetAttribute(AXIS_ATTRIBUTE): line for line in _lines() if line.GetNodeReference(OWNER_ROLE) is node}
    names = {
        "long": _("{nodule} long axis"),
        "short": _("{nodule} short axis"),
        "off-axial": _("{nodule} off-axial long axis"),
        "solid-long": _("{nodule} solid part, long axis"),
        "solid-short": _("{nodule} solid part, short axis"),
    }
    for segment_id, entry in entries.items():
        for kind, axis in {**entry.axes, "off-axial": entry.nodule.off_axial_long_axis}.items():
            if axis:
                line = lines.pop(f"{kind} {segment_id}", None) or _new_line(node, kind, segment_id)
                line.SetName(names[kind].format(nodule=entry.name))
                line.SetLocked(kind not in AXES)
                _show_like(line, node, segment_id)
                _place(line, axis, node)
    for line in lines.values():
        slicer.mrmlScene.RemoveNode(line)


def remove_orphaned_axes() -> None:
    """Removes the lines of segmentations that were deleted."""
    for line in _lines():
        if line.GetNodeReference(OWNER_ROLE) is None:
            slicer.mrmlScene.RemoveNode(line)


class DragWatcher(VTKObservationMixin):
    """Calls `on_dragged(segmentation, segment ID, kind, world ends)` when the user lets go of a line."""

    def __init__(self, on_dragged: Callable[[slicer.vtkMRMLSegmentationNode, str, str, np.ndarray], None]) -> None:
        super().__init__()
        self._on_dragged = on_dragged
        self._start: np.ndarray | None = None

    def watch(self) -> None:
        self.removeObservers()
        _being_dragged.intersection_update(_lines())
        for line in _lines():
            self.addObserver(line, line.PointStartInteractionEvent, self._started)
            self.addObserver(line, line.PointEndInteractionEvent, self._ended)

    def _started(self, line: Line, _event: str) -> None:
        _being_dragged.add(line)
        self._start = _ends(line)

    def _ended(self, line: Line, _event: str) -> None:
        _being_dragged.discard(line)
        ends, start, self._start = _ends(line), self._start, None
        # A click on an end that does not move it is no edit.
        if ends.shape == (2, 3) and (start is None or not np.allclose(ends, start, atol=1e-3)):
            kind, segment_id = line.GetAttribute(AXIS_ATTRIBUTE).split(" ", 1)
            self._on_dragged(line.GetNodeReference(OWNER_ROLE), segment_id, kind, ends)


def _lines() -> list[Line]:
    return [n for n in slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode") if n.GetAttribute(AXIS_ATTRIBUTE)]


def _ends(line: Line) -> np.ndarray:
    return slicer.util.arrayFromMarkupsControlPoints(line, world=True)


def _show_like(line: Line, node: slicer.vtkMRMLSegmentationNode, segment_id: str) -> None:
    display, own = node.GetDisplayNode(), line.GetDisplayNode()
    own.SetVisibility(bool(display and display.GetVisibility() and display.GetSegmentVisibility(segment_id)))
    if display and own.GetViewNodeIDs() != display.GetViewNodeIDs():
        own.SetViewNodeIDs(display.GetViewNodeIDs())


def _new_line(node: slicer.vtkMRMLSegmentationNode, kind: str, segment_id: str) -> Line:
    line = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode")
    line.SetAttribute(AXIS_ATTRIBUTE, f"{kind} {segment_id}")
    line.SetNodeReferenceID(OWNER_ROLE, node.GetID())
    line.CreateDefaultDisplayNodes()
    display = line.GetDisplayNode()
    colours = {"long": AXIAL_COLOUR, "short": AXIAL_COLOUR, "off-axial": OFF_AXIAL_COLOUR}
    display.SetSelectedColor(*colours.get(kind, SOLID_COLOUR))
    display.SetGlyphScale(1.0)
    display.SetLineThickness(0.4)
    # A label would cover a small nodule; the table has the lengths.
    display.SetPropertiesLabelVisibility(False)
    file_beside(line, node)
    return line


def _place(line: Line, axis: Axis, node: slicer.vtkMRMLSegmentationNode) -> None:
    if line.GetTransformNodeID() != node.GetTransformNodeID():
        line.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    ends, drawn = np.array([axis.start_mm, axis.end_mm]), _ends(line)
    if line not in _being_dragged and (drawn.shape != ends.shape or not np.allclose(drawn, ends, atol=1e-3)):
        slicer.util.updateMarkupsControlPointsFromArray(line, ends, world=True)
