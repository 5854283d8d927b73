"""A contoured patient, and how the contours agree with the expert's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.heads import Head
from ctassist.optic import OpticContours
from ctassist.optic.structures import LEFT_EYE, PATHWAY, RIGHT_EYE, Structure
from ctassist.scan import Grid, Mask
from ctassist.scan.agreement import Agreement, agreement


@dataclass(frozen=True)
class PathwayScore(Agreement):
    too_high_mm: float


Scores = dict[Structure, PathwayScore]


@dataclass(frozen=True)
class ContouredHead:
    head: Head
    weights: Path
    found: OpticContours
    scores: Scores


def score(found: Mask, truth: Mask, grid: Grid) -> PathwayScore:
    too_high_mm = np.inf
    if found.count:
        too_high_mm = (found.indices.mean(0) - truth.indices.mean(0)) @ grid.steps_mm[:, 2]
    return PathwayScore(**asdict(agreement(found, truth, grid)), too_high_mm=too_high_mm)


def score_labels(labels: np.ndarray, head: Head) -> Scores:
    """Scores the pathway in a label map on the head's own grid."""
    contoured = [structure for structure in PATHWAY if head.mask(structure).count]
    return {each: score(Mask.of(labels == each.label), head.mask(each), head.scan.grid) for each in contoured}


def is_one_piece(found: OpticContours) -> bool:
    """Tells whether the pathway and both globes form one body of voxels that share faces."""
    masks = [found[structure.name].mask for structure in (*PATHWAY, LEFT_EYE, RIGHT_EYE)]
    return all(mask.count for mask in masks) and ndimage.label(Mask.union(masks).voxels)[1] == 1


def means(scores: Sequence[Scores], figure: str, style: str, structures: Sequence[Structure] = PATHWAY) -> str:
    """Returns one figure's mean over the patients, for each structure, with slashes between them."""
    cells = []
    for structure in structures:
        values = [getattr(each[structure], figure) for each in scores if structure in each]
        cells.append(format(np.mean(values), style) if values else "-")
    return " / ".join(cells)
