"""A nodule's key image: one plane in the lung window, with its outline and axes. A comparison stores the prior's."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from ctassist.io.picture import REFERENCE, TILE, Colour, plane_tile
from ctassist.nodule.measurement.axes import Axis
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.mask import Mask
from ctassist.scan.section import PLANES, plane_grid

LUNG_WINDOW_HU = (-1350.0, 150.0)
OUTLINE = (255, 194, 8)
SOLID_OUTLINE = (255, 60, 140)
MIN_WIDTH_MM = 40.0
MAX_LOCATOR_WIDTH_MM = 380.0
MIN_CANDIDATE_WIDTH_MM = 60.0
RING_MARGIN_MM = 5.0


def width_for(nodule: Nodule) -> float:
    """Gives the width in mm of a picture that shows the nodule with its surroundings."""
    return max(MIN_WIDTH_MM, 2 * (nodule.off_axial_long_axis_mm or nodule.long_axis_mm))


def tile(nodule: Nodule, plane: str, reference: Mask | None = None, width_mm: float | None = None) -> np.ndarray:
    """Draws the plane that was measured, or the one through the centre. `reference` is outlined in green."""
    axes = _axes_in(nodule, plane)
    outlines, lines = [(nodule.mask, OUTLINE)], axes
    if reference is not None:
        outlines, lines = [(reference, REFERENCE), *outlines], []
    return _draw(nodule, plane, axes, outlines, lines, width_mm or width_for(nodule))


def finding_tiles(finding: Finding) -> dict[str, np.ndarray]:
    """Draws a locator and the three planes, by their captions. A solid part is outlined, and has its own section."""
    nodule, width_mm = finding.nodule, width_for(finding.nodule)
    outlines = [(nodule.mask, OUTLINE)]
    if finding.solid_axes:
        outlines.append((finding.appearance.solid, SOLID_OUTLINE))
    tiles = {"Locator": locator(nodule)}
    for plane in PLANES:
        axes = _axes_in(nodule, plane)
        tiles[plane.capitalize()] = _draw(nodule, plane, axes, outlines, axes, width_mm)
    if finding.solid_axes:
        solid = finding.solid_axes
        tiles["Solid part"] = _draw(nodule, solid[0].plane, solid, outlines, solid, width_mm)
    return tiles


def locator(nodule: Nodule) -> np.ndarray:
    """Draws the whole axial slice through a nodule, with a ring round it."""
    grid, centre_mm = nodule.scan.grid, np.array(nodule.centre_mm)
    corners_mm = grid.to_ras(np.array(list(product(*[(0, size - 1) for size in grid.shape]))))
    middle_mm = np.append(corners_mm.mean(0)[:2], centre_mm[2])
    radius_mm = 0.6 * nodule.long_axis_mm + 2 * RING_MARGIN_MM
    reach_mm = np.abs(centre_mm - middle_mm).max() + radius_mm
    width_mm = max(min(np.ptp(corners_mm, axis=0)[:2].max(), MAX_LOCATOR_WIDTH_MM), 2 * reach_mm)
    image = Image.fromarray(plane_tile(nodule.scan, "axial", middle_mm, width_mm, LUNG_WINDOW_HU, []))
    _, row, column = plane_grid("axial", middle_mm, TILE, width_mm / TILE).to_index(centre_mm)
    radius = radius_mm * TILE / width_mm
    ImageDraw.Draw(image).ellipse([column - radius, row - radius, column + radius, row + radius], None, OUTLINE, 3)
    return np.asarray(image)


def _axes_in(nodule: Nodule, plane: str) -> list[Axis]:
    """Gives the axes to draw in a plane: the axial ones, those that give the size, and a longer axis off the axial."""
    giving_size = nodule.planes[nodule.sizes.index(nodule.size)]
    axes = dict.fromkeys((nodule.long_axis, nodule.short_axis, *giving_size))
    found = [axis for axis in axes if axis.plane == plane]
    return found or [axis for axis in (nodule.off_axial_long_axis,) if axis and axis.plane == plane]


def _draw(
    nodule: Nodule,
    plane: str,
    through: Sequence[Axis],
    outlines: Sequence[tuple[Mask, Colour]],
    lines: Sequence[Axis],
    width_mm: float,
) -> np.ndarray:
    """Draws the section in which the first of `through` lies, or else the one through the nodule's centre."""
    centre_mm = np.array(nodule.centre_mm)
    if through:
        normal = PLANES[plane][0]
        centre_mm = centre_mm + normal * ((through[0].middle_mm - centre_mm) @ normal)
    lines_mm = [np.array([axis.start_mm, axis.end_mm]) for axis in lines]
    return plane_tile(nodule.scan, plane, centre_mm, width_mm, LUNG_WINDOW_HU, outlines, lines_mm)


def ring_radius_mm(candidate: ListedCandidate) -> float:
    """Gives the radius of a ring that marks a candidate and hides none of it. Its size is only rough."""
    return 0.6 * candidate.diameter_mm + RING_MARGIN_MM


def candidate_tile(candidate: ListedCandidate) -> np.ndarray:
    """Draws the axial plane through a candidate. It has a dashed ring, since an outline would pass for a finding."""
    assert candidate.place.scan
    centre_mm, radius_mm = np.array(candidate.centre_mm), ring_radius_mm(candidate)
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring_mm = centre_mm + radius_mm * np.column_stack([np.cos(angles), np.sin(angles)]) @ PLANES["axial"][1:]
    width_mm = max(MIN_CANDIDATE_WIDTH_MM, 3 * radius_mm)
    return plane_tile(candidate.place.scan, "axial", centre_mm, width_mm, LUNG_WINDOW_HU, [], ring_mm.reshape(-1, 2, 3))
