"""Clicking held-out nodules through `segment_nodule`, as a user would."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctassist.errors import NoNoduleError
from ctassist.nodule.segment import Nodule, segment_nodule
from ctassist.scan.grid import as_point
from ctassist.scan.scan import Scan
from ctassist.training.metrics import dice
from ctassist.training.nodule import clicks
from ctassist.training.nodule.baseline import grow_region
from ctassist.training.nodule.crops import Crop

SMALL_MM = 8.0


@dataclass(frozen=True)
class Trial:
    """A refusal counts as an empty mask."""

    crop: Crop
    nodule: Nodule | None
    mask: np.ndarray
    grown: np.ndarray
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


def click_at(scan: Scan, index: np.ndarray, weights: Path | None) -> Nodule | None:
    try:
        return segment_nodule(scan, as_point(scan.grid.to_ras(index)), weights=weights)
    except NoNoduleError:
        return None


def run_trial(crop: Crop, weights: Path | None, seed: int) -> Trial:
    scan = crop.scan

    def mask_of(nodule: Nodule | None) -> np.ndarray:
        return nodule.mask.to_array(crop.hu.shape) if nodule else np.zeros_like(crop.mask)

    click = clicks.inside(crop, seed)
    nodule = click_at(scan, click, weights)
    again = click_at(scan, clicks.another_inside(crop, seed), weights)
    beside = clicks.beside(crop, seed) if crop.diameter_mm < SMALL_MM else None
    return Trial(
        crop=crop,
        nodule=nodule,
        mask=mask_of(nodule),
        grown=grow_region(crop.hu, crop.spacing_mm, click),
        click_agreement=dice(mask_of(nodule), mask_of(again)),
        dice_from_beside=None if beside is None else dice(mask_of(click_at(scan, beside, weights)), crop.mask),
        elsewhere={tissue: click_at(scan, index, weights) for tissue, index in clicks.elsewhere(crop, seed).items()},
    )
