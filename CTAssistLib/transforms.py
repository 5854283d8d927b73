"""Keeping results on their CT, whatever its parent transform."""

import numpy as np
import slicer

from ctassist.scan.grid import Box
from CTAssistLib.volumes import ijk_to_ras, local_grid, scan_near

STAND_IN_ROLE = "CTAssist.LinearStandInFor"


def has_stand_in(node: slicer.vtkMRMLTransformableNode) -> bool:
    parent = node.GetParentTransformNode()
    return bool(parent and parent.GetNodeReference(STAND_IN_ROLE))


def straighten(volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode, box: Box) -> None:
    """Gives `node` a linear stand-in for the CT's non-linear transform, fitted at `box`, until `unstraighten`.

    Segment Editor's brush and scissors ignore a non-linear transform, and Slicer loads a tilted series under one.
    """
    unstraighten()
    parent = volume.GetParentTransformNode()
    if parent and parent is node.GetParentTransformNode() and not parent.IsTransformToWorldLinear():
        stand_in = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "CTAssist editing transform")
        stand_in.SetNodeReferenceID(STAND_IN_ROLE, parent.GetID())
        matrix = ijk_to_ras(scan_near(volume, box).grid) @ np.linalg.inv(ijk_to_ras(local_grid(volume)))
        slicer.util.updateTransformMatrixFromArray(stand_in, matrix)
        node.SetAndObserveTransformNodeID(stand_in.GetID())


def unstraighten() -> None:
    for node in filter(has_stand_in, slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
        stand_in = node.GetParentTransformNode()
        node.SetAndObserveTransformNodeID(stand_in.GetNodeReferenceID(STAND_IN_ROLE))
        slicer.mrmlScene.RemoveNode(stand_in)


class TransformFollower:
    """Keeps a result on its CT when the CT gets, loses or hardens a parent transform."""

    def __init__(self, volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLTransformableNode) -> None:
        self._volume, self._node = volume, node
        self._parent, self._content = volume.GetParentTransformNode(), self._content_key()

    def update(self) -> None:
        parent = self._volume.GetParentTransformNode()
        if parent is self._parent or not self._volume.GetScene() or not self._node.GetScene():
            return
        unstraighten()
        # A node that the user has already moved elsewhere, or hardened, is left alone.
        follows = self._node.GetParentTransformNode() is self._parent
        hardened = parent is None and self._content_key() != self._content
        self._parent, self._content = parent, self._content_key()
        if follows and hardened:
            self._node.HardenTransform()
        elif follows:
            self._node.SetAndObserveTransformNodeID(self._volume.GetTransformNodeID())

    def _content_key(self) -> bytes:
        """Hardening changes the grid if the transform is linear, and the voxels if it is not."""
        grid = local_grid(self._volume)
        sample = slicer.util.arrayFromVolume(self._volume)[::5, ::9, ::9]
        return grid.origin_mm.tobytes() + grid.steps_mm.tobytes() + sample.tobytes()
