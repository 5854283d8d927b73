"""Training batches for the sella's network: real and generated heads, about half of them with a mass."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn.functional import interpolate

from ctassist.optic.contouring.sella import SHAPE, against_brain, brain_level_hu, sella_window
from ctassist.scan.grid import Grid
from ctassist.training.batches import stacked
from ctassist.training.optic.masses import grow_mass, paint_mass
from ctassist.training.optic.volume import Volume

MASS_SHARE, GENERATED_SHARE = 0.55, 0.25
KNOTS = (5, 5, 5)
# The window's places along superior, posterior and left, from a chiasm that lies just where it is expected.
_PLACES_MM = np.moveaxis(sella_window(np.zeros(3), np.eye(3)).to_ras(np.moveaxis(np.indices(SHAPE), 0, -1)), -1, 0)


@dataclass(frozen=True)
class HealthySella:
    """A healthy head round its chiasm."""

    volume: Volume
    """HU, and the chiasm's share of each voxel."""
    chiasm_mm: np.ndarray
    axes: np.ndarray
    """Superior, posterior and left."""

    @classmethod
    def of(cls, hu: np.ndarray, chiasm: np.ndarray, grid: Grid, axes: np.ndarray) -> "HealthySella":
        values = torch.from_numpy(np.stack([hu, chiasm], dtype=np.float32))
        return cls(Volume(values, grid), grid.to_ras(np.array(ndimage.center_of_mass(chiasm))), axes)

    @property
    def above_mm(self) -> float:
        """How far the scan goes on above the chiasm."""
        grid = self.volume.grid
        return float((grid.shape[0] - 1 - grid.to_index(self.chiasm_mm)[0]) * grid.spacing_mm[0])


class SellaSampler:
    def __init__(self, real: list[HealthySella], generated: list[HealthySella]) -> None:
        self._sellas = real + generated
        odds = []
        for group, share in ((real, 1 - GENERATED_SHARE), (generated, GENERATED_SHARE)):
            # A scan that ends at the chiasm shows little of a mass.
            own = np.array([0.2 + min(sella.above_mm / 25, 1) for sella in group])
            odds += list(share * own / own.sum())
        self._odds = np.array(odds) / sum(odds)

    def batch(self, rng: np.random.Generator, size: int) -> list[np.ndarray]:
        """Returns windows, the mass's and the chiasm's share of each voxel, and where those are known."""
        return stacked([_sample(self._sellas[index], rng) for index in rng.choice(len(self._odds), size, p=self._odds)])


def _sample(sella: HealthySella, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    places_mm, in_scan = _cut_at_scan_end(_varied_places_mm(rng), sella, rng)
    shape_mm = _bends_mm(rng)
    axes = (sella.axes * rng.uniform(0.9, 1.1, (3, 1)) * [[1], [1], [rng.choice((-1, 1))]]).astype(np.float32)

    def read(at_mm: np.ndarray) -> np.ndarray:
        return sella.volume.at(np.moveaxis(at_mm + shape_mm, 0, -1) @ axes + sella.chiasm_mm.astype(np.float32))

    hu, chiasm = read(places_mm)
    brain_hu, share = brain_level_hu(hu[::2, ::2, ::2]), np.zeros(SHAPE, np.float32)
    if rng.random() < MASS_SHARE:
        mass = grow_mass(places_mm, rng)
        moved_hu, chiasm = read(mass.sources_mm)
        hu, share = paint_mass(moved_hu, hu, mass, brain_hu, rng)
    else:
        hu = _vary_healthy(hu, places_mm, brain_hu, rng)
    return against_brain(_vary_scanner(hu, brain_hu, rng))[None], np.stack([share, chiasm * (1 - share)]), in_scan[None]


def _varied_places_mm(rng: np.random.Generator) -> np.ndarray:
    """The window is placed from the nerves, so it is a little off, turned and of another size."""
    turn = Rotation.from_euler("xyz", rng.standard_normal(3).clip(-2.3, 2.3) * (3, 3, 8), True).as_matrix()
    places_mm = np.tensordot(turn * np.exp(rng.normal(0, 0.06)), _PLACES_MM, 1)
    return (places_mm + rng.normal(0, (2.3, 2.8, 1))[:, None, None, None]).astype(np.float32)


def _bends_mm(rng: np.random.Generator) -> np.ndarray:
    knots = torch.from_numpy(rng.normal(0, rng.uniform(0.3, 1.8), (1, 3, *KNOTS))).float()
    knots[..., 1:3, 2, 2] *= 0.3  # Masses are grown against the chiasm, so it must stay where it is.
    return interpolate(knots, SHAPE, mode="trilinear", align_corners=True)[0].numpy()


def _cut_at_scan_end(
    places_mm: np.ndarray, sella: HealthySella, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Moves what lies above the last slice down onto it. Ending whole scans too keeps the end from being a cue."""
    end_mm = min(sella.above_mm, rng.uniform(0, 22) if rng.random() < 0.08 else np.inf)
    upwards = (sella.axes @ sella.volume.grid.directions[0]).astype(np.float32)
    beyond_mm = (np.tensordot(upwards, places_mm, 1) - float(end_mm)).clip(0)
    return places_mm - beyond_mm * upwards[:, None, None, None], beyond_mm < 1.5


def _vary_healthy(hu: np.ndarray, places_mm: np.ndarray, brain_hu: float, rng: np.random.Generator) -> np.ndarray:
    """What is no mass: a child's tight cisterns, a pituitary that enhances, and an empty sella."""
    is_soft = np.abs(hu - brain_hu) < 70
    if rng.random() < 0.15:
        hu = hu + is_soft * (brain_hu - hu).clip(0) * rng.uniform(0.3, 0.7)
    if rng.random() < 0.2:
        height, back, left = places_mm
        radius = np.sqrt(np.square((height + rng.uniform(8, 12)) / 4) + np.square(back / 5.5) + np.square(left / 7))
        hu = hu + is_soft * (3 * (1.2 - radius)).clip(0, 1) * (brain_hu + rng.uniform(-40, 90) - hu)
    return hu


def _vary_scanner(hu: np.ndarray, brain_hu: float, rng: np.random.Generator) -> np.ndarray:
    excess = (hu - brain_hu) * rng.uniform(0.75, 1.45)
    if rng.random() < 0.5:
        blurred = ndimage.gaussian_filter(excess, rng.uniform(0.4, 0.9, 3), radius=1)
        excess += rng.uniform(-0.7, 1) * (blurred - excess)
    if rng.random() < 0.3:  # Bands from the skull base and from fillings, which differ from slice to slice.
        axis = rng.integers(1, 3)
        bands = ndimage.gaussian_filter1d(rng.standard_normal(SHAPE[:2], np.float32), rng.uniform(0.8, 4), axis=1)
        excess += np.expand_dims(bands / bands.std() * rng.uniform(1, 7), axis)
    if rng.random() < 0.75:
        noise = ndimage.gaussian_filter(rng.standard_normal(SHAPE, np.float32), rng.uniform(0.3, 0.7), radius=1)
        excess += noise / noise.std() * 20 * rng.uniform(0.2, 1) ** 2
    return brain_hu + excess
