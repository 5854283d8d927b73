"""Two slice views that scroll, pan and zoom together through a registration, with one window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import slicer

from ctassist.nodule.follow_up.alignment import Alignment
from ctassist.scan import Grid
from CTAssistLib.views import window_of
from CTAssistLib.volumes import index_at, local_grid, to_world
from LungNoduleSegLib.worksheet import Volume

NOW, PRIOR = 0, 1
STILL_MM = 0.01

View: TypeAlias = slicer.vtkMRMLSliceNode
Pin = Sequence[Sequence[float]]
"""A world point of each CT. The two are one place, whatever the registration says."""


@dataclass(frozen=True)
class Registered:
    alignment: Alignment
    grids: tuple[Grid, Grid]
    """Where each scan's voxels lay for it. A transform may put them elsewhere in the views."""


class ViewLink:
    """Whichever view is moved leads. Each pair is of the current CT and then its prior."""

    def __init__(self, views: tuple[View, View], volumes: tuple[Volume, Volume], pin_mm: Pin | None) -> None:
        self.views, self.volumes = views, volumes
        self.registered: Registered | None = None
        self._pin_mm = None if pin_mm is None else np.array(pin_mm, float)
        self._has_moved = False
        self._seen = [_pose(view) for view in views]
        self._is_following = False
        self._observed = []
        for side, (view, volume) in enumerate(zip(views, volumes, strict=True)):
            for node, follow in ((view, self._follow_view), (volume.GetDisplayNode(), self._follow_window)):
                if node:
                    self._observed.append((node, node.AddObserver("ModifiedEvent", partial(self._lead, follow, side))))
        self._lead(self._follow_window, NOW)

    def follow(self, registered: Registered) -> None:
        """Goes by this registration from now on. Views that were put on a nodule's measured sections stay there."""
        self.registered = registered
        if self._pin_mm is not None:
            pin_mm = (self._into_scan(side, self._pin_mm[side]) for side in (NOW, PRIOR))
            self.registered = replace(registered, alignment=registered.alignment.pinned(*pin_mm))
        if self._has_moved or self._pin_mm is None:
            self._lead(self._move_other, NOW)

    def close(self) -> None:
        for node, observer in self._observed:
            node.RemoveObserver(observer)
        self._observed = []

    def _lead(self, follow: Callable[[int], None], side: int, *_event: object) -> None:
        if self._is_following or not all(volume.GetScene() and volume.GetImageData() for volume in self.volumes):
            return
        self._is_following = True
        try:
            follow(side)
        finally:
            self._is_following, self._seen = False, [_pose(view) for view in self.views]

    def _follow_window(self, side: int) -> None:
        window_hu, other = window_of(self.volumes[side]), self.volumes[1 - side]
        if window_hu and window_of(other) not in (None, window_hu):
            other.GetDisplayNode().SetAutoWindowLevel(False)
            other.GetDisplayNode().SetWindowLevelMinMax(*window_hu)

    def _follow_view(self, side: int) -> None:
        leader, other = self.views[side], self.views[1 - side]
        # By its height, which both views have in common.
        (width, height, depth), leader_height = other.GetFieldOfView(), leader.GetFieldOfView()[1]
        if abs(height - leader_height) > STILL_MM:
            other.SetFieldOfView(leader_height * width / height, leader_height, depth)
        if not np.allclose(_pose(leader), self._seen[side], 0, STILL_MM):
            self._has_moved = True
            self._move_other(side)

    def _move_other(self, side: int) -> None:
        leader, other = self.views[side], self.views[1 - side]
        point_mm = self._across(side, middle_of(leader))
        if point_mm is None:
            return
        for row, column in np.ndindex(3, 3):
            other.GetSliceToRAS().SetElement(row, column, leader.GetSliceToRAS().GetElement(row, column))
        other.UpdateMatrices()
        other.JumpSliceByCentering(*_on_a_slice(self.volumes[1 - side], point_mm, _pose(leader)[:3, 2]))

    def _across(self, side: int, point_mm: np.ndarray) -> np.ndarray | None:
        """Gives the other view's world point. Until the registration has come, the views move by the same steps."""
        if self.registered is None:
            return None if self._pin_mm is None else point_mm - self._pin_mm[side] + self._pin_mm[1 - side]
        alignment, volume = self.registered.alignment, self.volumes[1 - side]
        mapped_mm = (alignment.to_prior if side == NOW else alignment.to_current)(self._into_scan(side, point_mm)[None])
        index = self.registered.grids[1 - side].to_index(mapped_mm)
        return to_world(volume, local_grid(volume).to_ras(index))[0]

    def _into_scan(self, side: int, point_mm: np.ndarray) -> np.ndarray:
        assert self.registered
        return self.registered.grids[side].to_ras(index_at(self.volumes[side], point_mm))


def middle_of(view: View) -> np.ndarray:
    """Gives the world point in the middle of a view, also after panning."""
    width, height, _depth = view.GetDimensions()
    return np.array(view.GetXYToRAS().MultiplyPoint((width / 2, height / 2, 0, 1))[:3])


def _on_a_slice(volume: Volume, point_mm: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Between two slices a view shows their blend, in which a small nodule fades. Slicer's snap takes them as even."""
    grid, index = local_grid(volume), index_at(volume, point_mm)
    axis = np.abs(grid.directions @ normal).argmax()
    index[axis] = np.rint(index[axis])
    return np.asarray(to_world(volume, grid.to_ras(index[None]))[0])


def _pose(view: View) -> np.ndarray:
    return np.vstack([slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :3], middle_of(view)])
