"""The optic job: from a whole scan to checked contours."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.errors import InputError
from ctassist.io.dicom import rtstruct
from ctassist.io.dicom.read import reopen
from ctassist.io.read import ScanLike, read_scan
from ctassist.optic.prv import planning_risk_volume
from ctassist.optic.result import Outlines, Region
from ctassist.optic.structures import SEG_TITLE, STRUCTURES
from ctassist.scan.scan import Scan
from ctassist.scan.segment import Segment


@dataclass(frozen=True, eq=False)
class OpticContours(Outlines):
    scan: Scan = field(repr=False)

    def to_sitk(self) -> sitk.Image:
        """1 left nerve, 2 right nerve, 3 chiasm, on the grid of `scan.to_sitk()`."""
        labels = np.zeros(self.scan.grid.shape, np.uint8)
        for structure, contour in zip(STRUCTURES, self.structures, strict=True):
            labels[contour.mask.box][contour.mask.voxels] = structure.label
        return self.scan.grid.to_sitk(labels)

    def segments(self, prv_mm: float | None = None) -> list[Segment]:
        """The structures that were found, then their PRVs if a margin is given."""
        found = [(s, c.mask) for s, c in zip(STRUCTURES, self.structures, strict=True) if c.mask.count]
        organs = [structure.segment(mask) for structure, mask in found]
        return organs + [planning_risk_volume(*organ, self.scan.grid, prv_mm) for organ in found if prv_mm is not None]

    def write_rtstruct(
        self, path: str | os.PathLike[str], *, prv_mm: float | None = None, add_to: str | os.PathLike[str] | None = None
    ) -> list[str]:
        """Writes a new structure set, or an extended copy of `add_to`. Returns the names that were used."""
        source = self.scan.dicom
        if source is None:
            raise InputError("no_dicom")
        rois = [
            (segment, rtstruct.outlines_on_grid(segment.mask, self.scan.grid, source))
            for segment in self.segments(prv_mm)
        ]
        return rtstruct.write_rtstruct(Path(path), source, rois, None if add_to is None else Path(add_to))

    def write_seg(self, path: str | os.PathLike[str], *, prv_mm: float | None = None) -> None:
        """Writes a DICOM Segmentation."""
        from ctassist.io.dicom.seg import on_slices, write_seg  # Imports highdicom, which takes a second.

        if self.scan.dicom is None:
            raise InputError("no_dicom")
        slices = reopen(self.scan.dicom)
        write_seg(Path(path), slices, [on_slices(s, self.scan.grid, slices) for s in self.segments(prv_mm)], SEG_TITLE)


def contour_optic(scan: ScanLike, *, weights: str | os.PathLike[str] | None = None) -> OpticContours:
    """Contours both optic nerves and the chiasm on a head or head-and-neck CT.

    Raises `InputError` if the scan does not show both orbits. `weights` is a folder from
    `ctassist train optic`, to use in place of the shipped networks.
    """
    from ctassist.optic.locate import find_orbits  # These import torch, which takes seconds.
    from ctassist.optic.outline import outline_optic

    scan, folder = read_scan(scan), None if weights is None else Path(weights)
    scan.require_acquired()
    outlines = outline_optic(Region.around(scan, find_orbits(scan, folder)), folder)
    return OpticContours(**vars(outlines.checked_against(scan)), scan=scan)
