"""Training batches for the orbit finder: planes through a head that is turned, stretched and cut short."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ctassist.datasets.heads import Head
from ctassist.datasets.slices import Stack
from ctassist.optic.contouring import inputs
from ctassist.optic.contouring.inputs import COARSE
from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.training.batches import stacked
from ctassist.training.optic.appearance import streaks

ORBIT_RADIUS_MM = 14.0
UNKNOWN = -1


def _turn(rng: np.random.Generator, yaw: float, roll: float, pitch: float) -> np.ndarray:
    """Returns a rotation of window offsets; the angles are standard deviations in degrees."""
    return Rotation.from_euler("xyz", rng.standard_normal(3).clip(-2.3, 2.3) * (yaw, roll, pitch), True).as_matrix()


def _cut_short(grid: Grid, point_mm: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """Returns the first and last slice to use.

    The partial scans all end at the nerves. Ending the others anywhere keeps that from being a cue.
    """
    own, step = grid.to_index(point_mm)[0], grid.spacing_mm[0]
    first = max(np.floor(own - rng.uniform(0, 9) / step), 0) if rng.random() < 0.05 else 0
    last = np.ceil(own + rng.uniform(0, 9) / step) if rng.random() < 0.25 else np.inf
    return first, min(last, grid.shape[0] - 1)


def _in_slices(grid: Grid, points_mm: np.ndarray, slices: tuple[float, float]) -> np.ndarray:
    z = grid.to_index(points_mm)[..., 0]
    return (z > slices[0] - 0.3) & (z < slices[1] + 0.3)


def _vary_scanner(channels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Varies noise, streaks, contrast and, by channel, smoothness, as at the seam of the lossy training scans."""
    if rng.random() < 0.6:
        blurred = ndimage.gaussian_filter(channels, rng.uniform(0.6, 1.1), axes=(1, 2), truncate=2)
        amount = rng.uniform(-0.7, 1) + rng.uniform(-0.3, 0.3, (len(channels), 1, 1))
        channels = channels + amount.astype(np.float32) * (blurred - channels)
    if rng.random() < 0.2:
        channels = (channels + 1.5 * streaks(channels.shape, rng) * (channels > -0.98)).clip(-1, 1)
    if rng.random() < 0.2:  # HU that are too high or too low, which leaves air and bone as they are.
        channels = (channels + rng.uniform(-0.5, 0.8) * (4 * (1 - np.abs(channels))).clip(0, 1)).clip(-1, 1)
    soft = 1 - channels**2
    if rng.random() < 0.5:
        channels = channels + np.float32(rng.uniform(0, 0.07)) * soft * rng.standard_normal(channels.shape, np.float32)
    return (channels * rng.uniform(0.95, 1.15) + soft * rng.normal(0, 0.05)).clip(-1, 1)


class OrbitSampler:
    """`bodies` are chest, abdomen and pelvis slices, which hold no orbit."""

    def __init__(self, heads: list[Head], bodies: list[Stack]) -> None:
        self._heads = [(head, inputs.coarse_field(head.scan.hu, head.scan.grid)) for head in heads]
        self._bodies = []
        for stack in bodies:
            steps_mm = PATIENT_AXES * [[inputs.COARSE_SLICE_MM], *stack.spacing_mm[1:, None]]
            for hu in [stack.hu] if stack.contiguous else stack.hu[:, None]:
                self._bodies.append(inputs.coarse_field(hu, Grid(hu.shape, np.zeros(3), steps_mm)))
        lengths = np.array([field.grid.shape[0] for _, field in self._heads])
        self._elsewhere_odds = lengths / lengths.sum()

    def batch(self, rng: np.random.Generator, size: int) -> list[np.ndarray]:
        """Returns channels, and each pixel's class: 1 in an orbit, else 0, or UNKNOWN."""
        samples = []
        for place in rng.choice(
            ["orbits", "head", "body"], size, p=(0.5, 0.28, 0.22) if self._bodies else (0.6, 0.4, 0)
        ):
            samples.append(self._body(rng) if place == "body" else self._head(place == "orbits", rng))
        return stacked(samples)

    def _points(self, pivot_mm: np.ndarray, behind_mm: float, turn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shift = (0, behind_mm + rng.uniform(-35, 35), rng.uniform(-35, 35))
        stretch = (
            rng.uniform(0.85, 1.55 if rng.random() < 0.5 else 1.2)
            * rng.uniform(0.94, 1.06, 3)
            * (1, 1, rng.choice((-1, 1)))
        )
        axes = stretch[:, None] * turn @ PATIENT_AXES
        return COARSE.points_mm(pivot_mm + shift @ axes, axes)

    def _body(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        field = self._bodies[rng.integers(len(self._bodies))]
        pivot_mm = field.grid.to_ras(np.multiply(field.grid.shape, (rng.random(), 0.5, 0.5)))
        channels = field.at(self._points(pivot_mm, 0, _turn(rng, 30, 0, 0), rng))
        return _vary_scanner(channels, rng), np.zeros(channels.shape[1:])

    def _head(self, at_orbits: bool, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        head, field = self._heads[rng.choice(len(self._heads), p=None if at_orbits else self._elsewhere_odds)]
        grid, index = field.grid, field.grid.to_index(head.orbits.middle_mm)
        index[0] = index[0] + rng.uniform(-18, 18) / grid.spacing_mm[0] if at_orbits else rng.uniform(0, grid.shape[0])
        index[0] = index[0].clip(0, grid.shape[0] - 1)
        pivot_mm = grid.to_ras(index)
        points_mm = self._points(pivot_mm, 50, _turn(rng, 13, 6, 11), rng)
        slices = _cut_short(grid, pivot_mm, rng)
        channels, own_mm = field.at(points_mm, slices), points_mm[COARSE.own_channel]
        if rng.random() < 0.25:  # Most of the bodies are single slices; that must not be what tells them apart.
            channels[:] = channels[COARSE.own_channel]
        in_orbit = orbit_mask(head, own_mm)
        return _vary_scanner(channels, rng), np.where(in_orbit & ~_in_slices(grid, own_mm, slices), UNKNOWN, in_orbit)


def orbit_mask(head: Head, points_mm: np.ndarray) -> np.ndarray:
    distances_mm = cdist([head.orbits.left_mm, head.orbits.right_mm], points_mm.reshape(-1, 3))
    return (distances_mm.min(0) < ORBIT_RADIUS_MM).reshape(points_mm.shape[:-1])
