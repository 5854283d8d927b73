"""What goes to the network and what comes back. Slicer passes both between processes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctassist.errors import ClickError, InputError
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.ranges import ErrorMargins
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan

# A narrow region, which holds most nodules, and the whole of what a click can use.
REACHES_MM = (55.0, 150.0)
MIN_SLICES = 2
DIAMETER_RANGE_MM = (2.0, 160.0)


@dataclass(frozen=True, eq=False)
class ClickRegion:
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
    def around(cls, scan: Scan, click_mm: Sequence[float], reach_mm: float = REACHES_MM[-1]) -> "ClickRegion":
        """Cuts out the region round a click."""
        click = checked_click(click_mm)
        require_volume(scan.grid)
        index = scan.grid.to_index(click)
        if not scan.grid.contains(index):
            raise ClickError("click_outside")
        require_slices(scan, index[0] - 0.5, index[0] + 0.5)
        box = scan.grid.box_around(index, reach_mm)
        return cls(
            scan.hu[box], scan.grid.crop(box), tuple(part.start for part in box), click, reach_mm < REACHES_MM[-1]
        )

    @classmethod
    def across(
        cls, scan: Scan, start_mm: Sequence[float], end_mm: Sequence[float], reach_mm: float = REACHES_MM[-1]
    ) -> "ClickRegion":
        """The region round a lesion whose longest diameter the user drew."""
        ends_mm = np.array([checked_click(start_mm), checked_click(end_mm)])
        shortest_mm, longest_mm = DIAMETER_RANGE_MM
        if not shortest_mm <= np.linalg.norm(ends_mm[1] - ends_mm[0]) <= longest_mm:
            raise ClickError("bad_diameter", low=f"{shortest_mm:g}", high=f"{longest_mm:g}")
        if not scan.grid.contains(scan.grid.to_index(ends_mm)):
            raise ClickError("click_outside")
        return replace(cls.around(scan, ends_mm.mean(0).tolist(), reach_mm), diameter_mm=ends_mm)


@dataclass(frozen=True)
class Outline:
    """The network's answer."""

    likelihood: ProbabilityMap
    doubts: tuple[str, ...]
    """Values of `Doubt`. `cut_off` means that the lesion overflowed the widest window."""
    weights: str
    expected_dice: float | None = None
    """The Dice that the network's own probabilities predict."""
    margins: ErrorMargins | None = None
    """None if the weights are not calibrated."""

    @property
    def mask(self) -> Mask:
        return self.likelihood.mask


def require_volume(grid: Grid) -> None:
    """Refuses a single slice."""
    if min(grid.shape) < MIN_SLICES:
        raise InputError("too_few_slices", minimum=MIN_SLICES, slices=min(grid.shape))


def require_slices(scan: Scan, first: float, last: float) -> None:
    """Refuses a click if a slice is missing from this range of slice indices."""
    try:
        scan.require_slices(first, last)
    except InputError as error:
        raise ClickError(error.kind, **error.values) from error


def checked_click(click_mm: Sequence[float]) -> np.ndarray:
    """Reads three finite numbers, or refuses."""
    try:
        click = np.array(click_mm, float)
    except (TypeError, ValueError) as error:
        raise ClickError("bad_click") from error
    if click.shape != (3,) or not np.isfinite(click).all():
        raise ClickError("bad_click")
    return click
