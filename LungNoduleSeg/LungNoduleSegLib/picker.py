"""Gets one click from a view, through Slicer's own place mode."""

from collections.abc import Callable

import qt
import slicer
from slicer.util import VTKObservationMixin

from ctassist.scan.grid import Point


class PointPicker(VTKObservationMixin):
    def __init__(self, on_picked: Callable[[Point], None], on_stopped: Callable[[], None]) -> None:
        super().__init__()
        self._on_picked, self._on_stopped = on_picked, on_stopped
        self._node: slicer.vtkMRMLMarkupsFiducialNode | None = None
        self._point: Point | None = None

    @property
    def active(self) -> bool:
        return self._node is not None

    def start(self) -> None:
        self.stop()
        node = self._node = slicer.vtkMRMLMarkupsFiducialNode()
        node.SetName("CTAssist click")
        node.SetHideFromEditors(True)
        node.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(node)
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        display.SetSaveWithScene(False)
        display.SetPointLabelsVisibility(False)
        display.SetGlyphType(display.Cross2D)

        logic = slicer.app.applicationLogic()
        interaction = logic.GetInteractionNode()
        slicer.modules.markups.logic().SetActiveList(node)
        interaction.SwitchToSinglePlaceMode()
        # PointAddedEvent would also fire for the preview that follows the mouse.
        self.addObserver(node, node.PointPositionDefinedEvent, self._placed)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._check_later)
        self.addObserver(
            logic.GetSelectionNode(), slicer.vtkMRMLSelectionNode.ActivePlaceNodeIDChangedEvent, self._check_later
        )

    def stop(self) -> None:
        if self._node is None:
            return
        self.removeObservers()
        if self._is_placing():
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        if self._node.GetScene():
            slicer.mrmlScene.RemoveNode(self._node)
        self._node = self._point = None
        self._on_stopped()

    def _is_placing(self) -> bool:
        logic = slicer.app.applicationLogic()
        interaction = logic.GetInteractionNode()
        return bool(
            self._node
            and self._node.GetScene()
            and interaction.GetCurrentInteractionMode() == interaction.Place
            and logic.GetSelectionNode().GetActivePlaceNodeID() == self._node.GetID()
        )

    def _placed(self, node: slicer.vtkMRMLMarkupsFiducialNode, _event: str) -> None:
        self._point = tuple(node.GetNthControlPointPositionWorld(0))
        self._check_later()

    def _check_later(self, *_: object) -> None:
        # The view is still handling the mouse event, and needs the node until it has finished.
        qt.QTimer.singleShot(0, self._check)

    def _check(self) -> None:
        point = self._point
        if point or not self._is_placing():
            self.stop()
        if point:
            self._on_picked(point)
