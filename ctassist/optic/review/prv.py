"""Planning organ-at-risk volumes (PRVs). One follows its organ until somebody paints on it, and is then kept."""

import math
from dataclasses import dataclass, field

import numpy as np

from ctassist.optic.review.checked import CheckedContour
from ctassist.optic.review.drawing import Drawn
from ctassist.optic.review.margin import MAX_MARGIN_MM, Margin, Rounding, achieved_mm, expand, reaches
from ctassist.optic.review.names import prv_name
from ctassist.optic.review.record import PrvRecord
from ctassist.optic.structures import Colour
from ctassist.scan import Grid, Mask
from ctassist.scan.slices import SliceLayout


@dataclass(frozen=True)
class Prv:
    organ: CheckedContour = field(repr=False)
    name: str
    colour: Colour = field(repr=False)
    mask: Mask = field(repr=False, compare=False)
    margin_mm: Margin
    rounding: Rounding
    achieved_mm: tuple[float, ...]
    """How far its voxels reach beyond the organ's: left-right, front-back and up-down."""
    kept_as_drawn: bool
    holds_margin: bool
    """False if, as drawn, it lacks part of the organ or of the margin round it."""

    @property
    def doubts(self) -> tuple[str, ...]:
        """Its organ's."""
        return self.organ.doubts

    @property
    def key(self) -> str:
        """Its segment's ID, which is its TG-263 name."""
        return prv_name(self.organ.structure.name, self.margin_mm)


def grow(mask: Mask, grid: Grid, margin_mm: float) -> Mask:
    """Returns a mask on a regular grid with a margin round it."""
    return expand(mask, layout_of(grid), margin_mm).mask


def layout_of(grid: Grid) -> SliceLayout:
    """Returns a regular grid as slices."""
    positions_mm = grid.origin_mm + np.outer(np.arange(grid.shape[0]), grid.steps_mm[0])
    return SliceLayout(grid.shape[1:], positions_mm, grid.steps_mm[1:], float(grid.spacing_mm[0]))


def current_prv(organ: CheckedContour, saved: PrvRecord, named: Drawn, layout: SliceLayout, rounding: Rounding) -> Prv:
    """Returns the PRV that an export would hold: the drawn one if it was edited, else one built from the organ."""
    mask, kept, holds = named.mask, False, True
    is_as_built = named.mask.shape_key == saved.shape_key
    if not is_as_built or organ.content_key != saved.organ_key:
        mask = expand(organ.mask, layout, saved.margin_mm, rounding).mask
    if named.mask.count and not is_as_built:
        drawn_holds = not reaches(organ.mask, mask - named.mask, layout, saved.margin_mm)
        # Release 0.2.0 stored no keys, and let a PRV fall behind its edited organ until the next export.
        has_fallen_behind = saved.shape_key is None and organ.edited and not drawn_holds
        if not has_fallen_behind:
            mask, kept, holds = named.mask, True, drawn_holds
    achieved = achieved_mm(organ.mask, mask, layout)
    return Prv(organ, named.name, named.colour, mask, saved.margin_mm, rounding, achieved, kept, holds)


def margin_of(name: str, organ: Mask, prv: Drawn, layout: SliceLayout) -> float:
    """For a PRV without a record: the whole margin that its name states, or else its narrowest reach."""
    for margin_mm in range(1, round(MAX_MARGIN_MM) + 1):
        if prv.name == prv_name(name, margin_mm) != prv_name(name, 0.5):
            return float(margin_mm)
    reach_mm = math.floor(10 * min(achieved_mm(organ, prv.mask, layout))) / 10
    return min(max(reach_mm, 0.5), MAX_MARGIN_MM)
