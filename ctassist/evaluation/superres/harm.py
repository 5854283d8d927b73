"""What upscaling adds where there is nothing to add: noise, streaks, a shift or a ripple."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

from ctassist.datasets.slices import Stack
from ctassist.evaluation.markdown import mean
from ctassist.evaluation.superres.trials import label_of, lanczos, upscaled
from ctassist.scan import Box
from ctassist.superres.mode import Mode

HEADER = [
    "Native scans",
    "Uniform regions",
    "Noise over Lanczos's",
    "In the worst file",
    "Mean shift, HU",
    "Largest shift, HU",
    "Ripple at the image's edge, HU",
    "Beside the skin, HU",
    "Lanczos's there",
]
REGION_MM = 10.0
UNIFORM_HU = 10.0
# A whole native slice takes long at x4 and x8, so a band across it is used, with its skin and padding.
NATIVE_ROWS = {2: 512, 4: 128, 8: 64}
AIR_HU, TISSUE_HU = -1000, 40
LEVELS_HU = (-850, -100, 40, 300)
# In voxels of the input: the blur of a standard kernel, and where an edge of that blur has settled to within 1 HU.
BLUR, SETTLED = 0.7, 2.2


def native_part(stack: Stack, mode: Mode) -> np.ndarray:
    """Returns a block, or within slices a band across the first slice."""
    margin = max(stack.hu.shape[1] - NATIVE_ROWS[mode.scale], 0) // 2
    return stack.native if mode.through_plane else stack.native[:1, margin : -margin or None]


def row(stacks: list[Stack], mode: Mode, weights: Path | None, by_spacing: bool = False) -> list[object]:
    noises, shifts = [], []
    for stack in stacks:
        hu = native_part(stack, mode)
        result = upscaled(hu, mode, weights, by_spacing)
        interpolated, deviations = lanczos(hu, result.shape), []
        for box in _uniform_regions(hu, stack.spacing_mm):
            large = tuple(slice(part.start * f, part.stop * f) for part, f in zip(box, mode.factors, strict=True))
            shifts.append(abs(float(result[large].mean() - hu[box].mean())))
            deviations.append((result[large].std(), interpolated[large].std()))
        if deviations:
            noises.append(np.divide(*np.mean(deviations, 0)))
    figures = [mean(noises, 2), f"{max(noises, default=0):.2f}", mean(shifts, 2), f"{max(shifts, default=0):.2f}"]
    return [
        label_of(mode, by_spacing),
        len(shifts),
        *figures,
        *(f"{hu:.0f}" for hu in ripples(mode, weights, by_spacing)),
    ]


def _uniform_regions(hu: np.ndarray, spacing_mm: np.ndarray) -> Iterator[Box]:
    """Finds the regions of soft tissue whose local means hardly vary."""
    size = np.rint(REGION_MM / spacing_mm).clip(1, hu.shape).astype(int)
    smooth = ndimage.uniform_filter(hu.astype(np.float32), (1, 5, 5))
    for corner in np.ndindex(*(hu.shape // size)):
        box = tuple(slice(i * n, (i + 1) * n) for i, n in zip(corner, size, strict=True))
        around = smooth[tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in box)]
        if abs(around.mean()) < 200 and around.std() < UNIFORM_HU:
            yield box


def ripples(mode: Mode, weights: Path | None, by_spacing: bool = False) -> tuple[float, float, float]:
    """Returns the largest errors without noise: in uniform images, beside a ball in air, and Lanczos's there."""
    shape = (24, 40, 40) if mode.through_plane else (3, 40, 40)
    uniform = max(
        np.abs(upscaled(np.full(shape, hu, np.int16), mode, weights, by_spacing) - hu)[1:-1].max() for hu in LEVELS_HU
    )
    depth, fine = _depth(shape, mode, (1, 1, 1)), _depth(shape, mode, mode.factors)
    hu = np.rint(AIR_HU + (TISSUE_HU - AIR_HU) * ndtr(depth / BLUR)).astype(np.int16)
    truth, beside = np.where(fine > 0, TISSUE_HU, AIR_HU), np.abs(fine) > SETTLED
    results = upscaled(hu, mode, weights, by_spacing), lanczos(hu, fine.shape)
    ours, theirs = (float(np.abs(result - truth)[beside].max()) for result in results)
    return float(uniform), ours, theirs


def _depth(shape: tuple[int, ...], mode: Mode, factors: tuple[int, ...]) -> np.ndarray:
    """Returns how far inside a ball each voxel lies, or within slices inside a disc, in voxels of the input."""
    z, y, x = np.meshgrid(
        *((np.arange(n * f) + 0.5) / f - n / 2 for n, f in zip(shape, factors, strict=True)), indexing="ij"
    )
    return 8.3 - np.sqrt(x**2 + y**2 + z**2) if mode.through_plane else 13.3 - np.hypot(x, y)
