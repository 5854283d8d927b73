"""What is done to each slice, for a request on a given scan."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ctassist.errors import InputError
from ctassist.scan.slices import SliceLayout
from ctassist.superres.mode import HALF_PIXELS, Mode, Spacing, UpscalingNetwork, UpscalingRequest
from ctassist.superres.slice_profile import MAX_RATIO, NEIGHBOURS, Thinning

# An axis that would change by less is left as it is.
MIN_RATIO = 1.01
# In output voxels. Headers round spacings, which must not cost the last voxel.
COUNT_TOLERANCE = 0.02


class Section(NamedTuple):
    """One source slice, as the networks take it."""

    context: np.ndarray
    """HU (slices, rows, columns): the slice in the middle, between the neighbours that are needed."""
    heights: np.ndarray
    """Those of the output slices within it, in slice spacings from its middle."""


@dataclass(frozen=True)
class Steps:
    ratios: tuple[float, ...]
    """How many times as finely the slices, rows and columns are spaced."""
    thickness: float = 1.0
    """The source slices' thickness over their spacing."""
    request: UpscalingRequest = HALF_PIXELS

    @classmethod
    def of(cls, request: UpscalingRequest, source: SliceLayout) -> "Steps":
        spacing_mm = source.grid.spacing_mm
        thickness = round(source.thickness_mm / float(spacing_mm[0]), 2)
        if isinstance(request, Spacing) and request != HALF_PIXELS:
            return cls(_ratios(request, spacing_mm), thickness, request)
        return replace(cls.example(request), thickness=thickness)

    @classmethod
    def example(cls, request: UpscalingRequest) -> "Steps":
        """Returns steps that need every network which the request may need, for when no scan is at hand."""
        if isinstance(request, Mode):
            return cls(request.factors, request=request)
        slices = 2 if request.slice_mm or request.isotropic else 1
        pixels = 2 if request.pixel_mm or request == HALF_PIXELS else 1
        return cls((slices, pixels, pixels), request=request)

    @property
    def jobs(self) -> list[str]:
        """Names the shipped networks that run, in their order."""
        if isinstance(self.request, Mode) and self.finer:
            return [self.request.job]
        needed = {UpscalingNetwork.SLICES: self.thinner, UpscalingNetwork.PIXELS: self.finer}
        return [network.job for network, is_needed in needed.items() if is_needed]

    @property
    def mode(self) -> Mode | None:
        """The scale that was asked for, whose own weights may serve."""
        if isinstance(self.request, Mode):
            return self.request
        return Mode(2) if self.request == HALF_PIXELS else None

    @property
    def thinner(self) -> bool:
        return self.ratios[0] > 1

    @property
    def finer(self) -> bool:
        return max(self.ratios[1:]) > 1

    @property
    def thinning(self) -> Thinning:
        return Thinning(self.ratios[0], self.thickness)

    def context(self, index: int, slices: int) -> list[int]:
        """Lists the slices that the network sees for one; at the ends of a scan the last is repeated."""
        reach = NEIGHBOURS if self.thinner else 0
        return [min(max(k, 0), slices - 1) for k in range(index - reach, index + reach + 1)]


def centres(count: int, ratio: float) -> np.ndarray:
    """Returns the output voxels' places along an axis, as source indices. As many as fit lie in its middle."""
    fitting = math.floor(count * ratio + COUNT_TOLERANCE)
    return (np.arange(fitting) - (fitting - 1) / 2) / ratio + (count - 1) / 2


def _ratios(spacing: Spacing, source_mm: np.ndarray) -> tuple[float, ...]:
    slice_mm = spacing.slice_mm
    if spacing.isotropic:
        slice_mm = min(*source_mm[1:], spacing.pixel_mm or math.inf)
        if source_mm[0] / slice_mm > MAX_RATIO * MIN_RATIO:
            slice_mm = source_mm[0] / MAX_RATIO
    ratios = []
    for before, after in zip(source_mm.tolist(), (slice_mm, spacing.pixel_mm, spacing.pixel_mm), strict=True):
        ratio = round(before / float(after or before), 9)
        if ratio > MAX_RATIO * MIN_RATIO:
            finest = math.ceil(1000 * before / MAX_RATIO - 0.01) / 1000
            raise InputError("too_fine", before=f"{before:.3g}", after=f"{after:.3g}", finest=f"{finest:g}")
        ratios.append(ratio if ratio >= MIN_RATIO else 1.0)
    if max(ratios) == 1:
        raise InputError("fine_already", slices=f"{source_mm[0]:.3g}", pixels=f"{source_mm[1:].max():.3g}")
    return tuple(ratios)
