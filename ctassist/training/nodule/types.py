"""`ctassist train nodule-type`: a ridge regression from attenuation to LIDC-IDRI's texture ratings."""

import json
from pathlib import Path

import numpy as np

from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.nodule.measurement.appearance import COEFFICIENTS, NoduleType, features
from ctassist.scan.mask import Mask
from ctassist.training.options import TrainingOptions

RIDGE = 10.0
SUBSOLID_WEIGHT = 2.0


def rated_type(texture: float) -> NoduleType:
    """Returns the type that a texture rating, from 1 to 5, stands for."""
    if texture >= 4:
        return NoduleType.SOLID
    return NoduleType.PART_SOLID if texture > 2 else NoduleType.GROUND_GLASS


def train_types(options: TrainingOptions) -> Path:
    crops = [crop for crop in load_crops(options.data, "train") if np.isfinite(crop.texture)]
    if len({rated_type(crop.texture) for crop in crops}) < len(NoduleType):
        raise InputError("no_textures", path=str(options.data))
    raw = np.array([features(crop.scan, Mask.of(crop.mask)) for crop in crops])
    textures = np.array([crop.texture for crop in crops])
    weights = np.array([min(crop.readers, 3) / 3 for crop in crops]) * np.where(textures < 4, SUBSOLID_WEIGHT, 1)

    mean, spread = np.average(raw, 0, weights), np.maximum(raw.std(0), 1e-6)
    design = (raw - mean) / spread
    weighted = design.T * weights
    slopes = np.linalg.solve(weighted @ design + RIDGE * np.eye(len(mean)), weighted @ textures) / spread
    coefficients = np.append(slopes, np.average(textures, weights=weights) - mean @ slopes)

    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / COEFFICIENTS.name
    saved = {"nodules": len(crops), "coefficients": coefficients.round(8).tolist()}
    with replacing(path) as partial:
        partial.write_text(json.dumps(saved) + "\n", encoding="utf-8")
    return path
