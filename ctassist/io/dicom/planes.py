"""Bringing what was drawn on parallel planes onto a scan's slices. The planes may be those of another series."""

from collections.abc import Mapping, Sequence

import numpy as np

from ctassist.scan import Mask, Scan
from ctassist.scan.section import most_covered
from ctassist.scan.slices import POSITION_TOLERANCE_MM

ON_SLICE = 0.1
"""How far a plane may lie from the slice that it was drawn on, as a share of the step between slices."""
MAX_STEP_MM = 10.0 + POSITION_TOLERANCE_MM
"""Planes that are further apart hold separate things."""


class Planes:
    """The planes of one file, by their heights, which are fractional slice indices of the scan.

    Args:
        heights: Those of all that the file holds, in any order and with repeats.
        names_scan: The file says that it was drawn on this very series, so a slice without a contour is empty.
        step_mm: How far apart the file says that its planes are. It counts where they do not show that themselves.
    """

    def __init__(self, scan: Scan, heights: Sequence[float], names_scan: bool, step_mm: float | None = None) -> None:
        self._count, slice_mm = scan.grid.shape[0], scan.grid.spacing_mm[0]
        own = np.arange(self._count)
        # A resampled scan has slices between the acquired ones.
        self._acquired = scan.grid.to_index(scan.dicom.positions_mm)[:, 0] if scan.dicom else own
        self._nearest = np.abs(self._acquired[:, None] - own).argmin(0)
        rounding = min(POSITION_TOLERANCE_MM / slice_mm, 0.25)
        ordered = np.sort(heights)
        self._heights = ordered[np.diff(ordered, prepend=-np.inf) > rounding]
        step = _usual_step(np.diff(self._heights), MAX_STEP_MM / slice_mm, 2 * rounding)
        if step_mm and (step is None or step > max(1.5, step_mm / slice_mm)):
            step = step_mm / slice_mm

        within = self._heights[(self._heights > -0.5) & (self._heights < self._count - 0.5)]
        away = np.abs(within[:, None] - self._acquired)
        slices = away.argmin(1)
        is_on_slices = (away.min(1) <= max(ON_SLICE, rounding)).all() and (np.diff(slices) > 0).all()
        is_coarser = step is not None and step > 1.5 and (np.diff(slices) > 1).all()
        self._are_the_slices = is_on_slices and (not is_coarser or (names_scan and not step_mm))
        self._step = step or min(1.0, np.diff(self._heights).min(initial=1.0))
        """How much a plane stands for, unless the planes are the acquired slices."""

    def plane_at(self, height: float) -> float:
        """Returns the one height that stands for all that are rounded differently."""
        return float(self._heights[max(int(np.searchsorted(self._heights, height, "right")) - 1, 0)])

    def _covered_from(self, height: float) -> range:
        """Returns the grid's slices that are nearest to the acquired slice at this height. Empty if none is there."""
        k = np.abs(self._acquired - height).argmin()
        covered = np.flatnonzero(self._nearest == k)
        if abs(self._acquired[k] - height) > 0.5 or not len(covered):
            return range(0)
        return range(covered[0], covered[-1] + 1)

    def stacked(self, sections: Mapping[float, Mask]) -> Mask:
        """Makes a volume of one structure's sections, each a mask of slice 0, by their planes."""
        if self._are_the_slices:
            return Mask.union(_extruded(section, self._covered_from(height)) for height, section in sections.items())
        heights = np.array(sorted(sections))
        # Neighbours meet halfway, so that rounded or uneven steps leave neither gap nor overlap.
        gaps = np.diff(heights)
        reach = np.r_[self._step, np.where(gaps < 1.5 * self._step, gaps, self._step), self._step] / 2
        lows, highs = heights - reach[:-1], heights + reach[1:]
        box, slabs = Mask.union(sections.values()).box, []
        for index in range(self._count):
            shares = (np.minimum(highs, index + 0.5) - np.maximum(lows, index - 0.5)).clip(0)
            covers = [shares[k] * sections[heights[k]].within(box)[0] for k in np.flatnonzero(shares > ON_SLICE / 2)]
            if covers and box[0].stop:
                slabs.append(Mask.of(most_covered(np.sum(covers, 0))[None], (index, box[1].start, box[2].start)))
        return Mask.union(slabs)


def _usual_step(steps: np.ndarray, limit: float, tolerance: float) -> float | None:
    """Returns the median of the steps that are repeated by the next one, or None if none is."""
    repeated = steps[1:][(np.abs(np.diff(steps)) <= tolerance) & (steps[1:] <= limit)]
    return float(np.median(repeated)) if len(repeated) else None


def _extruded(section: Mask, covered: range) -> Mask:
    if not section.count:
        return section
    return Mask.of(np.repeat(section.voxels, len(covered), 0), (covered.start, *section.start[1:]))
