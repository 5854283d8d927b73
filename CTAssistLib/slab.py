"""A maximum intensity projection in the slice views, and what a click in it points at."""

import numpy as np
import slicer
import vtk

from ctassist.scan import Point, as_point
from CTAssistLib.volumes import index_at, local_grid

STEP_MM = 0.25
PLATEAU_HU = 100
"""What is this near to the brightest belongs to the same structure, whose middle is wanted."""


def is_shown() -> bool:
    return any(view.GetSlabReconstructionEnabled() for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"))


def show(thickness_mm: float | None) -> None:
    """Gives every slice view a slab, or with None its slices again."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if thickness_mm:
            view.SetSlabReconstructionType(vtk.VTK_IMAGE_SLAB_MAX)
            view.SetSlabReconstructionThickness(thickness_mm)
        view.SetSlabReconstructionEnabled(bool(thickness_mm))


def _depth_of(view: slicer.vtkMRMLSliceNode, point_mm: Point) -> np.ndarray:
    """Gives the step from a point of a view to what that shows there. In a slab, that may lie on another slice."""
    layers = slicer.mrmlScene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")
    volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "") if layers else None
    is_mip = view.GetSlabReconstructionEnabled() and view.GetSlabReconstructionType() == vtk.VTK_IMAGE_SLAB_MAX
    if not (is_mip and volume and volume.GetImageData()):
        return np.zeros(3)
    normal = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2]
    half_mm = view.GetSlabReconstructionThickness() / 2
    steps = np.outer(np.arange(-half_mm, half_mm + STEP_MM / 2, STEP_MM), normal)
    grid, hu = local_grid(volume), slicer.util.arrayFromVolume(volume)
    values = np.full(len(steps), -np.inf)
    for place, step in enumerate(steps):
        index = index_at(volume, np.add(point_mm, step))
        if grid.contains(index):
            values[place] = hu[tuple(np.clip(np.rint(index).astype(int), 0, np.subtract(hu.shape, 1)))]
    pieces = np.cumsum(values < values.max() - PLATEAU_HU)
    is_seen = (values >= values.max() - PLATEAU_HU) & (pieces == pieces[values.argmax()])
    return np.asarray(steps[is_seen].mean(axis=0))


def seen_at(view: slicer.vtkMRMLSliceNode, *points_mm: Point) -> list[Point]:
    """Moves a click, or both ends of a drag, to the depth of what the view shows in their middle."""
    step = _depth_of(view, as_point(np.mean(points_mm, axis=0)))
    return [as_point(point_mm + step) for point_mm in points_mm]
