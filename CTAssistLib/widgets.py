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


def check_box(text: str, action: Callable[[], None]) -> qt.QCheckBox:
    widget = qt.QCheckBox(text)
    widget.connect("clicked()", action)
    return widget


def read_only_table(headers: list[str]) -> qt.QTableWidget:
    table = qt.QTableWidget()
    table.setColumnCount(len(headers))
    table.setHorizontalHeaderLabels(headers)
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    table.verticalHeader().hide()
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    return table


def swatch(item: qt.QTableWidgetItem, colour: tuple[float, float, float]) -> None:
    item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*colour))


def highlight(item: qt.QTableWidgetItem) -> None:
    item.setBackground(qt.QBrush(qt.QColor(255, 205, 110)))
    item.setForeground(qt.QBrush(qt.QColor(0, 0, 0)))


def node_selector(class_name: str, none_text: str | None = None) -> "slicer.qMRMLNodeComboBox":
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [class_name]
    # Label maps count as scalar volumes.
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    if none_text:
        selector.noneEnabled, selector.noneDisplay = True, none_text
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def ct_selector() -> "slicer.qMRMLNodeComboBox":
    """Starts on the volume that the slice views show."""
    selector = node_selector("vtkMRMLScalarVolumeNode")
    view = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    if view and view.GetBackgroundVolumeID():
        selector.setCurrentNodeID(view.GetBackgroundVolumeID())
    return selector
