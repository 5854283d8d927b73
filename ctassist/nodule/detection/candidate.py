"""The candidates that a search of the chest returns, and its cautions."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ctassist.wording import mark as _


@dataclass(frozen=True, eq=False)
class Candidate:
    """A place that may hold a nodule. It is no finding until a person accepts it."""

    centre_mm: np.ndarray
    """RAS."""
    score: float
    """From 0 to 1. It ranks candidates, and is no probability of a nodule or of cancer."""
    diameter_mm: float
    """A rough size, and no measurement."""


class SearchCaution(StrEnum):
    """A reason why a search may have missed more than usual."""

    THICK_SLICES = "thick_slices"
    PARTIAL_CHEST = "partial_chest"
    MISSING_SLICES = "missing_slices"
    DENSE_LUNG = "dense_lung"
    AIRLESS_LUNG = "airless_lung"
    TOO_MANY = "too_many"

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    SearchCaution.THICK_SLICES: _("The slices are thicker than 3 mm, so small nodules are often missed."),
    SearchCaution.PARTIAL_CHEST: _("The scan shows only part of the lungs."),
    SearchCaution.MISSING_SLICES: _("Slices are missing, and nothing can be found in their place."),
    SearchCaution.DENSE_LUNG: _("Part of the lungs is unusually dense, and nodules are often missed there."),
    SearchCaution.AIRLESS_LUNG: _("Part of the chest holds no aerated lung, as in consolidation. It was not searched."),
    SearchCaution.TOO_MANY: _("There are too many candidates to list them all."),
}


@dataclass(frozen=True, eq=False)
class Detection:
    """One search of one scan. No candidates does not mean no nodules."""

    candidates: tuple[Candidate, ...]
    """Best first."""
    weights: str
    """The name and hash of the weights."""
    threshold: float
    cautions: tuple[SearchCaution, ...] = ()
