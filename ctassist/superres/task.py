"""One upscaling, worked out before it starts: what it reads, and where its output lies. It needs no torch."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ctassist.errors import InputError
from ctassist.scan.grid import Grid, Reorientation
from ctassist.scan.scan import Scan
from ctassist.scan.slices import Layout, Slices
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.superres.mode import Mode

MIN_THICK_SLICES = 3
MAX_SIDE = 16384
NOTICE = "AI-upscaled. Not for measurement or dose calculation."


@dataclass(frozen=True, eq=False)
class Task:
    source: Slices
    mode: Mode
    resampled: bool = False
    """The source is the orthogonal resampling of a tilted or unevenly spaced scan."""

    def __post_init__(self) -> None:
        if self.mode.through_plane and self.source.shape[0] < MIN_THICK_SLICES:
            raise InputError("too_few_slices", minimum=MIN_THICK_SLICES, slices=self.source.shape[0])
        if self.mode.through_plane and not self.source.is_even:
            steps_mm = np.diff(self.source.heights_mm)
            raise InputError("uneven_slices", low=f"{steps_mm.min():.2f}", high=f"{steps_mm.max():.2f}")
        if max(self.layout.size) > MAX_SIDE:
            raise InputError("too_wide", pixels=max(self.layout.size), limit=MAX_SIDE)

    @classmethod
    def on_grid(cls, scan: Scan, mode: Mode) -> "Task":
        """For output that needs a regular grid. It would hide a gap, so a scan with one is refused."""
        scan.require_slices(0, scan.grid.shape[0])
        turn = slice_axis_first(scan.grid)
        return cls(Slices.of(turn.array(scan.hu), turn.grid(scan.grid), scan.upscaling), mode, scan.resampled)

    @cached_property
    def layout(self) -> Layout:
        """The output covers the input's physical extent: each voxel is divided, and none moves."""
        source, (slices, rows, _) = self.source, self.mode.factors
        within_mm = np.outer((np.arange(slices) + 0.5) / slices - 0.5, source.step_mm)
        corner_mm = (0.5 / rows - 0.5) * source.pixel_steps_mm.sum(0)
        return Layout(
            size=tuple(n * rows for n in source.size),
            positions_mm=(source.positions_mm[:, None] + within_mm + corner_mm).reshape(-1, 3),
            pixel_steps_mm=source.pixel_steps_mm / rows,
            thickness_mm=source.thickness_mm / slices,
        )

    @property
    def upscaling(self) -> Upscaling:
        return self.source.upscaling or Upscaling(tuple(float(f"{mm:.4g}") for mm in self.source.grid.spacing_mm))

    @property
    def output_bytes(self) -> int:
        return 2 * int(np.prod(self.layout.shape, dtype=np.int64))

    def require_memory(self, available_bytes: float) -> None:
        """Half is kept free: showing or converting a volume copies it."""
        if 2 * self.output_bytes > available_bytes:
            raise InputError("no_memory", size=f"{self.output_bytes / 1e9:.1f}", free=f"{available_bytes / 1e9:.1f}")

    def contexts(self) -> Iterator[np.ndarray]:
        """For each source slice, what the network needs to see. Each slice is read once."""
        count = self.source.shape[0]
        read = lru_cache(len(self.mode.context(0, count)))(self._read)
        for index in range(count):
            yield np.stack([read(k) for k in self.mode.context(index, count)])

    def _read(self, index: int) -> np.ndarray:
        hu = self.source.read(index)
        if not np.isfinite(hu).all():
            raise InputError("not_finite")
        if hu.min() < -(2**15) or hu.max() >= 2**15:
            raise InputError("not_hounsfield", low=f"{hu.min():g}", high=f"{hu.max():g}")
        return hu


def slice_axis_first(grid: Grid) -> Reorientation:
    """Files can hold the axes in any order. Pixels are square, so the slices' axis is the odd one out."""
    square = [math.isclose(*np.delete(grid.spacing_mm, axis).tolist(), rel_tol=0.01) for axis in range(3)]
    return Reorientation(tuple(np.roll((0, 1, 2), -int(np.argmax(square))).tolist()), ())


def installed_memory() -> float:
    """Windows has no sysconf, and needs none: it refuses an allocation that it cannot back."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf
