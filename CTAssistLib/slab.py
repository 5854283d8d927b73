"""A maximum intensity projection in the slice views, and what a click in it points at."""

import math

import numpy as np
import slicer
import vtk

from ctassist.scan import Point
from ctassist.scan.grid import as_point
from CTAssistLib.nodes import Volume
from CTAssistLib.volumes import index_at, local_grid

STEP_IN_SLICES = 0.999
"""With exactly one, VTK takes a short cut that samples between the slices, where a small nodule fades."""
PLATEAU_HU = 100
"""What is this near to the brightest belongs to the same structure, whose middle is wanted."""


def is_shown() -> bool:
    return any(view.GetSliceNode().GetSlabReconstructionEnabled() for view in _views())


def show(thickness_mm: float) -> None:
    """Gives every slice view a slab of the slices that lie within half of this from its own."""
    for view in _views():
        node, slice_mm = view.GetSliceNode(), view.GetLowestVolumeSliceSpacing()[2]
        count = 2 * int(thickness_mm / 2 / slice_mm + 1e-3) + 1
        node.SetSlabReconstructionType(vtk.VTK_IMAGE_SLAB_MAX)
        # Slicer prints it unrounded, and rounds the count down.
        node.SetSlabReconstructionThickness(math.ceil(10 * (count + 1e-3) * slice_mm) / 10)
        node.SetSlabReconstructionEnabled(True)
        # Slicer's own step depends on the view's depth, and makes a slab of 1 mm slices half as thick as was asked.
        too_long = np.linalg.norm(_step_mm(view)) / (STEP_IN_SLICES * slice_mm)
        node.SetSlabReconstructionOversamplingFactor(node.GetSlabReconstructionOversamplingFactor() * too_long)


def hide() -> None:
    for view in _views():
        view.GetSliceNode().SetSlabReconstructionEnabled(False)


def seen_at(node: slicer.vtkMRMLSliceNode, *points_mm: Point) -> list[Point]:
    """Moves a click, or both ends of a drag, to the slice of what a slab shows in their middle."""
    view = next(view for view in _views() if view.GetSliceNode() is node)
    volume, reslice = view.GetBackgroundLayer().GetVolumeNode(), view.GetBackgroundLayer().GetReslice()
    count = reslice.GetSlabNumberOfSlices()
    if volume is None or count == 1 or reslice.GetSlabMode() != vtk.VTK_IMAGE_SLAB_MAX:
        return list(points_mm)
    shifts_mm = np.outer(np.arange(count) - (count - 1) / 2, _step_mm(view))
    values = np.array([_value_at(volume, place_mm) for place_mm in np.mean(points_mm, axis=0) + shifts_mm])
    is_bright = values >= values.max() - PLATEAU_HU
    pieces = np.cumsum(~is_bright)
    shift_mm = shifts_mm[is_bright & (pieces == pieces[values.argmax()])].mean(axis=0)
    return [as_point(point_mm + shift_mm) for point_mm in points_mm]


def _views() -> list[slicer.vtkMRMLSliceLogic]:
    return [view for view in slicer.app.applicationLogic().GetSliceLogics() if view.GetSliceNode()]


def _step_mm(view: slicer.vtkMRMLSliceLogic) -> np.ndarray:
    """Gives the step from one of a slab's samples to the next."""
    depth_mm = slicer.util.arrayFromVTKMatrix(view.GetSliceNode().GetXYToRAS())[:3, 2]
    return np.asarray(depth_mm * view.GetBackgroundLayer().GetReslice().GetSlabSliceSpacingFraction())


def _value_at(volume: Volume, point_mm: np.ndarray) -> float:
    index, hu = index_at(volume, point_mm), slicer.util.arrayFromVolume(volume)
    if not local_grid(volume).contains(index):
        return -np.inf
    return float(hu[tuple(np.clip(np.rint(index).astype(int), 0, np.subtract(hu.shape, 1)))])
