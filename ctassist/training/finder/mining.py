"""Choosing the places without a nodule: at first any tissue, and then those that the networks take for one."""

from collections.abc import Sequence

import numpy as np

from ctassist.nodule.detection.levels import VOXELS_MM
from ctassist.nodule.detection.model import FinderModel
from ctassist.nodule.detection.slab import REACHES_MM, proposals
from ctassist.scan import PATIENT_AXES
from ctassist.training.finder.examples import Example, Image
from ctassist.training.finder.samples import CROP_SHARES

RANDOM_PER_CHEST, RANDOM_PER_CROP = 4000, 6
MINED_PER_CHEST, MINED_PER_CROP = 1200, 8
MIN_MINED_SCORE = 0.003
EASY_WEIGHT = 0.03
# Beyond a crop's end a vessel seems to stop, or a nodule may lie that the crop does not mark.
CROP_END_MM = 2.0


def random_places(images: Sequence[Image], rng: np.random.Generator) -> list[Example]:
    places = []
    for image in images:
        for level in _levels(image):
            points_mm = rng.uniform(0, image.extent_mm, (RANDOM_PER_CHEST * 10 if image.chest else RANDOM_PER_CROP, 3))
            if image.lungs:
                near = image.lungs.distance_at(points_mm @ PATIENT_AXES) <= REACHES_MM[level]
                points_mm = points_mm[near][:RANDOM_PER_CHEST]
            places += [Example(image, level, point) for point in points_mm[_is_empty(image, points_mm, level)]]
    return places


def hard_places(images: Sequence[Image], model: FinderModel, classified: bool) -> list[Example]:
    """Gives the proposer's mistakes. With `classified`, those that also fool the classifier weigh more."""
    places = []
    for image in images:
        voxels = image.levels()
        for level in _levels(image):
            scan = voxels[level]
            box = image.lungs.box_in(scan.grid, REACHES_MM[level]) if image.lungs else None
            found = proposals(model, scan, box or scan.grid.box, level, image.lungs, MIN_MINED_SCORE)
            points_mm = scan.grid.to_ras(found) @ PATIENT_AXES.T
            kept = np.flatnonzero(_is_empty(image, points_mm, level))[
                : MINED_PER_CHEST if image.chest else MINED_PER_CROP
            ]
            if classified:
                weights = EASY_WEIGHT + np.sqrt(model.classify(scan.hu, found[kept], level)[1]).clip(0, 0.8)
            else:
                weights = 1 / np.sqrt(np.arange(len(kept)) + (30 if image.chest else 1))
            places += [Example(image, level, points_mm[i], weight=w) for i, w in zip(kept, weights, strict=True)]
    return places


def _levels(image: Image) -> list[int]:
    return [level for level in range(len(VOXELS_MM)) if image.chest or CROP_SHARES[level]]


def _is_empty(image: Image, points_mm: np.ndarray, level: int) -> np.ndarray:
    inside = (points_mm >= CROP_END_MM) & (points_mm <= image.extent_mm - CROP_END_MM)
    return (inside.all(1) | bool(image.chest)) & ~image.is_marked(points_mm, level)
