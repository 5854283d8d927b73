"""The optic job: from a whole scan to checked contours."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.io import ScanLike, read_scan
from ctassist.optic.contouring.inputs import overview
from ctassist.optic.contouring.result import REACH_MM, Outlines, Region
from ctassist.optic.review.drawing import Drawing, Drawn
from ctassist.optic.review.margin import checked_margin
from ctassist.optic.review.preferences import Preferences, PreferencesLike, load_preferences
from ctassist.optic.review.record import Record, StructureRecord
from ctassist.optic.review.structure_set import OpticContours
from ctassist.optic.structures import BY_NAME, ORBITAL, chosen_structures
from ctassist.scan import Scan
from ctassist.scan.grid import Box
from ctassist.scan.slices import Layout
from ctassist.worker.job import Job, run_job

STEPS = 3


def contour_optic(
    scan: ScanLike,
    *,
    organs: str | Iterable[str] = "pathway",
    weights: str | os.PathLike[str] | None = None,
    preferences: PreferencesLike = None,
    prv_mm: float | None = None,
    dsrf_only: bool = False,
) -> OpticContours:
    """Contours the optic nerves and the chiasm on a head or head-and-neck CT, and the eyes and lenses if asked.

    Args:
        scan: A file, a DICOM folder, a SimpleITK image or a `Scan`.
        organs: "pathway" (both nerves and the chiasm), "eyes", "lenses", "all", or names of structures. Several are
            given as a list, or with commas between them.
        weights: A folder from `ctassist train optic`, in place of the shipped networks.
        preferences: A site's names, colours and PRV margins, or their file.
        prv_mm: The margin of the nerves' and the chiasm's PRVs, in place of the site's.
        dsrf_only: Contours with DSRF alone. It is quicker, but lacks the U-Net's second opinion.

    Raises:
        InputError: The scan does not show both orbits, lacks a slice there, or is upscaled.

    Example:
        >>> found = ctassist.contour_optic("CT", organs="all")
        >>> found.write_rtstruct("rtstruct.dcm", prv_mm=3)
    """
    folder, site = None if weights is None else Path(weights), load_preferences(preferences)
    names = [structure.name for structure in chosen_structures(organs, ORBITAL)]
    if prv_mm is not None:
        checked_margin(prv_mm)
        if not any(structure.name in names for structure in chosen_structures("pathway")):
            raise InputError("prv_without_pathway")
    found = run_job(drawing_contours(read_scan(scan), names, folder, site, dsrf_only=dsrf_only))
    return found if prv_mm is None else found.with_prvs(prv_mm, preferences=site)


def drawing_contours(
    scan: Scan,
    organs: str | Iterable[str] = "pathway",
    weights: Path | None = None,
    preferences: Preferences | None = None,
    *,
    dsrf_only: bool = False,
    scan_near: Callable[[Box], Scan] | None = None,
    slices: Layout | None = None,
    on_step: Callable[[int, int], None] | None = None,
) -> Job[OpticContours]:
    """The job behind `contour_optic`.

    Slicer may hold a scan under a non-linear transform. It then passes `scan_near`, which gives the scan as it lies
    near a box of voxels, and `slices`, which says where each slice lies.
    """
    names = tuple(structure.name for structure in chosen_structures(organs, ORBITAL))
    for name in names:
        if BY_NAME[name] not in ORBITAL:
            raise InputError("unknown_organ", name=name, choices=", ".join(each.name for each in ORBITAL))
    scan.require_acquired()
    if on_step:
        on_step(1, STEPS)
    orbits = yield "ctassist.optic.contouring.locate:find_orbits", (overview(scan), weights)

    if scan_near:
        near = scan_near(scan.grid.box_around(scan.grid.to_index(orbits.middle_mm), REACH_MM / 2))
        scan, orbits = near, orbits.moved(scan.grid, near.grid)
    if on_step:
        on_step(2, STEPS)
    outlines = yield (
        "ctassist.optic.contouring.outline:outline_optic",
        (Region.around(scan, orbits), weights, names, dsrf_only),
    )
    return contours_of(outlines.checked_against(scan), scan, preferences or Preferences(), slices)


def contours_of(outlines: Outlines, scan: Scan, site: Preferences, slices: Layout | None = None) -> OpticContours:
    """Gives the networks' outlines a site's names, colours and PRVs."""
    records, drawn, modelled = {}, {}, {}
    for contour in outlines.structures:
        structure = BY_NAME[contour.name]
        voxels = [tuple(scan.grid.to_index(np.array(point)).round(3).tolist()) for point in contour.least_certain_mm]
        records[contour.name] = StructureRecord(
            contour.mask.shape_key,
            tuple(map(float, contour.gaps_mm)),
            float(contour.confidence),
            contour.doubts,
            tuple(voxels),
            agreement=contour.agreement,
        )
        drawn[contour.name] = Drawn(site.name_of(structure), site.colour_of(structure), contour.mask)
        if contour.modelled.count:
            modelled[contour.name] = contour.modelled
    record, drawing = Record(outlines.weights, outlines.usual, records), Drawing(drawn, {}, modelled)
    contours = OpticContours(scan, record, drawing, outlines.uncertainty, outlines.uncertainty_start, slices)
    for name, margin_mm in site.margins_mm.items():
        contours = contours.with_prvs(margin_mm, name, site)
    return contours
