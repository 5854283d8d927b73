"""Whole scans to test on: generated from a label map, or changed copies of a real one."""

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.optic.mr.windows import affine, centred_grid, moved_grid, points_of
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.section import resample
from ctassist.training.mr.anatomy import AtlasHead, Tissue
from ctassist.training.mr.contrast import Contrast, random_contrast
from ctassist.training.mr.samples import rendered
from ctassist.training.mr.scanner import acquired, smooth_noise

CT_HU = {Tissue.AIR: -1000, Tissue.FAT: -90, Tissue.ORBITAL_FAT: -80, Tissue.BONE: 900, Tissue.MARROW: 350}


def head_grid(voxel_mm: float, extent_mm: tuple[float, ...] = (190, 216, 170)) -> Grid:
    """Returns an axial grid round a head in the atlas."""
    return centred_grid(tuple(round(side / voxel_mm) for side in extent_mm), (0, 5, 0), PATIENT_AXES * voxel_mm)


def generated_mr(
    head: AtlasHead, grid: Grid, rng: np.random.Generator, sequence: str = "t1", distortion_mm: float = 0
) -> Scan:
    points_mm = points_of(grid).astype(np.float32)
    if distortion_mm:
        points_mm += distortion_mm * np.stack([smooth_noise(grid, 60, rng) for _ in range(3)], -1)
    signal, _ = rendered(head, grid, points_mm, random_contrast(rng, sequence), [], rng)
    return Scan(400 * acquired(signal, grid, 0, rng), grid)


def generated_ct(head: AtlasHead, grid: Grid, rng: np.random.Generator) -> Scan:
    hu = np.array([CT_HU.get(tissue, 35) for tissue in Tissue], np.float32)
    patches = hu.copy()
    patches[[Tissue.SOFT, Tissue.MUCOSA, Tissue.BONE, Tissue.MARROW]] = -60, -400, 500, 700
    contrast = Contrast(np.stack([hu, patches]) + 1000, is_enhanced=False)
    values, _ = rendered(head, grid, points_of(grid).astype(np.float32), contrast, [], rng)
    return Scan(values - 1000 + 10 * rng.standard_normal(grid.shape, np.float32), grid)


def random_pose(rng: np.random.Generator, degrees: float, size: float = 1) -> np.ndarray:
    """Returns a turn of up to this much about each axis, with a shift into another frame."""
    rotation = Rotation.from_euler("xyz", rng.uniform(-degrees, degrees, 3), degrees=True).as_matrix()
    return affine(size * rotation, rng.uniform(-200, 200, 3))


def placed(scan: Scan, matrix: np.ndarray) -> Scan:
    return Scan(scan.hu, moved_grid(scan.grid, matrix))


def thickened(scan: Scan, direction: int, factor: int) -> Scan:
    """Averages slices across R, A or S."""
    axis = int(np.abs(scan.grid.directions[:, direction]).argmax())
    lines = np.moveaxis(scan.hu, axis, 0)
    lines = lines[: len(lines) // factor * factor].reshape(-1, factor, *lines.shape[1:]).mean(1, np.float32)
    signal, steps_mm = np.moveaxis(lines, 0, axis), scan.grid.steps_mm.copy()
    origin_mm = scan.grid.origin_mm + (factor - 1) / 2 * steps_mm[axis]
    steps_mm[axis] *= factor
    return Scan(signal, Grid(signal.shape, origin_mm, steps_mm))


def slab(scan: Scan, direction: int, centre_mm: np.ndarray, thickness_mm: float) -> Scan:
    """Keeps only the slices across R, A or S that lie near a point."""
    axis, box = int(np.abs(scan.grid.directions[:, direction]).argmax()), list(scan.grid.box)
    box[axis] = scan.grid.box_around(scan.grid.to_index(centre_mm), thickness_mm / 2)[axis]
    return Scan(scan.hu[tuple(box)], scan.grid.crop(tuple(box)))


def on_grid(scan: Scan, grid: Grid) -> Scan:
    return Scan(resample(scan.hu, scan.grid, grid, 0), grid)


def noisy(scan: Scan, deviation: float, rng: np.random.Generator) -> Scan:
    real, imaginary = deviation * rng.standard_normal((2, *scan.grid.shape), np.float32)
    return Scan(np.hypot(scan.hu + real, imaginary), scan.grid)


def shaded(scan: Scan, strength: float, rng: np.random.Generator) -> Scan:
    return Scan(scan.hu * np.exp(strength * smooth_noise(scan.grid, 100, rng)), scan.grid)
