"""Stand-ins for Slicer's Qt widgets."""

import slicer
from PySide6.QtCore import Property, QObject, QRect, QSize, Qt, Signal
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QHBoxLayout,
    QSizePolicy,
    QStyle,
    QStyleOptionButton,
    QStylePainter,
    QVBoxLayout,
    QWidget,
)

from host.pythonqt import wrap


def _setting(kind, name):
    def write(self, value):
        if value != self._settings[name]:
            self._settings[name] = value
            self._rebuild()

    return Property(kind, lambda self: self._settings[name], write)


class CollapsibleButton(QAbstractButton):
    """CTK's Libs/Widgets/ctkCollapsibleButton.h: a button whose children lie under its heading."""

    HEADING, UNLIMITED = 24, 2**24 - 1
    contentsCollapsed = Signal(bool)
    collapsed = Property(bool, lambda self: not self.isChecked(), lambda self, value: self.setChecked(not value))
    collapsedHeight = Property(int, lambda self: self._gap, lambda self, value: setattr(self, "_gap", value))

    def __init__(self):
        super().__init__()
        self._gap, self._was_created = 14, False
        self.setCheckable(True)
        self.setChecked(True)
        self.setSizePolicy(QSizePolicy.Minimum, QSizePolicy.Preferred)
        self.setContentsMargins(0, self.HEADING, 0, 0)
        self.toggled.connect(self._toggled)

    def sizeHint(self):
        if self.layout() and self.isChecked():
            return self.layout().totalSizeHint()
        return QSize(0, self.HEADING + self._gap)

    def minimumSizeHint(self):
        return super().minimumSizeHint() if self.isChecked() else self.sizeHint()

    def hitButton(self, point):
        return point.y() < self.HEADING

    def paintEvent(self, _event):
        painter, option = QStylePainter(self), QStyleOptionButton()
        option.initFrom(self)
        option.rect = QRect(0, 0, self.width(), self.HEADING)
        painter.drawControl(QStyle.CE_PushButtonBevel, option)
        painter.drawText(option.rect.adjusted(24, 0, 0, 0), Qt.AlignVCenter | Qt.TextShowMnemonic, self.text())
        option.rect = QRect(6, 6, 12, 12)
        arrow = QStyle.PE_IndicatorArrowDown if self.isChecked() else QStyle.PE_IndicatorArrowRight
        painter.drawPrimitive(arrow, option)

    def _toggled(self, is_open):
        self.setMaximumHeight(self.UNLIMITED if is_open else self.sizeHint().height())
        self._update_children()
        self.contentsCollapsed.emit(not is_open)

    def setVisible(self, visible):
        super().setVisible(visible)
        if not self._was_created and self.testAttribute(Qt.WA_WState_Created):
            self._was_created = True
            self._update_children()

    def _update_children(self):
        """Like CTK, this hides any child but shows only one that has been on the screen."""
        if self.testAttribute(Qt.WA_WState_Created):
            for child in self.findChildren(QWidget, options=Qt.FindDirectChildrenOnly):
                if not self.isChecked() or child.testAttribute(Qt.WA_WState_Created):
                    child.setVisible(self.isChecked())
                child.setAttribute(Qt.WA_WState_ExplicitShowHide, False)


class SortFilterProxyModel(QObject):
    """Libs/MRML/Widgets/qMRMLSortFilterProxyModel.h."""

    hiddenNodeIDs = _setting("QStringList", "hiddenNodeIDs")

    def __init__(self, rebuild):
        super().__init__()
        self._settings, self._rebuild = {"hiddenNodeIDs": []}, rebuild


