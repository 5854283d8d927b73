"""Batches for the finder's two networks.

Most nodules come from short crops, and most places without one from whole chests. So that the networks cannot tell
them apart by that, a place in a chest is cut off as a crop is, and nodules are also put into the chests.
"""

from collections.abc import Sequence

import numpy as np

from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import Crop
from ctassist.nodule.detection.levels import CELL_MARGIN, CELL_VOXELS, PATCH_SHAPE, VOXELS_MM
from ctassist.training.finder.examples import (
    DIAMETERS_MM,
    Example,
    Image,
    generated_lesion,
    pasted_nodule,
    real_nodules,
)
from ctassist.training.finder.patches import cut_patch, random_steps, vary_scanner
from ctassist.training.nodule.lesions import shape_models

LEVEL_ODDS = (0.5, 0.2, 0.14, 0.16)
NODULE_ODDS = ((0.8, 0.13, 0.07), (0.5, 0.25, 0.25), (0.2, 0.25, 0.55), (0.0, 0.1, 0.9))
"""For each level: real, pasted and generated."""
CROP_SHARES = (0.4, 0.2, 0.0, 0.0)
"""For each level, how many of the places without a nodule come from crops."""
ELSEWHERE_SHARES = (0.0, 0.05, 0.12, 0.12)
"""And how many from the head, the neck and the abdomen."""
LESIONS_PER_LEVEL = 1000
SCAN_END_SHARE = 0.1
CELLS = (2, 4, 4)
PROPOSER_SHAPE = tuple(cells * CELL_VOXELS + 2 * CELL_MARGIN for cells in CELLS)
CELL_CENTRES = (np.indices(CELLS).reshape(3, -1).T - (np.array(CELLS) - 1) / 2) * CELL_VOXELS
# Every point is this near the centre of some cell.
CELL_REACH = 3.5


