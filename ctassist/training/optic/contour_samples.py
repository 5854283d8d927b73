"""Training batches for the contouring network: one side of a head that is turned, warped and cut short."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn.functional import interpolate

from ctassist.datasets.heads import Head
from ctassist.optic.contouring.inputs import fine_field
from ctassist.optic.contouring.pose import slice_axes
from ctassist.optic.contouring.window import (
    ORGANS,
    PLANE_MM,
    SHAPE,
    SIDES,
    centre_of,
    on_slices,
    side_window,
    window_at,
)
from ctassist.optic.structures import Structure
from ctassist.scan.mask import Mask
from ctassist.training.batches import stacked
from ctassist.training.optic.appearance import vary_appearance
from ctassist.training.optic.orbit_diseases import with_diseases
from ctassist.training.optic.volume import Volume

REACH_MM = 85.0
KNOTS = (6, 13, 6)
ON_SLICES_SHARE = 0.4
# Nerves that were recovered from overlays have a median of 0.56 cm3, against 0.70 for original labels.
RECOVERED_NERVE_SHORTFALL = 0.2


def _between(knots: np.ndarray) -> np.ndarray:
    """Interpolates values at the knots, (*KNOTS, n), to every voxel of the window."""
    values = torch.from_numpy(knots).float().permute(3, 0, 1, 2).contiguous()
    return interpolate(values[None], SHAPE, mode="trilinear", align_corners=True)[0].permute(1, 2, 3, 0).numpy()


@dataclass(frozen=True)
class _Side:
    head: Head
    side: Structure
    image: Volume
    target: Volume
    labelled: np.ndarray
    """For each organ, whether the head has it contoured."""


class ContourSampler:
    def __init__(self, heads: list[Head], diseased: bool = False) -> None:
        self._diseased = diseased
        self.head_count = len(heads)
        self._sides = []
        for head in heads:
            box = head.scan.grid.box_around(head.scan.grid.to_index(head.orbits.middle_mm), REACH_MM)
            field = fine_field(head.scan.hu[box], head.scan.grid.crop(box))
            image = Volume(torch.from_numpy(field.values[None]), field.grid)
            labelled = np.array([organ in head.organs for organ in ORGANS])
            self._sides += [_Side(head, side, image, _target(head, side), labelled) for side in SIDES]
        odds = np.array([_odds(side.head) for side in self._sides])
        self._odds = odds / odds.sum()

    def batch(self, rng: np.random.Generator, size: int) -> list[np.ndarray]:
        """Returns windows, each organ's share of each voxel, and where that is known."""
        chosen = rng.choice(len(self._odds), size, p=self._odds)
        return stacked([_sample(self._sides[index], self._diseased, rng) for index in chosen])


def _odds(head: Head) -> float:
    if head.is_model_labelled:
        return 0.3
    if head.fold is not None:
        return 1.0
    # The partial heads without a chiasm show little of the nerves, and follow another convention.
    return 0.6 if "chiasm" in head.organs else 0.15


def _target(head: Head, side: Structure) -> Volume:
    # With hundreds of heads, targets as large as the images would fill the memory.
    labels = [SIDES[side][organ].label for organ in ORGANS]
    drawn = Mask.of(np.isin(head.labels, [*labels, *(nerve.label for nerve in SIDES)])).box
    box = tuple(slice(max(p.start - 2, 0), min(p.stop + 2, n)) for p, n in zip(drawn, head.labels.shape, strict=True))
    nerve, chiasm, eye, lens = ((head.labels[box] == label).astype(np.float32) for label in labels)
    if not head.original_labels:
        rim = ndimage.binary_dilation(nerve, ndimage.generate_binary_structure(2, 1)[None]) & (head.labels[box] == 0)
        nerve[rim] = RECOVERED_NERVE_SHORTFALL * nerve.sum() / rim.sum()
    return Volume(torch.from_numpy(np.stack([nerve, chiasm, eye + lens, lens])), head.scan.grid.crop(box))


def _sample(source: _Side, diseased: bool, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    grid = source.image.grid
    knots_mm = _knots(source, rng)
    # The partial scans all end at the nerves. Ending the others anywhere keeps that from being a cue.
    last_slice = grid.shape[0] - 1
    if rng.random() < 0.12:
        height = grid.to_index(source.head.orbits.middle_mm)[0] + rng.uniform(0, 14) / grid.spacing_mm[0]
        last_slice = min(last_slice, np.ceil(height))
    beyond = (_between(grid.to_index(knots_mm)[..., :1]) - float(last_slice)).clip(0)
    points_mm = _between(knots_mm)
    image = source.image.at(points_mm - beyond * grid.steps_mm[0].astype(np.float32))[0]
    target = source.target.at(points_mm)
    if diseased and source.labelled[ORGANS.index("eye")]:
        image, target = with_diseases(image, target, rng)
    image = vary_appearance(image, target.max(0), rng)
    return image[None], target, (beyond[..., 0] < 0.3) & source.labelled[:, None, None, None]


def _knots(source: _Side, rng: np.random.Generator) -> np.ndarray:
    """Returns where a coarse lattice over the window lies in the head, (*KNOTS, 3)."""
    grid, orbits = source.image.grid, source.head.orbits
    # Labels were drawn on the scan's own slices, and only there are they exact.
    keeps_slices = rng.random() < ON_SLICES_SHARE
    yaw_roll_pitch = rng.standard_normal(3).clip(-2.3, 2.3) * ((4, 0, 0) if keeps_slices else (4, 5, 8))
    axes = Rotation.from_euler("xyz", yaw_roll_pitch, True).as_matrix() @ slice_axes(grid, orbits.leftwards)
    window = side_window(orbits, source.side, axes)
    stretch = np.exp(rng.normal(0, 0.045) + rng.normal(0, (0.07, 0.04, 0.05)))
    if keeps_slices:
        stretch[0] = max(1, round(PLANE_MM / grid.spacing_mm[0])) * grid.spacing_mm[0] / PLANE_MM
    window = window_at(centre_of(window) + rng.normal(0, (2.2, 2.2, 1.8)) @ axes, window.steps_mm * stretch[:, None])
    if keeps_slices:
        window = on_slices(window, grid)

    bends = ndimage.gaussian_filter(rng.standard_normal((*KNOTS, 3)), (1.3, 1.3, 1.3, 0))
    moves_mm = bends / bends.std() * rng.uniform(0.4, 2.0) + rng.normal(0, rng.uniform(0, 0.6), bends.shape)
    if keeps_slices:
        moves_mm[..., 0] = 0
    lattice = np.meshgrid(*(np.linspace(0, n - 1, k) for n, k in zip(SHAPE, KNOTS, strict=True)), indexing="ij")
    return window.to_ras(np.stack(lattice, -1)) + moves_mm @ axes
