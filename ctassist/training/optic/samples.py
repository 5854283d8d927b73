"""Training batches for both optic networks: planes through a head that is turned, warped and cut short."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ctassist.datasets.heads import Head, Shape
from ctassist.datasets.slices import Stack
from ctassist.optic import inputs
from ctassist.optic.inputs import COARSE, FINE, Field
from ctassist.optic.pose import slice_axes
from ctassist.scan.grid import PATIENT_AXES, Grid
from ctassist.scan.mask import Mask

COARSE_BATCH = 16
FINE_BATCH = 8
ORBIT_RADIUS_MM = 14.0
UNKNOWN = -1
WARP_SIGMA_MM = 13.0


def _turn(rng: np.random.Generator, yaw: float, roll: float, pitch: float) -> np.ndarray:
    """A rotation of window offsets; the angles are standard deviations in degrees."""
    return Rotation.from_euler("xyz", rng.standard_normal(3).clip(-2.3, 2.3) * (yaw, roll, pitch), True).as_matrix()


def _cut_short(grid: Grid, point_mm: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The partial scans all end at the nerves. Ending the others anywhere keeps that from being a cue."""
    own, step = grid.to_index(point_mm)[0], grid.spacing_mm[0]
    first = max(np.floor(own - rng.uniform(0, 9) / step), 0) if rng.random() < 0.05 else 0
    last = np.ceil(own + rng.uniform(0, 9) / step) if rng.random() < 0.25 else np.inf
    return first, min(last, grid.shape[0] - 1)


def _in_slices(grid: Grid, points_mm: np.ndarray, slices: tuple[float, float]) -> np.ndarray:
    z = grid.to_index(points_mm)[..., 0]
    return (z > slices[0] - 0.3) & (z < slices[1] + 0.3)


