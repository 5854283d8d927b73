"""The part of the nodule job that needs the network: from a click to a mask and its doubts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.errors import ClickError, NoNoduleError
from ctassist.inference.device import describe_device
from ctassist.nodule.segmentation.correction import Click, ProbabilityMap
from ctassist.nodule.segmentation.inputs import CHANNELS, WINDOW_SIZES
from ctassist.nodule.segmentation.model import load_model
from ctassist.nodule.segmentation.region import REACHES_MM, Outline, Region
from ctassist.nodule.segmentation.search import Lesion, Search, TooNarrowError
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation

SURE_PRESENCE = 0.985
SURE_OUTLINE = 0.85
MASS_MM = 30.0
TINY_MM = 3.0


def outline_nodule(
    region: Region, force: bool = False, weights: Path | None = None, clicks: Sequence[Click] = ()
) -> Outline:
    """`clicks` steer the network. That each clicked voxel obeys is left to `correction.corrected`."""
    model = load_model(weights)
    turn = Reorientation.towards(region.grid, _slices_first(region.grid))
    grid = turn.grid(region.grid)
    # Rounded, so that the network sees the very same numbers however the scan was stored.
    spacing_mm, click = grid.spacing_mm.round(4), grid.to_index(region.click_mm).round(3)
    search = Search(model, turn.array(region.hu), spacing_mm, click, REACHES_MM[0] if region.is_narrow else np.inf)
    finding = search.run()
    if not force and not (finding and finding.is_nodule):
        raise NoNoduleError("no_nodule")
    finding = finding or search.best_guess()
    if finding is None:
        raise ClickError("nothing_to_segment")
    is_nodule = finding.is_nodule
    if clicks:
        points = grid.to_index(region.grid.to_ras(np.array([c.voxel for c in clicks]) - region.start)).round(3)
        finding = search.correct(finding, np.column_stack([points, [1 if c.include else -1 for c in clicks]]))
    seen = finding.likelihood
    ends = region.grid.to_index(grid.to_ras(np.array([seen.start, np.add(seen.start, seen.values.shape) - 1])))
    start = np.rint(ends.min(0)).astype(int) + region.start
    likelihood = ProbabilityMap(turn.undo(seen.values), tuple(start.tolist()))
    return Outline(likelihood, _doubts(finding, is_nodule, grid), model.name)


def outline_within(region: Region, force: bool, weights: Path | None, clicks: Sequence[Click]) -> Outline | None:
    """None if the region is too narrow to tell."""
    try:
        return outline_nodule(region, force, weights, clicks)
    except TooNarrowError:
        return None


def warm_up() -> str:
    """Loads and runs the model, so that the first click is as fast as any. Names the device."""
    load_model().predict(np.zeros((1, CHANNELS, WINDOW_SIZES[0], WINDOW_SIZES[0]), np.float32))
    return describe_device()


def _slices_first(grid: Grid) -> np.ndarray:
    """The patient's axes, led by superior unless the scan has thick coronal or sagittal slices."""
    spacing_mm = Reorientation.towards(grid).grid(grid).spacing_mm
    thickest = int(spacing_mm.argmax()) if spacing_mm.max() > 1.5 * np.median(spacing_mm) else 0
    return PATIENT_AXES[[thickest, *(axis for axis in range(3) if axis != thickest)]]


def _doubts(finding: Lesion, is_nodule: bool, grid: Grid) -> tuple[str, ...]:
    mask = finding.mask
    at_edge = any(part.start == 0 or part.stop == n for part, n in zip(mask.box, grid.shape, strict=True))
    extent_mm = grid.spacing_mm * mask.voxels.shape
    applies = {
        "forced": not is_nodule,
        "may_be_normal": is_nodule and finding.presence < SURE_PRESENCE,
        "unsure_outline": finding.sureness < SURE_OUTLINE,
        "cut_off": at_edge or finding.overflows,
        "mass": extent_mm[1:].mean() > MASS_MM,
        "tiny": extent_mm[1:].max() < TINY_MM,
    }
    return tuple(doubt for doubt, found in applies.items() if found)
