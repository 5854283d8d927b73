"""A contour against its reference: the figures that batches, commissioning and `ctassist evaluate` all give."""

from dataclasses import dataclass

from ctassist import metrics
from ctassist.scan.grid import Grid, Reorientation
from ctassist.scan.mask import Mask

PATH_TOLERANCE_MM = 1.0


@dataclass(frozen=True)
class Agreement:
    dice: float
    surface_dice_1mm: float
    surface_dice_2mm: float
    assd_mm: float
    hd95_mm: float
    """Like `assd_mm`, it is infinite if nothing was drawn."""
    added_path_mm: float
    volume_bias: float
    """The volume over the reference's, less 1."""


def agreement(found: Mask, truth: Mask, grid: Grid) -> Agreement:
    """`truth` must not be empty. Where the scan cuts a mask, the cut is no surface."""
    # The margin is lacking only where the scan ends.
    box = tuple(
        slice(max(part.start - 1, 0), min(part.stop + 1, length))
        for part, length in zip((found | truth).box, grid.shape, strict=True)
    )
    axial = Reorientation.towards(grid)
    pair = axial.array(found.within(box)), axial.array(truth.within(box))
    spacing_mm = axial.grid(grid).spacing_mm
    near, far = (metrics.surface_dice(*pair, spacing_mm, mm, is_cut=True) for mm in (1, 2))
    return Agreement(
        metrics.dice(*pair),
        near,
        far,
        *metrics.surface_distances_mm(*pair, spacing_mm, is_cut=True),
        metrics.added_path_mm(*pair, spacing_mm, PATH_TOLERANCE_MM, is_cut=True),
        found.count / truth.count - 1,
    )
