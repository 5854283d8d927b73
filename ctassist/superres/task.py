"""One upscaling, worked out before it starts: what it reads, and where its output lies."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ctassist.errors import InputError
from ctassist.scan import Grid, Layout, Reorientation, Scan, Slices, Upscaling, require_finite, stack_slices
from ctassist.superres.mode import Mode

MIN_THICK_SLICES = 3
MAX_SIDE = 16384
NOTICE = "AI-upscaled. Not for measurement or dose calculation."


@dataclass(frozen=True, eq=False)
class Task:
    """Making one refuses a source that the mode cannot upscale."""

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
        if max(self.layout.shape) > MAX_SIDE:
            raise InputError("too_wide", pixels=max(self.layout.shape), limit=MAX_SIDE)

    @classmethod
    def on_grid(cls, scan: Scan, mode: Mode) -> "Task":
        """Plans output on a regular grid. That would hide a gap, so a scan with one is refused."""
        scan.require_slices(0, scan.grid.shape[0])
        reorientation = slice_axis_first(scan.grid)
        slices = Slices.of(reorientation.array(scan.hu), reorientation.grid(scan.grid), scan.upscaling)
        return cls(slices, mode, scan.resampled)

    @classmethod
    def for_image_file(cls, slices: Slices, mode: Mode) -> "Task":
        """Plans output as NRRD or NIfTI, for which tilted or uneven slices are resampled first."""
        if slices.is_regular:
            return cls(slices, mode)
        return cls.on_grid(stack_slices(slices), mode)

    @cached_property
    def layout(self) -> Layout:
        """Where the output lies. It covers the input's physical extent: each voxel is divided, and none moves."""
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
        """The output's mark. A source that is upscaled already passes its own on."""
        if self.source.upscaling:
            return self.source.upscaling
        return Upscaling(tuple(float(f"{mm:.4g}") for mm in self.source.grid.spacing_mm))

    @property
    def output_bytes(self) -> int:
        return 2 * math.prod(self.layout.shape)

    def require_memory(self, available_bytes: float) -> None:
        """Refuses unless the output fits twice, since showing or converting a volume copies it."""
        if 2 * self.output_bytes > available_bytes:
            raise InputError("no_memory", size=size_text(self.output_bytes), free=size_text(available_bytes))

    def contexts(self) -> Iterator[np.ndarray]:
        """Yields each source slice with the neighbours that the network needs. Each slice is read once."""
        count = self.source.shape[0]
        read = lru_cache(len(self.mode.context(0, count)))(self._read)
        for index in range(count):
            yield np.stack([read(k) for k in self.mode.context(index, count)])

    def _read(self, index: int) -> np.ndarray:
        hu = self.source.read(index)
        require_finite(hu)
        if hu.min() < -(2**15) or hu.max() >= 2**15:
            raise InputError("not_hounsfield", low=f"{hu.min():g}", high=f"{hu.max():g}")
        return hu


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
