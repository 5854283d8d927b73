"""Measurements of a mask. They need no network, so an edited mask is measured just as a new one is."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ctassist.nodule.lungs import Side, find_side
from ctassist.nodule.measurement.axes import Axis, measure_planes
from ctassist.nodule.measurement.size import THIN_SLICE_MM, Size, largest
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
    other_planes: tuple[tuple[Axis, Axis], ...] = field(default=(), kw_only=True)
    """The coronal and the sagittal axes, where the slices are thin enough for them to give the size."""

    @property
    def long_axis_mm(self) -> float:
        return self.long_axis.length_mm

    @property
    def short_axis_mm(self) -> float:
        return self.short_axis.length_mm

    @property
    def planes(self) -> tuple[tuple[Axis, Axis], ...]:
        """The long and short axis of each plane that can give the size."""
        return ((self.long_axis, self.short_axis), *self.other_planes)

    @property
    def sizes(self) -> tuple[Size, ...]:
        return tuple(Size(long.length_mm, short.length_mm, long.plane) for long, short in self.planes)

    @property
    def size(self) -> Size:
        """The axes in the plane in which the nodule is largest."""
        return largest(self.sizes)

    @property
    def mean_diameter_mm(self) -> float:
        """The mean diameter of every report, table and guideline, to 0.1 mm."""
        return self.size.mean_mm

    @property
    def axial_mean_mm(self) -> float:
        return (self.long_axis_mm + self.short_axis_mm) / 2

    @property
    def off_axial_long_axis_mm(self) -> float | None:
        return self.off_axial_long_axis.length_mm if self.off_axial_long_axis else None

    def with_axes(self, long: Axis, short: Axis) -> Self:
        """Puts the reader's axes in place of the measured ones. They alone give the size."""
        long, short = sorted((long, short), key=lambda axis: -axis.length_mm)
        return replace(self, long_axis=long, short_axis=short, other_planes=())


def measure(scan: Scan, mask: Mask) -> Measurements:
    """Measures a mask, which must not be empty."""
    hu = scan.hu[mask.box][mask.voxels]
    centre_mm = scan.grid.to_ras(mask.indices.mean(0))
    (long_axis, short_axis), *other_planes = measure_planes(mask, scan.grid)
    other_long, other_short = max(other_planes, key=lambda axes: round(axes[0].length_mm, 4))
    # Longer means longer as it is shown, to 0.1 mm.
    is_longer = round(other_long.length_mm, 1) > round(long_axis.length_mm, 1)
    return Measurements(
        volume_mm3=mask.count * scan.grid.voxel_mm3,
        long_axis=long_axis,
        short_axis=short_axis,
        off_axial_long_axis=other_long if is_longer else None,
        off_axial_short_axis=other_short if is_longer else None,
        mean_hu=float(hu.mean(dtype=np.float64)),
        min_hu=float(hu.min()),
        max_hu=float(hu.max()),
        side=find_side(scan, centre_mm),
        centre_mm=as_point(centre_mm),
        other_planes=tuple(other_planes) if scan.coarsest_mm(mask.box) <= THIN_SLICE_MM else (),
    )
