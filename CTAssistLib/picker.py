"""Takes one click or one drag from the slice views.

It watches the views themselves. Slicer's place mode knows no drag, and ignores a click until the mouse has moved.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import qt
import slicer
import vtk
from slicer.i18n import tr as _

from ctassist.scan import Point
from ctassist.scan.grid import as_point
from CTAssistLib.signals import Signal
from CTAssistLib.slab import seen_at

# Above the views' own handlers, which have 0.
PRIORITY = 2.0
MIN_DRAG_PIXELS = 8
MIN_DRAG_MM = 2.0


class ViewObservers:
    """Observers on the interactor of every slice view."""

    def __init__(self) -> None:
        self._tags: list[tuple[vtk.vtkRenderWindowInteractor, int]] = []

    def add(self, event: str, handler: Callable[["slicer.qMRMLSliceView"], bool]) -> None:
        """`handler` gets the view, and returns True to keep the event from everything else."""
        for view in slice_views():
            interactor = view.interactor()
            tags: list[int] = []
            tags.append(interactor.AddObserver(event, partial(_handle, handler, view, tags), PRIORITY))
            self._tags.append((interactor, tags[0]))

    def clear(self) -> None:
        for interactor, tag in self._tags:
            interactor.RemoveObserver(tag)
        self._tags = []


def _handle(
    handler: Callable[["slicer.qMRMLSliceView"], bool],
    view: "slicer.qMRMLSliceView",
    tags: list[int],
    interactor: vtk.vtkRenderWindowInteractor,
    _event: str,
) -> None:
    if handler(view):
        interactor.GetCommand(tags[0]).SetAbortFlag(1)


def slice_views() -> list["slicer.qMRMLSliceView"]:
    manager = slicer.app.layoutManager()
    return [manager.sliceWidget(name).sliceView() for name in manager.sliceViewNames()] if manager else []


def _set_cursor(cursor: qt.QCursor) -> None:
    for view in slice_views():
        view.setViewCursor(cursor)
        # A view goes back to its default cursor whenever the mouse moves.
        view.setDefaultViewCursor(cursor)


def point_under_mouse(slice_node: slicer.vtkMRMLSliceNode, interactor: vtk.vtkRenderWindowInteractor) -> Point:
    return as_point(slice_node.GetXYToRAS().MultiplyDoublePoint((*interactor.GetEventPosition(), 0, 1)))


class Picker:
    """`is_prior_view` tells the slice views that show another scan."""

    def __init__(self, is_prior_view: Callable[[slicer.vtkMRMLSliceNode], bool] = lambda view: False) -> None:
        self._is_prior_view = is_prior_view
        self.clicked = Signal()
        """Emits a world point."""
        self.dragged = Signal()
        """Emits the two ends of a drag."""
        self.stopped = Signal()
        """Emitted before either, and when picking is cancelled."""
        self.pressed_prior = Signal()
        """Emitted for a press in the view of the prior, whose places are not this CT's. Picking goes on."""
        self.is_active = False
        self._takes_drags = False
        self._observers = ViewObservers()
        self._pressed: tuple[tuple[int, int], Point] | None = None
        self._line: slicer.vtkMRMLMarkupsLineNode | None = None

    def start(self, takes_drags: bool) -> None:
        self.stop()
        self.is_active, self._takes_drags = True, takes_drags
        self._observers.add("LeftButtonPressEvent", self._press)
        self._observers.add("MouseMoveEvent", self._move)
        self._observers.add("LeftButtonReleaseEvent", self._release)
        self._observers.add("RightButtonPressEvent", lambda _view: True)
        self._observers.add("RightButtonReleaseEvent", self._cancel)
        _set_cursor(qt.QCursor(qt.Qt.CrossCursor))

    def stop(self) -> None:
        if not self.is_active:
            return
        self.is_active, self._pressed = False, None
        self._observers.clear()
        _set_cursor(qt.QCursor())
        if self._line and self._line.GetScene():
            slicer.mrmlScene.RemoveNode(self._line)
        self._line = None
        self.stopped.emit()

    def _press(self, view: "slicer.qMRMLSliceView") -> bool:
        interactor = view.interactor()
        if interactor.GetShiftKey() or interactor.GetControlKey():  # These pan and zoom.
            return False
        if self._is_prior_view(view.mrmlSliceNode()):
            self.pressed_prior.emit()
            return True
        self._pressed = interactor.GetEventPosition(), point_under_mouse(view.mrmlSliceNode(), interactor)
        return True

    def _move(self, view: "slicer.qMRMLSliceView") -> bool:
        ends = self._drag(view)
        if ends:
            self._line = self._line or _preview_line()
            slicer.util.updateMarkupsControlPointsFromArray(self._line, np.array(ends), world=True)
        return self._pressed is not None

    def _release(self, view: "slicer.qMRMLSliceView") -> bool:
        if self._pressed is None:
            return False
        ends = self._drag(view)
        points_mm = seen_at(view.mrmlSliceNode(), *(ends or [self._pressed[1]]))
        picked = partial((self.dragged if ends else self.clicked).emit, *points_mm)
        self._pressed = None
        self._finish_later(picked)
        return True

    def _cancel(self, _view: "slicer.qMRMLSliceView") -> bool:
        self._finish_later(lambda: None)
        return True

    def _drag(self, view: "slicer.qMRMLSliceView") -> tuple[Point, Point] | None:
        """Gives the ends of the drag so far. A click with an unsteady hand is none."""
        if self._pressed is None or not self._takes_drags:
            return None
        pixel, start_mm = self._pressed
        end_mm = point_under_mouse(view.mrmlSliceNode(), view.interactor())
        is_far = math.dist(pixel, view.interactor().GetEventPosition()) >= MIN_DRAG_PIXELS
        return (start_mm, end_mm) if is_far and math.dist(start_mm, end_mm) >= MIN_DRAG_MM else None

    def _finish_later(self, then: Callable[[], None]) -> None:
        """The view is still handling the mouse event, and needs the observers until it has finished."""

        def finish() -> None:
            if self.is_active:
                self.stop()
                then()

        qt.QTimer.singleShot(0, finish)


def _preview_line() -> slicer.vtkMRMLMarkupsLineNode:
    line = slicer.vtkMRMLMarkupsLineNode()
    line.SetName(_("Diameter"))
    line.SetHideFromEditors(True)
    line.SetSaveWithScene(False)
    line.SetLocked(True)
    slicer.mrmlScene.AddNode(line)
    line.CreateDefaultDisplayNodes()
    line.GetDisplayNode().SetSaveWithScene(False)
    line.GetDisplayNode().SetGlyphScale(1.0)
    return line
