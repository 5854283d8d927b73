"""Which voxels of a volume are upscaled."""

from itertools import product

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from ctassist.scan import Box
from ctassist.superres.crop import box_round
from CTAssistLib.views import RED_VIEW, viewed_point
from CTAssistLib.volumes import index_at, local_grid


def roi_box(volume: slicer.vtkMRMLScalarVolumeNode, roi: slicer.vtkMRMLMarkupsROINode | None) -> Box:
    """Returns the box of voxels round an ROI, which may be rotated or transformed; without one, the whole volume."""
    grid = local_grid(volume)
    if roi is None:
        return grid.box
    matrix: vtk.vtkMatrix4x4 = roi.GetObjectToNodeMatrix()
    corners = []
    for signs in product((-0.5, 0.5), repeat=3):
        world = [0.0] * 3
        roi.TransformPointToWorld(matrix.MultiplyPoint([*np.multiply(signs, roi.GetSize()), 1])[:3], world)
        corners.append(index_at(volume, np.array(world)))
    return box_round(corners, grid.shape)


def add_roi_in_view(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLMarkupsROINode:
    """Adds a cube half as wide as the red view, in the middle of that view or else of the volume."""
    bounds = np.zeros(6)
    volume.GetRASBounds(bounds)
    centre_mm, side_mm = bounds.reshape(3, 2).mean(1), np.ptp(bounds.reshape(3, 2), axis=1).max() / 2
    viewed_mm = viewed_point()
    if viewed_mm is not None and local_grid(volume).contains(index_at(volume, viewed_mm)):
        centre_mm = viewed_mm
        side_mm = min(side_mm, min(slicer.mrmlScene.GetNodeByID(RED_VIEW).GetFieldOfView()[:2]) / 2)
    roi = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", slicer.mrmlScene.GenerateUniqueName(_("Region")))
    roi.SetCenter(*centre_mm)
    roi.SetSize(side_mm, side_mm, side_mm)
    roi.CreateDefaultDisplayNodes()
    roi.GetDisplayNode().SetFillVisibility(False)
    roi.GetDisplayNode().SetPropertiesLabelVisibility(False)
    return roi
