"""What a scanner does to an image: shading, blur, thick slices, noise, and an end to its field of view."""

import numpy as np
import torch
from scipy import ndimage

from ctassist.scan import Grid


def smooth_noise(grid: Grid, wavelength_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Returns noise on the grid, with a standard deviation of about 1."""
    knots = np.ceil(grid.spacing_mm * grid.shape / wavelength_mm).astype(int) + 1
    noise = 1.6 * rng.standard_normal(knots, np.float32)
    for axis, length in enumerate(grid.shape):
        noise = _along(noise, axis, _interpolation(np.linspace(0, knots[axis] - 1, length), knots[axis]))
    return noise


def acquired(signal: np.ndarray, grid: Grid, thickness_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Returns the image as slices of this thickness, across any axis, give it when they are interpolated back."""
    signal = signal * np.exp(rng.uniform(0, 0.25) * smooth_noise(grid, rng.uniform(60, 140), rng))
    noise = rng.uniform(0.005, 0.1) * min(1, 1.2 / grid.spacing_mm.min())
    signal = np.abs(signal + noise * rng.standard_normal(grid.shape, np.float32))
    across, blur_mm = rng.integers(3), rng.uniform(0, 0.75)
    for axis, (length, step_mm) in enumerate(zip(grid.shape, grid.spacing_mm, strict=True)):
        matrix = ndimage.gaussian_filter1d(np.eye(length), blur_mm / step_mm + 1e-3, 0)
        if axis == across and thickness_mm > step_mm:
            matrix = _through_slices(length, thickness_mm / step_mm, rng.random()) @ matrix
        signal = _along(signal, axis, matrix)
    signal += rng.uniform(0, 0.4) * noise * rng.standard_normal(grid.shape, np.float32)
    return np.abs(signal) ** np.float32(np.exp(rng.normal(0, 0.15)))


def beyond_plane(points_mm: np.ndarray, normal: np.ndarray, distance_mm: float) -> np.ndarray:
    return points_mm @ (normal / np.linalg.norm(normal)).astype(np.float32) > distance_mm


def sampled(channels: np.ndarray, grid: Grid, points_mm: np.ndarray) -> np.ndarray:
    """Interpolates channels (n, ...) on a grid at points (planes, rows, columns, 3). Beyond it they are 0."""
    matrix = (np.linalg.inv(grid.steps_mm) * 2 / (np.array(grid.shape) - 1))[:, ::-1].astype(np.float32)
    places = torch.from_numpy((points_mm - grid.origin_mm.astype(np.float32)) @ matrix - 1)
    return torch.nn.functional.grid_sample(torch.from_numpy(channels)[None], places[None], align_corners=True)[
        0
    ].numpy()


def _through_slices(length: int, thickness: float, phase: float) -> np.ndarray:
    centres = (np.arange(-1, length / thickness + 1) + phase) * thickness
    profiles = (thickness / 2 + 0.5 - np.abs(np.arange(length) - centres.clip(0, length - 1)[:, None])).clip(0, 1)
    back = _interpolation((np.arange(length) - centres[0]) / thickness, len(centres))
    return back @ (profiles / profiles.sum(1, keepdims=True))


def _interpolation(places: np.ndarray, knots: int) -> np.ndarray:
    return (1 - np.abs(places[:, None] - np.arange(knots))).clip(0)


def _along(values: np.ndarray, axis: int, matrix: np.ndarray) -> np.ndarray:
    """Multiplies each line of values along an axis by the matrix."""
    matrix = matrix.astype(np.float32)
    if axis == 0:
        return (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    return matrix @ values if axis == 1 else values @ matrix.T
