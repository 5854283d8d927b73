"""Why a contour needs a closer look than usual."""

import numpy as np

from ctassist.optic.pose import Orbits
from ctassist.optic.repair import MAX_JOIN_MM
from ctassist.optic.structures import BY_NAME, EYE, LENS, NERVE, OPTIC_CHIASM
from ctassist.scan.grid import Grid
from ctassist.wording import mark as _

DOUBTS = {
    "not_found": _("The structure was not found. Draw it by hand."),
    "unusual_volume": _("Its volume is outside the range of 95% of the expert contours."),
    "asymmetric": _("The two nerves differ in volume more than 95% of expert pairs do."),
    "joined": _("A gap of up to 5 mm was joined with a straight piece of nerve calibre."),
    "gap": _("A gap of more than 5 mm is still open. Close it by hand: the tissue in it is unprotected."),
    "modelled": _("Part of it was not seen in the CT, and rests on the shape model. Check that part."),
    "edited_gap": _("As edited, it has a gap. The tissue in the gap is unprotected."),
    "scan_ends": _("The scan ends at this structure, so part of it may be missing."),
    "coarse_scan": _("The voxels are coarser than those tested: 3 mm slices and 1.3 mm pixels."),
    "unsure": _("The network is unsure of the outline."),
    "chiasm": _("The chiasm is barely visible on CT. Check it on a registered MR."),
}
ORGAN_KEYS = {
    NERVE.code.value: "nerve",
    OPTIC_CHIASM.code.value: "chiasm",
    EYE.code.value: "eye",
    LENS.code.value: "lens",
}
# Left nerve, right nerve, chiasm.
MIN_CONFIDENCE = (0.75, 0.75, 0.7)
PATHWAY_HEIGHT_MM = 20.0
UNCERTAIN_SLICES = 3


def confidence(mask: np.ndarray, probability: np.ndarray) -> float:
    """The Dice that the network's own probabilities predict for the mask."""
    return float(2 * probability[mask].sum() / (mask.sum() + probability[probability > 0.05].sum() + 1e-6))


def size_doubts(volumes_mm3: dict[str, float], usual: dict[str, list[float]]) -> dict[str, list[str]]:
    """Returns each structure's doubts about its volume. What `usual` has no range for is not checked."""
    doubts: dict[str, list[str]] = {}
    for name, volume_mm3 in volumes_mm3.items():
        structure, doubts[name] = BY_NAME[name], []
        low, high = usual.get(f"{ORGAN_KEYS[structure.organ.code.value]}_mm3", (0, np.inf))
        if volume_mm3 == 0:
            doubts[name].append("not_found")
        elif not low <= volume_mm3 <= high:
            doubts[name].append("unusual_volume")
        if structure.organ is NERVE and structure.partner in volumes_mm3 and "ratio" in usual:
            smaller, larger = sorted((volume_mm3, volumes_mm3[structure.partner]))
            if larger > usual["ratio"][1] * smaller:
                doubts[name].append("asymmetric")
    return doubts


def gap_doubts(gaps_mm: tuple[float, ...]) -> dict[str, bool]:
    return {"joined": any(gap <= MAX_JOIN_MM for gap in gaps_mm), "gap": any(gap > MAX_JOIN_MM for gap in gaps_mm)}


def scan_ends(mask: np.ndarray, grid: Grid, orbits: Orbits) -> bool:
    """`mask` has a margin, and `grid` reaches far beyond the pathway, except where the scan ends."""
    if mask.any():
        ends = any(mask.take([0, -1], axis).any() for axis in range(3))
    else:
        height = grid.to_index(orbits.middle_mm)[0]
        ends = min(height, grid.shape[0] - 1 - height) * grid.spacing_mm[0] < PATHWAY_HEIGHT_MM
    return bool(ends)


def least_certain(uncertainty: np.ndarray) -> list[np.ndarray]:
    """The most uncertain voxel in each of the most uncertain slices, worst first."""
    totals = uncertainty.sum((1, 2))
    slices = [k for k in np.argsort(-totals, kind="stable")[:UNCERTAIN_SLICES] if uncertainty[k].max() > 0.1]
    return [np.array([k, *np.unravel_index(uncertainty[k].argmax(), uncertainty[k].shape)]) for k in slices]
