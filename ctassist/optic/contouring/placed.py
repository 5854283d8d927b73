"""A chiasm whose place is known from elsewhere than the CT."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctassist.optic.contouring.calibration import at_adult_size
from ctassist.optic.contouring.inputs import Field


@dataclass(frozen=True, eq=False)
class PlacedChiasm:
    centre_mm: np.ndarray
    """In the CT's RAS."""
    source: Literal["click", "mr"]
    probability: Field | None = None
    """Of the chiasm, as an MR shows it."""
    mass: Field | None = None
    """The probability of a sellar mass, as an MR shows it."""

    def at_adult_size(self, size: float) -> "PlacedChiasm":
        fields = [each and Field(each.values, at_adult_size(each.grid, size)) for each in (self.probability, self.mass)]
        return PlacedChiasm(np.asarray(self.centre_mm, float) / size, self.source, *fields)
