"""What goes to the network and what comes back. Slicer passes both between processes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import THICK_SLICE_MM, Scan

# A narrow region, which holds most nodules, and the whole of what a click can use.
REACHES_MM = (55.0, 150.0)
MIN_SLICES = 2
DIAMETER_RANGE_MM = (2.0, 160.0)


@dataclass(frozen=True, eq=False)
class Region:
    """All of a scan that one click can use, so that a click costs the same on a scan of any length."""

    hu: np.ndarray
    grid: Grid
    start: tuple[int, ...]
    """The scan's array index of `hu[0, 0, 0]`."""
    click_mm: np.ndarray
    is_narrow: bool
    diameter_mm: np.ndarray | None = None
    """The two ends of the lesion's longest diameter, if the user drew it. The click is then its middle."""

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

    @classmethod
    def across(
        cls, scan: Scan, start_mm: Sequence[float], end_mm: Sequence[float], reach_mm: float = REACHES_MM[-1]
    ) -> "Region":
        """The region round a lesion whose longest diameter the user drew."""
        ends_mm = np.array([checked_click(start_mm), checked_click(end_mm)])
        shortest_mm, longest_mm = DIAMETER_RANGE_MM
        if not shortest_mm <= np.linalg.norm(ends_mm[1] - ends_mm[0]) <= longest_mm:
            raise InputError("bad_diameter", low=f"{shortest_mm:g}", high=f"{longest_mm:g}")
        if not scan.grid.contains(scan.grid.to_index(ends_mm)):
            raise InputError("click_outside")
        return replace(cls.around(scan, ends_mm.mean(0).tolist(), reach_mm), diameter_mm=ends_mm)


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
