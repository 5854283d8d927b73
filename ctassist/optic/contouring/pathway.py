"""Decides where the chiasm is, or that the scan does not tell, and draws the eyes and the nerves to fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.contouring import chiasm as chiasms
from ctassist.optic.contouring.bridge import bridged, cut_short
from ctassist.optic.contouring.estimate import Estimate
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.nerve import draw_nerve
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.predict import Pose, Sides
from ctassist.optic.contouring.sella import Sella
from ctassist.optic.contouring.shape_model import ShapeModel
from ctassist.optic.contouring.voxels import NOTHING, box_of, in_box, largest_piece, start_of
from ctassist.optic.contouring.window import SIDES
from ctassist.optic.structures import CHIASM, Structure
from ctassist.scan import Grid, Mask

# A lens is so thin that its probabilities are blurred, and half of the peak would shrink it.
EYE_PEAK_SHARE, LENS_PEAK_SHARE = 0.5, 0.4
MIN_PEAK = 0.2
MIN_CONFIDENCE, MIN_CONFIDENCE_BESIDE_MASS, CLEAR_CONFIDENCE = 0.35, 0.38, 0.65
MAX_MASS_SHARE = 0.15
# CT shows a mass, but not how far down its slope the chiasm has slid.
MAX_SPREAD_MM, MAX_OFF_SUMMIT_MM = 2.5, 5.0
# From a healthy chiasm's centre: to where the nerves leave their canals, and the farthest that a chiasm is pushed.
CANALS_MM, MAX_PUSH_MM, MAX_SIDEWAYS_MM = 10.0, 30.0, 15.0
# A chiasm that is placed this near to the networks' own is reached by the nerves as they see them.
SAME_PLACE_MM, OTHER_PLACE_MM = 4.0, 6.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the networks see of a head."""

    sides: Sides
    pose: Pose
    sella: Sella


def draw_structures(
    evidence: Evidence, shape: ShapeModel, grid: Grid, placed: PlacedChiasm | None = None, withhold_chiasm: bool = False
) -> dict[Structure, Estimate]:
    """Draws the chiasm and the eyes, then each nerve between them. Only a lens and its eye overlap."""
    healthy = chiasms.draw_healthy(evidence.sides, evidence.pose, shape, grid)
    healthy_mm, backwards = _centre_mm(healthy, grid), evidence.pose.axes[1]
    sella = evidence.sella
    # Where the scan ends in it, the cistern itself can pass for a small cyst.
    mass = sella.mass if sella.has_clear_mass or (_may_cover(sella, healthy, grid) and not sella.is_cut_off) else None
    if placed:
        chiasm = _placed(placed, healthy, placed.mass or mass, evidence, shape, grid)
    else:
        chiasm = _withheld(healthy) if withhold_chiasm else _seen_on_ct(healthy, evidence, shape, grid)
    if mass:
        chiasm = chiasm.doubted("sellar_mass")
    if placed and placed.mass:
        mass = placed.mass

    centre_mm = _centre_mm(chiasm, grid) if chiasm.mask.count else healthy_mm
    is_reached = chiasm.mask.count > 0 and np.linalg.norm(centre_mm - healthy_mm) < SAME_PLACE_MM
    end = chiasm.mask if is_reached else healthy.mask
    canals_mm = min(healthy_mm - CANALS_MM * backwards, centre_mm - CANALS_MM * backwards, key=backwards.dot)
    estimates, nerves = {CHIASM: chiasm}, NOTHING
    for side, organs in evidence.sides.items():
        eye = _draw_blob(organs["eye"], grid, EYE_PEAK_SHARE)
        lens = _draw_blob(organs["lens"], grid, LENS_PEAK_SHARE)
        nerve = draw_nerve(organs, eye.mask, end, end | nerves, shape, grid)
        if not is_reached:
            nerve = cut_short(nerve, canals_mm, backwards, mass, grid)
            if chiasm.mask.count:
                nerve = bridged(nerve, chiasm.mask, nerves, backwards, shape.calibre_mm2[-1], mass, grid)
        nerves |= nerve.mask
        estimates[SIDES[side]["eye"]] = eye
        estimates[SIDES[side]["lens"]] = replace(lens, mask=lens.mask - (lens.mask - eye.mask))
        estimates[side] = nerve
    return estimates


