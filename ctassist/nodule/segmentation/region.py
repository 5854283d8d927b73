"""What goes to the network and what comes back. Slicer passes both between processes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import THICK_SLICE_MM, Scan

# A narrow region, which holds most nodules, and the whole of what a click can use.
REACHES_MM = (55.0, 120.0)
MIN_SLICES = 2


@dataclass(frozen=True, eq=False)
class Region:
    """All of a scan that one click can use, so that a click costs the same on a scan of any length."""

    hu: np.ndarray
    grid: Grid
    start: tuple[int, ...]
    """The scan's array index of `hu[0, 0, 0]`."""
    click_mm: np.ndarray
    is_narrow: bool

    @classmethod
    def around(cls, scan: Scan, click_mm: Sequence[float], reach_mm: float = REACHES_MM[-1]) -> "Region":
        click = checked_click(click_mm)
        if min(scan.grid.shape) < MIN_SLICES:
            raise InputError("too_few_slices", minimum=MIN_SLICES, slices=min(scan.grid.shape))
        index = scan.grid.to_index(click)
        if not scan.grid.contains(index):
            raise InputError("click_outside")
        scan.require_slices(index[0] - 0.5, index[0] + 0.5)
        box = scan.grid.box_around(index, reach_mm)
        return cls(
            scan.hu[box], scan.grid.crop(box), tuple(part.start for part in box), click, reach_mm < REACHES_MM[-1]
        )


@dataclass(frozen=True)
class Outline:
    likelihood: ProbabilityMap
    doubts: tuple[str, ...]
    """Keys of `ctassist.nodule.segmentation.doubts.DOUBTS`."""
    weights: str

    @property
    def mask(self) -> Mask:
        return self.likelihood.mask

    def doubts_on(self, scan: Scan) -> tuple[str, ...]:
        """With those that arise from how the scan was made."""
        applies = {"thick_slices": scan.coarsest_mm(self.mask.box) > THICK_SLICE_MM, "upscaled": scan.upscaling}
        return (*self.doubts, *(doubt for doubt, found in applies.items() if found))


def require_complete(scan: Scan, mask: Mask) -> None:
    """Refuses if a slice is missing in the lesion or next to it."""
    scan.require_slices(mask.box[0].start - 1, mask.box[0].stop)


def checked_click(click_mm: Sequence[float]) -> np.ndarray:
    try:
        click = np.array(click_mm, float)
    except (TypeError, ValueError) as error:
        raise InputError("bad_click") from error
    if click.shape != (3,) or not np.isfinite(click).all():
        raise InputError("bad_click")
    return click
