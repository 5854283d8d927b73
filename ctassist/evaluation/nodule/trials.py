"""Clicking held-out nodules through `segment_nodule`, as a user would."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import Crop
from ctassist.errors import InputError
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.baseline import grow_region
from ctassist.metrics import dice
from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
from ctassist.scan.grid import Point, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.training.nodule.corrections import worst_error
from ctassist.training.nodule.samples import drawn_diameter

SMALL_MM = 8.0
CORRECTIONS = 2


@dataclass(frozen=True)
class ClickTrial:
    """A refusal counts as an empty mask."""

    crop: Crop
    nodule: Nodule | None
    mask: np.ndarray
    grown: np.ndarray
    corrected: tuple[float, ...]
    dice_from_diameter: float
    click_agreement: float
    dice_from_beside: float | None
    """For nodules under SMALL_MM."""
    elsewhere: dict[str, Nodule | None]

    @property
    def dice(self) -> float:
        return dice(self.mask, self.crop.mask)

    @property
    def volume_error(self) -> float:
        return float(self.mask.sum() / self.crop.mask.sum() - 1)

    def against_other_readers(self, mask: np.ndarray | None) -> float:
        """Mean Dice with the consensus of all readers but one, of `mask` or else of that one reader."""
        readers = self.crop.reader_masks
        others = 2 * (readers.sum(0) - readers) >= len(readers) - 1
        return float(np.mean([dice(r if mask is None else mask, o) for r, o in zip(readers, others, strict=True)]))


def mask_in(crop: Crop, nodule: Nodule | None) -> np.ndarray:
    return nodule.mask.to_array(crop.hu.shape) if nodule else np.zeros_like(crop.mask)


def dice_of(nodule: Nodule, truth: Mask) -> float:
    return 2 * nodule.mask.shared_with(truth) / (nodule.mask.count + truth.count)


def click_at(scan: Scan, index: np.ndarray, weights: Path | None, force: bool = False) -> Nodule | None:
    try:
        return segment_nodule(scan, as_point(scan.grid.to_ras(index)), force=force, weights=weights)
    except InputError:
        return None


def drag_across(scan: Scan, truth: Mask, weights: Path | None, seed: int) -> Nodule | None:
    """Asks with the truth's longest axial diameter, as a slightly unsteady hand would draw it."""
    ends = drawn_diameter(truth.voxels, np.random.default_rng([seed, truth.count])) + truth.start
    ends_mm = scan.grid.to_ras(ends.clip(0, np.subtract(scan.grid.shape, 1)))
    try:
        return segment_nodule(scan, diameter=ends_mm.tolist(), weights=weights)
    except InputError:
        return None


def corrected_dice(crop: Crop, first: Nodule | None, weights: Path | None) -> tuple[float, ...]:
    """After each correction, made on the largest error. None is taken back, even if it does harm."""
    scan, scores = crop.scan, []
    mask = mask_in(crop, first)
    points: dict[bool, list[Point]] = {True: [], False: []}
    for _ in range(CORRECTIONS):
        error = worst_error(mask, crop.mask, crop.spacing_mm)
        if first and error:
            points[error[1]].append(as_point(scan.grid.to_ras(error[0])))
            with contextlib.suppress(InputError):
                nodule = segment_nodule(
                    scan, first.click_mm, include=points[True], exclude=points[False], weights=weights
                )
                mask = nodule.mask.to_array(crop.hu.shape)
        scores.append(dice(mask, crop.mask))
    return tuple(scores)


def run_trial(crop: Crop, weights: Path | None, seed: int) -> ClickTrial:
    scan = crop.scan
    click = clicks.inside(crop, seed)
    nodule = click_at(scan, click, weights)
    again = click_at(scan, clicks.another_inside(crop, seed), weights)
    beside = clicks.beside(crop, seed) if crop.diameter_mm < SMALL_MM else None
    return ClickTrial(
        crop=crop,
        nodule=nodule,
        mask=mask_in(crop, nodule),
        grown=grow_region(crop.hu, crop.spacing_mm, click),
        corrected=corrected_dice(crop, nodule, weights),
        dice_from_diameter=dice(mask_in(crop, drag_across(scan, Mask.of(crop.mask), weights, seed)), crop.mask),
        click_agreement=dice(mask_in(crop, nodule), mask_in(crop, again)),
        dice_from_beside=None if beside is None else dice(mask_in(crop, click_at(scan, beside, weights)), crop.mask),
        elsewhere={tissue: click_at(scan, index, weights) for tissue, index in clicks.elsewhere(crop, seed).items()},
    )
