"""The places that the finder learns from: in crops, in whole chests, and lesions put into those chests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import Crop
from ctassist.nodule.detection.levels import VOXELS_MM, cubic_grid, halved, halved_grid, resampled
from ctassist.nodule.lungs import Lungs
from ctassist.nodule.segmentation.inputs import HU_RANGE
from ctassist.nodule.segmentation.resampling import resample_block
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.training.nodule.lesions import Block, LesionKind, add_lesion, choose_place

DIAMETERS_MM = ((2.0, 11.0), (8.5, 22.0), (17.0, 44.0), (34.0, 120.0))
"""The nodules that each level must find."""
READER_TARGETS = (0.7, 0.85, 1.0, 1.0)
READER_WEIGHTS = (0.3, 0.55, 1.0, 1.0)
SUBSOLID_WEIGHT = 1.6
KIND_ODDS = ((0.3, 0.5, 0.2), (0.45, 0.33, 0.22), (0.65, 0.18, 0.17), (0.92, 0.04, 0.04))
"""For each level, in the order of `LesionKind`."""
CENTRAL_SHARES = (0.0, 0.0, 0.3, 0.5)
MARK_RADIUS_MM = 2.5
MIN_CONTRAST_HU = 110
TRIES = 20


@dataclass(frozen=True, eq=False)
class Image:
    """A crop or a chest. Points are mm from its first voxel, along its axes z, y and x."""

    hu: np.ndarray
    spacing_mm: np.ndarray
    marked: np.ndarray
    """Rows of a centre and a radius, round all that any reader marked. No place in them is learnt as empty."""
    chest: Chest | None = None

    @classmethod
    def of_crop(cls, crop: Crop) -> "Image":
        outlined = np.argwhere(crop.reader_bits)
        pieces, count = ndimage.label(crop.others, np.ones((3, 3, 3)))
        lesions = [outlined, *(np.argwhere(pieces == piece + 1) for piece in range(count))]
        return cls(crop.hu, crop.spacing_mm, np.array([_ball(voxels * crop.spacing_mm) for voxels in lesions]))

    @classmethod
    def of_chest(cls, chest: Chest) -> "Image":
        mask = np.zeros(chest.nodules.max(0, initial=0) + 1, bool)
        mask[tuple(chest.nodules.T)] = True
        pieces = ndimage.label(mask, np.ones((3, 3, 3)))[0][tuple(chest.nodules.T)]
        balls = [_ball(chest.nodules[pieces == piece] * chest.spacing_mm) for piece in np.unique(pieces)]
        balls += [np.append(mark * chest.spacing_mm, MARK_RADIUS_MM) for mark in chest.other_marks]
        return cls(chest.hu, chest.spacing_mm, np.reshape(balls, (-1, 4)), chest)

    @property
    def scan(self) -> Scan:
        return Scan(self.hu, Grid(self.hu.shape, np.zeros(3), PATIENT_AXES * self.spacing_mm[:, None]))

    @property
    def extent_mm(self) -> np.ndarray:
        return (np.array(self.hu.shape) - 1) * self.spacing_mm

    @property
    def lungs(self) -> Lungs | None:
        """Only chests have them, since all of a crop is searched."""
        return self.chest.lungs if self.chest else None

    @cached_property
    def sources(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each level, the voxels that patches are interpolated from, and their spacing.

        They are as sharp as makes a patch look like one that the search cuts.
        """
        hu = self.hu.clip(*HU_RANGE)
        blur = np.sqrt(np.maximum(VOXELS_MM[0] ** 2 - self.spacing_mm**2, 0) / 6) / self.spacing_mm
        sources = [(ndimage.gaussian_filter(hu, blur, output=np.float32, radius=1).astype(np.float16), self.spacing_mm)]
        for voxel_mm in VOXELS_MM[1:]:
            steps = np.maximum(voxel_mm / 2 / self.spacing_mm, 1)
            shape = tuple(((np.array(hu.shape) - 1) // steps + 1).astype(int).tolist())
            sources.append((resample_block(hu, np.zeros(3), steps, shape).astype(np.float16), self.spacing_mm * steps))
        return sources

    def levels(self) -> list[Scan]:
        """Gives it as the search sees it."""
        levels = [resampled(self.scan, cubic_grid(self.scan.grid, VOXELS_MM[0]))]
        for _ in VOXELS_MM[1:]:
            levels.append(Scan(halved(levels[-1].hu), halved_grid(levels[-1].grid)))
        return levels

    def is_marked(self, points_mm: np.ndarray, level: int) -> np.ndarray:
        """Tells which points (n, 3) are on or beside something marked, as near as a level can tell."""
        distances_mm = np.linalg.norm(points_mm[:, None] - self.marked[:, :3], axis=-1)
        # A coarse level must not take a speck for a mass.
        visible = self.marked[:, 3] >= DIAMETERS_MM[level][0] / 4
        return ((distances_mm <= self.marked[:, 3] + 2 * VOXELS_MM[level]) & visible).any(1)


@dataclass(frozen=True, eq=False)
class Inset:
    """Voxels that replace some of a level's source."""

    start: np.ndarray
    hu: np.ndarray


@dataclass(frozen=True, eq=False)
class Example:
    """A nodule, or with a diameter of 0 a place without one."""

    image: Image
    level: int
    centre_mm: np.ndarray
    diameter_mm: float = 0.0
    target: float = 0.0
    weight: float = 1.0
    inset: Inset | None = None
    is_elsewhere: bool = False
    """Whether it lies too far from the lungs to be searched, unless their mask is wrong."""


def real_nodules(crop: Crop, image: Image) -> list[Example]:
    """Gives a crop's nodule at each level that must find it. One that few readers marked counts less."""
    centre_mm, readers = np.argwhere(crop.mask).mean(0) * crop.spacing_mm, min(crop.readers, 4) - 1
    weight = READER_WEIGHTS[readers] * (SUBSOLID_WEIGHT if crop.texture < 4 else 1)
    return [
        Example(image, level, centre_mm, crop.diameter_mm, READER_TARGETS[readers], weight)
        for level, (low, high) in enumerate(DIAMETERS_MM)
        if low <= crop.diameter_mm <= high
    ]


def pasted_nodule(image: Image, level: int, crops: list[Crop], rng: np.random.Generator) -> Example:
    """Puts one of the real nodules into a chest, enlarged if the level needs that. There it has new neighbours."""
    low, high = DIAMETERS_MM[level]
    for _ in range(TRIES):
        crop = crops[rng.integers(len(crops))]
        diameter_mm = float(np.clip(crop.diameter_mm * rng.uniform(0.9, 1.3), low * rng.uniform(1, 1.6), high))
        block, start = _block(image, level, diameter_mm, rng)
        steps = block.spacing_mm / crop.spacing_mm * crop.diameter_mm / diameter_mm
        origin = np.argwhere(crop.mask).mean(0) - block.centre * steps
        # The readers' outline lies just outside their mask.
        inside = ndimage.binary_dilation(crop.reader_bits > 0, np.ones((1, 3, 3)))
        share = ndimage.affine_transform(inside.astype(np.float32), steps, origin, block.hu.shape, order=1)
        share = (1.6 * ndimage.gaussian_filter(share, 0.6 * VOXELS_MM[level] / block.spacing_mm)).clip(0, 1)
        nodule = resample_block(crop.hu.clip(*HU_RANGE), origin, steps, block.hu.shape)
        hu = block.hu + share * (np.maximum(nodule, block.hu - 60) - block.hu) * (block.hu < -100)
        if _shows(hu, block, share > 0.9):
            break
    centre_mm = (start + block.centre) * block.spacing_mm
    return Example(image, level, centre_mm, diameter_mm, 1.0, inset=Inset(start, hu.astype(np.float16)))


def generated_lesion(image: Image, level: int, shapes: list[np.ndarray], rng: np.random.Generator) -> Example:
    """Generates a mass or ground glass in a chest."""
    low, high = DIAMETERS_MM[level]
    kind = LesionKind(rng.choice(list(LesionKind), p=KIND_ODDS[level]))
    # A central tumour, with the lung that collapses behind it, is no ball: it lies along the mediastinum.
    central = kind is LesionKind.MASS and rng.random() < CENTRAL_SHARES[level]
    while True:
        diameter_mm = float(np.exp(rng.uniform(np.log(max(low, 5.5)), np.log(high)))) * (1.2 if central else 1)
        block, start = _block(image, level, diameter_mm, rng, central)
        hu, mask = add_lesion(block, kind, diameter_mm, shapes, rng, 0.4 if central else 0.17)
        made_mm = float(np.cbrt(mask.sum() * block.spacing_mm.prod() * 6 / np.pi))
        if made_mm > (0.6 if central else 0.75) * diameter_mm and _shows(hu, block, mask):
            centre_mm = (start + np.argwhere(mask).mean(0)) * block.spacing_mm
            return Example(image, level, centre_mm, made_mm, 1.0, inset=Inset(start, hu.astype(np.float16)))


def _shows(hu: np.ndarray, before: Block, mask: np.ndarray) -> bool:
    """A lesion that is too faint, or mostly hidden in the wall, would teach that empty places are nodules."""
    return bool(mask.any() and np.quantile((hu - before.hu)[mask], 0.35) >= MIN_CONTRAST_HU)


def _block(
    image: Image, level: int, diameter_mm: float, rng: np.random.Generator, central: bool = False
) -> tuple[Block, np.ndarray]:
    """Chooses a place for a lesion in a level's source. Returns the block round it, and the block's first index."""
    chest, (source, spacing_mm) = image.chest, image.sources[level]
    assert chest
    centre = (choose_place(chest, diameter_mm, rng, central) * chest.spacing_mm / spacing_mm).clip(
        0, np.subtract(source.shape, 1)
    )
    reach = (0.85 * diameter_mm + 4) / spacing_mm
    start = np.maximum(centre - reach, 0).astype(int)
    hu = source[tuple(map(slice, start, np.ceil(centre + reach).astype(int) + 1))].astype(np.float32)
    steps = spacing_mm / chest.spacing_mm / chest.coarse_steps
    depth_mm = resample_block(chest.lung_depth_mm, start * steps, steps, hu.shape)
    return Block(hu, spacing_mm, depth_mm, centre - start, np.zeros(hu.shape, bool)), start


def _ball(points_mm: np.ndarray) -> np.ndarray:
    centre_mm = points_mm.mean(0)
    return np.append(centre_mm, np.linalg.norm(points_mm - centre_mm, axis=1).max() + 0.5)
