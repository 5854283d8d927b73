"""The part of the nodule job that needs the network: from a click or a diameter to a mask and its doubts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.errors import NoNoduleError
from ctassist.inference.device import describe_device
from ctassist.nodule.segmentation.correction import Click, ProbabilityMap
from ctassist.nodule.segmentation.diameter import stretched_to_diameter
from ctassist.nodule.segmentation.doubts import Doubt
from ctassist.nodule.segmentation.inputs import CHANNELS, WINDOW_SIZES, Prompt
from ctassist.nodule.segmentation.lesion import Lesion
from ctassist.nodule.segmentation.model import load_model
from ctassist.nodule.segmentation.ranges import calibration_of, shipped_calibration
from ctassist.nodule.segmentation.region import REACHES_MM, ClickRegion, Outline
from ctassist.nodule.segmentation.settling import Attempt, Settling, TooNarrowError
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation

SURE_PRESENCE = 0.98


def outline_nodule(
    region: ClickRegion, force: bool = False, weights: Path | None = None, clicks: Sequence[Click] = ()
) -> Outline:
    """Outlines the lesion at a region's click or along its diameter.

    Raises `NoNoduleError` if the network sees none at a click, unless `force` is set. A diameter is never refused.
    `clicks` steer the network. That each clicked voxel obeys is left to `correction.corrected`.
    """
    model = load_model(weights)
    upright = Reorientation.towards(region.grid, _slices_first(region.grid))
    grid = upright.grid(region.grid)
    # Rounded, so that the network sees the very same numbers however the scan was stored.
    prompt = _prompt(region, clicks).moved(lambda points_mm: grid.to_index(points_mm).round(3))
    reach_mm = REACHES_MM[0] if region.is_narrow else np.inf
    search = Settling(model, upright.array(region.hu), grid.spacing_mm.round(4), prompt.click, reach_mm)
    if len(prompt.diameter):
        candidate = search.across(replace(prompt, include=np.empty((0, 3)), exclude=np.empty((0, 3))))
    else:
        search, candidate = _at_click(search, prompt.click, force)
    is_forced = not (len(prompt.diameter) or candidate.is_lesion)
    if is_forced:
        prompt = replace(prompt, include=np.vstack([prompt.include, prompt.click]))
    parts = search.corrected(candidate.lesion, prompt) if clicks else [candidate.lesion]
    if len(prompt.diameter):
        parts[0] = stretched_to_diameter(parts[0])

    maps = [part.on_scan() for part in parts]
    if is_forced:
        # The window's voxels need not be the scan's.
        voxel = np.rint(prompt.click).clip(0, np.subtract(grid.shape, 1)).astype(int)
        maps.append(ProbabilityMap(np.ones((1, 1, 1), np.float32), tuple(voxel.tolist())))
    probability = _union(maps)
    corners = np.array([probability.start, np.add(probability.start, probability.values.shape) - 1])
    start = np.rint(region.grid.to_index(grid.to_ras(corners)).min(0)).astype(int) + region.start
    stored = ProbabilityMap(upright.undo(probability.values), tuple(start.tolist()))
    expected_dice = round(min(lesion.expected_dice for lesion in (candidate.lesion, *parts)), 4)
    calibration = calibration_of(weights, model.name)
    is_unsure = expected_dice < (calibration or shipped_calibration()).sure_dice
    doubts = _doubts(candidate, parts, is_forced, is_unsure)
    margins = calibration.margins(expected_dice, stored.mask.count * grid.voxel_mm3) if calibration else None
    return Outline(stored, doubts, model.name, expected_dice, margins)


def outline_within(region: ClickRegion, force: bool, weights: Path | None, clicks: Sequence[Click]) -> Outline | None:
    """As `outline_nodule`, but returns None if the region is too narrow to tell."""
    try:
        return outline_nodule(region, force, weights, clicks)
    except TooNarrowError:
        return None


def warm_up() -> str:
    """Loads and runs the model, so that the first click is as fast as any. Names the device."""
    for size in WINDOW_SIZES:
        load_model().predict(np.zeros((1, CHANNELS, size, size), np.float32))
    return describe_device()


def _slices_first(grid: Grid) -> np.ndarray:
    """The patient's axes, led by superior unless the scan has thick coronal or sagittal slices."""
    spacing_mm = Reorientation.towards(grid).grid(grid).spacing_mm
    thickest = int(spacing_mm.argmax()) if spacing_mm.max() > 1.5 * np.median(spacing_mm) else 0
    return PATIENT_AXES[[thickest, *(axis for axis in range(3) if axis != thickest)]]


def _prompt(region: ClickRegion, clicks: Sequence[Click]) -> Prompt:
    """Gives what the user pointed at, in RAS mm."""

    def points_mm(include: bool) -> np.ndarray:
        voxels = np.reshape([click.voxel for click in clicks if click.include == include], (-1, 3))
        return region.grid.to_ras(voxels - region.start)

    diameter_mm = np.empty((0, 3)) if region.diameter_mm is None else region.diameter_mm
    return Prompt(region.click_mm, points_mm(True), points_mm(False), diameter_mm)


def _at_click(search: Settling, click: np.ndarray, force: bool) -> tuple[Settling, Attempt]:
    """Gives the lesion, and the search in which to correct it. A forced one holds the click."""
    candidate = search.at(click)
    if candidate and (candidate.is_lesion or (force and candidate.click_distance_mm == 0)):
        return search, candidate
    if not force:
        raise NoNoduleError("no_nodule")
    alone = search.alone_at(click)
    return alone, alone.best_guess(click)


def _union(maps: list[ProbabilityMap]) -> ProbabilityMap:
    low = np.min([each.start for each in maps], 0)
    high = np.max([np.add(each.start, each.values.shape) for each in maps], 0)
    values = np.zeros(high - low, np.float32)
    for each in maps:
        part = values[tuple(map(slice, each.start - low, each.start - low + each.values.shape))]
        np.maximum(part, each.values, out=part)
    return ProbabilityMap(values, tuple(low.tolist()))


def _doubts(candidate: Attempt, parts: list[Lesion], is_forced: bool, is_unsure: bool) -> tuple[str, ...]:
    applies = {
        Doubt.FORCED: is_forced,
        Doubt.MAY_BE_NORMAL: not is_forced and candidate.presence < SURE_PRESENCE,
        Doubt.UNSURE_OUTLINE: is_unsure,
        Doubt.CUT_OFF: any(lesion.overflows for lesion in parts),
    }
    return tuple(doubt for doubt, found in applies.items() if found)
