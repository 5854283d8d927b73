"""A picture of the finder's worst mistakes: the nodules that scored least, and the best false candidates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.evaluation.finder.cases import MarkedScan
from ctassist.evaluation.finder.trials import SearchTrial
from ctassist.io.picture import TILE, caption, plane_tile, write_picture

COLUMNS = 6
WIDTH_MM = 40.0
LUNG_WINDOW_HU = (-1350.0, 150.0)


def write_gallery(
    path: Path,
    crops: Sequence[MarkedScan],
    in_crops: Sequence[SearchTrial],
    chests: Sequence[MarkedScan],
    in_chests: Sequence[SearchTrial],
) -> None:
    nodules, false = [], []
    for case, trial in zip(crops, in_crops, strict=True):
        nodules += [(score, case, nodule.centre_mm) for nodule, score in trial.scores.items()]
    for case, trial in zip(chests, in_chests, strict=True):
        false += [(candidate.score, case, candidate.centre_mm) for candidate in trial.unmarked]
    nodules.sort(key=lambda each: each[0])
    false.sort(key=lambda each: -each[0])
    rows = [_row(kind, cells[:COLUMNS]) for kind, cells in (("Nodule", nodules), ("Not marked", false)) if cells]
    legend = caption(["Each is in the middle of its picture. LIDC-IDRI (CC BY 3.0)."], COLUMNS * TILE)
    write_picture(path, np.vstack([*rows, legend]))


def _row(kind: str, cells: Sequence[tuple[float, MarkedScan, np.ndarray]]) -> np.ndarray:
    pictures = []
    for score, case, centre_mm in cells:
        picture = plane_tile(case.scan, "axial", centre_mm, WIDTH_MM, LUNG_WINDOW_HU, ())
        pictures.append(np.vstack([caption([f"{kind}: score {score:.2f}", case.id[-30:]], TILE), picture]))
    return np.hstack(pictures + [np.zeros_like(pictures[0])] * (COLUMNS - len(pictures)))