def _draw_blob(probability: Field, grid: Grid, peak_share: float) -> Estimate:
    """Draws an eye or a lens: one piece without holes, cut at a share of its own peak."""
    peak = probability.values.max()
    piece = largest_piece(probability.values >= peak / 2)
    box = box_of(probability.grid.to_ras(np.argwhere(piece)), grid, 2.5)
    values = in_box(probability, grid, box)
    if peak < MIN_PEAK:
        return Estimate(NOTHING, values, box)
    voxels = ndimage.binary_fill_holes(largest_piece(values > peak_share * values.max()))
    return Estimate(Mask.of(voxels, start_of(box)), values, box)


def _may_cover(sella: Sella, healthy: Estimate, grid: Grid) -> bool:
    """Tells whether a faint or small mass may lie where a healthy chiasm would."""
    return bool(sella.mass.at(grid.to_ras(healthy.mask.indices)).mean() > MAX_MASS_SHARE)


def _seen_on_ct(healthy: Estimate, evidence: Evidence, shape: ShapeModel, grid: Grid) -> Estimate:
    """Returns the chiasm that the CT shows, which may be none."""
    sella = evidence.sella
    if not sella.has_clear_mass:
        is_seen = healthy.confidence >= MIN_CONFIDENCE and not _may_cover(sella, healthy, grid)
        return healthy if is_seen else _withheld(healthy)
    chiasm = chiasms.draw_at(sella.chiasm_mm, [sella.chiasm], sella.mass, evidence.pose.axes, shape, grid)
    is_placed = sella.spread_mm < MAX_SPREAD_MM and sella.off_summit_mm < MAX_OFF_SUMMIT_MM
    if chiasm.confidence < MIN_CONFIDENCE_BESIDE_MASS or not is_placed or sella.is_cut_off:
        return _withheld(chiasm)
    return chiasm.doubted("chiasm_on_mass")


def _withheld(chiasm: Estimate) -> Estimate:
    return replace(chiasm, mask=NOTHING, modelled=NOTHING).doubted("chiasm_not_seen")


def _placed(
    placed: PlacedChiasm, healthy: Estimate, mass: Field | None, evidence: Evidence, shape: ShapeModel, grid: Grid
) -> Estimate:
    """Returns the chiasm at the given place. What the CT shows there only shapes its outline."""
    axes, moved_mm = evidence.pose.axes, placed.centre_mm - _centre_mm(healthy, grid)
    if not (np.linalg.norm(moved_mm) < MAX_PUSH_MM and abs(moved_mm @ axes[2]) < MAX_SIDEWAYS_MM):
        raise InputError("chiasm_point")
    seen = [evidence.sella.chiasm] if mass else [organs["chiasm"] for organs in evidence.sides.values()]
    is_in_mass = mass is not None and mass.at(placed.centre_mm[None])[0] > 0.5
    maps = [placed.probability] if placed.probability else seen
    chiasm = chiasms.draw_at(placed.centre_mm, maps, None if is_in_mass else mass, axes, shape, grid, is_pinned=True)
    if is_in_mass:
        return chiasm.doubted("in_mass")
    if not mass and healthy.confidence > CLEAR_CONFIDENCE and np.linalg.norm(moved_mm) > OTHER_PLACE_MM:
        return chiasm.doubted("off_ct_chiasm")
    return chiasm


def _centre_mm(estimate: Estimate, grid: Grid) -> np.ndarray:
    return grid.to_ras(estimate.mask.indices.mean(0))
