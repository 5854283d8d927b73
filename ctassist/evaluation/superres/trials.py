"""Reducing held-out CT and bringing it back, through `upscale` and by interpolation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage
from torch.nn.functional import interpolate

from ctassist.datasets.slices import HU_RANGE
from ctassist.metrics import psnr
from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.scan.scan import Scan
from ctassist.superres.mode import Mode
from ctassist.superres.slice_profile import sensitivity
from ctassist.superres.upscale import upscale
from ctassist.superres.with_torch import in_plane

OURS = "CTAssist"
LANCZOS = "Lanczos"
DECONVOLVED = "Bicubic with back-projection"
"""More than an interpolation: it knows how the image was reduced, and undoes that as far as a filter can."""
PROFILE_BLUR = 0.25


def whole_voxels(array: np.ndarray, mode: Mode) -> np.ndarray:
    return array[tuple(slice(n - n % factor) for n, factor in zip(array.shape, mode.factors, strict=True))]


def slice_profiles(count: int, ratio: float, thickness: float = 1, blur: float = PROFILE_BLUR) -> np.ndarray:
    """Returns the matrix that averages thin slices into `count` thick ones."""
    heights = (np.arange(round(count * ratio)) + 0.5) / ratio - (np.arange(count)[:, None] + 0.5)
    return sensitivity(heights, thickness, blur).astype(np.float32)


def reduced(hu: np.ndarray, mode: Mode) -> np.ndarray:
    if mode.through_plane:
        return np.tensordot(slice_profiles(len(hu) // mode.scale, mode.scale), hu, 1)
    return in_plane.reduce(torch.from_numpy(hu.astype(np.float32))[:, None], mode.scale)[:, 0].numpy()


def weights_for(folder: Path | None, *jobs: str) -> Path | None:
    """Returns the folder's file for the first of `jobs` that it has."""
    files = [folder / f"{job}.safetensors" for job in jobs] if folder else []
    return next((file for file in files if file.exists()), None)


def label_of(mode: Mode, by_spacing: bool) -> str:
    return f"{mode.tag} by spacing" if by_spacing else mode.tag


def scan_of(hu: np.ndarray, spacing_mm: ArrayLike = (1, 1, 1)) -> Scan:
    return Scan(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES * np.reshape(spacing_mm, (3, 1))))


def upscaled(hu: np.ndarray, mode: Mode, weights: Path | None, by_spacing: bool = False) -> np.ndarray:
    """Upscales as users do: by the mode's scale, or by the pixel width that it gives."""
    if by_spacing:
        result = upscale(scan_of(hu), pixel_mm=1 / mode.scale, weights=weights)
    else:
        result = upscale(scan_of(hu), mode.scale, through_plane=mode.through_plane, weights=weights)
    return result.hu.astype(np.float32)


def restored(truth: np.ndarray, mode: Mode, weights: Path | None, by_spacing: bool = False) -> np.ndarray:
    return upscaled(reduced(truth, mode), mode, weights, by_spacing)


def lanczos(hu: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Interpolates either between slices or within them. Both sizes cover the same extent."""
    images, size = hu, (shape[2], shape[1])
    if len(hu) != shape[0]:
        images, size = hu.reshape(1, len(hu), -1), (hu[0].size, shape[0])
    resized = [Image.fromarray(image).resize(size, Image.Resampling.LANCZOS) for image in images.astype(np.float32)]
    return np.array(resized).reshape(shape)


def decibels(result: np.ndarray, truth: np.ndarray) -> float:
    return psnr(result.clip(*HU_RANGE), truth, HU_RANGE[1] - HU_RANGE[0])


def interpolated(hu: np.ndarray, mode: Mode) -> dict[str, np.ndarray]:
    """Upscales by each baseline. Between slices, the images that are resized have one row per slice."""
    images = hu.reshape(1, len(hu), -1) if mode.through_plane else hu
    images = np.ascontiguousarray(images, np.float32)
    factors = (mode.scale, 1) if mode.through_plane else (mode.scale, mode.scale)
    size = (images.shape[1] * factors[0], images.shape[2] * factors[1])
    shape = np.multiply(hu.shape, mode.factors).tolist()
    tensor = torch.from_numpy(images)[:, None]
    results = {
        "Linear": interpolate(tensor, size, mode="bilinear").numpy(),
        "Bicubic": interpolate(tensor, size, mode="bicubic").numpy(),
        LANCZOS: lanczos(hu, shape),
        "B-spline": np.stack([ndimage.zoom(i, factors, order=3, mode="reflect", grid_mode=True) for i in images]),
    }
    results = {name: result.reshape(shape) for name, result in results.items()}
    if mode.through_plane:
        cubic = in_plane.resize(torch.eye(len(hu))[None, None], (shape[0], len(hu)))[0, 0].numpy()
        results[DECONVOLVED] = np.tensordot(cubic @ np.linalg.inv(slice_profiles(len(hu), mode.scale) @ cubic), hu, 1)
    else:
        faithful = in_plane.back_project(in_plane.enlarge(tensor, mode.scale), tensor, mode.scale)
        results[DECONVOLVED] = faithful[:, 0].numpy()
    return results


def restorations(truth: np.ndarray, mode: Mode, weights: Path | None) -> dict[str, np.ndarray]:
    small = reduced(truth, mode)
    return {OURS: upscaled(small, mode, weights), **interpolated(small, mode)}
