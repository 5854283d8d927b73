"""Points and MR contours on a series whose slices are unevenly spaced, as Slicer holds it.

No one grid places all of its slices. The CT's networks can do without, since they draw on the voxels that they see.
But a click, and whatever an MR shows, is a place in the patient, and must find the slice that truly lies there.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.result import StageContour
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import as_point
from ctassist.scan.slices import SliceLayout

if TYPE_CHECKING:
    from ctassist.optic.mr.job import MrResult

EVEN_STEP_MM = 1.0


@dataclass(frozen=True, eq=False)
class UnevenScan:
    scan: Scan
    """Its grid only approximates `slices`."""
    slices: SliceLayout

    @classmethod
    def of(cls, scan: Scan, slices: SliceLayout | None) -> "UnevenScan | None":
        """None if the scan's own grid will do."""
        return None if slices is None or slices.is_even else cls(scan, slices)

    @cached_property
    def even_grid(self) -> Grid:
        """Thin, even slices from the first to the last, with the same pixels."""
        steps = round(self.slices.heights_mm[-1] / EVEN_STEP_MM)
        first_mm, last_mm = self.slices.positions_mm[[0, -1]]
        steps_mm = np.vstack([(last_mm - first_mm) / steps, self.slices.pixel_steps_mm])
        return Grid((steps + 1, *self.slices.size), first_mm, steps_mm)

    @cached_property
    def even_scan(self) -> Scan:
        hu, last = np.empty(self.even_grid.shape, self.scan.hu.dtype), len(self._places) - 1
        for section, place in zip(hu, np.interp(range(len(hu)), self._places, range(last + 1)), strict=True):
            below = min(int(place), last - 1)
            share = np.float32(place - below)
            section[:] = (1 - share) * self.scan.hu[below] + share * self.scan.hu[below + 1]
        return Scan(hu, self.even_grid)

    def on_grid(self, point_mm: np.ndarray) -> np.ndarray:
        """Returns where the scan's grid puts the voxel that truly lies at a point."""
        index = self.even_grid.to_index(point_mm)
        beyond = index[0] - index[0].clip(*self._places[[0, -1]])
        index[0] = np.interp(index[0], self._places, range(len(self._places)))
        return self.scan.grid.to_ras(index) + beyond * self.even_grid.steps_mm[0]

    def on_own_slices(self, on_mr: "MrResult") -> "MrResult":
        """Takes what was drawn for `even_scan` to the scan's own slices and grid."""
        uncertainty, start = self._own(on_mr.outlines.uncertainty, on_mr.outlines.uncertainty_start)
        structures = tuple(map(self._own_contour, on_mr.outlines.structures))
        result = replace(on_mr.outlines, structures=structures, uncertainty=uncertainty, uncertainty_start=start)
        return replace(on_mr, chiasm=on_mr.chiasm and self._own_chiasm(on_mr.chiasm), outlines=result)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each slice's fractional index in `even_grid`."""
        return self.slices.heights_mm / self.slices.heights_mm[-1] * (self.even_grid.shape[0] - 1)

    def _own(self, values: np.ndarray, start: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, ...]]:
        nearest = np.rint(self._places).astype(int) - start[0]
        held = (nearest >= 0) & (nearest < len(values))
        return values[nearest[held]], (int(held.argmax()), *start[1:])

    def _own_contour(self, contour: StageContour) -> StageContour:
        points_mm = tuple(as_point(self.on_grid(np.array(point))) for point in contour.least_certain_mm)
        return replace(
            contour, mask=Mask.of(*self._own(contour.mask.voxels, contour.mask.start)), least_certain_mm=points_mm
        )

    def _own_chiasm(self, chiasm: PlacedChiasm) -> PlacedChiasm:
        shift_mm = self.on_grid(chiasm.centre_mm) - chiasm.centre_mm
        probability, mass = (
            each and Field(each.values, replace(each.grid, origin_mm=each.grid.origin_mm + shift_mm))
            for each in (chiasm.probability, chiasm.mass)
        )
        return replace(chiasm, centre_mm=chiasm.centre_mm + shift_mm, probability=probability, mass=mass)
