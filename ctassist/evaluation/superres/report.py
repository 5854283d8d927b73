"""`ctassist evaluate upscale`: the figures, as Markdown."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.datasets.crops import load_crops
from ctassist.datasets.slices import HU_RANGE, Stack, load_slices, load_thin_crops
from ctassist.evaluation.markdown import mean, table
from ctassist.evaluation.superres import dips, harm, realistic
from ctassist.evaluation.superres.lesions import LESION_HEADER, lesion_rows
from ctassist.evaluation.superres.trials import (
    LANCZOS,
    OURS,
    reduced,
    restorations,
    upscaled,
    weights_for,
    whole_voxels,
)
from ctassist.metrics import psnr, ssim
from ctassist.superres.mode import MODES, Mode, UpscalingNetwork
from ctassist.superres.running.extremes import PADDING_HU
from ctassist.superres.task import MIN_THICK_SLICES

PEAK_HU = HU_RANGE[1] - HU_RANGE[0]
DENSE_HU = 300


def evaluate_upscale(data: Path, split: str, weights: Path | None) -> str:
    """With `weights`, a folder, only the networks that it holds are scored."""
    stacks, thin = load_slices(data, split), load_thin_crops(data, split)
    blocks, crops = [stack for stack in stacks if stack.contiguous], load_crops(data, split)
    quality, faithfulness, lesions, harms = [], [], [], []
    for mode in MODES:
        file = weights_for(weights, mode.job, *[UpscalingNetwork.SLICES.job] * mode.through_plane)
        if weights and not file:
            continue
        sets = {"crops": thin, "block": blocks} if mode.through_plane else {"slices": stacks}
        for name, found in sets.items():
            quality += quality_rows(name, found, mode, file)
        natives = blocks if mode.through_plane else stacks
        if natives:
            faithfulness.append(faithfulness_row(natives, mode, file))
            harms.append(harm.row(natives, mode, file))
        lesions += lesion_rows(crops, mode, file)

    slices, pixels = (
        weights_for(weights, network.job) for network in (UpscalingNetwork.SLICES, UpscalingNetwork.PIXELS)
    )
    profiles, pair, beside_bone, kernels = [], [], [], []
    if slices or not weights:
        profiles = realistic.profile_rows(thin, slices)
        beside_bone = dips.rows(data, slices)
        pair = realistic.pair_rows(data / "pairs", slices) if split == "test" else []
    if pixels or not weights:
        kernels = realistic.kernel_rows(stacks, pixels)
        harms += [harm.row(stacks, Mode(scale), pixels, by_spacing=True) for scale in (2, 4, 8)]
        lesions += lesion_rows(crops, Mode(2), pixels, by_spacing=True)

    errors = ["Error in the body, HU", f"Error above {DENSE_HU} HU"]
    tables = [
        (["Mode", "Method", "PSNR, dB", "Over bicubic", "Over Lanczos", "SSIM", *errors], quality),
        (realistic.PAIR_HEADER, pair),
        (realistic.PROFILE_HEADER, profiles),
        (dips.HEADER, beside_bone),
        (realistic.KERNEL_HEADER, kernels),
        (["Native scans", "Worst file's round trip, HU"], faithfulness),
        (harm.HEADER, harms),
        (LESION_HEADER, lesions),
    ]
    return "\n\n".join(table(header, rows) for header, rows in tables if rows)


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
    label = f"{mode.tag}, {name} ({len(stacks)} of {len({stack.patient for stack in stacks})} patients)"
    rows: list[list[object]] = []
    for method, found in scores.items():
        decibels, similarity, error, in_dense = np.transpose(found)
        gains = [decibels.mean() - np.mean(scores[other], 0)[0] for other in ("Bicubic", LANCZOS)]
        # Most crops are clipped, so they say nothing about dense tissue.
        dense_error = "-" if name == "crops" else mean(in_dense[np.isfinite(in_dense)], 1)
        figures = [mean(decibels, 2), *(f"{round(gain, 2) + 0:+.2f}" for gain in gains), mean(similarity, 4)]
        rows.append([label if method == OURS else "", method, *figures, mean(error, 1), dense_error])
    return rows


def faithfulness_row(stacks: list[Stack], mode: Mode, weights: Path | None) -> list[object]:
    """Reduces upscaled native scans again, and compares them with what they were."""
    round_trips = []
    for stack in stacks:
        hu = harm.native_part(stack, mode)
        real = ndimage.minimum_filter(hu, (1, 7, 7)) > PADDING_HU
        round_trips.append(np.abs(reduced(upscaled(hu, mode, weights), mode) - hu)[real].mean())
    return [mode.tag, f"{max(round_trips):.2f}"]
