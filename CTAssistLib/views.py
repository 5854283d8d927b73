"""Steering the slice views and the 3D view."""

import math
from collections.abc import Iterable

import numpy as np
import slicer

from CTAssistLib import roles
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.volumes import index_at, local_grid

RED_VIEW = "vtkMRMLSliceNodeRed"
WINDOW_ATTRIBUTE = "CTAssist.DefaultWindow"


def viewed_volume() -> Volume | None:
    """The background of the red view."""
    layers = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "") if layers else None
    return volume if volume and volume.GetClassName() == "vtkMRMLScalarVolumeNode" else None


def viewed_point() -> np.ndarray | None:
    """The world point in the middle of the red view."""
    view = slicer.mrmlScene.GetNodeByID(RED_VIEW)
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3] if view else None


def shows(point_mm: Iterable[float], within_mm: float) -> bool:
    """Whether the red view has a world point in its field, and its slice is near that."""
    view = slicer.mrmlScene.GetNodeByID(RED_VIEW)
    if view is None:
        return False
    x, y = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())) @ [*point_mm, 1])[:2]
    depth_mm = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())) @ [*point_mm, 1])[2]
    width, height, _slices = view.GetDimensions()
    return bool(0 <= x <= width and 0 <= y <= height and abs(depth_mm) <= within_mm)


def is_side_by_side() -> bool:
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    return bool(layout and layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView)


def overlay_ids() -> list[str]:
    """The IDs of the volumes that are only drawn over a CT."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [node.GetNodeReferenceID(roles.UNCERTAINTY) for node in nodes if node.GetNodeReference(roles.UNCERTAINTY)]


def jump_to(point_mm: Iterable[float]) -> None:
    """Centres the slice views on a world point."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*point_mm, True)


def centre_on(point_mm: Iterable[float], width_mm: float) -> None:
    """Centres the slice views on a world point, and zooms each so that its shorter side spans `width_mm`."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        width, height, depth = view.GetFieldOfView()
        zoom = width_mm / min(width, height)
        view.SetFieldOfView(width * zoom, height * zoom, depth)
    jump_to(point_mm)


def snap_to_slices() -> None:
    """Moves each view to its nearest slice. Between two, it shows their blend, in which a small nodule fades."""
    for view in slicer.app.applicationLogic().GetSliceLogics():
        view.SnapSliceOffsetToIJK()


def fit_views(point_mm: np.ndarray | None = None) -> None:
    """Fits each slice view to its background. If that holds `point_mm`, the slices go through the point."""
    for view in slicer.app.applicationLogic().GetSliceLogics():
        background = view.GetBackgroundLayer().GetVolumeNode() if view.GetBackgroundLayer() else None
        if background:
            view.FitSliceToVolume(background, *view.GetSliceNode().GetDimensions()[:2])
            view.SnapSliceOffsetToIJK()
    volume = viewed_volume()
    if point_mm is not None and volume and holds(volume, point_mm):
        slicer.modules.markups.logic().JumpSlicesToLocation(*point_mm, False)


def holds(volume: Volume, point_mm: np.ndarray) -> bool:
    return volume.GetImageData() is not None and bool(local_grid(volume).contains(index_at(volume, point_mm)))


def show_in_3d(node: Segmentation, point_mm: Iterable[float], width_mm: float) -> None:
    """Gives a segmentation surfaces, and aims the 3D views at `width_mm` round a world point."""
    node.CreateClosedSurfaceRepresentation()
    target = np.array(list(point_mm))
    for camera_node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera = camera_node.GetCamera()
        distance_mm = width_mm / 2 / math.tan(math.radians(camera.GetViewAngle() / 2))
        position = target - distance_mm * np.array(camera.GetDirectionOfProjection())
        camera.SetFocalPoint(*target)
        camera.SetPosition(*position)
        camera.SetParallelScale(width_mm / 2)
        camera_node.ResetClippingRange()


def window_of(volume: Volume) -> tuple[float, float] | None:
    """The lowest and highest value of a volume's display window."""
    display = volume.GetDisplayNode()
    return (display.GetWindowLevelMin(), display.GetWindowLevelMax()) if display else None


def set_default_window(volume: Volume | None, window_hu: tuple[float, float]) -> None:
    """Gives a volume a module's window once, so that one which the user sets afterwards stays.

    A header's window does not count as a choice: most chests have one in which ground glass is black.
    """
    display = volume.GetDisplayNode() if volume else None
    if display and (display.GetAutoWindowLevel() or display.GetAttribute(WINDOW_ATTRIBUTE) != str(window_hu)):
        display.SetAttribute(WINDOW_ATTRIBUTE, str(window_hu))
        set_window(volume, window_hu)


def set_window(volume: Volume | None, window_hu: tuple[float, float]) -> None:
    display = volume.GetDisplayNode() if volume else None
    if display:
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*window_hu)
