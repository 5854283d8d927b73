"""Ranges that hold a nodule's true volume and mean diameter nine times in ten.

They come from `ctassist train nodule-ranges`, which scores one set of weights on held-out nodules.
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from ctassist.errors import InputError
from ctassist.inference.weights import SHIPPED

FORMAT_VERSION = 1
SHIPPED_WEIGHTS = SHIPPED / "nodule.safetensors"
# At a given expected Dice, larger lesions are further off. Chosen on the training and val nodules.
SIZE_POWER = 0.15
# No outline is as sure, or as unsure, as a network's probabilities can make it seem.
EXPECTED_DICE_LIMITS = (0.6, 0.97)
# Chosen on the val nodules, averaged into slices of 3.75, 5 and 7.5 mm.
USUAL_SLICE_MM, FADING_SHARE = 2.0, 0.5

Pair = tuple[float, float]


@dataclass(frozen=True)
class ErrorMargins:
    """The logarithms of the least and the most by which a measurement must be multiplied to give the truth."""

    volume: Pair
    diameter: Pair

    def times(self, factor: float) -> "ErrorMargins":
        return ErrorMargins.from_stored({name: np.multiply(pair, factor) for name, pair in self.stored().items()})

    def joined(self, other: "ErrorMargins") -> "ErrorMargins":
        """Gives the narrowest margins that hold both."""
        volume, diameter = (*self.volume, *other.volume), (*self.diameter, *other.diameter)
        return ErrorMargins((min(volume), max(volume)), (min(diameter), max(diameter)))

    def on_thick_slices(self, slice_mm: float, volume_mm3: float) -> "ErrorMargins":
        """Allows for slices thicker than any that calibrated it. They add to a nodule's height, and fade its rim."""
        excess = math.log1p((slice_mm - USUAL_SLICE_MM) / ball_mm(volume_mm3))
        return ErrorMargins(
            (self.volume[0] - excess, self.volume[1]), (self.diameter[0], self.diameter[1] + FADING_SHARE * excess)
        )

    def stored(self) -> dict[str, Pair]:
        return {"volume": self.volume, "diameter": self.diameter}

    @classmethod
    def from_stored(cls, stored: Any) -> Self:
        pairs = [(round(float(low), 4), round(float(high), 4)) for low, high in (stored["volume"], stored["diameter"])]
        if not all(-math.inf < low <= high < math.inf for low, high in pairs):
            raise ValueError("Margins must be finite and in order.")
        return cls(*pairs)


@dataclass(frozen=True)
class Calibration:
    """How far the outlines of one set of weights lay from the truth."""

    weights_hash: str
    sure_dice: float
    """An outline whose expected Dice is lower is probably wrong."""
    per_spread: ErrorMargins

    def margins(self, expected_dice: float, volume_mm3: float) -> ErrorMargins:
        return self.per_spread.times(spread(expected_dice, volume_mm3))


def spread(expected_dice: float, volume_mm3: float) -> float:
    """Gives what an outline's error is proportional to."""
    return float((1 - np.clip(expected_dice, *EXPECTED_DICE_LIMITS)) * ball_mm(volume_mm3) ** SIZE_POWER)


def ball_mm(volume_mm3: float) -> float:
    return math.cbrt(6 / math.pi * volume_mm3)


def range_of(measured: float, margins: Pair, places: int) -> Pair:
    """Gives the range round a measurement, rounded outwards. It always holds the measurement itself."""
    low, high = (measured * math.exp(margin) * 10**places for margin in (min(margins[0], 0), max(margins[1], 0)))
    return math.floor(round(low, 3)) / 10**places, math.ceil(round(high, 3)) / 10**places


def reader_margins(volume_mm3: float) -> ErrorMargins:
    """Gives how far one radiologist's outline of this size lay from the consensus of the others."""
    sizes = _shipped()["readers"]
    at_mm, diameters_mm = ball_mm(volume_mm3), [size["diameter_mm"] for size in sizes]
    margins = {}
    for name in ("volume", "diameter"):
        margins[name] = [np.interp(at_mm, diameters_mm, [size[name][end] for size in sizes]) for end in (0, 1)]
    return ErrorMargins.from_stored(margins)


def shipped_calibration() -> Calibration:
    return _calibration(_shipped())


def calibration_of(weights: Path | None, name: str) -> Calibration | None:
    """Finds the calibration of the weights of this name and hash: the shipped one, or the one that lies beside them."""
    if shipped_calibration().weights_hash == hash_in(name):
        return shipped_calibration()
    path = calibration_path(weights or SHIPPED_WEIGHTS)
    if not path.is_file():
        return None
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError("newer_format", path=str(path))
        own = _calibration(saved)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError("damaged_ranges", path=str(path)) from error
    return own if own.weights_hash == hash_in(name) else None


def calibration_path(weights: Path) -> Path:
    return weights.with_name(f"{weights.stem}-ranges.json")


def hash_in(weights_name: str) -> str:
    return weights_name.rpartition(" ")[2]


def _calibration(saved: dict[str, Any]) -> Calibration:
    return Calibration(saved["weights_hash"], float(saved["sure_dice"]), ErrorMargins.from_stored(saved["per_spread"]))


@cache
def _shipped() -> dict[str, Any]:
    saved: dict[str, Any] = json.loads(calibration_path(SHIPPED_WEIGHTS).read_bytes())
    return saved
