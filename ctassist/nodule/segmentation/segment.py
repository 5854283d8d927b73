"""The nodule job: from a scan and a click to a measured mask."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.io.read import ScanLike, read_scan
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.correction import Click, Loosening, Step, corrected
from ctassist.nodule.segmentation.region import Region, checked_click, require_complete
from ctassist.scan.grid import Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan


@dataclass(frozen=True)
class Nodule(Measurements):
    """A mask with its measurements. Points are RAS mm."""

    scan: Scan = field(repr=False)
    mask: Mask = field(repr=False)
    click_mm: Point
    doubts: tuple[str, ...]
    """Keys of `ctassist.nodule.segmentation.doubts.DOUBTS`."""
    weights: str
    edited: bool = False

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)

    def to_sitk(self) -> sitk.Image:
        """0 and 1, on the grid of `scan.to_sitk()`."""
        return self.scan.grid.to_sitk(self.mask.to_array(self.scan.grid.shape).view(np.uint8))

    def with_mask(self, mask: Mask) -> "Nodule":
        return replace(self, mask=mask, **vars(measure(self.scan, mask)))


def segment_nodule(
    scan: ScanLike,
    click_mm: Sequence[float],
    *,
    include: Sequence[Sequence[float]] = (),
    exclude: Sequence[Sequence[float]] = (),
    looseness: float = 0.0,
    force: bool = False,
    weights: str | os.PathLike[str] | None = None,
) -> Nodule:
    """Outlines and measures the lung nodule at `click_mm` (R, A, S).

    `include` and `exclude` are points that correct the outline. `looseness` runs from -1, which halves
    its volume, to 1, which about doubles it.

    Raises `NoNoduleError` if the network sees no nodule there, unless `force` is set. `weights` is
    a file from `ctassist train nodule`, to use in place of the shipped one.
    """
    from ctassist.nodule.segmentation.outline import outline_nodule  # Imports torch, which takes seconds.

    scan = read_scan(scan)
    region = Region.around(scan, click_mm)
    clicks = [
        Click.at(scan.grid, scan.grid.to_index(checked_click(point)), wanted)
        for wanted, points in ((True, include), (False, exclude))
        for point in points
    ]
    steps: list[Step] = [*clicks, Loosening(looseness)]
    outline = outline_nodule(region, force, None if weights is None else Path(weights), clicks)
    mask = corrected(outline.likelihood, steps, scan.grid)
    require_complete(scan, mask)
    return Nodule(
        **vars(measure(scan, mask)),
        scan=scan,
        mask=mask,
        click_mm=as_point(region.click_mm),
        doubts=outline.doubts_on(scan),
        weights=outline.weights,
        edited=bool(clicks or looseness),
    )
