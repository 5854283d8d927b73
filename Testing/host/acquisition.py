"""The transform that the DICOM module puts a series under: Modules/Scripted/DICOMPlugins/DICOMScalarVolumePlugin.py."""

import numpy as np
import pydicom
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

TOLERANCE_MM = 1e-3


def regularise(volume):
    """Moves each slice of a loaded series to the position in its header, if any is off. Returns the volume."""
    files = map(slicer.dicomDatabase.fileForInstance, volume.GetAttribute("DICOM.instanceUIDs").split())
    stated = np.array([pydicom.dcmread(file).ImagePositionPatient for file in files], float) * (-1, -1, 1)
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    shifts = stated - [matrix.MultiplyPoint((0, 0, k, 1))[:3] for k in range(len(stated))]
    if np.abs(shifts).max() <= TOLERANCE_MM:
        return volume

    columns, rows, slices = volume.GetImageData().GetDimensions()
    field = vtk.vtkImageData()
    field.SetDimensions(2, 2, slices)
    field.SetOrigin(volume.GetOrigin())
    field.SetSpacing(np.multiply(volume.GetSpacing(), (columns, rows, 1)))
    field.GetPointData().SetScalars(numpy_to_vtk(shifts.repeat(4, 0), deep=True))
    volume.GetIJKToRASDirectionMatrix(matrix)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(matrix)
    transform.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(transform)
    volume.SetAndObserveTransformNodeID(node.GetID())
    return volume
