"""What a low dose, a second scan and a neighbour do to a click's result."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop
from ctassist.evaluation.markdown import mean, share, table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.rescans import LOW_DOSE_HU, low_dose, second_scan
from ctassist.evaluation.nodule.trials import ClickTrial, click_at, mask_in
from ctassist.metrics import dice, limits_of_agreement
from ctassist.nodule.measurement.appearance import NoduleType, appearance
from ctassist.nodule.segmentation.segment import Nodule

THIN_MM = 1.25
SECOND_SCANS = 3
GAPS_MM = (0.0, 2.0, 5.0)
MAX_PAIRED_MM = 15.0
FUSED_SHARE = 0.25


def low_dose_table(trials: list[ClickTrial], weights: Path | None, seed: int) -> str:
    """The same clicks as at the scan's own dose, on the nodule and elsewhere."""
    elsewhere = [nodule for trial in trials for nodule in trial.elsewhere.values()]
    rows = [_dose_row("None", trials, [trial.nodule for trial in trials], elsewhere)]
    for name, streaked in (("white", False), ("streaked", True)):
        found, elsewhere = [], []
        for trial in trials:
            scan = low_dose(trial.crop, seed, streaked).scan
            found.append(click_at(scan, clicks.inside(trial.crop, seed), weights))
            elsewhere += [click_at(scan, index, weights) for index in clicks.elsewhere(trial.crop, seed).values()]
        rows.append(_dose_row(f"{LOW_DOSE_HU:g} HU, {name}", trials, found, elsewhere))
    return table(["Added noise", "Mean 3D Dice", "Nodules refused", "Type changed", "Other clicks refused"], rows)


def second_scan_table(trials: list[ClickTrial], weights: Path | None, seed: int) -> str:
    """Each second scan gets a click of its own. Differences in volume are a share of the mean of the two."""
    pairs = []
    for trial in trials:
        if trial.nodule and trial.crop.slice_thickness_mm <= THIN_MM:
            for number in range(seed, seed + SECOND_SCANS):
                again = second_scan(trial.crop, number)
                nodule = click_at(again.scan, clicks.inside(again, number + 1), weights)
                pairs.append((trial.crop.diameter_mm, trial.nodule.volume_mm3, nodule.volume_mm3 if nodule else np.nan))
    diameters_mm, first, second = np.reshape(pairs, (-1, 3)).T
    differences = 200 * (second - first) / (second + first)
    rows = []
    for name, chosen in (("All", diameters_mm > 0), ("6 mm and over", diameters_mm >= 6)):
        found = differences[chosen & np.isfinite(differences)]
        figures = ["-", "-"]
        if len(found) > 1:
            bias, _, high = limits_of_agreement(found)
            figures = [f"{bias:+.1f}", f"±{high - bias:.1f}"]
        rows.append((name, int(chosen.sum()), int(chosen.sum()) - len(found), *figures))
    return table([f"Second scan, slices to {THIN_MM:g} mm", "n", "Refused", "Volume bias, %", "95% limits"], rows)


def neighbour_table(crops: list[Crop], weights: Path | None, seed: int) -> str:
    """Gives each small nodule a twin, and clicks the nodule."""
    rows = []
    for gap_mm in GAPS_MM:
        pairs = [with_twin(crop, gap_mm) for crop in crops if crop.diameter_mm <= MAX_PAIRED_MM]
        masks = [
            (pair, mask_in(pair, click_at(pair.scan, clicks.inside(pair, seed), weights))) for pair in pairs if pair
        ]
        fused = [bool(mask[pair.others].mean() > FUSED_SHARE) for pair, mask in masks]
        rows.append((f"{gap_mm:g} mm", mean([dice(mask, pair.mask) for pair, mask in masks]), share(fused)))
    return table(["Gap to a twin", "Mean 3D Dice", "Twin taken in"], rows)


def with_twin(crop: Crop, gap_mm: float) -> Crop | None:
    """Pastes a copy of the nodule beside it, on the side with the most air. It is `others`. None if it has no room."""
    tissue = np.where(ndimage.binary_dilation(crop.mask), crop.hu, -1024)
    places = []
    for axis in (1, 2):
        gap = round(gap_mm / crop.spacing_mm[axis])
        for sign in (-1, 1):
            step = 1
            while step < crop.mask.shape[axis] and (np.roll(crop.mask, sign * step, axis) & crop.mask).any():
                step += 1
            ends = np.flatnonzero(crop.mask.any((0, 3 - axis)))[[0, -1]] + sign * (step + gap)
            if ends[0] > 0 and ends[1] < crop.mask.shape[axis] - 1:
                twin = np.roll(crop.mask, sign * (step + gap), axis)
                places.append((crop.hu[twin].mean(), twin, np.roll(tissue, sign * (step + gap), axis)))
    if not places:
        return None
    _, twin, pasted = min(places, key=lambda place: place[0])
    return replace(crop, hu=np.maximum(crop.hu, pasted), others=twin)


def _dose_row(
    name: str, trials: list[ClickTrial], found: list[Nodule | None], elsewhere: list[Nodule | None]
) -> list[str]:
    pairs = list(zip(trials, found, strict=True))
    return [
        name,
        mean([dice(mask_in(trial.crop, nodule), trial.crop.mask) for trial, nodule in pairs]),
        share([nodule is None for nodule in found]),
        share([_type(nodule) != _type(trial.nodule) for trial, nodule in pairs if nodule and trial.nodule]),
        share([nodule is None for nodule in elsewhere]),
    ]


def _type(nodule: Nodule) -> NoduleType:
    return appearance(nodule.scan, nodule.mask).suggested_type
