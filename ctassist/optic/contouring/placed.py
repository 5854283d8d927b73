"""A chiasm whose place is known from elsewhere than the CT."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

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
