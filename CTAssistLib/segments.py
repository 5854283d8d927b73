"""Masks to and from segments. Only a mask's bounding box is touched, never a whole volume's worth."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ctassist.scan import Mask
from ctassist.scan.section import move_mask
from ctassist.scan.segment import Segment
from CTAssistLib.checks import require_undamaged
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.transforms import has_stand_in
from CTAssistLib.volumes import file_beside, grid_from_matrix, local_grid, transform_between


def new_segmentation(volume: Volume, name: str, role: str) -> Segmentation:
    """Adds an empty segmentation on `volume`, drawn as outlines. It refers to `volume` by `role`."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.SetNodeReferenceID(role, volume.GetID())
    # The transform comes first, or the reference geometry would hold it a second time.
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(0)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    file_beside(node, volume)
    return node


def add_segment(new: Segment, volume: Volume, node: Segmentation, segment_id: str) -> slicer.vtkSegment:
    """Adds a segment. Its mask lies on `volume`'s grid, and may be empty."""
    segment = slicer.vtkSegment()
    segment.SetName(new.name)
    segment.SetColor(*new.colour)
    for tag, value in new.tags.items():
        segment.SetTag(tag, value)
    labelmap = labelmap_of(new.mask, volume, node) if new.mask.count else _empty_labelmap()
    segment.AddRepresentation(slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName(), labelmap)
    node.GetSegmentation().AddSegment(segment, segment_id)
    clear_editor_history(node)
    return segment


def replace_mask(mask: Mask, volume: Volume, node: Segmentation, segment_id: str) -> None:
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(labelmap_of(mask, volume, node), node, segment_id, logic.MODE_REPLACE)
    clear_editor_history(node)


def clear_editor_history(node: Segmentation) -> None:
    """Call after changing a segmentation. Segment Editor's Undo restores all segments, and would lose the change."""
    module = getattr(slicer.modules, "SegmentEditorWidget", None)
    if module and module.editor.segmentationNode() is node:
        module.editor.setUndoEnabled(True)


def labelmap_of(mask: Mask, volume: Volume, node: Segmentation) -> slicer.vtkOrientedImageData:
    """A mask on `volume`'s grid as a label map in `node`'s coordinates."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetImageToWorldMatrix(matrix)
    slices, rows, columns = mask.box
    labelmap.SetExtent(columns.start, columns.stop - 1, rows.start, rows.stop - 1, slices.start, slices.stop - 1)
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.voxels.astype(np.uint8).ravel(), deep=True))
    _move(labelmap, volume, node)
    return labelmap


def read_mask(volume: Volume, node: Segmentation, segment_id: str) -> Mask:
    """The segment on `volume`'s grid, whatever grid it is stored on. A deleted one is empty."""
    require_undamaged(node)
    labelmap = slicer.vtkOrientedImageData()
    if node.GetSegmentation().GetSegment(segment_id):
        node.GetBinaryLabelmapRepresentation(segment_id, labelmap)
    if labelmap.IsEmpty() or labelmap.GetPointData().GetScalars() is None:
        return Mask.empty()
    _move(labelmap, node, volume)
    array = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(labelmap.GetDimensions()[::-1])
    stored = Mask.of(array, labelmap.GetExtent()[4::-2])
    if not stored.count:
        return stored

    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    return move_mask(stored, grid_from_matrix(array.shape, matrix), local_grid(volume))


def _empty_labelmap() -> slicer.vtkOrientedImageData:
    """Without a whole-number type, it could not be given a surface."""
    labelmap = slicer.vtkOrientedImageData()
    labelmap.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    return labelmap


def _move(
    labelmap: slicer.vtkOrientedImageData,
    source: slicer.vtkMRMLTransformableNode,
    target: slicer.vtkMRMLTransformableNode,
) -> None:
    """Moves a label map from one node's coordinates to another's."""
    same_parent = source.GetParentTransformNode() is target.GetParentTransformNode()
    if not (same_parent or has_stand_in(source) or has_stand_in(target)):
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(labelmap, transform_between(source, target))
