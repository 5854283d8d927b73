"""From a scan and a click to a measured mask."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.io.read import ScanLike, read_scan
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.doubts import Doubt, doubts_of
from ctassist.nodule.segmentation.history import History
from ctassist.nodule.segmentation.outliner import Outliner, Request
from ctassist.scan.grid import Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.worker.job import run_job


@dataclass(frozen=True)
class Nodule(Measurements):
    """A mask with its measurements and its doubts. Points are RAS mm."""

    scan: Scan = field(repr=False, compare=False)
    mask: Mask = field(repr=False, compare=False)
    history: History = field(repr=False, compare=False)
    doubts: tuple[Doubt, ...]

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

    def to_sitk(self) -> sitk.Image:
        """Gives the mask as 0 and 1, on the grid of `scan.to_sitk()`."""
        return self.scan.grid.to_sitk(self.mask.to_array(self.scan.grid.shape).view(np.uint8))

    def with_mask(self, mask: Mask) -> "Nodule":
        """Gives the same nodule with another mask, measured anew."""
        return Nodule.of(self.scan, mask, self.history)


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
