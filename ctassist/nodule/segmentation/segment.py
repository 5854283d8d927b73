"""From a scan and a click to a measured mask."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.io.read import ScanLike, read_scan
from ctassist.nodule.lungs import Lobe, find_lobes, lungs_of
from ctassist.nodule.measurement.contents import Contents, contents
from ctassist.nodule.measurement.hints import Hint, Location, hints_of, location_of
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.doubts import MASS_MM, Doubt, doubts_of
from ctassist.nodule.segmentation.history import History
from ctassist.nodule.segmentation.outliner import Outliner, Request
from ctassist.nodule.segmentation.ranges import ErrorMargins, Pair, range_of, reader_margins
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import THICK_SLICE_MM, Scan
from ctassist.worker.job import run_job


@dataclass(frozen=True)
class Nodule(Measurements):
    """A mask with its measurements and its doubts. Points are RAS mm."""

    scan: Scan = field(repr=False, compare=False)
    mask: Mask = field(repr=False, compare=False)
    history: History = field(repr=False, compare=False)
    doubts: tuple[Doubt, ...]
    has_placed_axes: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, scan: Scan, mask: Mask, history: History, measured: Measurements | None = None) -> "Nodule":
        """Measures a mask, unless `measured` is given, and works out its doubts."""
        measured = measured or measure(scan, mask)
        doubts = doubts_of(scan, mask, measured, history)
        return cls(**vars(measured), scan=scan, mask=mask, history=history, doubts=doubts)

    @property
    def click_mm(self) -> Point:
        return self.history.click_mm

    @property
    def weights(self) -> str:
        """The name and hash of the weights that outlined it. Empty if it was drawn by hand."""
        return self.history.weights

    @property
    def by_hand(self) -> bool:
        return self.history.by_hand

    @property
    def edited(self) -> bool:
        """Whether the mask differs from the network's first outline."""
        return self.history.is_edited(self.mask)

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)

    @property
    def checked(self) -> bool:
        """Whether the reader has checked the mask as it is now."""
        return self.history.is_checked(self.mask)

    @property
    def volume_range_mm3(self) -> Pair | None:
        """The range that holds the true volume nine times in ten. It has no upper end if the lesion is cut off.

        None on an upscaled volume, and for the outline of weights that were not calibrated.
        """
        margins = self._margins
        return self._range(self.volume_mm3, margins.volume, 0) if margins else None

    @property
    def diameter_range_mm(self) -> Pair | None:
        """The same for the mean diameter."""
        margins = self._margins
        if margins and self.has_placed_axes:
            margins = margins.joined(self._for_slices(reader_margins(self.volume_mm3)))
        return self._range(self.mean_diameter_mm, margins.diameter, 1) if margins else None

    @property
    def suggested_lobe(self) -> Lobe | None:
        """The likeliest lobe, for a reader to confirm. None if the scan shows too little of the lungs to tell."""
        return next(iter(self.suggested_lobes), None)

    @property
    def suggested_lobes(self) -> tuple[Lobe, ...]:
        """The likeliest lobe, and near a fissure the one beyond it. The lungs are found on first use."""
        return self._location.lobes_on(self.side)

    @property
    def hints(self) -> tuple[Hint, ...]:
        """Whether it seems to hold calcium or fat, or to lie on the pleura."""
        return hints_of(self.contents, self._location)

    @cached_property
    def contents(self) -> Contents:
        """In a mass, neither calcium nor fat says that it is benign. An upscaled volume has made-up HU."""
        return Contents() if self.long_axis_mm > MASS_MM or self.scan.upscaling else contents(self.scan, self.mask)

    def to_sitk(self) -> sitk.Image:
        """Gives the mask as 0 and 1, on the grid of `scan.to_sitk()`."""
        return self.scan.grid.to_sitk(self.mask.to_array(self.scan.grid.shape).view(np.uint8))

    @cached_property
    def _location(self) -> Location:
        return location_of(self.scan, self.mask, find_lobes(lungs_of(self.scan)))

    @cached_property
    def _margins(self) -> ErrorMargins | None:
        if Doubt.UPSCALED in self.doubts:
            return None
        own, readers = self.history.margins, reader_margins(self.volume_mm3)
        if self.history.has_readers_edge(self.mask):
            return self._for_slices(own.joined(readers) if own else readers)
        # Hardly any mass was among the nodules that calibrated the network, and no forced outline.
        is_unusual = self.long_axis_mm > MASS_MM or Doubt.FORCED in self.history.first_doubts
        return self._for_slices(own.joined(readers) if is_unusual else own) if own else None

    def _for_slices(self, margins: ErrorMargins) -> ErrorMargins:
        slice_mm = self.scan.coarsest_mm(self.mask.box)
        return margins.on_thick_slices(slice_mm, self.volume_mm3) if slice_mm > THICK_SLICE_MM else margins

    def _range(self, measured: float, margins: Pair, places: int) -> Pair:
        low, high = range_of(measured, margins, places)
        return low, math.inf if Doubt.CUT_OFF in self.doubts else high


def segment_nodule(
    scan: ScanLike,
    click_mm: Sequence[float] | None = None,
    *,
    diameter: Sequence[Sequence[float]] | None = None,
    include: Sequence[Sequence[float]] = (),
    exclude: Sequence[Sequence[float]] = (),
    looseness: float = 0.0,
    force: bool = False,
    weights: str | os.PathLike[str] | None = None,
) -> Nodule:
    """Outlines and measures one lung nodule. Points are R, A, S in mm.

    Args:
        scan: A CT: a path, a SimpleITK image or a `Scan`.
        click_mm: A point in the nodule.
        diameter: In place of a click, the two ends of the lesion's longest diameter. The mask holds both.
        include: Points that belong to the nodule and were missed.
        exclude: Points that do not belong to it.
        looseness: From -1, which halves the volume, to 1, which about doubles it.
        force: Outline something even if the network sees no nodule.
        weights: A file from `ctassist train nodule`, in place of the shipped one.

    Raises:
        NoNoduleError: The network sees no nodule there.
        InputError: The scan, a point or the weights cannot be used.

    Example:
        >>> nodule = segment_nodule("ct.nrrd", (-56.2, -86.4, -115.0))
        >>> print(nodule.volume_mm3, nodule.long_axis_mm, nodule.doubts)
    """
    scan = read_scan(scan)
    outliner = Outliner(None if weights is None else Path(weights))
    request = Request(click_mm, include, exclude, looseness, diameter)
    mask, history = run_job(outliner.segment(Ct.of(scan), request, force))
    return Nodule.of(scan, mask, history)
