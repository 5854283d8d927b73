"""Volume nodes as the engine's scans, in world coordinates."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ctassist.errors import InputError
from ctassist.scan import Box, Grid, Scan, Slices
from ctassist.scan.scan import Gap, find_gaps, overlapping_slices_mm
from ctassist.scan.slices import POSITION_TOLERANCE_MM
from CTAssistLib.checks import require_ct
from CTAssistLib.nodes import Volume
from CTAssistLib.sources import UPSCALING_ATTRIBUTE, link_to_dicom, slice_thickness_mm, upscaling_of

ACQUISITION_ATTRIBUTE = "CTAssist.Acquisition"
LINEAR_ATTRIBUTE = "CTAssist.LinearBetweenSlices"
"""On the transform of an uneven series. A scene forgets how it interpolates, and Slicer loads it as cubic."""


def grid_from_matrix(shape: tuple[int, ...], source: vtk.vtkMatrix4x4) -> Grid:
    matrix = slicer.util.arrayFromVTKMatrix(source)
    return Grid(shape, matrix[:3, 3], matrix[:3, :3].T[::-1])


def ijk_to_ras(grid: Grid) -> np.ndarray:
    return np.vstack([np.column_stack([grid.steps_mm[::-1].T, grid.origin_mm]), (0, 0, 0, 1)])


def local_grid(volume: Volume) -> Grid:
    """The volume's grid before any parent transform."""
    image = volume.GetImageData() if volume and volume.IsA("vtkMRMLScalarVolumeNode") else None
    if image is None or image.GetNumberOfScalarComponents() != 1 or not image.GetNumberOfPoints():
        raise InputError("not_a_volume")
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return grid_from_matrix(image.GetDimensions()[::-1], matrix)


def transform_between(
    source: slicer.vtkMRMLTransformableNode | None, target: slicer.vtkMRMLTransformableNode | None
) -> vtk.vtkGeneralTransform:
    """The transform from one node's own coordinates to another's. None stands for the world."""
    transform = vtk.vtkGeneralTransform()
    source_parent = source.GetParentTransformNode() if source else None
    target_parent = target.GetParentTransformNode() if target else None
    for parent in (source_parent, target_parent):
        if parent and parent.GetAttribute(LINEAR_ATTRIBUTE):
            keep_linear(parent)
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source_parent, target_parent, transform)
    return transform


def keep_linear(node: slicer.vtkMRMLGridTransformNode) -> None:
    """Has a series' transform interpolate linearly from now on, so that signed sizes are the same in a saved scene."""
    node.SetAttribute(LINEAR_ATTRIBUTE, "yes")
    # Whichever of the two is stored, the other follows it.
    for transform in (node.GetTransformToParent(), node.GetTransformFromParent()):
        if transform.IsA("vtkGridTransform"):
            transform.SetInterpolationModeToLinear()


def index_at(volume: Volume, world_mm: np.ndarray) -> np.ndarray:
    """The fractional array index of a world point."""
    grid = local_grid(volume)
    return grid.to_index(np.array(transform_between(None, volume).TransformDoublePoint(*world_mm)))


def scan_near(volume: Volume, box: Box) -> Scan:
    """The whole volume, without a copy, placed as its parent transforms place the voxels in `box`.

    That is exact for linear transforms, and the best affine fit for others, such as the one under
    which Slicer loads an unevenly spaced series.
    """
    grid = local_grid(volume)
    require_ct(volume)
    fitted = Grid.fitted(grid.shape, box, lambda indices: to_world(volume, grid.to_ras(indices)))
    column = np.tile([(part.start + part.stop - 1) / 2 for part in box], (grid.shape[0], 1))
    column[:, 0] = np.arange(grid.shape[0])
    heights_mm = to_world(volume, grid.to_ras(column)) @ fitted.directions[0]
    gaps = find_gaps(heights_mm, column[:, 0])
    hu = slicer.util.arrayFromVolume(volume)
    slices_mm = overlapping_slices_mm(slice_thickness_mm(volume), grid)
    scan = Scan(hu, fitted, gaps=gaps, upscaling=upscaling_of(volume), slices_mm=slices_mm)
    return _as_acquired(scan, volume)


def world_slices(volume: Volume, rigid_only: bool) -> Slices:
    """Each slice where the parent transforms put it. `rigid_only` refuses if they bend or turn slices."""
    grid = local_grid(volume)
    require_ct(volume)
    places = np.array(list(product(*(np.linspace(0, n, 4) for n in grid.shape[1:]))))
    index = np.array([(k, *place) for k, place in product(range(grid.shape[0]), places)])
    world_mm = to_world(volume, grid.to_ras(index)).reshape(grid.shape[0], len(places), 3)
    # Of the 4 x 4 places, 12 ends the first column and 3 the first row.
    steps_mm = (world_mm[0, [12, 3]] - world_mm[0, 0]) / np.array(grid.shape[1:])[:, None]
    if rigid_only and np.abs(world_mm[:, :1] + places @ steps_mm - world_mm).max() > POSITION_TOLERANCE_MM:
        raise InputError("warped")
    local = Slices.of(slicer.util.arrayFromVolume(volume), grid, upscaling_of(volume))
    return replace(local, positions_mm=world_mm[:, 0], pixel_steps_mm=steps_mm)


