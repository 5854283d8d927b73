"""What the views show of a run."""

from collections.abc import Collection

import numpy as np
import slicer

from ctassist.optic import OpticContours
from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.gaps import pieces_of
from ctassist.optic.structures import ALL_STRUCTURES, CHIASM, ORBITAL, PATHWAY, Structure
from ctassist.scan import Grid, Mask, Point
from ctassist.scan.grid import as_point
from CTAssistLib import roles, views
from CTAssistLib.nodes import Segmentation, Volume
from OpticNerveSegLib import store

MIN_WIDTH_MM, BORDER_MM = 70.0, 12.0
UNCERTAINTY_OPACITY = 0.7


def show_only(shown: Segmentation | None, with_uncertainty: bool) -> None:
    """Shows one run, and takes the other runs' outlines, uncertainty and MR out of the views."""
    overlays: set[Volume | None] = set()
    for run in store.all_runs():
        for node in store.segmentations_of(run):
            node.SetDisplayVisibility(run is shown)
        overlays.update((run.GetNodeReference(roles.UNCERTAINTY), run.GetNodeReference(roles.MR)))
    if shown:
        overlays.discard(shown.GetNodeReference(roles.MR))
    if shown and with_uncertainty and shown.GetNodeReference(roles.UNCERTAINTY):
        show_over_ct(shown.GetNodeReference(roles.UNCERTAINTY), UNCERTAINTY_OPACITY)
        return
    overlay_ids = [overlay.GetID() for overlay in overlays if overlay]
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if layers.GetForegroundVolumeID() in overlay_ids:
            layers.SetForegroundVolumeID(None)


def show_over_ct(volume: Volume | None, opacity: float) -> None:
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        layers.SetForegroundVolumeID(volume.GetID() if volume else None)
        layers.SetForegroundOpacity(opacity)


def show_whole(run: Segmentation, contours: OpticContours) -> None:
    """Aims the 3D view at all the structures, and the slice views at the orbits, in a slice through the pathway."""

    def union(group: Collection[Structure]) -> Mask:
        return Mask.union(contour.mask for contour in contours.structures if contour.structure in group)

    grid, everything = contours.scan.grid, union(ALL_STRUCTURES)
    if not everything.count:
        return
    centre_mm, width_mm = _frame_mm(everything, grid)
    views.show_in_3d(run, centre_mm, 1.3 * width_mm)
    pathway = union(PATHWAY)
    if pathway.count:
        centre_mm, width_mm = _frame_mm(union(ORBITAL), grid)
        centre_mm[2] = middle_mm(pathway, grid)[2]
    views.centre_on(centre_mm, width_mm)


def _frame_mm(mask: Mask, grid: Grid) -> tuple[np.ndarray, float]:
    """Returns the centre and the width of a view that holds a mask."""
    points_mm = grid.to_ras(mask.indices)
    width_mm = max(MIN_WIDTH_MM, np.ptp(points_mm, axis=0).max() + 2 * BORDER_MM)
    return (points_mm.min(0) + points_mm.max(0)) / 2, width_mm


def show_in_window(ct: Volume, structure: Structure) -> None:
    """Switches between the windows for soft tissue and for bone. One that the user has set stays."""
    if views.window_of(ct) in {each.organ.window_hu for each in ALL_STRUCTURES}:
        ct.GetDisplayNode().SetWindowLevelMinMax(*structure.organ.window_hu)


def middle_mm(mask: Mask, grid: Grid) -> Point:
    """Returns the mask's voxel that is nearest to its centre."""
    points_mm = grid.to_ras(mask.indices)
    return as_point(points_mm[np.linalg.norm(points_mm - points_mm.mean(0), axis=1).argmin()])


def chiasm_mm(contours: OpticContours) -> Point:
    """Returns where the chiasm is. Without one, it is where the nerves end, or else the middle of what there is."""
    masks = {contour.structure.name: contour.mask for contour in contours.structures}
    grid = contours.scan.grid
    chiasm = masks.get(CHIASM.name, Mask.empty())
    nerves_mm = [grid.to_ras(masks[each.name].indices) for each in PATHWAY if each.name in masks]
    ends_mm = [points_mm[points_mm[:, 1].argmin()] for points_mm in nerves_mm if len(points_mm)]
    if ends_mm and not chiasm.count:
        return as_point(np.mean(ends_mm, 0))
    for mask in (chiasm, Mask.union(list(masks.values()))):
        if mask.count:
            return middle_mm(mask, grid)
    return as_point(grid.to_ras(np.array(grid.shape) / 2))


def places_to_check_mm(contour: CheckedContour, grid: Grid) -> list[Point]:
    """Returns a point in each stretch that rests on the shape model, then one in each of the least certain slices."""
    return [*(middle_mm(piece, grid) for piece in pieces_of(contour.modelled)[:3]), *contour.least_certain_mm]
