"""The optic job: from a whole scan to checked contours."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ctassist.io import ScanLike, read_scan
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.optic.request import Mr, OpticRequest, PrvMargins
from ctassist.optic.review.margin import checked_rounding
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.preferences import Preferences, PreferencesLike, load_preferences
from ctassist.optic.stages import Host, Stages
from ctassist.optic.structures import COMBINED, Organs, chosen_structures
from ctassist.scan import Scan
from ctassist.scan.slices import SliceLayout
from ctassist.worker.job import Job, run_job


def contour_optic(
    scan: ScanLike,
    *,
    organs: Organs = "pathway",
    mr: "ScanLike | None" = None,
    chiasm_at: Sequence[float] | None = None,
    weights: str | os.PathLike[str] | None = None,
    preferences: PreferencesLike = None,
    prv_mm: PrvMargins | None = None,
    prv_rounding: str | None = None,
    dsrf_only: bool = False,
    same_patient: bool = False,
) -> OpticContours:
    """Contours the optic nerves and the chiasm on a head or head-and-neck CT, and the head's other organs if asked.

    A structure that the scans do not carry is left empty. `shortfalls()` says which, and what to do.

    Args:
        scan: A file, a DICOM folder, a SimpleITK image or a `Scan`.
        organs: "pathway" (both nerves and the chiasm), "eyes", "lenses", "brainstem", "cochleae", "hippocampi",
            "combined" (the pathway, also as one structure), "all" (every organ that the scans show), or names of
            structures. Several are given as a list, or with commas between them.
        mr: The patient's thin-slice T1, from which the chiasm, the brainstem and the hippocampi are taken. If it is
            refused, the CT's contours come back, and their `mr_refusal` says why.
        chiasm_at: The chiasm's middle in the CT's RAS, in mm. It is drawn there, whatever the CT or the MR shows.
        weights: A folder from `ctassist train optic`, in place of the shipped networks.
        preferences: A site's names, colours and PRV margins, or their file.
        prv_mm: The margin of the pathway's PRVs, in place of the site's: one number, or left-right, front-back and
            up-down. Or such margins by organs, as in `{"pathway": 3, "brainstem": (1, 1, 2)}`.
        prv_rounding: "outward" or to the "nearest" slice, in place of the site's.
        dsrf_only: Contours with DSRF alone. It is quicker, but lacks the U-Net's second opinion.
        same_patient: Uses the MR although its patient ID differs from the CT's.

    Raises:
        InputError: The scan shows none of the organs, lacks a slice at the orbits, or is upscaled. Or hippocampi
            are asked for without an MR, or `chiasm_at` cannot be the chiasm.

    Example:
        >>> contours = ctassist.contour_optic("CT", organs="all", mr="T1")
        >>> print(*contours.shortfalls())
        >>> contours.write_rtstruct("rtstruct.dcm", prv_mm=3)
    """
    folder = None if weights is None else Path(weights)
    preferences = load_preferences(preferences)
    request = OpticRequest.of(organs, has_mr=mr is not None, chiasm_at=chiasm_at, weights=folder, dsrf_only=dsrf_only)
    margins_mm = request.checked_margins(prv_mm)
    if prv_rounding is not None:
        preferences = replace(preferences, rounding=checked_rounding(prv_rounding))
    ct = read_scan(scan)
    t1 = None if mr is None else mr_for(ct, mr, same_patient)
    contours = run_job(contouring_optic(ct, request, preferences, t1))
    if any(COMBINED in chosen_structures(group) for group in margins_mm) and contours.has_pathway:
        contours = contours.with_combined(True, preferences)
    for group, margin_mm in margins_mm.items():
        contours = contours.with_prvs(margin_mm, group, preferences)
    return contours


def mr_for(ct: Scan, source: ScanLike, same_patient: bool = False) -> Mr:
    """Reads an MR, and compares its patient ID with the CT's. A scan without one could be anybody's."""
    from ctassist.optic.mr.read import read_mr

    scan = read_mr(source)
    ids = {StudyInfo.of(each).patient_id for each in (ct, scan)} - {""}
    return Mr(scan, has_other_id=len(ids) > 1 and not same_patient)


def contouring_optic(
    scan: Scan,
    request: OpticRequest,
    preferences: Preferences,
    mr: Mr | None = None,
    host: Host | None = None,
    slices: SliceLayout | None = None,
) -> Job[OpticContours]:
    """The job behind `contour_optic`. `slices` places each slice, if the scan's grid only approximates that."""
    stages = Stages(scan, request, mr, host or Host())
    gathered = yield from stages.run()
    contours = gathered.as_contours(stages.scan, preferences, slices)
    return contours.with_combined((request.combined or preferences.combined) and contours.has_pathway, preferences)
