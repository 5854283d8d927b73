"""What one scan showed of a nodule."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ctassist.nodule.guidelines.inputs import Category
from ctassist.nodule.measurement.size import Size, largest

SOLID, PART_SOLID, GROUND_GLASS = "solid", "part-solid", "ground-glass"
VOLUMETRY_SLICE_MM = 2.05


@dataclass(frozen=True)
class Round:
    """A nodule's sizes in one scan, that scan's technique, and the category that the nodule was given."""

    day: float
    """On any scale that a nodule's rounds share."""
    type: str
    sizes: tuple[Size, ...]
    """One for each plane that could be measured."""
    volume_mm3: float
    solid: Size | None = None
    """The part above -300 HU. Ground glass has none."""
    slice_mm: float = 1.0
    pixel_mm: float = 0.7
    kernel: str = ""
    whole: bool = True
    """False if the nodule may reach beyond its outline."""
    doubtful: bool = False
    date: str = ""
    """As 2026-01-31, or empty if unknown."""
    is_new: bool = False
    """The reader confirmed that the scan before did not show it."""
    in_retrospect: bool = False
    """It was measured at a later exam, and is not in this scan's report."""
    category: Category | None = None
    """The Lung-RADS category that it was signed with, or that its reader chose."""
    exam_category: Category | None = None
    """The category that the exam was signed with, if this nodule led it."""
    volume_range_mm3: tuple[float, float] | None = None
    diameter_range_mm: tuple[float, float] | None = None
    """Where the true volume and mean diameter lie, nine times in ten. A nodule that is not whole has no upper end."""

    @cached_property
    def size(self) -> Size:
        """The axes in the plane in which the nodule is largest."""
        return largest(self.sizes)

    @property
    def mean_diameter_mm(self) -> float:
        return self.size.mean_mm

    @property
    def long_mm(self) -> float:
        """The longest axis of any plane."""
        return max(size.long_mm for size in self.sizes)

    @property
    def solid_mean_mm(self) -> float:
        return self.solid.mean_mm if self.solid else 0.0

    @property
    def solid_long_mm(self) -> float:
        return self.solid.long_mm if self.solid else 0.0

    @property
    def has_volumetry(self) -> bool:
        """Whether the slices are thin enough for a guideline to go by the volume."""
        return self.slice_mm <= VOLUMETRY_SLICE_MM

    def resized(self, mm: float, volume_ratio: float = 1.0) -> Self:
        """Makes every axis longer by `mm`, those of the solid part too."""
        return replace(
            self,
            sizes=tuple(size.longer_by(mm) for size in self.sizes),
            solid=self.solid.longer_by(mm) if self.solid else None,
            volume_mm3=self.volume_mm3 * volume_ratio,
        )

    def without_ranges(self) -> Self:
        return replace(self, volume_range_mm3=None, diameter_range_mm=None)
