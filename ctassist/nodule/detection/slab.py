"""Searching some slices of one level. This runs in the worker."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ctassist.nodule.detection.candidate import Candidate
from ctassist.nodule.detection.levels import VOXELS_MM, aerated, halved, resampled
from ctassist.nodule.detection.model import MIRRORINGS, FinderModel, load_finder
from ctassist.nodule.lungs import Lungs
from ctassist.scan import Box, Grid, Scan

REACHES_MM = (7.0, 12.0, 22.0, 40.0)
"""For each level, how far from aerated lung a nodule's centre may lie."""
MIN_PROPOSAL_SCORE = 0.05
SAME_PLACE_VOXELS = 3.0
# These bound the time that noise or scarring takes.
MAX_PROPOSALS, MAX_SECOND_LOOKS = 600, 100
# A slab with this many good candidates is full of lesions, and gets this many times as many looks.
CROWD, CROWD_SCORE, CROWD_LOOKS = 40, 0.7, 8
MIN_SECOND_LOOK_SCORE = 0.2


@dataclass(frozen=True, eq=False)
class Slab:
    level: int
    source: Scan
    """What its voxels are resampled from."""
    grid: Grid
    """Its own slices, and those on both sides that the networks see."""
    own: slice


def search_slab(slab: Slab, lungs: Lungs, weights: Path | None) -> tuple[list[Candidate], np.ndarray]:
    """Returns a slab's candidates, however weak, and its own slices at the next level."""
    model, image = load_finder(weights), resampled(slab.source, slab.grid)
    next_level = halved(image.hu[slab.own])
    image = aerated(image, lungs.background)
    box = lungs.box_in(slab.grid.crop((slab.own, *slab.grid.box[1:])), REACHES_MM[slab.level])
    if box is None:
        return [], next_level
    slices = slice(slab.own.start + box[0].start, slab.own.start + box[0].stop)
    proposed = proposals(model, image, (slices, *box[1:]), slab.level, lungs)
    places, scores, diameters = _classified(model, image, proposed, slab.level, 1)
    if (scores >= CROWD_SCORE).sum() >= CROWD:
        places, scores, diameters = _classified(model, image, proposed, slab.level, CROWD_LOOKS)
    found = zip(image.grid.to_ras(places), scores.tolist(), (diameters * VOXELS_MM[slab.level]).tolist(), strict=True)
    return [Candidate(*each) for each in found], next_level


def _classified(
    model: FinderModel, image: Scan, places: np.ndarray, level: int, looks: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A quick look drops most vessels. What is left is centred, and looked at from all sides."""
    places, scores, _ = model.classify(image.hu, places[: looks * MAX_PROPOSALS], level)
    likely = scores >= MIN_SECOND_LOOK_SCORE
    places = strongest(places[likely], scores[likely])[: looks * MAX_SECOND_LOOKS]
    return model.classify(image.hu, places, level, len(MIRRORINGS))


def proposals(
    model: FinderModel, image: Scan, box: Box, level: int, lungs: Lungs | None, least: float = MIN_PROPOSAL_SCORE
) -> np.ndarray:
    """Returns the places (n, 3) in a level's voxels that are worth classifying, best first."""
    places, scores = model.propose(image.hu, box, level, least)
    if lungs:
        near = lungs.distance_at(image.grid.to_ras(places)) <= REACHES_MM[level]
        places, scores = places[near], scores[near]
    return strongest(places, scores)


def strongest(places: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Sorts places, best first, and keeps only the best of those that lie together."""
    places = places[np.argsort(-scores, kind="stable")]
    kept = np.ones(len(places), bool)
    for better, worse in sorted(KDTree(places).query_pairs(SAME_PLACE_VOXELS)):
        if kept[better]:
            kept[worse] = False
    return places[kept]
