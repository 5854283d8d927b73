"""Generated windows for the two networks, with what they should answer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.optic.mr.windows import (
    BRAINSTEM,
    HEAD,
    HIPPOCAMPUS,
    MIRROR,
    OUTPUTS,
    SELLA,
    SHIFT_UNIT_MM,
    MrWindow,
    moved,
    moved_grid,
    normalised,
    points_of,
)
from ctassist.scan import Grid
from ctassist.training.mr.anatomy import AtlasHead, Tissue, add_small_structures
from ctassist.training.mr.contrast import OTHER_SEQUENCES, Contrast, random_contrast
from ctassist.training.mr.mass import KINDS, Lump, SellarMass, mass_signal
from ctassist.training.mr.scanner import acquired, beyond_plane, sampled, smooth_noise

TISSUE_OF = {
    "chiasm": Tissue.CHIASM,
    "hippocampus": Tissue.HIPPOCAMPUS,
    "brainstem": Tissue.BRAINSTEM,
    "midbrain": Tissue.MIDBRAIN,
}
MASS_SHARE, ENGULFING_SHARE, LESION_SHARE, RESECTED_SHARE = 0.62, 0.04, 0.2, 0.03
OTHER_SEQUENCE_SHARE = 0.3


def rendered(
    head: AtlasHead,
    grid: Grid,
    source_mm: np.ndarray,
    contrast: Contrast,
    organs: Sequence[str],
    rng: np.random.Generator,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Returns the signal on a grid whose voxels show the head at `source_mm`, and each organ's share of them."""
    indices = head.grid.to_index(source_mm[::3, ::3, ::3].reshape(-1, 3))
    low = np.clip(indices.min(0).astype(int) - 4, 0, np.array(head.grid.shape) - 2)
    box = tuple(map(slice, low, np.clip(indices.max(0).astype(int) + 6, low + 2, head.grid.shape)))
    tissues, crop = head.tissues[box].copy(), head.grid.crop(box)
    if head.has_chiasm:
        add_small_structures(tissues, crop, head.chiasm_mm.mean(0), rng)
    table = np.vstack([contrast.signal, *(np.arange(len(Tissue)) == TISSUE_OF[organ] for organ in organs)])
    first, second, *shares = sampled(table.take(tissues, 1), crop, source_mm)
    return _patchwork(first, second, grid, rng), dict(zip(organs, shares, strict=True))


