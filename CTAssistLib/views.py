"""Steering the slice views and Segment Editor."""

from collections.abc import Iterable

import slicer

from CTAssistLib.segments import read_mask
from CTAssistLib.transforms import straighten
from CTAssistLib.volumes import local_grid


def jump_to(point_mm: Iterable[float]) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*point_mm, True)


def set_default_window(volume: slicer.vtkMRMLScalarVolumeNode | None, window_hu: tuple[float, float]) -> None:
    """A window that the user or the DICOM header chose is kept."""
    display = volume.GetDisplayNode() if volume else None
    if display and display.GetAutoWindowLevel():
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*window_hu)


def open_segment_editor(
    volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode, segment_id: str
) -> None:
    mask = read_mask(volume, node, segment_id)
    straighten(volume, node, mask.box if mask.count else local_grid(volume).box)
    # Segment Editor is set up first: entered with nothing chosen, it picks a segmentation itself.
    editor = slicer.util.getModuleWidget("SegmentEditor")
    editor.selectParameterNode()
    editor.editor.setSegmentationNode(node)
    editor.editor.setSourceVolumeNode(volume)
    editor.editor.setCurrentSegmentID(segment_id)
    slicer.util.selectModule("SegmentEditor")
