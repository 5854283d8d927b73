"""Pictures of the optic pathway: axial planes through it, and a sagittal one through the chiasm."""

from collections.abc import Sequence

import numpy as np

from ctassist.io.picture import TILE, WARNING, caption, plane_tile
from ctassist.optic.checks import DOUBTS
from ctassist.optic.contour import OpticContours
from ctassist.optic.structures import SOFT_WINDOW_HU, STRUCTURES
from ctassist.scan.mask import Mask

AXIAL_TILES = 3
SLAB_MM = 2.45
WIDTH_MM = 90.0
REFERENCE = (255, 70, 70)


def report_lines(found: OpticContours) -> list[str]:
    lines = []
    for contour in found.structures:
        lines.append(f"{contour.name}: {contour.volume_mm3 / 1000:.2f} cm3, confidence {contour.confidence:.2f}")
        lines += [f"  Review: {DOUBTS[doubt]}" for doubt in contour.doubts]
    return lines


def optic_tiles(found: OpticContours, references: Sequence[Mask] = ()) -> np.ndarray:
    """`references` are outlined in red."""
    scan, masks = found.scan, [contour.mask for contour in found.structures]
    colours = [tuple(round(255 * part) for part in structure.colour) for structure in STRUCTURES]
    outlines = [*((mask, REFERENCE) for mask in references), *zip(masks, colours, strict=True)]
    points_mm = scan.grid.to_ras(np.concatenate([mask.indices for mask in masks]))
    centre_mm = (points_mm.min(0) + points_mm.max(0)) / 2
    slab = ((points_mm[:, 2] - points_mm[:, 2].min()) / SLAB_MM).astype(int)
    fullest = np.resize(np.argsort(-np.bincount(slab))[: len(np.unique(slab))], AXIAL_TILES)
    heights_mm = sorted(np.quantile(points_mm[slab == index, 2], 0.5, method="nearest") for index in fullest)
    planes = [("axial", np.array([*centre_mm[:2], height])) for height in heights_mm]
    across_mm = scan.grid.to_ras(masks[2].indices)[:, 0].mean() if masks[2].count else centre_mm[0]
    planes.append(("sagittal", np.array([across_mm, *centre_mm[1:]])))
    return np.hstack([plane_tile(scan, plane, point, WIDTH_MM, SOFT_WINDOW_HU, outlines) for plane, point in planes])


def optic_picture(found: OpticContours, heading: str) -> np.ndarray:
    width = (AXIAL_TILES + 1) * TILE
    lines = [caption([line], width, *[WARNING] * line.startswith(" ")) for line in [heading, *report_lines(found)]]
    return np.vstack([*lines, optic_tiles(found)])
