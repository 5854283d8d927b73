"""A small part of a scan before and after upscaling, to look at."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ctassist.io.picture import grey
from ctassist.superres.model import upscale_sections
from ctassist.superres.task import Task
from ctassist.worker.job import Job, in_worker

WINDOW_HU = (-1000.0, 400.0)
OUTPUT_PIXELS = 192
# For thinner slices: a plane across them, with enough rows on either side of it for the network.
ACROSS_COLUMNS, ACROSS_ROWS, MIN_ACROSS_SLICES = 96, 25, 6
GAP_PIXELS = 4


@dataclass(frozen=True)
class Preview:
    before: np.ndarray
    after: np.ndarray
    """Two images in HU, of one extent."""
    aspect: float
    """That extent's height over its width."""

    def picture(self, width: int, window_hu: tuple[float, float] = WINDOW_HU) -> np.ndarray:
        """Returns both side by side as RGB, each `width` pixels wide and interpolated linearly, as a viewer would."""
        size = (width, max(round(width * min(self.aspect, 2)), 1))
        halves = []
        for hu in (self.before, self.after):
            image = Image.fromarray(hu.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
            halves.append(grey(np.asarray(image), window_hu))
        return np.hstack([halves[0], np.zeros((size[1], GAP_PIXELS, 3), np.uint8), halves[1]])


def make_preview(task: Task, weights: Path | None, centre_mm: np.ndarray | None = None) -> Job[Preview]:
    """Upscales part of one slice, or for thinner slices a plane across them.

    It lies at `centre_mm` if that is in the scan, and otherwise in the scan's middle.
    """
    part = _part_around(task, centre_mm)
    after = np.concatenate((yield from in_worker(upscale_sections, list(part.sections()), part.steps, weights)))
    before = np.stack([part.source.read(k) for k in range(part.source.shape[0])])
    slices_mm, rows_mm, columns_mm = np.multiply(part.source.shape, part.source.grid.spacing_mm)
    if not task.steps.thinner:
        return Preview(before[0], after[0], rows_mm / columns_mm)
    if part.source.normal[2] > 0:  # The head belongs at the top.
        before, after = before[::-1], after[::-1]
    return Preview(before[:, before.shape[1] // 2], after[:, after.shape[1] // 2], slices_mm / columns_mm)


def _part_around(task: Task, centre_mm: np.ndarray | None) -> Task:
    grid = task.source.grid
    if task.steps.thinner:
        slices = max(round(ACROSS_COLUMNS * grid.spacing_mm[2] / grid.spacing_mm[0]), MIN_ACROSS_SLICES)
        wanted: tuple[int, ...] = (slices, ACROSS_ROWS, ACROSS_COLUMNS)
    else:
        wanted = (1, *(round(OUTPUT_PIXELS / ratio) for ratio in task.steps.ratios[1:]))
    centre = np.array(grid.shape) // 2
    if centre_mm is not None and grid.contains(grid.to_index(centre_mm)):
        centre = np.rint(grid.to_index(centre_mm)).astype(int)
    size = np.minimum(wanted, grid.shape)
    first = np.clip(centre - size // 2, 0, grid.shape - size)
    box = tuple(slice(int(start), int(start + count)) for start, count in zip(first, size, strict=True))
    return replace(task, source=task.source.crop(box))
