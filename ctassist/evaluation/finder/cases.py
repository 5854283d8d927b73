"""The scans that the finder is scored on, each with what readers marked in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.chests import marks, other_marks_mm, rows_if_any
from ctassist.datasets.crops import Crop
from ctassist.evaluation.nodule.rescans import LOW_DOSE_HU
from ctassist.io.read import read_scan
from ctassist.metrics import is_hit
from ctassist.nodule.lungs import lungs_of
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import Reorientation

MIN_READERS = 3
MARK_RADIUS_MM = 5.0
EDGE_MM = 3.0
THICK_MM = 5.0
BLEND_MM = 3.0
APART_MM = 60.0
PER_CHEST = 16
SCANNERS_LEAST_HU, WATER_HU = -1024, 0
FLOODED_SHARE, FLOODED_NOISE_HU = 0.53, 15


@dataclass(frozen=True, eq=False)
class Truth:
    """A candidate within its radius has found it."""

    centre_mm: np.ndarray
    diameter_mm: float
    crop: Crop | None = None

    def holds(self, point_mm: np.ndarray) -> bool:
        return is_hit(point_mm, self.centre_mm, self.diameter_mm)


@dataclass(frozen=True, eq=False)
class MarkedScan:
    id: str
    scan: Scan
    nodules: list[Truth]
    neutral: list[Truth] = field(default_factory=list)
    """A candidate on one of these is neither true nor false."""


def as_cropped(crop: Crop) -> MarkedScan:
    return MarkedScan(crop.id, crop.scan, [Truth(_centre_mm(crop), crop.diameter_mm, crop)])


def off_centre(crop: Crop, rng: np.random.Generator) -> MarkedScan:
    """Cuts a crop off just beyond its nodule, at one end of each axis."""
    voxels, margin = np.argwhere(crop.mask), np.ceil(EDGE_MM / crop.spacing_mm).astype(int)
    ends = zip(
        np.maximum(voxels.min(0) - margin, 0), np.minimum(voxels.max(0) + margin + 1, crop.hu.shape), strict=True
    )
    box = tuple(
        slice(int(low), length) if rng.random() < 0.5 else slice(0, int(high))
        for (low, high), length in zip(ends, crop.hu.shape, strict=True)
    )
    return MarkedScan(crop.id, Scan(crop.hu[box], crop.scan.grid.crop(box)), as_cropped(crop).nodules)


def thickened(case: MarkedScan) -> MarkedScan:
    """Averages the slices of an axial scan to about `THICK_MM`."""
    hu, grid = case.scan.hu, case.scan.grid
    factor = max(round(THICK_MM / grid.spacing_mm[0]), 1)
    hu = np.pad(hu, ((0, -len(hu) % factor), (0, 0), (0, 0)), "edge")
    hu = hu.reshape(-1, factor, *hu.shape[1:]).mean(1, np.float32)
    steps = np.array([factor, 1, 1])
    thick = Grid(hu.shape, grid.to_ras((steps - 1) / 2), grid.steps_mm * steps[:, None])
    return MarkedScan(case.id, Scan(hu, thick), case.nodules, case.neutral)


def at_low_dose(case: MarkedScan, rng: np.random.Generator) -> MarkedScan:
    """Adds white noise, and clips it as a scanner does."""
    hu = case.scan.hu + LOW_DOSE_HU * rng.standard_normal(case.scan.hu.shape, np.float32)
    hu = np.where(case.scan.hu < SCANNERS_LEAST_HU, case.scan.hu, hu.clip(SCANNERS_LEAST_HU))
    return replace(case, scan=Scan(hu, case.scan.grid))


def in_dense_lung(case: MarkedScan, rng: np.random.Generator) -> MarkedScan:
    """Replaces some of a crop's air by water, which takes its lung from about -850 to -400 HU."""
    hu = case.scan.hu.clip(SCANNERS_LEAST_HU)
    hu = hu + FLOODED_SHARE * (WATER_HU - hu).clip(0) + rng.normal(0, FLOODED_NOISE_HU, hu.shape)
    return replace(case, scan=Scan(hu.astype(np.float32), case.scan.grid))


def marked_chests(folder: Path, split: str) -> list[MarkedScan]:
    """Returns a split's chests that have a table of nodules, which may be none."""
    names = [row["id"] for row in rows_if_any(folder, split)]
    return [_chest(folder, name, split) for name in names if (folder / f"{name}_nodules.csv").is_file()]


def _chest(folder: Path, name: str, split: str) -> MarkedScan:
    nodules: list[Truth] = []
    neutral = [Truth(point, 2 * MARK_RADIUS_MM) for point in other_marks_mm(folder, name)]
    for row in marks(folder / f"{name}_nodules.csv"):
        truth = Truth(np.array([row[axis] for axis in "ras"], float), float(row["diameter_mm"]))
        (nodules if split == "outside" or int(row["readers"]) >= MIN_READERS else neutral).append(truth)
    scan = read_scan(folder / f"{name}.nrrd")
    upright = Reorientation.towards(scan.grid)
    return MarkedScan(name, Scan(upright.array(scan.hu), upright.grid(scan.grid)), nodules, neutral)


def inside_chests(
    crops: Sequence[Crop], chests: Sequence[MarkedScan], rng: np.random.Generator
) -> Iterator[MarkedScan]:
    """Puts each crop, with all that is round its nodule, at a random place in the lungs of a chest."""
    waiting, turn = list(crops), 0
    while waiting:
        chest, turn = chests[turn % len(chests)], turn + 1
        hu, grid, nodules = chest.scan.hu.astype(np.float32), chest.scan.grid, []
        for place_mm in _places_mm(chest.scan, rng)[: len(waiting)]:
            crop = waiting.pop()
            _blend_in(hu, grid, crop, place_mm)
            nodules.append(Truth(place_mm, crop.diameter_mm, crop))
        yield MarkedScan(chest.id, Scan(hu, grid), nodules)


def _places_mm(scan: Scan, rng: np.random.Generator) -> list[np.ndarray]:
    lungs = lungs_of(scan)
    inner = ndimage.binary_erosion(lungs.mask, iterations=2)
    places: list[np.ndarray] = []
    for point_mm in lungs.grid.to_ras(rng.choice(np.argwhere(inner), 300)):
        if all(np.linalg.norm(point_mm - other) >= APART_MM for other in places):
            places.append(point_mm)
    return places[:PER_CHEST]


def _blend_in(hu: np.ndarray, grid: Grid, crop: Crop, place_mm: np.ndarray) -> None:
    centre = grid.to_index(place_mm)
    box = grid.box_around(centre, APART_MM / 2)
    steps = grid.spacing_mm / crop.spacing_mm
    origin = np.argwhere(crop.mask).mean(0) + (np.array([part.start for part in box]) - centre) * steps
    share = (ndimage.distance_transform_edt(np.pad(np.ones(crop.hu.shape), 1), crop.spacing_mm) / BLEND_MM).clip(0, 1)
    share = np.maximum(share[1:-1, 1:-1, 1:-1], crop.mask)
    # Thin slices are averaged, as the chest's scanner would have.
    source = ndimage.uniform_filter1d(crop.hu.astype(np.float32), max(round(steps[0]), 1), axis=0)
    source = ndimage.affine_transform(source, steps, origin, hu[box].shape, order=3, mode="nearest")
    hu[box] += ndimage.affine_transform(share, steps, origin, hu[box].shape, order=1) * (source - hu[box])


def _centre_mm(crop: Crop) -> np.ndarray:
    return crop.scan.grid.to_ras(np.argwhere(crop.mask).mean(0))
