"""An MR, registered to a run's CT."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.optic.mr.registration import registering_mr
from ctassist.optic.request import Mr
from ctassist.optic.structures import SOFT_WINDOW_HU
from ctassist.optic.uneven import UnevenScan
from ctassist.scan import Grid, Scan
from ctassist.scan.scan import overlapping_slices_mm
from ctassist.worker.child import CancelledError
from ctassist.worker.job import Job
from CTAssistLib import roles
from CTAssistLib.checks import require_undamaged
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.sources import dicom_value, slice_thickness_mm
from CTAssistLib.views import window_of
from CTAssistLib.volumes import ijk_to_ras, local_grid, transform_between
from OpticNerveSegLib import display, store


def registering(run: Segmentation, mr: Volume) -> Job[slicer.vtkMRMLLinearTransformNode]:
    contours, placed = store.read_run(run), as_input(mr, store.ct_of(run)).scan
    uneven = UnevenScan.of(contours.scan, store.unbent_slices(store.ct_of(run)))
    ct = uneven.even_scan if uneven else contours.scan
    matrix = yield from registering_mr(ct, placed, display.chiasm_mm(contours))
    return fuse(run, mr, matrix @ ijk_to_ras(placed.grid))


def as_input(mr: Volume, ct: Volume, same_patient: bool = False) -> Mr:
    """An MR as it lies in the scene. One that was registered to this CT keeps its place, even if corrected by hand."""
    if mr is ct:
        raise InputError("mr_is_ct")
    require_undamaged(mr)
    is_placed = any(store.ct_of(run) is ct and run.GetNodeReference(roles.MR) is mr for run in store.all_runs())
    grid = _world_grid(mr)  # First, as it refuses a node without voxels.
    scan = Scan(slicer.util.arrayFromVolume(mr), grid, slices_mm=overlapping_slices_mm(slice_thickness_mm(mr), grid))
    return Mr(scan, not same_patient and has_other_id(mr, ct), is_placed)


def has_other_id(one: Volume, other: Volume) -> bool:
    """A volume without an ID could be anybody's."""
    return len({dicom_value(one, "PatientID"), dicom_value(other, "PatientID")} - {""}) > 1


def fuse(run: Segmentation, mr: Volume, voxels_to_ct: np.ndarray) -> slicer.vtkMRMLLinearTransformNode:
    """Makes it the run's MR. It gets a transform of its own, since another node may share the one that it had."""
    if mr.GetScene() is None or run.GetScene() is None:
        raise CancelledError(_("The MR or the contours were removed."))
    transform = mr.GetParentTransformNode()
    if not transform or not np.allclose(voxels_to_ct, ijk_to_ras(_world_grid(mr))):
        name = _("{mr} to {ct}").format(mr=mr.GetName(), ct=store.ct_of(run).GetName())
        transform = slicer.mrmlScene.AddNewNodeByClass(
            "vtkMRMLLinearTransformNode", slicer.mrmlScene.GenerateUniqueName(name)
        )
        slicer.util.updateTransformMatrixFromArray(transform, voxels_to_ct @ np.linalg.inv(ijk_to_ras(local_grid(mr))))
        mr.SetAndObserveTransformNodeID(transform.GetID())
    run.SetNodeReferenceID(roles.MR, mr.GetID())
    # A panel takes a volume that was just loaded for the CT, and gives it a window in which an MR is white.
    if mr.GetDisplayNode() and window_of(mr) == SOFT_WINDOW_HU:
        mr.GetDisplayNode().SetAutoWindowLevel(True)
    return transform


def _world_grid(volume: Volume) -> Grid:
    """Where the parent transforms put a volume's centre and its axes there."""
    grid, to_world = local_grid(volume), transform_between(volume, None)
    middle = np.array(grid.shape) / 2
    points_mm = np.array([to_world.TransformDoublePoint(*point) for point in grid.to_ras(middle + np.eye(4, 3, -1))])
    steps_mm = points_mm[1:] - points_mm[0]
    return Grid(grid.shape, points_mm[0] - middle @ steps_mm, steps_mm)