class Pool:
    """Examples to draw from, by their weights."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self._totals = np.cumsum([example.weight for example in examples])

    def __bool__(self) -> bool:
        return bool(self.examples)

    def draw(self, rng: np.random.Generator) -> Example:
        return self.examples[int(np.searchsorted(self._totals, rng.uniform(0, self._totals[-1])))]


class FinderSampler:
    def __init__(self, crops: list[Crop], chests: list[Chest], lesions_per_level: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        crop_images, chest_images = [Image.of_crop(crop) for crop in crops], [Image.of_chest(each) for each in chests]
        self.images = crop_images + chest_images
        real = [nodule for crop, image in zip(crops, crop_images, strict=True) for nodule in real_nodules(crop, image)]
        shapes, most_readers = shape_models(crops), min(3, max(crop.readers for crop in crops))
        agreed = sorted((crop for crop in crops if crop.readers >= most_readers), key=lambda crop: -crop.diameter_mm)
        self._nodules: list[list[Pool]] = []
        for level, (low, high) in enumerate(DIAMETERS_MM):
            fitting = [crop for crop in agreed if low / 2.2 <= crop.diameter_mm <= high] or agreed[:1]
            pasted, generated = [], []
            for index in range(lesions_per_level if chests else 0):
                image = chest_images[index % len(chest_images)]
                pasted.append(pasted_nodule(image, level, fitting, rng))
                generated.append(generated_lesion(image, level, shapes, rng))
            own = [nodule for nodule in real if nodule.level == level]
            self._nodules.append([Pool(own), Pool(pasted), Pool(generated)])
        self._empty: list[list[Pool]] = []
        # Crops are too small to show the coarse levels what is no mass.
        odds = np.array(LEVEL_ODDS) * [bool(chests or share) for share in CROP_SHARES]
        self._level_odds = odds / odds.sum()

    def use_empty_places(self, places: Sequence[Example]) -> None:
        """Sets the places without a nodule that batches draw from."""
        self._empty = []
        for level in range(len(VOXELS_MM)):
            own = [place for place in places if place.level == level]
            in_crops = [one for one in own if not one.image.chest]
            in_chests = [one for one in own if one.image.chest and not one.is_elsewhere]
            self._empty.append([Pool(in_crops), Pool(in_chests), Pool([one for one in own if one.is_elsewhere])])

    def proposer_batch(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Gives patches, their levels, and for each cell its target (-1 if unknown) and the offset to the nodule."""
        rows = []
        for index in range(size):
            example = self._draw(index % 2 == 0, rng)
            shift = rng.uniform(-1, 1, 3) * (CELL_CENTRES[-1] + CELL_VOXELS / 2)
            patch, steps_mm, limits_mm = self._patch(example, shift, PROPOSER_SHAPE, rng)
            offsets = shift - CELL_CENTRES
            points_mm = example.centre_mm - offsets @ steps_mm
            is_beyond = ((points_mm < limits_mm[0]) | (points_mm > limits_mm[1])).any(1)
            target = np.where(is_beyond | example.image.is_marked(points_mm, example.level), -1.0, 0.0)
            if example.target:
                distances = np.linalg.norm(offsets, axis=1)
                target[distances < 0.6 * example.diameter_mm / VOXELS_MM[example.level] + CELL_REACH] = -1
                target[distances <= CELL_REACH] = example.target
            rows.append((patch[None], example.level, np.float32(target), np.float32(offsets.T)))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def classifier_batch(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Gives patches, their levels, and the five numbers that the classifier should answer."""
        rows = []
        for index in range(size):
            example = self._draw(index % 5 < 2, rng)
            shift = rng.normal(0, 0.9, 3).clip(-2.5, 2.5)
            patch, steps_mm, _ = self._patch(example, shift, PATCH_SHAPE, rng)
            diameter = max(example.diameter_mm / np.cbrt(abs(np.linalg.det(steps_mm))), 1)
            rows.append((patch[None], example.level, np.array([example.target, *shift, np.log(diameter)], "f4")))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def _draw(self, is_nodule: bool, rng: np.random.Generator) -> Example:
        level = int(rng.choice(len(LEVEL_ODDS), p=self._level_odds))
        if is_nodule:
            return _from_pools(self._nodules[level], NODULE_ODDS[level], rng)
        crops, elsewhere = CROP_SHARES[level], ELSEWHERE_SHARES[level]
        return _from_pools(self._empty[level], (crops, 1 - crops - elsewhere, elsewhere), rng)

    def _patch(
        self, example: Example, shift: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gives a patch with the example `shift` voxels from its middle, its axes, and where its image ends."""
        steps_mm, limits_mm = random_steps(example.level, rng), self._limits_mm(example, rng)
        patch = cut_patch(example, example.centre_mm - shift @ steps_mm, steps_mm, shape, limits_mm)
        return vary_scanner(patch, example.level, rng), steps_mm, limits_mm

    def _limits_mm(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        limits_mm = np.array([np.zeros(3), example.image.extent_mm])
        real = self._nodules[example.level][0]
        # As many places without a nodule are cut short as there are nodules that come so.
        share = NODULE_ODDS[example.level][0] - CROP_SHARES[example.level]
        if (
            real
            and example.image.chest
            and not example.target
            and rng.random() < share / (1 - CROP_SHARES[example.level])
        ):
            like = real.draw(rng)
            limits_mm = example.centre_mm - like.centre_mm + np.array([np.zeros(3), like.image.extent_mm])
        # A scan, or its field of view, may end just beside a nodule.
        ends_mm = example.centre_mm + rng.uniform((1, 3, 3), (7, 10, 10)) * VOXELS_MM[example.level]
        limits_mm[1] = np.where(rng.random(3) < SCAN_END_SHARE, np.minimum(limits_mm[1], ends_mm), limits_mm[1])
        return limits_mm


def _from_pools(pools: Sequence[Pool], odds: Sequence[float], rng: np.random.Generator) -> Example:
    shares = np.where([bool(pool) for pool in pools], np.add(odds, 1e-9), 0)
    return pools[rng.choice(len(pools), p=shares / shares.sum())].draw(rng)
