"""Small widgets that every panel uses."""

from collections.abc import Callable

import qt
import slicer


def button(text: str, action: Callable[[], None]) -> qt.QPushButton:
    widget = qt.QPushButton(text)
    widget.connect("clicked()", action)
    return widget


def label(text: str = "") -> qt.QLabel:
    """Plain text, so that a name which the user typed is never read as HTML."""
    widget = qt.QLabel(text)
    widget.setTextFormat(qt.Qt.PlainText)
    widget.wordWrap = True
    return widget


def row(*widgets: qt.QWidget) -> qt.QHBoxLayout:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def ct_selector() -> "slicer.qMRMLNodeComboBox":
    """Starts on the volume that the slice views show."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    # Label maps count as scalar volumes.
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    view = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    if view and view.GetBackgroundVolumeID():
        selector.setCurrentNodeID(view.GetBackgroundVolumeID())
    return selector