def _vary_scanner(channels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Smoothness varies by channel, as it does across the seam in the lossy training scans."""
    if rng.random() < 0.6:
        blurred = ndimage.gaussian_filter(channels, rng.uniform(0.6, 1.1), axes=(1, 2), truncate=2)
        amount = rng.uniform(-0.7, 1) + rng.uniform(-0.3, 0.3, (len(channels), 1, 1))
        channels = channels + amount.astype(np.float32) * (blurred - channels)
    soft = 1 - channels**2
    if rng.random() < 0.5:
        channels = channels + np.float32(rng.uniform(0, 0.07)) * soft * rng.standard_normal(channels.shape, np.float32)
    return (channels * rng.uniform(0.95, 1.15) + soft * rng.normal(0, 0.05)).clip(-1, 1)


def _stacked(samples: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.stack(part, dtype=np.float32) for part in zip(*samples, strict=True)]


class OrbitSampler:
    """`bodies` are chest, abdomen and pelvis slices, which hold no orbit."""

    def __init__(self, heads: list[Head], bodies: list[Stack]) -> None:
        self._heads = [(head, inputs.coarse_field(head.scan.hu, head.scan.grid)) for head in heads]
        self._bodies = [
            inputs.coarse_field(hu, Grid(hu.shape, np.zeros(3), PATIENT_AXES * [[3], *stack.spacing_mm[1:, None]]))
            for stack in bodies
            for hu in ([stack.hu] if stack.contiguous else stack.hu[:, None])
        ]
        lengths = np.array([field.grid.shape[0] for _, field in self._heads])
        self._elsewhere_odds = lengths / lengths.sum()

    def batch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Channels, and each pixel's class: 1 in an orbit, else 0, or UNKNOWN."""
        kinds = rng.choice(3, COARSE_BATCH, p=(0.5, 0.28, 0.22) if self._bodies else (0.6, 0.4, 0))
        return _stacked([self._body(rng) if kind == 2 else self._head(kind == 0, rng) for kind in kinds])

    def _points(self, pivot_mm: np.ndarray, behind_mm: float, turn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shift = (0, behind_mm + rng.uniform(-35, 35), rng.uniform(-35, 35))
        stretch = rng.uniform(0.87, 1.2) * rng.uniform(0.94, 1.06, 3) * (1, 1, rng.choice((-1, 1)))
        axes = stretch[:, None] * turn @ PATIENT_AXES
        return COARSE.points_mm(pivot_mm + shift @ axes, axes)

    def _body(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        field = self._bodies[rng.integers(len(self._bodies))]
        pivot_mm = field.grid.to_ras(np.multiply(field.grid.shape, (rng.random(), 0.5, 0.5)))
        channels = field.at(self._points(pivot_mm, 0, _turn(rng, 30, 0, 0), rng))[0]
        return _vary_scanner(channels, rng), np.zeros(channels.shape[1:])

    def _head(self, at_orbits: bool, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        head, field = self._heads[rng.choice(len(self._heads), p=None if at_orbits else self._elsewhere_odds)]
        grid, index = field.grid, field.grid.to_index(head.orbits.middle_mm)
        index[0] = index[0] + rng.uniform(-18, 18) / grid.spacing_mm[0] if at_orbits else rng.uniform(0, grid.shape[0])
        index[0] = index[0].clip(0, grid.shape[0] - 1)
        pivot_mm = grid.to_ras(index)
        points_mm = self._points(pivot_mm, 50, _turn(rng, 13, 6, 11), rng)
        slices = _cut_short(grid, pivot_mm, rng)
        channels, own_mm = field.at(points_mm, slices)[0], points_mm[COARSE.own_channel]
        if rng.random() < 0.25:  # Most of the bodies are single slices; that must not be what tells them apart.
            channels[:] = channels[COARSE.own_channel]
        in_orbit = orbit_mask(head, own_mm)
        return _vary_scanner(channels, rng), np.where(in_orbit & ~_in_slices(grid, own_mm, slices), UNKNOWN, in_orbit)


def orbit_mask(head: Head, points_mm: np.ndarray) -> np.ndarray:
    distances_mm = cdist([head.orbits.left_mm, head.orbits.right_mm], points_mm.reshape(-1, 3))
    return (distances_mm.min(0) < ORBIT_RADIUS_MM).reshape(points_mm.shape[:-1])


@dataclass(frozen=True)
class _Source:
    head: Head
    image: Field
    target: Field
    voxels_mm: list[np.ndarray]
    """Of each structure that is in the scan."""
    warps_mm: np.ndarray
    """(shapes, landmarks, 3): how far other patients' nerves lie from this one's, after aligning them."""


class ContourSampler:
    def __init__(self, heads: list[Head], shapes: list[Shape]) -> None:
        others = [shape.landmarks_mm.reshape(-1, 3) for shape in shapes if shape.observer.startswith(("pddca", "own"))]
        self._sources = [self._source(head, others) for head in heads]
        # The cases without a chiasm show little of the nerves, and follow another convention.
        odds = np.array([1.0 if head.fold is not None else 0.7 if head.has_chiasm else 0.2 for head in heads])
        self._odds = odds / odds.sum()

    @staticmethod
    def _source(head: Head, others: list[np.ndarray]) -> _Source:
        box = head.scan.grid.box_around(head.scan.grid.to_index(head.orbits.middle_mm), 100)
        grid, labels = head.scan.grid.crop(box), head.labels[box]
        masks = [labels == label for label in (1, 2, 3)]
        # With hundreds of heads, targets as large as the images would fill the memory.
        drawn = tuple(
            slice(max(p.start - 2, 0), min(p.stop + 2, n)) for p, n in zip(Mask.of(labels).box, grid.shape, strict=True)
        )
        own = head.landmarks_mm.reshape(-1, 3) - head.landmarks_mm.mean((0, 1))
        centred = [other - other.mean(0) for other in others]
        return _Source(
            head,
            inputs.fine_field(head.scan.hu[box], grid),
            Field(np.stack([mask[drawn] for mask in masks], dtype=np.float32), grid.crop(drawn)),
            [grid.to_ras(np.argwhere(mask)) for mask in masks if mask.any()],
            np.array([own * 0, *(Rotation.align_vectors(own, other)[0].apply(other) - own for other in centred)]),
        )

    def batch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Channels, each structure's share of each pixel, and where that is known."""
        return _stacked(
            [self._sample(self._sources[i], rng) for i in rng.choice(len(self._odds), FINE_BATCH, p=self._odds)]
        )

    def _sample(self, source: _Source, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        grid, orbits = source.image.grid, source.head.orbits
        # Labels were drawn on the scan's own slices, and only there are they exact.
        native, mirrored = rng.random() < 0.45, rng.random() < 0.5
        turn = _turn(rng, 4, 0, 0) if native else _turn(rng, 4, 5, 11)
        axes = turn @ slice_axes(grid, orbits.leftwards)
        voxels_mm = source.voxels_mm[rng.integers(len(source.voxels_mm))]
        through_mm = rng.choice(voxels_mm) + axes[0] * rng.normal(0, rng.choice((1.5, 5, 16), p=(0.55, 0.3, 0.15)))
        index = grid.to_index(through_mm)
        index[0] = np.clip(np.rint(index[0]) if native else index[0], 0, grid.shape[0] - 1)
        through_mm = grid.to_ras(index)
        centre_mm = orbits.middle_mm + np.array([0, inputs.FINE_BEHIND_ORBITS_MM, 0]) @ axes + rng.normal(0, 2.5, 3)
        centre_mm += axes[0] * ((through_mm - centre_mm) @ axes[0])

        stretch = np.exp(rng.normal(0, 0.05) + rng.normal(0, 0.04, 3)) * (1, 1, -1 if mirrored else 1)
        points_mm = FINE.points_mm(centre_mm, stretch[:, None] * axes)
        points_mm += self._warp(source, points_mm[FINE.own_channel], rng) * np.array([1, 1, not native], np.float32)
        slices, own_mm = _cut_short(grid, through_mm, rng), points_mm[FINE.own_channel]
        target = source.target.at(own_mm)
        known = _in_slices(grid, own_mm, slices) & np.array([True, True, source.head.has_chiasm])[:, None, None]
        order = inputs.MIRRORED_CLASSES if mirrored else slice(None)
        return _vary_scanner(source.image.at(points_mm, slices)[0], rng), target[order], known

    @staticmethod
    def _warp(source: _Source, points_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Bends the orbits part of the way to another patient's shape, and adds random bumps."""
        bumps_mm = rng.choice(points_mm.reshape(-1, 3), 10)
        knots_mm = np.concatenate([source.head.landmarks_mm.reshape(-1, 3), bumps_mm]).astype(np.float32)
        moves_mm = np.concatenate(
            [-rng.uniform(0, 0.8) * rng.choice(source.warps_mm), rng.normal(0, 1.6, bumps_mm.shape)]
        )
        squared = cdist(knots_mm, points_mm.reshape(-1, 3), "sqeuclidean").astype(np.float32)
        weights = np.exp(-np.minimum(squared / (2 * WARP_SIGMA_MM**2), 20))
        weights /= np.maximum(weights.sum(0), 1) ** 0.7
        return (weights.T @ moves_mm.astype(np.float32)).reshape(points_mm.shape)
