"""The measured axes, drawn as line markups that show their length and whose ends can be dragged."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from ctassist.nodule import Axis, Finding
from ctassist.nodule.review.finding import AxisKind
from CTAssistLib.signals import Signal
from CTAssistLib.volumes import file_beside

OWNER_ROLE = "CTAssist.Segmentation"
AXIS_ATTRIBUTE = "CTAssist.Axis"
OFF_AXIAL = "off-axial"
AXIAL_COLOUR, SOLID_COLOUR, OFF_AXIAL_COLOUR = (0.3, 0.8, 1.0), (1.0, 0.5, 0.95), (0.3, 0.9, 0.45)
STILL_MM = 1e-3
SHARED_LABEL_MM = 10.0

Line: TypeAlias = slicer.vtkMRMLMarkupsLineNode
_being_dragged: set[Line] = set()


def draw_axes(node: slicer.vtkMRMLSegmentationNode, findings: Iterable[Finding]) -> None:
    """Makes the scene's lines for a segmentation match its nodules."""
    lines = {line.GetAttribute(AXIS_ATTRIBUTE): line for line in lines_of(node)}
    names = {
        AxisKind.LONG: _("{nodule} long axis"),
        AxisKind.SHORT: _("{nodule} short axis"),
        AxisKind.SOLID_LONG: _("{nodule} solid part, long axis"),
        AxisKind.SOLID_SHORT: _("{nodule} solid part, short axis"),
        OFF_AXIAL: _("{nodule} off-axial long axis"),
    }
    for finding in findings:
        axes = finding.axes
        if finding.nodule.off_axial_long_axis:
            axes[OFF_AXIAL] = finding.nodule.off_axial_long_axis
        labels = _labels(axes)
        for kind, axis in axes.items():
            name = names[kind].format(nodule=finding.name)
            line = lines.pop(f"{kind} {finding.key}", None) or _new_line(node, kind, finding.key, name)
            line.SetName(name)
            _show_like(line, node, finding.key, axis.plane if kind == OFF_AXIAL else None)
            _place(line, axis, node, labels[kind])
    for line in lines.values():
        slicer.mrmlScene.RemoveNode(line)


def lines_of(node: slicer.vtkMRMLSegmentationNode | None) -> list[Line]:
    """Lists a segmentation's lines, or with None those whose segmentation was deleted."""
    return [line for line in _lines() if line.GetNodeReference(OWNER_ROLE) is node]


def remove_orphaned_axes() -> None:
    for line in lines_of(None):
        slicer.mrmlScene.RemoveNode(line)


class DragWatcher(VTKObservationMixin):
    """Tells what the user does to the lines."""

    def __init__(self) -> None:
        super().__init__()
        self.dragged = Signal()
        """Emits the segmentation, the segment's ID, the axis's kind and its ends, when the user lets go of an end."""
        self.disturbed = Signal()
        """Emitted when a line was moved whole or lost an end. That is a slip, and the line should be drawn again."""
        self._start: np.ndarray | None = None
        self._watched: list[Line] = []

    def watch(self) -> None:
        """Observes the lines that there now are."""
        lines = _lines()
        if lines == self._watched:
            return
        self._watched = lines
        self.removeObservers()
        _being_dragged.intersection_update(lines)
        for line in lines:
            self.addObserver(line, line.PointStartInteractionEvent, self._started)
            self.addObserver(line, line.PointEndInteractionEvent, self._ended)
            self.addObserver(line, line.PointRemovedEvent, self._lost_end)

    def _started(self, line: Line, _event: str) -> None:
        _being_dragged.add(line)
        self._start = _ends(line)

    def _ended(self, line: Line, _event: str) -> None:
        _being_dragged.discard(line)
        ends, start, self._start = _ends(line), self._start, None
        if start is None or not ends.shape == start.shape == (2, 3):
            return
        moves = ends - start
        if np.abs(moves).max() < STILL_MM:
            return
        # Slicer's pan is a drag with the middle button, which a line under the mouse takes for itself.
        if np.linalg.norm(moves, axis=1).min() > STILL_MM:
            self.disturbed.emit()
            return
        kind, key = line.GetAttribute(AXIS_ATTRIBUTE).split(" ", 1)
        self.dragged.emit(line.GetNodeReference(OWNER_ROLE), key, kind, ends)

    def _lost_end(self, _line: Line, _event: str) -> None:
        # The view is still handling the key.
        qt.QTimer.singleShot(0, lambda: self.disturbed.emit())


def _lines() -> list[Line]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode") if node.GetAttribute(AXIS_ATTRIBUTE)]


