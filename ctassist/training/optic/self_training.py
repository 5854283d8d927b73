"""Lets trained weights contour what nobody has, so that the next round can learn from it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.datasets.heads import Head, Shape
from ctassist.errors import InputError
from ctassist.optic.contouring.inputs import overview
from ctassist.optic.contouring.locate import find_orbits
from ctassist.optic.contouring.outline import outline_optic
from ctassist.optic.contouring.pose import Orbits
from ctassist.optic.contouring.result import OrbitRegion
from ctassist.optic.contouring.window import ORGAN_OF, ORGANS
from ctassist.optic.structures import BY_NAME
from ctassist.scan import Scan

MIN_CONFIDENCE = 0.6


def completed(head: Head, organs: Collection[str], teacher: Path | None) -> Head:
    """Returns the head with those of `organs` that it lacks, as the teacher draws them. Its own contours stay."""
    missing = set(organs) - head.organs
    if not missing:
        return head
    try:
        labels, drawn = _labels(head.scan, head.orbits, missing, teacher)
    except InputError:
        return head
    # A lens lies in its eye, which may be the head's own.
    is_lens = np.isin(labels, [BY_NAME[name].label for name, organ in ORGAN_OF.items() if organ == "lens"])
    return replace(head, labels=np.where((head.labels == 0) | is_lens, labels, head.labels), organs=head.organs | drawn)


def model_labelled(scans: dict[str, Scan], teacher: Path) -> list[Head]:
    """Returns the scans in which the teacher finds both nerves, with its contours."""
    heads = []
    for patient, scan in scans.items():
        try:
            labels, organs = _labels(scan, find_orbits(overview(scan), teacher), ORGANS, teacher)
        except InputError:
            continue
        if "nerve" in organs:
            landmarks_mm = Shape(patient, "model", labels, scan.grid).landmarks_mm
            head = Head(
                id=patient,
                scan=scan,
                labels=labels,
                landmarks_mm=landmarks_mm,
                organs=organs,
                original_labels=True,
                fold=None,
                patient=patient,
                in_val=False,
                is_model_labelled=True,
            )
            heads.append(head)
    return heads


def _labels(
    scan: Scan, orbits: Orbits, organs: Collection[str], teacher: Path | None
) -> tuple[np.ndarray, frozenset[str]]:
    """Returns a label map, and the organs in it that can be learnt from."""
    names = [name for name, organ in ORGAN_OF.items() if organ in organs]
    labels, failed = np.zeros(scan.grid.shape, np.uint8), set()
    for contour in outline_optic(OrbitRegion.around(scan, orbits), teacher, names).structures:
        organ = ORGAN_OF[contour.name]
        labels[contour.mask.box][contour.mask.voxels] = BY_NAME[contour.name].label
        # The chiasm's height is a guess unless the scan goes on above it.
        is_guess = organ == "chiasm" and "scan_ends" in contour.doubts
        if is_guess or not contour.mask.count or contour.confidence < MIN_CONFIDENCE:
            failed.add(organ)
    return labels, frozenset(organs) - failed