class NodeComboBox(QWidget):
    """Libs/MRML/Widgets/qMRMLNodeComboBox.h. Like the real one it is a QWidget, not a QComboBox."""

    currentNodeChanged = Signal(object)
    nodeActivated = Signal(object)
    nodeTypes = _setting("QStringList", "nodeTypes")
    showChildNodeTypes = _setting(bool, "showChildNodeTypes")
    noneEnabled = _setting(bool, "noneEnabled")
    noneDisplay = _setting(str, "noneDisplay")
    addEnabled = _setting(bool, "addEnabled")
    removeEnabled = _setting(bool, "removeEnabled")

    def __init__(self):
        super().__init__()
        self._settings = {"nodeTypes": [], "showChildNodeTypes": True, "addEnabled": True, "removeEnabled": True}
        self._settings |= {"noneEnabled": False, "noneDisplay": "None"}
        self._scene, self._current, self._nodes, self._tags = None, None, [], []
        self._model = SortFilterProxyModel(self._filter)
        self._is_rebuilding = False
        self._box = QComboBox()
        self._box.activated.connect(self._activated)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)
        self._scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndImportEvent) if scene else ()
        self._tags = [scene.AddObserver(event, self._rebuild) for event in events]
        self.setEnabled(scene is not None)
        self._rebuild()

    def sortFilterProxyModel(self):
        return self._model

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        """qMRMLNodeComboBox.cxx changes the node by pressing Enter on it, which also activates it."""
        changes = node is not None and node in self._nodes and node is not self._current
        self._select(node)
        if changes:
            self.nodeActivated.emit(node)

    def _select(self, node):
        node = node if node in self._nodes else None
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def setCurrentNodeID(self, node_id):
        self.setCurrentNode(self._scene.GetNodeByID(node_id))

    def _activated(self, index):
        self._select(self._nodes[index])
        self.nodeActivated.emit(self._current)

    def _accepts(self, node):
        if node.GetID() in self._model.hiddenNodeIDs:
            return False
        types = self._settings["nodeTypes"]
        if self._settings["showChildNodeTypes"]:
            return any(node.IsA(name) for name in types)
        return node.GetClassName() in types

    def _filter(self):
        assert not self._is_rebuilding, "QSortFilterProxyModel: inconsistent changes reported by source model"
        self._rebuild()

    def _rebuild(self, *_):
        # qMRMLSceneModel.cxx takes in a loaded scene only when that is complete.
        if self._scene and self._scene.IsImporting():
            return
        nodes = self._scene.GetNodes() if self._scene else []
        self._nodes = [node for node in nodes if self._accepts(node) and not node.GetHideFromEditors()]
        self._nodes[:0] = [None] * self._settings["noneEnabled"]
        self._box.clear()
        self._box.addItems([node.GetName() if node else self._settings["noneDisplay"] for node in self._nodes])
        was_rebuilding, self._is_rebuilding = self._is_rebuilding, True
        self._select(self._current if self._current in self._nodes else next(iter(self._nodes), None))
        self._is_rebuilding = was_rebuilding


class SegmentEditor:
    """Modules/Loadable/Segmentations/Widgets/qMRMLSegmentEditorWidget.h, over the real parameter node."""

    __slots__ = ("_history", "_node")

    def __init__(self):
        self._node, self._history = None, slicer.vtkSegmentationHistory()

    def setMRMLSegmentEditorNode(self, node):
        self._node = node

    def segmentationNode(self):
        return self._node.GetSegmentationNode() if self._node else None

    def setSegmentationNode(self, node):
        self._node.SetAndObserveSegmentationNode(node)
        self._history.SetSegmentation(node.GetSegmentation() if node else None)

    def saveStateForUndo(self):
        """Each effect calls this before it changes a segment."""
        self._history.SaveState()

    def undo(self):
        if self._history.IsRestorePreviousStateAvailable():
            self._history.RestorePreviousState()

    def setUndoEnabled(self, enabled):
        if enabled:
            self._history.RemoveAllStates()

    def setSourceVolumeNode(self, node):
        assert self._node.GetSegmentationNode(), "the real widget needs the segmentation first"
        self._node.SetAndObserveSourceVolumeNode(node)

    def setActiveEffectByName(self, name):
        self._node.SetActiveEffectName(name)

    def setCurrentSegmentID(self, segment_id):
        self._node.SetSelectedSegmentID(segment_id)


class SegmentEditorModuleWidget:
    """Modules/Scripted/SegmentEditor/SegmentEditor.py."""

    __slots__ = ("editor", "layout", "parameterSetNode", "parent")

    def __init__(self):
        self.editor, self.parent = SegmentEditor(), QWidget()
        self.layout = wrap(QVBoxLayout(self.parent))

    def selectParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            slicer.mrmlScene.AddNode(node)
        self.parameterSetNode = node
        self.editor.setMRMLSegmentEditorNode(node)
