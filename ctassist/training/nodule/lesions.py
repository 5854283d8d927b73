"""Masses and ground glass, generated in real chests. The crops hold few of either, and here the label is exact."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import ndtr

from ctassist.datasets.chests import COARSE_MM, Chest
from ctassist.datasets.crops import Crop
from ctassist.nodule.segmentation.resampling import resample_block

MIN_MODEL_MM = 9.0
SHAPE_VOXELS, SHAPE_REACH = 32, 2.2
TISSUE_HU, LUNG_HU, BONE_HU = 35.0, -850.0, 200.0


class LesionKind(StrEnum):
    MASS = "mass"
    GROUND_GLASS = "ground glass"
    PART_SOLID = "part-solid"


@dataclass(frozen=True, eq=False)
class Block:
    """A part of a chest, at any voxel size."""

    hu: np.ndarray
    spacing_mm: np.ndarray
    lung_depth_mm: np.ndarray
    centre: np.ndarray
    """The fractional index of the place that it was cut round."""
    nodules: np.ndarray
    """Where it holds the chest's own marked nodules."""

    @classmethod
    def around(cls, chest: Chest, point: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> "Block":
        """`point` is an index into the chest, and `steps` are its voxels for each of the block's."""
        origin = np.rint(point - steps * (np.array(shape) - 1) / 2)
        depth_mm = resample_block(chest.lung_depth_mm, origin / chest.coarse_steps, steps / chest.coarse_steps, shape)
        marked = np.rint((chest.nodules - origin) / steps).astype(int)
        nodules = np.zeros(shape, bool)
        nodules[tuple(marked[((marked >= 0) & (marked < shape)).all(1)].T)] = True
        hu = resample_block(chest.hu, origin, steps, shape)
        return cls(hu, chest.spacing_mm * steps, depth_mm, (point - origin) / steps, nodules)


def shape_models(crops: list[Crop]) -> list[np.ndarray]:
    """Returns the larger nodules' shapes, as signed distances in units of their radius, negative inside."""
    models = []
    for crop in crops:
        if crop.diameter_mm >= MIN_MODEL_MM:
            mask = ndimage.binary_fill_holes(crop.mask, axes=(1, 2))
            steps = SHAPE_REACH * crop.diameter_mm / SHAPE_VOXELS / crop.spacing_mm
            origin = np.argwhere(mask).mean(0) - steps * (SHAPE_VOXELS - 1) / 2
            share = ndimage.affine_transform(mask.astype(np.float32), steps, origin, (SHAPE_VOXELS,) * 3, order=1)
            inside = ndimage.gaussian_filter(share, 0.8) > 0.45
            distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
            models.append(ndimage.gaussian_filter(distance, 0.8).astype(np.float32) * 2 * SHAPE_REACH / SHAPE_VOXELS)
    return models


def choose_place(chest: Chest, diameter_mm: float, rng: np.random.Generator, central: bool = False) -> np.ndarray:
    """Returns an index into the chest. Most places put the lesion against the wall, mediastinum or diaphragm."""
    depth_mm = chest.lung_depth_mm
    wanted_mm = min(diameter_mm / 2 * rng.uniform(0.1, 1.2) + rng.choice((0, 0, 0, 12)), 0.8 * depth_mm.max())
    tried = rng.integers(0, depth_mm.shape, (600, 3))
    if central:
        wanted_mm = diameter_mm * rng.uniform(0, 0.2)
    if rng.random() < 0.35 or central:
        # Near the hila and the mediastinum.
        tried[:, 2] = 0.33 * depth_mm.shape[2] + 0.34 * tried[:, 2]
    place = tried[np.abs(depth_mm[tuple(tried.T)] - max(wanted_mm, COARSE_MM)).argmin()]
    return (place + rng.uniform(-0.3, 0.3, 3)) * chest.coarse_steps


def add_lesion(
    block: Block,
    kind: LesionKind,
    diameter_mm: float,
    models: list[np.ndarray],
    rng: np.random.Generator,
    elongation: float = 0.17,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the block's HU with a lesion at its centre, and the lesion's mask, which may be empty.

    `elongation` is the spread of the logarithms of its axes.
    """
    reach = (0.85 * diameter_mm + 4) / block.spacing_mm
    low, high = np.maximum(block.centre - reach, 0).astype(int), np.ceil(block.centre + reach).astype(int) + 1
    box = tuple(map(slice, low, high))
    canvas = _Canvas(block.hu[box], block.spacing_mm, block.centre - low, diameter_mm / 2, rng)
    distance_mm = canvas.outline(models, elongation)
    depth_mm = block.lung_depth_mm[box]
    allowed = (depth_mm > COARSE_MM) | ((canvas.hu < -150) & (depth_mm > -2 * COARSE_MM))
    if kind is LesionKind.MASS and rng.random() < 0.45:
        # It pushes into the wall or the mediastinum.
        allowed |= (depth_mm > -rng.uniform(0.05, 0.35) * canvas.radius_mm) & (canvas.hu < BONE_HU)
    allowed = ndimage.binary_fill_holes(allowed, axes=(1, 2))
    if kind is LesionKind.MASS:
        painted = canvas.mass(distance_mm, allowed)
    else:
        painted = canvas.ground_glass(distance_mm, allowed, kind is LesionKind.PART_SOLID)
    pieces = ndimage.label((distance_mm < 0) & allowed)[0]
    hu, mask = block.hu.copy(), np.zeros(block.hu.shape, bool)
    hu[box], mask[box] = painted, pieces == np.bincount(pieces.ravel(), minlength=2)[1:].argmax() + 1
    return hu, mask


@dataclass(frozen=True, eq=False)
class _Canvas:
    """The CT round one lesion."""

    hu: np.ndarray
    spacing_mm: np.ndarray
    centre: np.ndarray
    radius_mm: float
    rng: np.random.Generator

    def outline(self, models: list[np.ndarray], elongation: float) -> np.ndarray:
        """The signed distance from a real nodule's outline, or a ball's, enlarged, turned and made uneven."""
        rng = self.rng
        stretch = np.exp(rng.normal(0, elongation, 3))
        matrix = Rotation.random(rng=rng).as_matrix() * stretch / np.cbrt(stretch.prod()) / self.radius_mm
        points = self._offsets_mm() @ matrix.astype(np.float32)
        distance = np.linalg.norm(points, axis=-1) - 1
        if models and rng.random() < 0.7:
            indices = np.moveaxis(points, -1, 0) * (SHAPE_VOXELS / SHAPE_REACH / 2) + (SHAPE_VOXELS - 1) / 2
            distance = ndimage.map_coordinates(models[rng.integers(len(models))], indices, order=1, mode="nearest")
        lobes = rng.uniform(0, 0.13) * self._noise(rng.uniform(0.4, 0.9) * self.radius_mm)
        roughness_mm = rng.uniform(0, min(0.06 * self.radius_mm, 1.3)) * self._noise(rng.uniform(2.5, 5))
        return (distance + lobes) * self.radius_mm + roughness_mm

    def mass(self, distance_mm: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        rng, hu = self.rng, self.hu
        if rng.random() < 0.3:
            halo = np.exp(-np.maximum(distance_mm, 0) / rng.uniform(1, 5)) * (1 + 0.5 * self._noise(9)).clip(0, 2)
            hu = _filled(hu, rng.uniform(60, 260) * halo * allowed)
        if rng.random() < 0.4:
            hu = _filled(hu, self._spicules(distance_mm) * allowed)
        tissue = rng.normal(TISSUE_HU, 17) + rng.uniform(0, 14) * self._noise(rng.uniform(4, 14))
        if rng.random() < 0.3:
            tissue -= rng.uniform(10, 45) * self._core(distance_mm, rng.uniform(0.15, 0.5), 3)
        if rng.random() < 0.15:
            tissue += (rng.uniform(-1000, -850) - tissue) * self._core(distance_mm, rng.uniform(0.15, 0.7), 0.6)
        elif rng.random() < 0.2:
            tissue -= 800 * self._bubbles()
        share = self._inside(distance_mm, rng.uniform(0.35, 1.0), rng.uniform(0, 0.35)) * _soft(allowed)
        return hu + share * (tissue + self._scanner_noise() - hu)

    def ground_glass(self, distance_mm: np.ndarray, allowed: np.ndarray, with_core: bool) -> np.ndarray:
        """Readers outline a fading edge where about a third of its density is left."""
        rng = self.rng
        fade_mm = rng.uniform(0.35, min(0.5 + 0.16 * self.radius_mm, 2.5))
        density = np.exp(rng.uniform(np.log(135), np.log(520)))
        density *= 1 + rng.uniform(0, 0.7) * (-distance_mm / self.radius_mm).clip(0, 1)
        density *= np.exp(rng.uniform(0, 0.25) * self._noise(rng.uniform(4, 10)) + 0.15 * rng.random() * self._noise(2))
        if rng.random() < 0.25:
            density *= 1 - self._bubbles()
        if with_core:
            core = self._core(distance_mm, rng.uniform(0.2, 0.75), rng.uniform(0.5, 1.8))
            density += core * (rng.uniform(700, 900) - density)
        added = density.clip(0, TISSUE_HU - LUNG_HU) * self._inside(distance_mm, fade_mm, rng.uniform(0.3, 0.8))
        return _filled(self.hu, added * _soft(allowed)) + added / 900 * self._scanner_noise()

    def _offsets_mm(self) -> np.ndarray:
        indices = np.moveaxis(np.indices(self.hu.shape, np.float32), 0, -1)
        return (indices - self.centre.astype(np.float32)) * self.spacing_mm.astype(np.float32)

    def _noise(self, grain_mm: float) -> np.ndarray:
        """A smooth random field of about unit spread. What is finer than a voxel averages out."""
        steps = self.spacing_mm / grain_mm
        lattice = self.rng.standard_normal(np.ceil(steps * self.hu.shape).astype(int) + 2, np.float32)
        return 3 * resample_block(ndimage.gaussian_filter(lattice, 0.45), np.zeros(3), steps, self.hu.shape)

    def _inside(self, distance_mm: np.ndarray, blur_mm: float, inset: float = 0.0) -> np.ndarray:
        """The share of each voxel that is inside an outline, as a scanner blurs it."""
        across_mm = np.linalg.norm(np.gradient(distance_mm), axis=0)
        return ndtr(-distance_mm / np.hypot(0.36 * across_mm, blur_mm) - inset).astype(np.float32)

    def _core(self, distance_mm: np.ndarray, depth: float, blur_mm: float) -> np.ndarray:
        """An uneven part, which starts at this share of the lesion's depth."""
        deepest_mm = -distance_mm.min()
        uneven_mm = self.rng.uniform(0.03, 0.25) * deepest_mm * self._noise(0.6 * self.radius_mm)
        return self._inside(distance_mm + np.maximum(depth * deepest_mm + uneven_mm, 1), blur_mm)

    def _bubbles(self) -> np.ndarray:
        return (self._noise(self.rng.uniform(2, 4)) - self.rng.uniform(1.3, 2.2)).clip(0, 0.6) / 0.6

    def _spicules(self, distance_mm: np.ndarray) -> np.ndarray:
        """The density of strands that run outwards. They are not part of the mask."""
        offsets_mm = self._offsets_mm()
        directions = np.moveaxis(offsets_mm / (np.linalg.norm(offsets_mm, axis=-1, keepdims=True) + 1e-3), -1, 0)
        lattice = self.rng.standard_normal((24, 24, 24), np.float32)
        strands = ndimage.map_coordinates(lattice, 11.5 + self.rng.uniform(4, 11) * directions, order=1)
        return 900 * (strands - 0.3).clip(0, 1) * np.exp(-np.maximum(distance_mm, 0) / self.rng.uniform(2, 7))

    def _scanner_noise(self) -> np.ndarray:
        """As strong as in the CT round the lesion, or its absence would give the lesion away."""
        detail = np.abs(self.hu - ndimage.gaussian_filter(self.hu, 1, axes=(1, 2)))
        tissue = np.abs(self.hu) < 120
        spread = 2.2 * np.quantile(detail[tissue] if tissue.mean() > 0.1 else detail, 0.3)
        noise = ndimage.gaussian_filter(self.rng.standard_normal(self.hu.shape, np.float32), 0.5, axes=(1, 2))
        return noise * np.float32(spread * self.rng.uniform(0.6, 1.5) / noise.std())


def _filled(hu: np.ndarray, added_hu: np.ndarray) -> np.ndarray:
    """Replaces air, so vessels still show through."""
    return hu + added_hu.clip(0, TISSUE_HU - LUNG_HU) * ((TISSUE_HU - hu) / (TISSUE_HU - LUNG_HU)).clip(0, 1.1)


def _soft(allowed: np.ndarray) -> np.ndarray:
    """Reaches a voxel beyond `allowed`, so that no seam of half-filled voxels is left along the pleura."""
    return np.minimum(2.5 * ndimage.uniform_filter(allowed.astype(np.float32), 3), 1)
