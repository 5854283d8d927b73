"""Which voxels of a volume are upscaled."""

from itertools import product

import numpy as np
import slicer
import vtk

from ctassist.errors import InputError
from ctassist.scan.grid import Box
from CTAssistLib.volumes import index_at, local_grid


def roi_box(volume: slicer.vtkMRMLScalarVolumeNode, roi: slicer.vtkMRMLMarkupsROINode | None) -> Box:
    """The voxels' box round the ROI, which may be turned or transformed; without one, the whole volume."""
    grid = local_grid(volume)
    if roi is None:
        return grid.box
    matrix: vtk.vtkMatrix4x4 = roi.GetObjectToNodeMatrix()
    corners = []
    for signs in product((-0.5, 0.5), repeat=3):
        world = [0.0] * 3
        roi.TransformPointToWorld(matrix.MultiplyPoint([*np.multiply(signs, roi.GetSize()), 1])[:3], world)
        corners.append(index_at(volume, np.array(world)).round(3))
    low = np.maximum(np.ceil(np.min(corners, 0)), 0).astype(int)
    high = np.minimum(np.floor(np.max(corners, 0)) + 1, grid.shape).astype(int)
    if (high <= low).any():
        raise InputError("empty_region")
    return tuple(map(slice, low.tolist(), high.tolist()))


def viewed_box(volume: slicer.vtkMRMLScalarVolumeNode, shape: list[int]) -> Box:
    """A box of this shape at the middle of the red slice view, moved into the volume if need be."""
    grid, view = local_grid(volume), slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
    index = np.array(grid.shape) / 2
    if view:
        viewed = index_at(volume, slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3])
        index = viewed if grid.contains(viewed) else index
    size = np.minimum(shape, grid.shape)
    low = np.clip(np.rint(index).astype(int) - size // 2, 0, grid.shape - size)
    return tuple(map(slice, low.tolist(), (low + size).tolist()))
