"""Pictures of the contours: axial planes through them, and a sagittal one through the chiasm."""

from collections.abc import Sequence

import numpy as np

from ctassist.io.picture import TILE, WARNING, WHITE, caption, plane_tile
from ctassist.optic.doubts import OPTIC_DOUBTS
from ctassist.optic.review.descriptions import cautions, origin_text
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import CHIASM, COCHLEA, COMBINED, HIPPOCAMPUS, LENS, PATHWAY, SOFT_WINDOW_HU
from ctassist.scan import Mask

AXIAL_TILES = 3
SLAB_MM = 2.45
MIN_WIDTH_MM, BORDER_MM = 90.0, 6.0
REFERENCE = (255, 70, 70)


def report_lines(contours: OpticContours) -> list[str]:
    """Returns what is missing, then a line for each structure and an indented one for each reason to look closely."""
    lines = contours.shortfalls()
    for contour in contours.with_union:
        if contour.missing:
            continue
        figures = f"{contour.name}: {contour.volume_mm3 / 1000:.2f} cm3"
        if contour.drawn_from is not Origin.CLICK and contour.confidence is not None:
            figures += f", confidence {contour.confidence:.2f}"
        origin = "" if contour.drawn_from is Origin.CT else origin_text(contour)
        lines.append(f"{figures}. {origin}" if origin else figures)
        # The combined pathway's other doubts stand with its parts.
        own = [OPTIC_DOUBTS[doubt] for doubt in contour.doubts if doubt == "incomplete"]
        texts = own if contour.structure is COMBINED else cautions(contour)
        lines += [f"  Review: {text}" for text in texts]
    return lines


def optic_tiles(contours: OpticContours, references: Sequence[Mask] = ()) -> np.ndarray:
    """Returns the planes side by side. `references` are outlined in red."""
    scan = contours.scan
    outlines: list[tuple[Mask, tuple[int, ...]]] = [(mask, REFERENCE) for mask in references]
    points_mm = {}
    for contour in contours.structures:
        outlines.append((contour.mask, tuple(round(255 * part) for part in contour.colour)))
        if contour.mask.count:
            points_mm[contour.structure] = scan.grid.to_ras(contour.mask.indices)
    if not points_mm:
        return np.zeros((TILE, (AXIAL_TILES + 1) * TILE, 3), np.uint8)
    everything = np.concatenate(list(points_mm.values()))
    centre_mm = (everything.min(0) + everything.max(0)) / 2
    width_mm = max(MIN_WIDTH_MM, np.ptp(everything, axis=0).max() + 2 * BORDER_MM)

    # The eyes are much larger than the rest, and would decide every plane.
    small = [points for structure, points in points_mm.items() if structure in PATHWAY or structure.organ is LENS]
    fullest_mm = _fullest_heights_mm(np.concatenate(small or [everything])[:, 2])
    levels = [(height_mm, SOFT_WINDOW_HU) for height_mm in fullest_mm]
    for organ in (COCHLEA, HIPPOCAMPUS):  # They lie below the pathway, so each pair gets a plane.
        pair = [points[:, 2] for structure, points in points_mm.items() if structure.organ is organ]
        if pair:
            levels.append((float(np.quantile(np.concatenate(pair), 0.5, method="nearest")), organ.window_hu))
    planes = [("axial", np.array([*centre_mm[:2], height_mm]), window) for height_mm, window in sorted(levels)]
    across_mm = points_mm[CHIASM][:, 0].mean() if CHIASM in points_mm else centre_mm[0]
    planes.append(("sagittal", np.array([across_mm, *centre_mm[1:]]), SOFT_WINDOW_HU))
    return np.hstack([plane_tile(scan, plane, point, width_mm, window, outlines) for plane, point, window in planes])


def optic_picture(contours: OpticContours, heading: str) -> np.ndarray:
    """Returns the planes under a heading and `report_lines`."""
    tiles, shortfalls, rows = optic_tiles(contours), contours.shortfalls(), []
    for line in [heading, *report_lines(contours)]:
        rows.append(caption([line], tiles.shape[1], WARNING if line.startswith(" ") or line in shortfalls else WHITE))
    return np.vstack([*rows, tiles])


def _fullest_heights_mm(heights_mm: np.ndarray) -> list[float]:
    slabs = ((heights_mm - heights_mm.min()) / SLAB_MM).astype(int)
    fullest = np.resize(np.argsort(-np.bincount(slabs))[: len(np.unique(slabs))], AXIAL_TILES)
    return sorted(float(np.quantile(heights_mm[slabs == slab], 0.5, method="nearest")) for slab in fullest)
