"""The checks that give a structure of the orbits its doubts: size, density, confidence and agreement."""

from collections.abc import Mapping

import numpy as np

from ctassist.optic.contouring.estimate import Estimate
from ctassist.optic.contouring.voxels import inside
from ctassist.optic.structures import BY_NAME, CHIASM, EYE, NERVE, Structure
from ctassist.scan import Grid

MIN_CONFIDENCE = {"nerve": 0.7, "chiasm": 0.6, "eye": 0.85, "lens": 0.6}
# Planes between the slices blur the probabilities, and lower the confidence of an equally good contour.
RECUT_CONFIDENCE_LOSS = 0.045
MIN_AGREEMENT = {"nerve": 0.75, "chiasm": 0.7, "eye": 0.85, "lens": 0.6}
VITREOUS_HU = (-30, 70)
# Blood or silicone oil makes an eye denser than vitreous, but not beyond this.
ANY_EYE_HU = (-30, 130)
# The networks misplace a chiasm unless the scan goes on this far above it.
ABOVE_CHIASM_MM = 4.0
UNCERTAIN_SLICES = 3


def size_doubts(volumes_mm3: dict[str, float], usual: Mapping[str, list[float]]) -> dict[str, list[str]]:
    """Returns each structure's doubts about its volume. What `usual` has no range for is not checked."""
    doubts: dict[str, list[str]] = {}
    for name, volume_mm3 in volumes_mm3.items():
        structure, doubts[name] = BY_NAME[name], []
        low, high = usual.get(f"{structure.organ.key}_mm3", (0, np.inf))
        if volume_mm3 == 0:
            doubts[name].append("not_found")
        elif not low <= volume_mm3 <= high:
            doubts[name].append("unusual_volume")
        if structure.organ is NERVE and structure.partner in volumes_mm3 and "ratio" in usual:
            smaller, larger = sorted((volume_mm3, volumes_mm3[structure.partner]))
            if larger > usual["ratio"][1] * smaller:
                doubts[name].append("asymmetric")
    return doubts


def is_eye(hu: np.ndarray) -> bool:
    return bool(hu.size and ANY_EYE_HU[0] <= np.median(hu) <= ANY_EYE_HU[1])


def density_doubts(structure: Structure, hu: np.ndarray) -> list[str]:
    """Returns the doubts about the voxels that a structure holds."""
    if structure.organ is EYE and hu.size and not VITREOUS_HU[0] <= np.median(hu) <= VITREOUS_HU[1]:
        return ["unusual_density"]
    return []


def agreement_doubts(structure: Structure, agreement: float | None) -> list[str]:
    return ["disagreement"] if agreement is not None and agreement < MIN_AGREEMENT[structure.organ.key] else []


def estimate_doubts(
    structure: Structure, estimate: Estimate, grid: Grid, is_recut: bool = False, by_networks: bool = True
) -> list[str]:
    """Returns the doubts that come from how a structure was drawn. `grid` ends near it only where the scan does.

    The networks' confidence counts only if the structure was drawn `by_networks`, and not placed.
    """
    # An empty structure is judged by the place where it was looked for.
    box = estimate.mask.box if estimate.mask.count else estimate.box
    if structure is CHIASM and by_networks:
        margins = (ABOVE_CHIASM_MM * np.abs(grid.directions[:, 2]) / grid.spacing_mm).astype(int).tolist()
        box = tuple(slice(part.start - margin, part.stop + margin) for part, margin in zip(box, margins, strict=True))
    is_found = inside(estimate.mask, grid).count > 0
    min_confidence = MIN_CONFIDENCE[structure.organ.key] - (RECUT_CONFIDENCE_LOSS if is_recut else 0)
    applies = {
        "modelled": inside(estimate.modelled, grid).count > 0,
        "scan_ends": any(part.start <= 0 or part.stop >= length for part, length in zip(box, grid.shape, strict=True)),
        "unsure": is_found and by_networks and estimate.confidence < min_confidence,
        "chiasm": is_found and structure is CHIASM,
    }
    return [doubt for doubt in applies if applies[doubt]]


def least_certain_mm(estimate: Estimate, grid: Grid) -> list[np.ndarray]:
    """Returns the most uncertain voxel in each of the most uncertain axial slices, worst first."""
    axis = int(np.abs(grid.directions[:, 2]).argmax())
    sections = np.moveaxis(estimate.uncertainty, axis, 0)
    points_mm = []
    for index in np.argsort(-sections.sum((1, 2)), kind="stable"):
        in_section = np.unravel_index(sections[index].argmax(), sections[index].shape)
        voxel = np.insert(in_section, axis, index) + estimate.start
        if sections[index].max() > 0.1 and grid.contains(voxel):
            points_mm.append(grid.to_ras(voxel))
    return points_mm[:UNCERTAIN_SLICES]
