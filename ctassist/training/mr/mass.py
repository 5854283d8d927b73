"""Sellar and suprasellar masses, which lift the chiasm and stretch it over themselves."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

KINDS = ("solid", "enhancing", "cystic")


@dataclass(frozen=True, eq=False)
class Lump:
    """An ellipsoid with lobes."""

    centre_mm: np.ndarray
    axes: np.ndarray
    """As rows. The last points at the pole, where there is no lobe."""
    radii_mm: np.ndarray
    waves: np.ndarray
    """(3, n): the lobes' directions and frequencies."""
    phases: np.ndarray
    lobing: float

    @classmethod
    def random(cls, centre_mm: np.ndarray, axes: np.ndarray, radii_mm: np.ndarray, rng: np.random.Generator) -> "Lump":
        return cls(centre_mm, axes, radii_mm, rng.normal(0, 2.2, (3, 3)), rng.uniform(0, 7, 3), rng.uniform(0, 0.11))

    def around(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns how far points (..., 3) lie outside the surface, and their directions from the centre."""
        arms = points_mm - self.centre_mm.astype(np.float32)
        scaled = arms @ (self.axes.T / self.radii_mm).astype(np.float32)
        distance, size = _length(arms), _length(scaled)
        bearing = scaled / size[..., None]
        lobes = np.sin(bearing @ self.waves.astype(np.float32) + self.phases.astype(np.float32)) @ np.ones(
            3, np.float32
        )
        surface = 1 + self.lobing * lobes * (1 - bearing[..., 2].clip(0) ** 4)
        return distance * (1 - surface / size), arms / distance[..., None]


@dataclass(frozen=True, eq=False)
class SellarMass:
    lump: Lump
    lift_mm: float
    reach_mm: float
    """The tissue this far from the mass has hardly moved. The shorter it is, the thinner the chiasm gets."""
    spreading: float
    """From 0, for tissue that is pushed straight along the pole, to 1 for straight away from the centre."""

    @classmethod
    def under(cls, chiasm_mm: np.ndarray, lift_mm: float, rng: np.random.Generator) -> "SellarMass":
        """Makes a mass that moves the chiasm, of which these are the voxels (n, 3), by `lift_mm`."""
        # A craniopharyngioma pushes from behind, and a meningioma from in front.
        tilt = rng.normal(0, (20, 9)).clip(-50, 50)
        axes = Rotation.from_euler("zxy", (rng.uniform(0, 180), *tilt), degrees=True).as_matrix().T
        middle_mm = chiasm_mm.mean(0)
        underside_mm = np.percentile((chiasm_mm - middle_mm) @ axes[2], 8)
        gap_mm = rng.uniform(-0.6, 1.5) if lift_mm else rng.uniform(0, 4)
        height_mm = max((lift_mm + rng.uniform(10, 30)) / 2, lift_mm * rng.uniform(0.7, 1), 7)
        radii_mm = np.r_[(height_mm * rng.uniform(0.7, 1.25, 2)).clip(7), height_mm]
        aside_mm = rng.normal(0, 1.5, 2) @ axes[:2]
        centre_mm = middle_mm + aside_mm + axes[2] * (underside_mm + lift_mm - gap_mm - height_mm)
        spreading = min(rng.uniform(0.1, 1), 0.7 * height_mm / max(lift_mm, 1))
        return cls(Lump.random(centre_mm, axes, radii_mm, rng), lift_mm, rng.uniform(6, 26), spreading)

    @classmethod
    def engulfing(cls, chiasm_mm: np.ndarray, rng: np.random.Generator) -> "SellarMass":
        """Makes a mass within which the chiasm cannot be told, such as a glioma of it."""
        centre_mm = chiasm_mm.mean(0) + rng.normal(0, 1.5, 3)
        return cls(Lump.random(centre_mm, np.eye(3), rng.uniform((12, 9, 9), 19), rng), 0, 10, 0)

    def undone(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns where the tissue at points (..., 3) lay before the mass grew, and how far outside it they lie."""
        outside_mm, outwards = self.lump.around(points_mm)
        pole = self.lump.axes[2].astype(np.float32)
        # The skull base does not yield.
        yielding = (0.3 + 0.9 * (outwards @ pole)).clip(0, 1)
        push_mm = self.lift_mm * yielding * np.exp(-(outside_mm - 1).clip(0) / self.reach_mm)
        return points_mm - push_mm[..., None] * (self.spreading * outwards + (1 - self.spreading) * pole), outside_mm


def mass_signal(
    kind: str, outside_mm: np.ndarray, patches: np.ndarray, grey: float, rng: np.random.Generator
) -> np.ndarray:
    """Returns a mass's signal, where white matter has 1 and cortex `grey`. `patches` is smooth noise."""
    tissue = rng.uniform(1.1, 2.5) if kind == "enhancing" else rng.uniform(0.75 * grey, 1.05)
    signal = tissue * (1 + rng.uniform(0, 0.12) * patches)
    cyst = rng.uniform(0.15, 0.9) * grey if rng.random() < 0.7 else rng.uniform(1, 2.4)
    if kind == "cystic":
        wall_mm = rng.uniform(-0.5, 2.5)
        signal *= rng.choice((1, rng.uniform(1.3, 2.4)))
        fluid = (0.5 - outside_mm - wall_mm).clip(0, 1) * (3 * (patches + rng.uniform(0.3, 4))).clip(0, 1)
    else:
        fluid = (-1 - outside_mm).clip(0, 1) * (3 * (patches - rng.uniform(0.3, 4))).clip(0, 1)
    return signal + fluid * (cyst - signal)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors**2 @ np.ones(3, np.float32)) + 1e-6
