"""What a stage hands to the worker, and the contours that it gets back."""

from dataclasses import dataclass, field, replace

import numpy as np

from ctassist.optic.contouring.pose import Orbits
from ctassist.scan.grid import Grid, Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import THICK_SLICE_MM, Scan

REACH_MM = 75.0
# A slice that is missing this near a structure would change its outline.
CONTEXT_MM = 11.0
COARSE_PIXEL_MM = 1.35


@dataclass(frozen=True, eq=False)
class OrbitRegion:
    """The part of a scan round the orbits."""

    hu: np.ndarray
    grid: Grid
    start: tuple[int, ...]
    """The scan's array index of `hu[0, 0, 0]`."""
    orbits: Orbits

    @classmethod
    def around(cls, scan: Scan, orbits: Orbits) -> "OrbitRegion":
        box = scan.grid.box_around(scan.grid.to_index(orbits.middle_mm), REACH_MM)
        return cls(scan.hu[box], scan.grid.crop(box), tuple(part.start for part in box), orbits)


@dataclass(frozen=True)
class StageContour:
    """One structure as a stage drew it, on the scan's voxels."""

    name: str
    mask: Mask = field(repr=False)
    volume_mm3: float
    gaps_mm: tuple[float, ...]
    """The lengths of the stretches of a nerve that the network did not see, and the shape model filled."""
    confidence: float
    doubts: tuple[str, ...]
    """Keys of `OPTIC_DOUBTS`."""
    least_certain_mm: tuple[Point, ...]
    """A point in each of its least certain slices."""
    modelled: Mask = field(default_factory=Mask.empty, repr=False)
    """The part of `mask` that rests on the shape model and not on the image."""
    agreement: float | None = None
    """The Dice between what DSRF and the U-Net see of it."""


@dataclass(frozen=True, eq=False)
class StageResult:
    structures: tuple[StageContour, ...]
    """Those that were asked for, in the table's order."""
    uncertainty: np.ndarray = field(repr=False)
    """0 where the network is sure either way, 1 at even odds or where the shape model decided."""
    uncertainty_start: tuple[int, ...] = field(repr=False)
    weights: str
    usual: dict[str, list[float]] = field(repr=False)
    """The ranges that volumes were checked against."""

    def checked_against(self, scan: Scan) -> "StageResult":
        """Refuses if a slice is missing in the structures or near them, and adds a doubt if the scan is coarse."""
        margin = CONTEXT_MM / scan.grid.spacing_mm[0]
        boxes = [contour.mask.box for contour in self.structures if contour.mask.count]
        for box in boxes:
            scan.require_slices(box[0].start - margin, box[0].stop - 1 + margin)
        coarsest_mm = max(map(scan.coarsest_mm, boxes), default=0)
        if np.median(scan.grid.spacing_mm) <= COARSE_PIXEL_MM and coarsest_mm <= THICK_SLICE_MM:
            return self
        return replace(self, structures=tuple(replace(c, doubts=(*c.doubts, "coarse_scan")) for c in self.structures))
