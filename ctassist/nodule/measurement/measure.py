"""Measurements of a mask. They need no network, so an edited mask is measured just as a new one is."""

from dataclasses import dataclass

import numpy as np

from ctassist.nodule.measurement.axes import Axis, measure_axes
from ctassist.nodule.measurement.side import Side, find_side
from ctassist.scan.grid import Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan


@dataclass(frozen=True)
class Measurements:
    """The size, attenuation and place of a mask."""

    volume_mm3: float
    """The number of voxels times a voxel's volume."""
    long_axis: Axis
    short_axis: Axis
    off_axial_long_axis: Axis | None
    """The coronal or sagittal long axis, where that is longer than the axial one."""
    off_axial_short_axis: Axis | None
    """The short axis in that plane."""
    mean_hu: float
    min_hu: float
    max_hu: float
    side: Side | None
    """None where the scan does not tell."""
    centre_mm: Point

    @property
    def long_axis_mm(self) -> float:
        return self.long_axis.length_mm

    @property
    def short_axis_mm(self) -> float:
        return self.short_axis.length_mm

    @property
    def mean_diameter_mm(self) -> float:
        return (self.long_axis_mm + self.short_axis_mm) / 2

    @property
    def off_axial_long_axis_mm(self) -> float | None:
        return self.off_axial_long_axis.length_mm if self.off_axial_long_axis else None


def measure(scan: Scan, mask: Mask) -> Measurements:
    """Measures a mask, which must not be empty."""
    hu = scan.hu[mask.box][mask.voxels]
    centre_mm = scan.grid.to_ras(mask.indices.mean(0))
    long_axis, short_axis, off_axial_long_axis, off_axial_short_axis = measure_axes(mask, scan.grid)
    return Measurements(
        volume_mm3=mask.count * scan.grid.voxel_mm3,
        long_axis=long_axis,
        short_axis=short_axis,
        off_axial_long_axis=off_axial_long_axis,
        off_axial_short_axis=off_axial_short_axis,
        mean_hu=float(hu.mean(dtype=np.float64)),
        min_hu=float(hu.min()),
        max_hu=float(hu.max()),
        side=find_side(scan, centre_mm),
        centre_mm=as_point(centre_mm),
    )
