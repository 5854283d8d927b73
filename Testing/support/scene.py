"""Volumes, transforms and edits in the host's scene."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from ctassist.io.dicom.headers import read_header
from ctassist.io.read import open_dicom
from host import application


def load_volume(scan, path):
    sitk.WriteImage(scan if isinstance(scan, sitk.Image) else scan.to_sitk(), path)
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.stem, 0)


def load_dicom(path):
    """As the DICOM module does for a regular series: Slicer's own reader, sorted files, their UIDs, no storage node."""
    files, names = open_dicom(path).files, vtk.vtkStringArray()
    for file in files:
        names.InsertNextValue(str(file))
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(files[0]), "CT", 0, names)
    slicer.mrmlScene.RemoveNode(volume.GetStorageNode())
    uids = [read_header(file).SOPInstanceUID for file in files]
    application.indexed_files.update(zip(uids, map(str, files), strict=True))
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(uids))
    return volume


def segment_array(node, segment_id, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, volume) > 0


def mask_of(nodule):
    """The segment as Slicer itself exports it onto the CT."""
    return segment_array(nodule.segmentationNode, nodule.segmentId, nodule.volumeNode)


def set_mask(nodule, mask):
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        mask.astype(np.uint8), nodule.segmentationNode, nodule.segmentId, nodule.volumeNode
    )


def lines():
    return {line.GetName(): line for line in slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")}


def to_world(node, point):
    world = [0.0] * 3
    node.TransformPointToWorld(point, world)
    return world


def rigid_transform():
    transform = vtk.vtkTransform()
    transform.Translate(14, -9, 30)
    transform.RotateWXYZ(25, 1, 0.5, 2)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(transform.GetMatrix())
    return node


def grid_transform(centre, displacement):
    """`displacement` maps offsets from `centre` (..., 3) to how far those points move."""
    offsets = np.moveaxis(np.indices((21, 21, 21))[::-1], 0, -1) * 8.0 - 80
    field = vtk.vtkImageData()
    field.SetDimensions(21, 21, 21)
    field.SetSpacing(8, 8, 8)
    field.SetOrigin(np.subtract(centre, 80))
    field.GetPointData().SetScalars(numpy_to_vtk(displacement(offsets).reshape(-1, 3), deep=True))
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(transform)
    return node


def warp(centre):
    return grid_transform(centre, lambda p: (14, -9, 5) + 1.5 * np.sin(p[..., [1, 2, 0]] / 25))


def save_and_reopen(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear(False)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert slicer.mrmlScene.ReadFromMRB(str(path), False)
