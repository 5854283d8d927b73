"""`ctassist train nodule-ranges`: how far the outlines of one set of weights lie from the truth, on val."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import Crop, load_crops
from ctassist.errors import InputError
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.rescans import low_dose
from ctassist.evaluation.nodule.trials import click_at
from ctassist.files import replacing
from ctassist.nodule.measurement.measure import Measurements, measure
from ctassist.nodule.segmentation.ranges import (
    FORMAT_VERSION,
    SHIPPED_WEIGHTS,
    ErrorMargins,
    ball_mm,
    calibration_path,
    hash_in,
    spread,
)
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.mask import Mask

TAILS = (0.05, 0.95)
# With fewer, each tail would rest on one nodule.
MIN_NODULES = 40
UNSURE_SHARE = 0.06
"""This share of the outlines at the normal dose is doubted: those that the network is least sure of."""
READER_STEPS_MM = (6.0, 10.0)
MIN_READERS = 3
SEED = 0


def calibrate(data: Path, weights: Path | None, folder: Path | None = None) -> Path:
    """Clicks each val nodule as it is and at a low dose. Writes the result to `folder`, or else beside the weights."""
    crops = load_crops(data, "val")
    normal = _clicked(crops, weights)
    if len(normal) < MIN_NODULES:
        raise InputError("too_few_to_calibrate", minimum=MIN_NODULES, count=len(normal))
    noisy = _clicked([low_dose(crop, SEED, streaked=index % 2 == 1) for index, crop in enumerate(crops)], weights)
    scaled_errors = [
        errors(nodule, true_size(crop)) / spread(_expected_dice(nodule), nodule.volume_mm3)
        for crop, nodule in (*normal, *noisy)
    ]
    saved = {
        "format_version": FORMAT_VERSION,
        "weights_hash": hash_in(normal[0][1].weights),
        "nodules": len(normal),
        "sure_dice": round(float(np.quantile([_expected_dice(nodule) for _, nodule in normal], UNSURE_SHARE)), 4),
        "per_spread": _tails(scaled_errors).stored(),
        "readers": _readers(crops),
    }
    path = calibration_path(weights or SHIPPED_WEIGHTS)
    path = folder / path.name if folder else path
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps(saved) + "\n", encoding="utf-8")
    return path


def true_size(crop: Crop) -> Measurements:
    return measure(crop.scan, Mask.of(crop.mask))


def errors(found: Measurements, truth: Measurements) -> np.ndarray:
    """Gives the logarithms of the true over the found volume, and mean diameter."""
    return np.log([truth.volume_mm3 / found.volume_mm3, truth.mean_diameter_mm / found.mean_diameter_mm])


def readers_and_others(crop: Crop) -> list[tuple[Mask, Mask]]:
    """Pairs each reader's outline with what at least half of the other readers marked."""
    if crop.readers < MIN_READERS:
        return []
    masks = crop.reader_masks
    others = 2 * (masks.sum(0) - masks) >= len(masks) - 1
    return [(Mask.of(own), Mask.of(rest)) for own, rest in zip(masks, others, strict=True) if own.any() and rest.any()]


def _clicked(crops: Sequence[Crop], weights: Path | None) -> list[tuple[Crop, Nodule]]:
    found = [(crop, click_at(crop.scan, clicks.inside(crop, SEED), weights)) for crop in crops]
    return [(crop, nodule) for crop, nodule in found if nodule]


def _expected_dice(nodule: Nodule) -> float:
    assert nodule.history.expected_dice is not None
    return nodule.history.expected_dice


def _tails(pairs: Sequence[np.ndarray]) -> ErrorMargins:
    """These quantiles leave a new case outside as often as they say, however few the cases are."""
    volume, diameter = np.quantile(pairs, TAILS, axis=0, method="weibull").T
    return ErrorMargins.from_stored({"volume": volume, "diameter": diameter})


def _readers(crops: Sequence[Crop]) -> list[dict[str, object]]:
    """Gives a radiologist's margins for small, middling and large outlines."""
    bands: dict[int, list[tuple[float, np.ndarray]]] = {}
    for crop in crops:
        for own, rest in readers_and_others(crop):
            drawn = measure(crop.scan, own)
            size_mm = ball_mm(drawn.volume_mm3)
            band = bands.setdefault(int(np.digitize(size_mm, READER_STEPS_MM)), [])
            band.append((size_mm, errors(drawn, measure(crop.scan, rest))))
    margins: list[dict[str, object]] = []
    for _, band in sorted(bands.items()):
        sizes_mm, pairs = zip(*band, strict=True)
        margins.append({"diameter_mm": round(float(np.median(sizes_mm)), 1), **_tails(pairs).stored()})
    return margins