def with_mass(
    signal: np.ndarray,
    share: np.ndarray,
    outside_mm: np.ndarray,
    grid: Grid,
    kind: str,
    grey: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Paints a mass over its `share` of each voxel."""
    patches = smooth_noise(grid, rng.uniform(3, 12), rng)
    return signal + share * (mass_signal(kind, outside_mm, patches, grey, rng) - signal)


def warped(points_mm: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Bends points (..., 3) smoothly, so that a few heads stand for many."""
    strength_mm, wavelength_mm = rng.uniform(0.3, 1.7), rng.uniform(16, 32)
    return points_mm + strength_mm * np.stack([smooth_noise(grid, wavelength_mm, rng) for _ in range(3)], -1)


def outline_batch(heads: Sequence[AtlasHead], step: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns windows, their targets, and which outputs count in each. Half of the windows are of the sella."""
    cycle = (SELLA, HIPPOCAMPUS, SELLA, BRAINSTEM, SELLA, HIPPOCAMPUS)
    samples = [outline_sample(heads, cycle[(step * size + place) % len(cycle)], rng) for place in range(size)]
    return [np.stack(part) for part in zip(*samples, strict=True)]


def outline_sample(heads: Sequence[AtlasHead], window: MrWindow, rng: np.random.Generator) -> list[np.ndarray]:
    usable = {SELLA: lambda head: head.has_chiasm, HIPPOCAMPUS: lambda head: head.has_hippocampi}.get(window)
    heads = list(filter(usable, heads))
    head, grid, contrast = _any_of(heads, rng), window.grid, random_contrast(rng)
    # On a slab, the pose can be well off.
    points_mm = warped(_misplaced(grid, 5, 0.06, rng.choice((2, 4.5), p=(0.8, 0.2)), rng), grid, rng)
    if window is SELLA:
        signal, shares = _sella(head, points_mm, contrast, rng)
    else:
        signal, shares = _organ(head, window, points_mm, contrast, rng)
    signal = acquired(signal, grid, rng.choice((1, rng.uniform(1, 2.5), rng.uniform(2, 4)), p=(0.55, 0.3, 0.15)), rng)
    targets = np.stack([shares.get(name, np.zeros_like(signal)) for name in OUTPUTS])
    if rng.random() < 0.12:
        beyond = beyond_plane(_arms_mm(grid), rng.normal(0, (0.3, 0.5, 1)), rng.uniform(0, 28))
        signal[beyond], targets[:, beyond] = np.nan, 0
    return [normalised(signal)[None], targets, np.isin(OUTPUTS, window.outputs)]


def _sella(
    head: AtlasHead, points_mm: np.ndarray, contrast: Contrast, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    grid, draw = SELLA.grid, rng.random()
    if draw > MASS_SHARE:
        return rendered(head, grid, points_mm, contrast, ["chiasm"], rng)
    is_engulfed = draw < ENGULFING_SHARE
    if is_engulfed:
        mass = SellarMass.engulfing(head.chiasm_mm, rng)
    else:
        mass = SellarMass.under(head.chiasm_mm, max(rng.uniform(-1.5, 18), 0), rng)
    source_mm, outside_mm = mass.undone(points_mm)
    signal, shares = rendered(head, grid, source_mm, contrast, ["chiasm"], rng)
    # A chiasm that the surface only grazes stays whole.
    shares["chiasm"] *= 0 if is_engulfed else (outside_mm + 2.5).clip(0, 1)
    shares["mass"] = (0.5 - outside_mm).clip(0, 1) * (1 - shares["chiasm"])
    kind = rng.choice(KINDS, p=(0.15, 0.55, 0.3) if contrast.is_enhanced else (0.65, 0.05, 0.3))
    return with_mass(signal, shares["mass"], outside_mm, grid, kind, contrast.signal[0, Tissue.CORTEX], rng), shares


def _organ(
    head: AtlasHead, window: MrWindow, points_mm: np.ndarray, contrast: Contrast, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A lesion lies beside the organ or, less often, in it."""
    is_resected = window is HIPPOCAMPUS and rng.random() < RESECTED_SHARE
    if is_resected:
        contrast.signal[:, [Tissue.HIPPOCAMPUS, Tissue.AMYGDALA, Tissue.TEMPORAL_HORN]] = contrast.signal[0, Tissue.CSF]
    signal, shares = rendered(head, window.grid, points_mm, contrast, window.outputs, rng)
    if rng.random() < LESION_SHARE:
        centre_mm = points_mm[tuple(rng.integers(window.grid.shape))]
        outside_mm = Lump.random(centre_mm, np.eye(3), rng.uniform(5, 16) * rng.uniform(0.8, 1.2, 3), rng).around(
            points_mm
        )[0]
        share = (0.5 - outside_mm).clip(0, 1) * (1 - sum(shares.values()) * (rng.random() < 0.7))
        grey = contrast.signal[0, Tissue.CORTEX]
        signal = with_mass(signal, share, outside_mm, window.grid, rng.choice(KINDS), grey, rng)
    return signal, {} if is_resected else shares


def halved(head: AtlasHead) -> AtlasHead:
    """Returns the head with every other voxel, which is enough for the locator."""
    tissues = np.ascontiguousarray(head.tissues[::2, ::2, ::2])
    return replace(head, tissues=tissues, grid=Grid(tissues.shape, head.grid.origin_mm, 2 * head.grid.steps_mm))


def locator_batch(heads: Sequence[AtlasHead], size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns windows of halved heads. For each cell: its shift to the atlas, its share of brain, and if it is T1."""
    samples = [_locator_sample(_any_of(heads, rng), rng) for _ in range(size)]
    return [np.stack(part) for part in zip(*samples, strict=True)]


def _locator_sample(head: AtlasHead, rng: np.random.Generator) -> list[np.ndarray]:
    sequence = rng.choice(list(OTHER_SEQUENCES)) if rng.random() < OTHER_SEQUENCE_SHARE else "t1"
    contrast = random_contrast(rng, sequence)
    contrast.signal[:, Tissue.AIR] = rng.uniform(0.1, 0.6) * (rng.random() < 0.08)  # As on an MP2RAGE.
    # The first look at a scan is far off, and the later ones are close.
    error = rng.choice((0.25, 0.6, 1))
    points_mm = warped(_misplaced(HEAD, 20 * error, 0.2 * error, 20 * error, rng), HEAD, rng)
    table = np.vstack([contrast.signal.mean(0), np.arange(len(Tissue)) >= Tissue.WHITE])
    cubes = _cells(table.take(head.tissues, 1))
    grid = Grid(cubes.shape[1:], head.grid.to_ras(np.full(3, 0.5)), 2 * head.grid.steps_mm)
    signal, brain = sampled(cubes, grid, points_mm)
    signal *= 1 + (0.04 + rng.uniform(0, 0.3) * (1 - brain)) * smooth_noise(HEAD, rng.uniform(8, 20), rng)
    if rng.random() < 0.4:
        centre_mm = rng.normal((0, 22, 0), rng.choice((3, 30)))
        outside_mm = Lump.random(centre_mm, np.eye(3), rng.uniform(10, 25, 3), rng).around(points_mm)[0]
        signal += (0.5 - outside_mm / 4).clip(0, 1) * (rng.uniform(0.1, 2) - signal)
    if rng.random() < 0.3:  # The face is removed.
        signal[beyond_plane(points_mm, rng.normal((0, 1, -1), 0.15), rng.uniform(35, 60))] = 0
    if rng.random() < 0.05:  # So is the skull.
        signal *= brain
    signal = acquired(signal, HEAD, rng.uniform(0, 7), rng)
    if rng.random() < 0.5:
        normal = rng.normal(np.eye(3)[rng.choice(3, p=(0.15, 0.2, 0.65))], 0.12)
        for side in (-1, 1):
            beyond = beyond_plane(points_mm - np.array([0, 10, 0], np.float32), side * normal, rng.uniform(12, 90))
            signal[beyond], brain[beyond] = np.nan, 0
    if rng.random() < 0.04:  # Something that is no head.
        signal = np.abs(smooth_noise(HEAD, rng.uniform(8, 50), rng) + rng.uniform(0, 3)) * (signal > 0.2)
        brain[:] = 0
    shifts = np.moveaxis(points_mm - _points_mm(HEAD), -1, 0) / SHIFT_UNIT_MM
    targets = _cells(np.stack([*shifts, brain, np.full_like(brain, sequence == "t1")]))
    return [normalised(signal)[None], targets]


def _any_of(heads: Sequence[AtlasHead], rng: np.random.Generator) -> AtlasHead:
    """Returns one of the heads, or its mirror image."""
    head = heads[int(rng.integers(len(heads)))]
    if rng.random() < 0.5:
        return head
    return replace(head, grid=moved_grid(head.grid, MIRROR), chiasm_mm=moved(head.chiasm_mm, MIRROR))


def _cells(channels: np.ndarray) -> np.ndarray:
    """Averages (n, ...) over cubes of eight voxels."""
    for axis in (1, 2, 3):
        lines = np.moveaxis(channels, axis, 0)
        channels = np.moveaxis(lines[:-1:2] + lines[1::2], 0, axis)
    return np.ascontiguousarray(channels / 8)


def _patchwork(first: np.ndarray, second: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    patches = (0.5 + rng.uniform(0.3, 1) * smooth_noise(grid, rng.uniform(2.5, 9), rng)).clip(0, 1)
    return (first + patches * (second - first)) * (
        1 + rng.uniform(0, 0.05) * smooth_noise(grid, rng.uniform(2, 6), rng)
    )


def _misplaced(grid: Grid, degrees: float, scaling: float, shift_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Returns the points of a window that is off by about this much."""
    rotation = Rotation.from_rotvec(rng.normal(0, degrees * np.array([1, 0.7, 0.7])), degrees=True).as_matrix()
    linear = rotation * np.exp(rng.normal(0, scaling) + rng.normal(0, 0.045, 3))
    centre_mm = grid.to_ras((np.array(grid.shape) - 1) / 2) + rng.normal(0, shift_mm, 3)
    return _arms_mm(grid) @ linear.T.astype(np.float32) + centre_mm.astype(np.float32)


@cache
def _points_mm(grid: Grid) -> np.ndarray:
    return points_of(grid).astype(np.float32)


@cache
def _arms_mm(grid: Grid) -> np.ndarray:
    return _points_mm(grid) - _points_mm(grid).mean((0, 1, 2), np.float64).astype(np.float32)
