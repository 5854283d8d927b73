"""`ctassist train nodule-type`: a logistic regression from attenuation to LIDC-IDRI's texture ratings."""

import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.nodule.measurement.appearance import COEFFICIENTS, TYPES, features
from ctassist.scan.mask import Mask

# At 1 the three types count the same; at 0 nearly everything is called solid.
BALANCE = 0.75
RIDGE = 1e-3


def rated_type(texture: float) -> str:
    return list(TYPES)[int(texture < 4) + int(texture <= 2)]


def train_types(data: Path, folder: Path) -> Path:
    crops = [crop for crop in load_crops(data, "train") if np.isfinite(crop.texture)]
    if len({rated_type(crop.texture) for crop in crops}) < len(TYPES):
        raise InputError("no_textures", path=str(data))
    raw = np.array([features(crop.scan, Mask.of(crop.mask)) for crop in crops])
    classes = np.array([list(TYPES).index(rated_type(crop.texture)) for crop in crops])
    weights = np.bincount(classes)[classes] ** -BALANCE * [min(crop.readers, 3) for crop in crops]
    design = np.column_stack([(raw - raw.mean(0)) / raw.std(0), np.ones(len(raw))])

    def loss(flat: np.ndarray) -> float:
        likelihoods = log_softmax(design @ flat.reshape(-1, len(TYPES)), 1)[np.arange(len(raw)), classes]
        return float(RIDGE * flat @ flat - np.average(likelihoods, weights=weights))

    fitted = minimize(loss, np.zeros(design.shape[1] * len(TYPES))).x.reshape(-1, len(TYPES))
    slopes = fitted[:-1] / raw.std(0)[:, None]
    coefficients = np.vstack([slopes, fitted[-1] - raw.mean(0) @ slopes])
    folder.mkdir(parents=True, exist_ok=True)
    saved = {"types": list(TYPES), "nodules": len(crops), "coefficients": coefficients.round(7).tolist()}
    (path := folder / COEFFICIENTS.name).write_text(json.dumps(saved) + "\n", encoding="utf-8")
    return path