def _ends(line: Line) -> np.ndarray:
    return np.array([line.GetNthControlPointPositionWorld(index) for index in range(line.GetNumberOfControlPoints())])


def _show_like(line: Line, node: slicer.vtkMRMLSegmentationNode, key: str, only_plane: str | None) -> None:
    """Shows a line wherever its segment is shown; with `only_plane`, only in the views of that plane."""
    display, own = node.GetDisplayNode(), line.GetDisplayNode()
    is_visible = bool(display and display.GetVisibility() and display.GetSegmentVisibility(key))
    view_ids = tuple(display.GetViewNodeIDs()) if display else ()
    if is_visible and only_plane:
        views = slicer.util.getNodesByClass("vtkMRMLSliceNode")
        in_plane = [view.GetID() for view in views if view.GetOrientation().lower() == only_plane]
        view_ids = tuple(filter(display.IsDisplayableInView, in_plane))
        is_visible = bool(view_ids)
    own.SetVisibility(is_visible)
    own.SetVisibility2D(bool(display and display.GetVisibility2D()))
    own.SetPointLabelsVisibility(True)
    if tuple(own.GetViewNodeIDs()) != view_ids:
        own.SetViewNodeIDs(view_ids)


def _new_line(node: slicer.vtkMRMLSegmentationNode, kind: str, key: str, name: str) -> Line:
    """Sets a line up before the scene has it, since every view and panel answers each later change."""
    display = slicer.mrmlScene.CreateNodeByClass("vtkMRMLMarkupsDisplayNode")
    display.UnRegister(None)
    colours = {AxisKind.LONG: AXIAL_COLOUR, AxisKind.SHORT: AXIAL_COLOUR, OFF_AXIAL: OFF_AXIAL_COLOUR}
    display.SetSelectedColor(*colours.get(kind, SOLID_COLOUR))
    display.SetGlyphScale(1.0)
    display.SetLineThickness(0.4)
    display.SetTextScale(3.0)
    # Lung is grey and a nodule white, and no colour can be read on both.
    display.GetTextProperty().SetBackgroundColor(0, 0, 0)
    display.GetTextProperty().SetBackgroundOpacity(0.6)
    display.SetPointLabelsVisibility(True)
    # This label has the line's name, and would lie over the nodule.
    display.SetPropertiesLabelVisibility(False)
    display.SetVisibility3D(False)
    slicer.mrmlScene.AddNode(display)
    line = slicer.vtkMRMLMarkupsLineNode()
    line.SetName(name)
    line.SetAttribute(AXIS_ATTRIBUTE, f"{kind} {key}")
    line.SetLocked(kind == OFF_AXIAL)
    line.SetNodeReferenceID(OWNER_ROLE, node.GetID())
    line.SetAndObserveDisplayNodeID(display.GetID())
    slicer.mrmlScene.AddNode(line)
    file_beside(line, node)
    return line


def _labels(axes: Mapping[str, Axis]) -> dict[str, str]:
    """Gives each axis its length. A small pair shares one label, since two would cover each other."""
    labels = {kind: f"{axis.length_mm:.1f}" for kind, axis in axes.items()}
    for long, short in ((AxisKind.LONG, AxisKind.SHORT), (AxisKind.SOLID_LONG, AxisKind.SOLID_SHORT)):
        if long in axes and short in axes and axes[long].length_mm < SHARED_LABEL_MM:
            text = f"{labels[long]} x {labels[short]}"
            rightmost = min((long, short), key=lambda kind: min(axes[kind].start_mm[0], axes[kind].end_mm[0]))
            labels |= {long: "", short: "", rightmost: text}
    return labels


def _place(line: Line, axis: Axis, node: slicer.vtkMRMLSegmentationNode, label: str) -> None:
    if line.GetTransformNodeID() != node.GetTransformNodeID():
        line.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    if line in _being_dragged:
        return
    ends, drawn = np.array([axis.start_mm, axis.end_mm]), _ends(line)
    # A label runs to the right of its end, so it goes on the end that is further right in the view.
    labelled = int(ends[:, :2].sum(1).argmin()) if axis.plane == "sagittal" else int(ends[:, 0].argmin())
    with slicer.util.NodeModify(line):
        if drawn.shape != ends.shape or np.abs(drawn - ends).max() > STILL_MM:
            slicer.util.updateMarkupsControlPointsFromArray(line, ends, world=True)
        for index in (0, 1):
            text = label if index == labelled else ""
            if line.GetNthControlPointLabel(index) != text:
                line.SetNthControlPointLabel(index, text)
