"""`ctassist evaluate upscale`: the figures, as Markdown."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import Crop, load_crops
from ctassist.datasets.slices import HU_RANGE, THIN_MM, Stack, load_slices, load_thin_crops
from ctassist.evaluation.markdown import mean, table
from ctassist.evaluation.superres.trials import OURS, reduced, restorations, upscaled, whole_voxels
from ctassist.metrics import psnr, ssim
from ctassist.superres.extremes import PADDING_HU
from ctassist.superres.mode import MODES, Mode
from ctassist.superres.task import MIN_THICK_SLICES

PEAK_HU = HU_RANGE[1] - HU_RANGE[0]
DENSE_HU = 300
REGION_MM = 10.0
UNIFORM_HU = 10.0
LESION_MM, LESION_HU = 3.0, 60.0
# A whole native slice takes long at x4 and x8, so a band across it is used, with its skin and padding.
NATIVE_ROWS = {2: 512, 4: 128, 8: 32}


def evaluate_upscale(data: Path, split: str, weights: Path | None) -> str:
    stacks, thin = load_slices(data, split), load_thin_crops(data, split)
    blocks, crops = [stack for stack in stacks if stack.contiguous], load_crops(data, split)
    quality, faithfulness, lesions = [], [], []
    for mode in MODES:
        if weights and not (weights / f"{mode.job}.safetensors").exists():
            continue
        sets = {"crops": thin, "block": blocks} if mode.through_plane else {"slices": stacks}
        for name, found in sets.items():
            quality += quality_rows(name, found, mode, weights)
        natives = blocks if mode.through_plane else stacks
        if natives:
            faithfulness.append(faithfulness_row(natives, mode, weights))
        lesions.append(lesion_row(crops, mode, weights))
    errors = ["Error in the body, HU", f"Error above {DENSE_HU} HU"]
    shifts = ["Uniform 10 mm regions", "Mean shift, HU", "Largest shift, HU"]
    kept = [f"{what}, {who}" for what in ("Volume error", "Contrast kept") for who in (OURS, "best other")]
    return "\n\n".join(
        [
            table(["Mode", "Method", "PSNR, dB", "Over bicubic", "SSIM", *errors], quality),
            table(["Native scans", "Worst file's round trip, HU", *shifts], faithfulness),
            table(["Mode", "Nodules", *kept], lesions),
        ]
    )


def _usable(hu: np.ndarray, mode: Mode) -> bool:
    return not mode.through_plane or len(hu) >= MIN_THICK_SLICES * mode.scale


def _body(hu: np.ndarray) -> np.ndarray:
    """Finds the body, with the lungs. A crop has no outside."""
    return ndimage.binary_fill_holes(hu > -500, axes=(1, 2)) | (hu.shape[1] < 128)


def quality_rows(name: str, stacks: list[Stack], mode: Mode, weights: Path | None) -> list[list[object]]:
    """Scores each method on reduced scans, as means per file."""
    scores = defaultdict(list)
    stacks = [stack for stack in stacks if _usable(stack.hu, mode)]
    for stack in stacks:
        truth = whole_voxels(stack.hu, mode).astype(np.float32)
        body, dense = _body(truth), truth > DENSE_HU + 10
        for method, result in restorations(truth, mode, weights).items():
            result = result.clip(*HU_RANGE)
            error = np.abs(result - truth)
            quality = psnr(result, truth, PEAK_HU), ssim(result, truth, PEAK_HU)
            scores[method].append((*quality, error[body].mean(), error[dense].mean() if dense.any() else np.nan))
    label = f"{mode.job[-2:]}, {name} ({len(stacks)} of {len({stack.patient for stack in stacks})} patients)"
    rows: list[list[object]] = []
    for method, found in scores.items():
        decibels, similarity, error, in_dense = np.transpose(found)
        gain = decibels.mean() - np.mean(scores["Bicubic"], 0)[0]
        # Most crops are clipped, so they say nothing about dense tissue.
        dense_error = "-" if name == "crops" else mean(in_dense[np.isfinite(in_dense)], 1)
        figures = [mean(decibels, 2), f"{round(gain, 2) + 0:+.2f}", mean(similarity, 4), mean(error, 1), dense_error]
        rows.append([label if method == OURS else "", method, *figures])
    return rows


def faithfulness_row(stacks: list[Stack], mode: Mode, weights: Path | None) -> list[object]:
    """Scores scans as they are, not reduced: one slice of each file, or a block."""
    round_trips, shifts = [], []
    for stack in stacks:
        margin = max(stack.hu.shape[1] - NATIVE_ROWS[mode.scale], 0) // 2
        hu = stack.native if mode.through_plane else stack.native[:1, margin : -margin or None]
        result = upscaled(hu, mode, weights)
        real = ndimage.minimum_filter(hu, (1, 7, 7)) > PADDING_HU
        round_trips.append(np.abs(reduced(result, mode) - hu)[real].mean())
        shifts += _region_shifts(hu, result, stack.spacing_mm, mode)
    return [mode.job[-2:], f"{max(round_trips):.2f}", len(shifts), mean(shifts, 2), f"{max(shifts, default=0):.2f}"]


def _region_shifts(hu: np.ndarray, result: np.ndarray, spacing_mm: np.ndarray, mode: Mode) -> list[float]:
    """Measures how far the mean moves in each region of soft tissue whose local means hardly vary."""
    size = np.rint(REGION_MM / spacing_mm).clip(1, hu.shape).astype(int)
    smooth = ndimage.uniform_filter(hu.astype(np.float32), (1, 5, 5))
    shifts = []
    for corner in np.ndindex(*(hu.shape // size)):
        box = [slice(i * n, (i + 1) * n) for i, n in zip(corner, size, strict=True)]
        around = smooth[tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in box)]
        if abs(around.mean()) < 200 and around.std() < UNIFORM_HU:
            large = tuple(slice(part.start * f, part.stop * f) for part, f in zip(box, mode.factors, strict=True))
            shifts.append(abs(float(result[large].mean() - hu[tuple(box)].mean())))
    return shifts


def lesion_row(crops: Iterable[Crop], mode: Mode, weights: Path | None) -> list[object]:
    """Scores solid nodules' volume above -400 HU near the readers' mask, and a faint ball added in clear lung."""
    errors, contrasts = defaultdict(list), defaultdict(list)
    for crop in crops:
        truth, mask = (whole_voxels(array, mode) for array in (crop.hu.clip(*HU_RANGE).astype(np.float32), crop.mask))
        near = ndimage.binary_dilation(mask, iterations=2)
        too_thick = mode.through_plane and crop.slice_thickness_mm > THIN_MM
        if too_thick or not _usable(truth, mode) or crop.texture < 4 or not (truth[near] > -400).any():
            continue
        plain, lesion = restorations(truth, mode, weights), _faint_lesion(truth, crop.spacing_mm)
        for method, result in restorations(truth + lesion, mode, weights).items():
            errors[method].append(abs((plain[method][near] > -400).sum() / (truth[near] > -400).sum() - 1))
            contrasts[method].append(((result - plain[method]) * lesion).sum() / (lesion**2).sum())
    volume = {method: np.mean(values) for method, values in errors.items()}
    contrast = {method: np.mean(values) for method, values in contrasts.items()}
    figures = [volume.pop(OURS), min(volume.values()), contrast.pop(OURS), max(contrast.values())]
    return [mode.job[-2:], len(errors[OURS]), *(f"{figure:.1%}" for figure in figures)]


def _faint_lesion(hu: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Makes a ball in the middle slice, where the lung is clearest."""
    busy = ndimage.uniform_filter(np.abs(hu[len(hu) // 2] + 850), 9)[8:-8, 8:-8]
    centre = (len(hu) // 2, *np.add(np.unravel_index(busy.argmin(), busy.shape), 8))
    distance_mm = np.linalg.norm((np.moveaxis(np.indices(hu.shape), 0, -1) - centre) * spacing_mm, axis=-1)
    return (LESION_HU * np.clip(0.5 + (LESION_MM / 2 - distance_mm) / spacing_mm[1], 0, 1)).astype(np.float32)
