"""The part of the nodule job that needs the network: from a click to a mask and its doubts."""

from pathlib import Path

import numpy as np

from ctassist.errors import InputError, NoNoduleError
from ctassist.nodule.inputs import CHANNELS, WINDOW_SIZES
from ctassist.nodule.model import load_model
from ctassist.nodule.region import Outline, Region
from ctassist.nodule.search import Finding, Search
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation
from ctassist.scan.mask import Mask

SURE_PRESENCE = 0.985
SURE_OUTLINE = 0.85
MASS_MM = 30.0
TINY_MM = 3.0


def outline_nodule(region: Region, force: bool = False, weights: Path | None = None) -> Outline:
    model = load_model(weights)
    turn = Reorientation.towards(region.grid, _slices_first(region.grid))
    grid = turn.grid(region.grid)
    # Rounded, so that the network sees the very same numbers however the scan was stored.
    spacing_mm, click = grid.spacing_mm.round(4), grid.to_index(region.click_mm).round(3)
    search = Search(model, turn.array(region.hu), spacing_mm, click)
    finding = search.run()
    if not force and not (finding and finding.is_nodule):
        raise NoNoduleError("no_nodule")
    finding = finding or search.best_guess()
    if finding is None:
        raise InputError("nothing_to_segment")
    mask = Mask.of(turn.undo(finding.mask.to_array(grid.shape)), region.start)
    return Outline(mask, _doubts(finding, grid), model.name)


def warm_up() -> str:
    """Loads and runs the shipped model, so that the first click is as fast as any. Names the device."""
    model = load_model()
    model.predict(np.zeros((1, CHANNELS, WINDOW_SIZES[0], WINDOW_SIZES[0]), np.float32))
    return model.device_name


def _slices_first(grid: Grid) -> np.ndarray:
    """The patient's axes, led by superior unless the scan has thick coronal or sagittal slices."""
    spacing_mm = Reorientation.towards(grid).grid(grid).spacing_mm
    thickest = int(spacing_mm.argmax()) if spacing_mm.max() > 1.5 * np.median(spacing_mm) else 0
    return PATIENT_AXES[[thickest, *(axis for axis in range(3) if axis != thickest)]]


def _doubts(finding: Finding, grid: Grid) -> tuple[str, ...]:
    mask = finding.mask
    at_edge = any(part.start == 0 or part.stop == n for part, n in zip(mask.box, grid.shape, strict=True))
    extent_mm = grid.spacing_mm * mask.voxels.shape
    applies = {
        "forced": not finding.is_nodule,
        "may_be_normal": finding.is_nodule and finding.presence < SURE_PRESENCE,
        "unsure_outline": finding.sureness < SURE_OUTLINE,
        "cut_off": at_edge or finding.overflows,
        "mass": extent_mm[1:].mean() > MASS_MM,
        "tiny": extent_mm[1:].max() < TINY_MM,
    }
    return tuple(doubt for doubt, found in applies.items() if found)
