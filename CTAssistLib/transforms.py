"""Keeping results on their CT, whatever its parent transform."""

from functools import partial
from itertools import product

import numpy as np
import qt
import slicer

from ctassist.scan import Box
from ctassist.scan.slices import POSITION_TOLERANCE_MM
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.sources import UIDS_ATTRIBUTE
from CTAssistLib.volumes import ijk_to_ras, keep_linear, local_grid, scan_near, to_world

STAND_IN_ROLE = "CTAssist.LinearStandInFor"


def drop_rounding_transform(volume: Volume) -> None:
    """Takes a series out of a transform that only reproduces the rounding of its slice positions.

    The DICOM module adds one for an error of 0.001 mm, where the engine reads an even grid. A transform that
    already holds a segmentation stays, since figures that were signed under it must not change. The transform of an
    uneven series is made to `keep_linear`.
    """
    parent = volume.GetParentTransformNode()
    if parent is None or not parent.IsA("vtkMRMLGridTransformNode") or not volume.GetAttribute(UIDS_ATTRIBUTE):
        return
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if node.GetParentTransformNode() is parent or has_stand_in(node):
            return
    grid = local_grid(volume)
    rows, columns = (np.linspace(0, size - 1, 4) for size in grid.shape[1:])
    points_mm = grid.to_ras(np.array(list(product(range(grid.shape[0]), rows, columns))))
    if np.abs(to_world(volume, points_mm) - points_mm).max() <= POSITION_TOLERANCE_MM:
        volume.SetAndObserveTransformNodeID(None)
    elif _is_by_slice(parent, grid.shape[0]):
        keep_linear(parent)


def _is_by_slice(node: slicer.vtkMRMLGridTransformNode, slices: int) -> bool:
    """The DICOM module's transform has a displacement for each corner of each slice."""
    transform = node.GetTransformToParent()
    transform.Update()
    return bool(transform.IsA("vtkGridTransform") and transform.GetDisplacementGrid().GetDimensions() == (2, 2, slices))


def has_stand_in(node: slicer.vtkMRMLTransformableNode) -> bool:
    """Whether `straighten` has given a node a linear transform in place of its own."""
    parent = node.GetParentTransformNode()
    return bool(parent and parent.GetAttribute(STAND_IN_ROLE))


def straighten(volume: Volume, node: Segmentation, box: Box) -> None:
    """Gives `node` a linear stand-in for the CT's non-linear transform, fitted at `box`, until `unstraighten`.

    Segment Editor's brush and scissors ignore a non-linear transform, and Slicer loads an uneven series under one.
    """
    unstraighten()
    parent = volume.GetParentTransformNode()
    if parent and parent is node.GetParentTransformNode() and not parent.IsTransformToWorldLinear():
        stand_in = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "CTAssist editing transform")
        # The attribute outlasts the reference, which is cleared if the user deletes that transform.
        stand_in.SetAttribute(STAND_IN_ROLE, "yes")
        stand_in.SetNodeReferenceID(STAND_IN_ROLE, parent.GetID())
        matrix = ijk_to_ras(scan_near(volume, box).grid) @ np.linalg.inv(ijk_to_ras(local_grid(volume)))
        slicer.util.updateTransformMatrixFromArray(stand_in, matrix)
        node.SetAndObserveTransformNodeID(stand_in.GetID())


def unstraighten() -> None:
    """Gives every segmentation its real transform back."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if not has_stand_in(node):
            continue
        stand_in = node.GetParentTransformNode()
        # While the real one is being deleted, the reference still holds its ID.
        real = slicer.mrmlScene.GetNodeByID(stand_in.GetNodeReferenceID(STAND_IN_ROLE) or "")
        node.SetAndObserveTransformNodeID(real.GetID() if real else None)
        # This may be running inside one of the stand-in's own events, and must not free it there.
        qt.QTimer.singleShot(0, partial(_remove, stand_in))


def _remove(node: slicer.vtkMRMLNode) -> None:
    if node.GetScene():
        slicer.mrmlScene.RemoveNode(node)


class TransformFollower:
    """Keeps a result on its CT when the CT gets, loses or hardens a parent transform."""

    def __init__(self, volume: Volume, node: slicer.vtkMRMLTransformableNode) -> None:
        self._volume, self._node = volume, node
        self._parent, self._content = volume.GetParentTransformNode(), self._content_key()

    def update(self) -> None:
        parent = self._volume.GetParentTransformNode()
        if parent is self._parent or not self._volume.GetScene() or not self._node.GetScene():
            return
        # First, because moving a node calls this again.
        earlier, self._parent = self._parent, parent
        unstraighten()
        # A node that the user has already moved elsewhere, or hardened, is left alone.
        follows = self._node.GetParentTransformNode() is earlier
        hardened = parent is None and self._content_key() != self._content
        self._content = self._content_key()
        if follows and hardened:
            self._node.HardenTransform()
        elif follows:
            self._node.SetAndObserveTransformNodeID(self._volume.GetTransformNodeID())

    def _content_key(self) -> bytes:
        """Tells one state of the volume from another. Hardening changes its grid or its voxels."""
        grid = local_grid(self._volume)
        sample = slicer.util.arrayFromVolume(self._volume)[::5, ::9, ::9]
        return grid.origin_mm.tobytes() + grid.steps_mm.tobytes() + sample.tobytes()
