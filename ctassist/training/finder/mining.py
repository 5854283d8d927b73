"""Choosing the places without a nodule: at first any tissue, and then those that the networks take for one."""

from collections.abc import Sequence

import numpy as np

from ctassist.nodule.detection.levels import VOXELS_MM
from ctassist.nodule.detection.model import FinderModel
from ctassist.nodule.detection.slab import REACHES_MM, proposals
from ctassist.scan import Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.training.finder.examples import Example, Image
from ctassist.training.finder.samples import CROP_SHARES, ELSEWHERE_SHARES

RANDOM_PER_CHEST, RANDOM_PER_CROP = 4000, 6
MINED_PER_CHEST, MINED_PER_CROP, MINED_ELSEWHERE = 800, 8, 60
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
            found = found[_is_empty(image, scan.grid.to_ras(found) @ PATIENT_AXES.T, level)]
            most = MINED_PER_CHEST if image.chest else MINED_PER_CROP
            places += _weighed(image, scan, level, found[:most], model if classified else None)
    return places


def places_elsewhere(images: Sequence[Image], model: FinderModel, classified: bool) -> list[Example]:
    """As `hard_places`, but beyond the search's reach. No lung nodule lies there, so the scans need no marks."""
    places = []
    for image in images:
        assert image.lungs
        for level, scan in enumerate(image.levels()):
            if ELSEWHERE_SHARES[level]:
                found = proposals(model, scan, scan.grid.box, level, None, MIN_MINED_SCORE)
                points_mm = scan.grid.to_ras(found)
                is_far = image.lungs.distance_at(points_mm) > REACHES_MM[level]
                found = found[is_far & ~image.is_marked(points_mm @ PATIENT_AXES.T, level)][:MINED_ELSEWHERE]
                places += _weighed(image, scan, level, found, model if classified else None, is_elsewhere=True)
    return places


def _weighed(
    image: Image, scan: Scan, level: int, found: np.ndarray, model: FinderModel | None, is_elsewhere: bool = False
) -> list[Example]:
    """Weighs places in a level's voxels by a model's score, or else by their order."""
    if model:
        weights = EASY_WEIGHT + np.sqrt(model.classify(scan.hu, found, level)[1]).clip(0, 0.8)
    else:
        weights = 1 / np.sqrt(np.arange(len(found)) + (30 if image.chest else 1))
    pairs = zip(scan.grid.to_ras(found) @ PATIENT_AXES.T, weights, strict=True)
    return [Example(image, level, point, weight=weight, is_elsewhere=is_elsewhere) for point, weight in pairs]


def _levels(image: Image) -> list[int]:
    return [level for level in range(len(VOXELS_MM)) if image.chest or CROP_SHARES[level]]


def _is_empty(image: Image, points_mm: np.ndarray, level: int) -> np.ndarray:
    inside = (points_mm >= CROP_END_MM) & (points_mm <= image.extent_mm - CROP_END_MM)
    return (inside.all(1) | bool(image.chest)) & ~image.is_marked(points_mm, level)
