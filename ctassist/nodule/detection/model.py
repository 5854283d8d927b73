"""The finder's two networks, loaded once and run on one level's voxels."""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit

from ctassist.inference import SHIPPED, Runner, cached_model, load_weights
from ctassist.nodule.detection.levels import CELL_MARGIN, CELL_VOXELS, PATCH_SHAPE, cut
from ctassist.scan import Box

JOB = "nodule-finder"
PROPOSED_CELLS = "ctassist.nodule.detection.pipelines:ProposedCells"
CLASSIFIED_PATCHES = "ctassist.nodule.detection.pipelines:ClassifiedPatches"
TILE_CELLS = 32
PATCH_BATCH = 16
MIRRORINGS = ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))
"""Each is a step along z, y and x. The first changes nothing."""


class FinderModel:
    def __init__(self, path: Path) -> None:
        weights = load_weights(path, JOB)
        self.name = weights.name
        self._proposer = Runner(PROPOSED_CELLS, weights, in_parts=True)
        self._classifier = Runner(CLASSIFIED_PATCHES, weights, in_parts=True)

    def propose(self, hu: np.ndarray, box: Box, level: int, least: float) -> tuple[np.ndarray, np.ndarray]:
        """Gives the fractional indices (n, 3) and the scores of the places in `box` that score at least `least`."""
        tiles = list(product(*map(_tiles, box)))
        blocks = []
        for tile in tiles:
            start, cells = np.transpose(tile)
            blocks.append([cut(hu, start - CELL_MARGIN, tuple(cells * CELL_VOXELS + 2 * CELL_MARGIN))[None, None]])
        places, scores = [], []
        for tile, (output,) in zip(tiles, self._proposer.run_each(blocks), strict=True):
            score, offsets = expit(output[0, level, 0]), output[0, level, 1:]
            chosen = score >= least
            centres = np.transpose(tile)[0] + np.argwhere(chosen) * CELL_VOXELS + (CELL_VOXELS - 1) / 2
            places.append(_inside(centres + offsets[:, chosen].T, hu))
            scores.append(score[chosen])
        return np.concatenate(places), np.concatenate(scores)

    def classify(
        self, hu: np.ndarray, places: np.ndarray, level: int, views: int = 1
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gives each place's centre, score and diameter in voxels, averaged over `views` mirrorings."""
        if not len(places):
            return places, np.empty(0), np.empty(0)
        middle = (np.array(PATCH_SHAPE) - 1) / 2
        starts = np.rint(places - middle).astype(int)
        patches = np.stack([cut(hu, start, PATCH_SHAPE) for start in starts])[:, None]
        mirrored = np.concatenate([patches[..., ::z, ::y, ::x] for z, y, x in MIRRORINGS[:views]])
        output = self._classifier.map(mirrored, batch=PATCH_BATCH)[0][:, level].reshape(views, len(places), -1)
        offsets = (output[..., 1:4] * np.array(MIRRORINGS[:views])[:, None]).mean(0)
        logits, log_diameters = output[..., 0].mean(0), output[..., 4].mean(0)
        return _inside(starts + middle + offsets, hu), expit(logits), np.exp(log_diameters)


def _tiles(span: slice) -> list[tuple[int, int]]:
    """Divides a span into about equal parts, each as its first voxel and its number of cells."""
    cells = np.arange(span.start, span.stop, CELL_VOXELS)
    return [(int(part[0]), len(part)) for part in np.array_split(cells, -(-len(cells) // TILE_CELLS))]


def _inside(places: np.ndarray, hu: np.ndarray) -> np.ndarray:
    return places.clip(0, np.array(hu.shape) - 1)


def load_finder(weights: Path | None = None) -> FinderModel:
    """Loads the shipped finder, or the one in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / f"{JOB}.safetensors"
    return cached_model(FinderModel, path, files=[path])


def finder_name(weights: Path | None) -> str:
    return load_finder(weights).name