def add_volume(array: np.ndarray, grid: Grid, name: str, source: Volume | None = None) -> Volume:
    """Adds a volume, under the transform and in the study of `source`. A clone would keep its DICOM UIDs."""
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(grid)))
    # A panel selects a scene's first volume at once, and would refuse one that has no voxels yet.
    slicer.util.updateVolumeFromArray(volume, array)
    slicer.mrmlScene.AddNode(volume)
    volume.CreateDefaultDisplayNodes()
    if source:
        volume.SetAndObserveTransformNodeID(source.GetTransformNodeID())
        file_beside(volume, source)
    return volume


def add_scan(scan: Scan, name: str) -> Volume:
    """Adds a scan that the engine has read, voxel for voxel, so that masks which it stored fit the volume.

    A DICOM scan keeps its patient and study, and its files are linked into the DICOM database for exports.
    """
    volume = add_volume(scan.hu, scan.grid, name)
    volume.SetAttribute(UPSCALING_ATTRIBUTE, str(scan.upscaling or "no"))
    if scan.gaps or scan.slices_mm is not None:
        gaps = [[gap.first, gap.last, gap.width_mm] for gap in scan.gaps]
        slices_mm = None if scan.slices_mm is None else scan.slices_mm.round(3).tolist()
        record = {"format_version": 1, "slices": len(scan.hu), "gaps": gaps, "slices_mm": slices_mm}
        volume.SetAttribute(ACQUISITION_ATTRIBUTE, json.dumps(record))
    if scan.shifts_mm is not None:
        _shift_slices(volume, scan.grid, scan.shifts_mm)
    if scan.dicom:
        link_to_dicom(volume, list(dict.fromkeys(scan.dicom.files)))
    return volume


def _shift_slices(volume: Volume, grid: Grid, shifts_mm: np.ndarray) -> None:
    """Puts each slice of an uneven series in its place by a transform, as the DICOM module does."""
    normal = np.cross(*grid.directions[1:])
    normal *= np.sign(normal @ grid.steps_mm[0]) / np.linalg.norm(normal)
    # A slice's shift holds in its whole plane, so the field's axes need not follow a sheared grid.
    field, axes = vtk.vtkImageData(), np.eye(4)
    field.SetDimensions(2, 2, len(shifts_mm))
    field.SetOrigin(grid.origin_mm)
    field.SetSpacing(*(grid.spacing_mm * grid.shape)[:0:-1], normal @ grid.steps_mm[0])
    field.GetPointData().SetScalars(numpy_to_vtk(shifts_mm.repeat(4, 0), deep=True))
    axes[:3, :3] = np.column_stack([grid.directions[2], grid.directions[1], normal])
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(axes))
    transform.SetDisplacementGridData(field)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", f"{volume.GetName()} acquisition transform")
    node.SetAndObserveTransformToParent(transform)
    keep_linear(node)
    volume.SetAndObserveTransformNodeID(node.GetID())


def _as_acquired(scan: Scan, volume: Volume) -> Scan:
    """Restores the gaps and thick slices that the even grid of a volume from `add_scan` hides."""
    text = volume.GetAttribute(ACQUISITION_ATTRIBUTE)
    if not text:
        return scan
    record = json.loads(text)
    if record["format_version"] > 1:
        raise InputError("newer_format", path=volume.GetName())
    if record["slices"] != len(scan.hu):  # It is a cropped or resampled copy.
        return scan
    slices_mm = None if record["slices_mm"] is None else np.array(record["slices_mm"])
    return replace(scan, gaps=tuple(Gap(*gap) for gap in record["gaps"]), slices_mm=slices_mm)


def to_world(volume: Volume, local_mm: np.ndarray) -> np.ndarray:
    """Points, (n, 3), where the volume's parent transforms put them."""
    local, world = vtk.vtkPoints(), vtk.vtkPoints()
    local.SetData(numpy_to_vtk(local_mm, deep=True))
    world.SetDataTypeToDouble()
    transform_between(volume, None).TransformPoints(local, world)
    return vtk_to_numpy(world.GetData()).copy()


def file_beside(node: slicer.vtkMRMLNode, volume: Volume) -> None:
    """Puts a result into its CT's study in the Data module."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item, volume_item = hierarchy.GetItemByDataNode(node), hierarchy.GetItemByDataNode(volume)
    if item and volume_item:
        hierarchy.SetItemParent(item, hierarchy.GetItemParent(volume_item))
