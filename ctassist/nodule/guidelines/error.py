"""Varying a nodule's size within the error of measurement. This gives hints, and never changes a proposal."""

import math
from collections.abc import Iterator

from ctassist.nodule.guidelines.rounds import Round
from ctassist.nodule.guidelines.timeline import Timeline

MIN_ERROR_MM = 0.5
VOLUME_ERROR = 0.2
"""For a nodule without ranges."""


def within_error(nodule: Timeline) -> Iterator[Timeline]:
    """Yields the nodule at the limits of two errors.

    An outline that is too tight or too loose is so in every scan, so the ranges move all rounds alike, and make no
    growth. The error between two scans moves today's round alone.
    """
    for mm, ratio in _against_truth(nodule.now):
        yield nodule.with_rounds(*(each.resized(mm, ratio) for each in nodule.rounds))
    if nodule.measured_changes:
        now = nodule.now
        ratio = nodule.measured_changes[-1].repeat_ratio(now.mean_diameter_mm)
        for sign in (-1, 1):
            yield nodule.with_rounds(*nodule.rounds[:-1], now.resized(sign * _pixel_mm(now), ratio**sign))


def _against_truth(now: Round) -> Iterator[tuple[float, float]]:
    """Yields what to add to the diameter, and to multiply the volume by. A range may span a whole band."""
    if not (now.whole and now.diameter_range_mm and now.volume_range_mm3):
        yield from ((sign * _pixel_mm(now), 1 + sign * VOLUME_ERROR) for sign in (-1, 1))
        return
    for end_mm, end_mm3 in zip(now.diameter_range_mm, now.volume_range_mm3, strict=True):
        mm, ratio = end_mm - now.mean_diameter_mm, max(end_mm3, 1) / now.volume_mm3
        yield mm, ratio
        yield mm / 2, math.sqrt(ratio)


def _pixel_mm(now: Round) -> float:
    return max(now.pixel_mm, MIN_ERROR_MM)
