"""One upscaling, worked out before it starts: what it reads, and where its output lies."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ctassist.errors import InputError
from ctassist.scan import Grid, Scan, Slices
from ctassist.scan.grid import Reorientation
from ctassist.scan.hounsfield import require_finite
from ctassist.scan.slices import SliceLayout
from ctassist.scan.stack import stack_slices
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.superres.mode import Mode, Spacing, UpscalingRequest
from ctassist.superres.steps import MIN_RATIO, Section, Steps, centres
from ctassist.wording import mark as _

MIN_THICK_SLICES = 3
MAX_SIDE = 16384
NOTICE = "AI-upscaled. Not for measurement or dose calculation."
SHORT_OF_ISOTROPIC = _("Slices can become at most 8 times as thin, so these voxels are not quite isotropic.")


@dataclass(frozen=True, eq=False)
class Task:
    """Making one refuses a source that the request cannot upscale."""

    source: Slices
    request: UpscalingRequest
    resampled: bool = False
    """The source is the orthogonal resampling of a tilted or unevenly spaced scan."""

    def __post_init__(self) -> None:
        if self.steps.thinner and self.source.shape[0] < MIN_THICK_SLICES:
            raise InputError("too_few_slices", minimum=MIN_THICK_SLICES, slices=self.source.shape[0])
        if self.steps.thinner:
            require_even(self.source)
        if max(self.layout.shape) > MAX_SIDE:
            raise InputError("too_wide", pixels=max(self.layout.shape), limit=MAX_SIDE)

    @classmethod
    def on_grid(cls, scan: Scan, request: UpscalingRequest, thickness_mm: float | None = None) -> "Task":
        """Plans output on a regular grid."""
        return cls(slices_of(scan, thickness_mm), request, scan.resampled)

    @classmethod
    def for_image_file(cls, slices: Slices, request: UpscalingRequest) -> "Task":
        """Plans output as NRRD or NIfTI, for which tilted or uneven slices are resampled first."""
        if slices.is_regular:
            return cls(slices, request)
        return cls.on_grid(stack_slices(slices), request, slices.thickness_mm if slices.is_even else None)

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.request, self.source)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """For each output slice: the source slice that it lies in, and its height there."""
        places = centres(self.source.shape[0], self.steps.ratios[0])
        owners = np.floor(places + 0.5).astype(int)
        return owners, places - owners

    @cached_property
    def layout(self) -> SliceLayout:
        """Where the output lies. It covers the input's physical extent, or as much as whole voxels can."""
        source, ratios, (owners, heights) = self.source, np.array(self.steps.ratios), self._places
        rows, columns = map(centres, source.size, ratios[1:])
        corner_mm = np.array([rows[0], columns[0]]) @ source.pixel_steps_mm
        thickness_mm = source.thickness_mm
        if self.steps.thinner and not isinstance(self.request, Mode):
            thickness_mm = source.grid.spacing_mm[0]
        return SliceLayout(
            size=(len(rows), len(columns)),
            positions_mm=source.positions_mm[owners] + np.outer(heights, source.step_mm) + corner_mm,
            pixel_steps_mm=source.pixel_steps_mm / ratios[1:, None],
            thickness_mm=float(thickness_mm / ratios[0]),
        )

    @property
    def upscaling(self) -> Upscaling:
        """The output's mark. A source that is upscaled already passes its own on."""
        if self.source.upscaling:
            return self.source.upscaling
        return Upscaling(tuple(float(f"{mm:.4g}") for mm in self.source.grid.spacing_mm))

    @property
    def short_of_isotropic(self) -> bool:
        """Tells whether isotropic voxels were asked for, and the slices are too far apart to become so thin."""
        slice_mm, *pixels_mm = self.source.grid.spacing_mm / self.steps.ratios
        return isinstance(self.request, Spacing) and self.request.isotropic and slice_mm > MIN_RATIO * max(pixels_mm)

    @property
    def output_bytes(self) -> int:
        return 2 * math.prod(self.layout.shape)

    def require_memory(self, available_bytes: float) -> None:
        """Refuses unless the output fits twice, since showing or converting a volume copies it."""
        if 2 * self.output_bytes > available_bytes:
            raise InputError("no_memory", size=size_text(self.output_bytes), free=size_text(available_bytes))

    def sections(self) -> Iterator[Section]:
        """Yields each source slice with the neighbours that the network needs. Each slice is read once."""
        count, (owners, heights) = self.source.shape[0], self._places
        read = lru_cache(len(self.steps.context(0, count)))(self._read)
        for index in range(count):
            yield Section(np.stack([read(k) for k in self.steps.context(index, count)]), heights[owners == index])

    def _read(self, index: int) -> np.ndarray:
        hu = self.source.read(index)
        require_finite(hu)
        if hu.min() < -(2**15) or hu.max() >= 2**15:
            raise InputError("not_hounsfield", low=f"{hu.min():g}", high=f"{hu.max():g}")
        return hu


def require_even(layout: SliceLayout) -> None:
    if not layout.is_even:
        steps_mm = np.diff(layout.heights_mm)
        raise InputError("uneven_slices", low=f"{steps_mm.min():.2f}", high=f"{steps_mm.max():.2f}")


def slices_of(scan: Scan, thickness_mm: float | None = None) -> Slices:
    """Splits a scan into its slices. Their regular grid would hide a gap, so a scan with one is refused."""
    scan.require_slices(0, scan.grid.shape[0])
    reorientation = slice_axis_first(scan.grid)
    slices = Slices.of(reorientation.array(scan.hu), reorientation.grid(scan.grid), scan.upscaling)
    if not thickness_mm and scan.slices_mm is not None and not scan.resampled:
        thickness_mm = float(scan.slices_mm.max())
    return replace(slices, thickness_mm=thickness_mm or slices.thickness_mm)


def slice_axis_first(grid: Grid) -> Reorientation:
    """Puts the slices' axis first. Files hold the axes in any order, but pixels are square, so it is the odd one."""
    for order in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        if math.isclose(grid.spacing_mm[order[1]], grid.spacing_mm[order[2]], rel_tol=0.01):
            return Reorientation(order, ())
    return Reorientation((0, 1, 2), ())


def size_text(size_bytes: float) -> str:
    """Words a size in the unit that suits it, such as '40 kB', '279 MB' or '4.5 GB'."""
    if size_bytes >= 1e9:
        return f"{size_bytes / 1e9:.1f} GB"
    if size_bytes >= 1e6:
        return f"{size_bytes / 1e6:.0f} MB"
    return f"{math.ceil(size_bytes / 1e3)} kB"


def installed_memory() -> float:
    """Returns the computer's memory in bytes. Windows needs no figure: it refuses what it cannot back."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
