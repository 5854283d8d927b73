"""Reducing held-out CT and bringing it back, through `upscale` and by interpolation."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch.nn.functional import interpolate

from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.scan.scan import Scan
from ctassist.superres import in_plane, through_plane
from ctassist.superres.mode import Mode
from ctassist.superres.upscale import upscale

OURS = "CTAssist"
DECONVOLVED = "Bicubic with back-projection"
"""More than an interpolation: it knows how the image was reduced, and undoes that as far as a filter can."""


def whole_voxels(array: np.ndarray, mode: Mode) -> np.ndarray:
    return array[tuple(slice(n - n % factor) for n, factor in zip(array.shape, mode.factors, strict=True))]


def reduced(hu: np.ndarray, mode: Mode) -> np.ndarray:
    if mode.through_plane:
        return np.tensordot(through_plane.slice_profile(len(hu) // mode.scale, mode.scale).numpy(), hu, 1)
    return in_plane.reduce(torch.from_numpy(hu.astype(np.float32))[:, None], mode.scale)[:, 0].numpy()


def upscaled(hu: np.ndarray, mode: Mode, weights: Path | None) -> np.ndarray:
    """Upscales as users do. `weights` is a folder."""
    scan = Scan(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES))
    path = weights / f"{mode.job}.safetensors" if weights else None
    return upscale(scan, mode.scale, through_plane=mode.through_plane, weights=path).hu.astype(np.float32)


def interpolated(hu: np.ndarray, mode: Mode) -> dict[str, np.ndarray]:
    """Upscales by each baseline. Between slices, the images that are resized have one row per slice."""
    images = hu.reshape(1, len(hu), -1) if mode.through_plane else hu
    images = np.ascontiguousarray(images, np.float32)
    factors = (mode.scale, 1) if mode.through_plane else (mode.scale, mode.scale)
    size = (images.shape[1] * factors[0], images.shape[2] * factors[1])
    tensor = torch.from_numpy(images)[:, None]
    results = {
        "Linear": interpolate(tensor, size, mode="bilinear").numpy(),
        "Bicubic": interpolate(tensor, size, mode="bicubic").numpy(),
        "Lanczos": np.array([Image.fromarray(i).resize(size[::-1], Image.Resampling.LANCZOS) for i in images]),
        "B-spline": np.stack([ndimage.zoom(i, factors, order=3, mode="reflect", grid_mode=True) for i in images]),
    }
    shape = np.multiply(hu.shape, mode.factors)
    results = {name: result.reshape(shape) for name, result in results.items()}
    if mode.through_plane:
        contexts = torch.from_numpy(np.stack([hu[mode.context(k, len(hu))] for k in range(len(hu))], dtype=np.float32))
        results[DECONVOLVED] = (
            through_plane.predict(lambda _, base: 0 * base, contexts, mode.scale).numpy().reshape(shape)
        )
    else:
        faithful = in_plane.back_project(in_plane.enlarge(tensor, mode.scale), tensor, mode.scale)
        results[DECONVOLVED] = faithful[:, 0].numpy()
    return results


def restorations(truth: np.ndarray, mode: Mode, weights: Path | None) -> dict[str, np.ndarray]:
    small = reduced(truth, mode)
    return {OURS: upscaled(small, mode, weights), **interpolated(small, mode)}
