"""The batches of the three networks. Each is the input, the target, and the weight of each voxel's target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch

from ctassist.datasets.skull_base import SkullBase
from ctassist.datasets.slices import Stack
from ctassist.optic.contouring.inputs import Field, as_trained, coarse_field, overview
from ctassist.optic.skull_base import windows
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.windows import EAR, FINDER, FINDER_REACH_MM, STEM
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA, Structure
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import PATIENT_AXES, Box, Reorientation
from ctassist.scan.scan import THICK_SLICE_MM
from ctassist.training.batches import stacked
from ctassist.training.skull_base import appearance
from ctassist.training.skull_base.views import Spread, between_ends, look, random_places

Item = TypeVar("Item")
Sample = tuple[np.ndarray, np.ndarray, np.ndarray]
Placed = tuple[SkullBase, Frame]

SEARCHING = Spread((42, 20, 16), (14, 8, 16), (0.62, 1.2), 0.05, 2.0)
CLOSING_IN = Spread((7, 7, 6), (6, 5, 8), (0.8, 1.2), 0.05, 2.0)
ON_STEM = Spread((2.5, 2, 2), (4, 3, 5), (0.9, 1.1), 0.05, 1.5)
ON_EAR = Spread((2, 2.5, 3), (7, 6, 9), (0.84, 1.25), 0.05, 0.4)
ASTRAY = replace(ON_EAR, shift_mm=(16, 16, 14))
WHOLE_HEAD_MM = 60.0
"""A scan that reaches this far above the ears can lend its top to one that ends lower."""
BORROWED_WEIGHT = 0.3
MISPLACED_MM = 20.0
"""A contour this far from the usual place of its cochlea is of something else, or of the other side."""


class Sampler:
    def sample(self, rng: np.random.Generator) -> Sample:
        raise NotImplementedError

    def batch(self, rng: np.random.Generator, size: int) -> list[np.ndarray]:
        return stacked(self.sample(rng) for _ in range(size))


def _any(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _is_whole(case: SkullBase, frame: Frame) -> bool:
    return case.scan.grid.contains(case.scan.grid.to_index(frame.to_ras(np.array([WHOLE_HEAD_MM, 0, 0]))))


class SkullBaseSampler(Sampler):
    """Heads at any place in the window or beyond it, and other parts of the body."""

    def __init__(self, heads: list[Placed], bodies: list[Stack]) -> None:
        self._bodies = [_body_field(stack) for stack in bodies]
        self._long_bodies = [field for field in self._bodies if field.grid.spacing_mm[0] < 10]
        self._heads: list[tuple[Field, Frame]] = []
        self._whole: list[tuple[Field, Frame]] = []
        self.add(heads)

    def add(self, heads: list[Placed]) -> None:
        for case, frame in heads:
            lower = Scan(case.scan.hu[:-1], replace(case.scan.grid, shape=case.scan.hu[:-1].shape))
            views = [(windows.finder_field(overview(scan)), frame) for scan in (case.scan, lower)]
            self._heads += views
            self._whole += views if _is_whole(case, frame) else []

    def sample(self, rng: np.random.Generator) -> Sample:
        is_body = bool(self._bodies) and rng.random() < 0.17
        places = random_places(FINDER, SEARCHING if is_body or rng.random() < 0.55 else CLOSING_IN, rng)
        values, held = self._body(places, rng) if is_body else self._head(places, rng)
        if rng.random() < 0.4:
            held &= between_ends(places, (-60, 30), rng)
        if rng.random() < 0.1:  # A small field of view.
            held &= np.linalg.norm(places.numpy()[..., 1:] - rng.normal(0, 15, 2), axis=-1) < rng.uniform(60, 110)
        known = held[None, ::2, ::2, ::2]
        if rng.random() < 0.4:  # What was not scanned is padded with air, as the corners of a tilted scan are.
            values, held = np.where(held, values, -1), np.ones_like(held)
        tissue = 1 - np.square(values)
        values = appearance.with_kernel(values, rng, 0.5) + tissue * rng.normal(0, 0.12)
        values += appearance.noise(values.shape, 0.12, rng)

        cells = torch.nn.functional.avg_pool3d(places.movedim(-1, 0), 2).numpy()
        cells = (cells - np.reshape(FINDER.centre, (3, 1, 1, 1))) / FINDER_REACH_MM
        if np.linalg.det((places[[1, 0, 0], [0, 1, 0], [0, 0, 1]] - places[0, 0, 0]).numpy()) < 0:
            cells[2] *= -1
        is_near = (np.linalg.norm(cells, axis=0) < 1) & (not is_body)
        return windows.finder_channels(values, held), np.concatenate([is_near[None], cells]), known

    def _head(self, places: torch.Tensor, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        values, held = look(*_any(self._heads, rng), places)
        if self._whole and rng.random() < 0.6:
            other, other_held = look(*_any(self._whole, rng), places)
            values, held = np.where(held, values, other), held | other_held
        # The scans are crops of heads. Round a head, a whole scan has air.
        if rng.random() < 0.7:
            held |= np.linalg.norm(places.numpy()[..., 1:], axis=-1) > 110
        if rng.random() < 0.3:  # A tumour, or what surgery leaves.
            share = appearance.blob(values.shape, rng.uniform(0.2, 0.8, 3) * values.shape, rng.uniform(2, 6, 3))
            values += share * (rng.uniform(-0.1, 0.4) - values)
        return values, held

    def _body(self, places: torch.Tensor, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        field = _any(self._long_bodies if self._long_bodies and rng.random() < 0.6 else self._bodies, rng)
        centre_mm = field.grid.to_ras(rng.uniform((0, 0.3, 0.2), (1, 0.7, 0.8)) * field.grid.shape - 0.5)
        return look(field, Frame(centre_mm, PATIENT_AXES, rng.uniform(0.9, 1.5)), places)


def _body_field(stack: Stack) -> Field:
    """Slices that are no block are drawn out, and blend into each other."""
    spacing_mm = np.array([stack.spacing_mm[0] if stack.contiguous else 150.0, *stack.spacing_mm[1:]])
    grid = Grid(stack.native.shape, np.zeros(3), PATIENT_AXES * spacing_mm[:, None])
    return windows.finder_field(coarse_field(stack.native, grid, FINDER.voxel_mm[0]))


@dataclass(frozen=True, eq=False)
class _Organ:
    frame: Frame
    images: list[Field]
    """As it was scanned, then with slices twice as thick."""
    share: Field
    """Of the observers who put each voxel in the organ."""

    def image(self, rng: np.random.Generator) -> Field:
        return self.images[0] if rng.random() < 0.8 else _any(self.images, rng)


def _organ(case: SkullBase, structure: Structure, frame: Frame, reach_mm: float) -> _Organ:
    grid = case.scan.grid
    box: Box = grid.box_around(grid.to_index(frame.origin_mm), reach_mm)
    turn = Reorientation.towards(grid)
    image = as_trained(turn.array(case.scan.hu[box]), turn.grid(grid.crop(box)))
    can_thicken = image.grid.spacing_mm[0] <= THICK_SLICE_MM and image.grid.shape[0] > 2
    images = [image, *(appearance.thickened(image, first) for first in (0, 1) if can_thicken)]
    if structure is BRAINSTEM:
        images = [replace(each, values=windows.soft_tissue(each.values)) for each in images]
    masks = list(case.contours[structure].values())
    drawn = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in Mask.union(masks).box)
    drawn = tuple(slice(part.start, min(part.stop, length)) for part, length in zip(drawn, grid.shape, strict=True))
    share = np.array([mask.within(drawn) for mask in masks], np.float32).mean(0)
    return _Organ(frame, images, Field(share, grid.crop(drawn)))


class OrganSampler(Sampler):
    _organs: list[_Organ]
    volumes_mm3: list[float]
    """Of those contours that the scan's end does not cut."""

    def __len__(self) -> int:
        return len(self._organs)


class StemSampler(OrganSampler):
    def __init__(self, heads: list[Placed]) -> None:
        heads = [(case, frame) for case, frame in heads if BRAINSTEM in case.contours]
        self._organs = [_organ(case, BRAINSTEM, frame, 80) for case, frame in heads]
        self._whole = [organ for organ, head in zip(self._organs, heads, strict=True) if _is_whole(*head)]
        self.volumes_mm3 = _whole_volumes_mm3([(case, BRAINSTEM) for case, _ in heads])

    def sample(self, rng: np.random.Generator) -> Sample:
        organ, places = _any(self._organs, rng), random_places(STEM, ON_STEM, rng)
        (hu, held), (target, _) = (look(field, organ.frame, places) for field in (organ.image(rng), organ.share))
        weight = held.astype(np.float32)
        if self._whole and organ not in self._whole and rng.random() < 0.5:
            # Otherwise the network would learn that a brainstem ends near the end of the scan.
            lender = _any(self._whole, rng)
            (other, lent), (drawn, _) = (
                look(field, lender.frame, places) for field in (lender.images[0], lender.share)
            )
            hu, target = (
                np.where(held, hu, other + _brain_hu(hu, target) - _brain_hu(other, drawn)),
                np.where(held, target, drawn),
            )
            weight, held = np.where(held, 1, BORROWED_WEIGHT * lent), held | lent
        if rng.random() < 0.25:
            held &= between_ends(places, (-35, 25), rng)
        hu = appearance.with_kernel(appearance.with_brain_varied(hu, target, rng), rng, 0.7)
        hu = 35 + (hu - 35) * np.float32(np.exp(rng.normal(0, 0.15))) + appearance.noise(hu.shape, 14, rng)
        hu = windows.soft_tissue(hu + np.float32(rng.normal(0, 12)))
        return windows.stem_channels(hu, held), target[None], (weight * held)[None]


def _brain_hu(hu: np.ndarray, brainstem: np.ndarray) -> float:
    return float((hu * brainstem).sum() / (brainstem.sum() + 1e-6))


class EarSampler(OrganSampler):
    """Also shows ears without a cochlea, and places that are no ear, so that none is drawn from habit."""

    def __init__(self, heads: list[Placed]) -> None:
        self._organs, drawn = [], []
        for case, frame in heads:
            for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA):
                masks = list(case.contours.get(cochlea, {}).values())
                # Where two observers' contours do not even touch, one of them is no cochlea.
                if not masks or not all(masks[0].shared_with(mask) for mask in masks):
                    continue
                ear, centre_mm = windows.ear_frame(frame, cochlea), case.points_mm(cochlea).mean(0)
                if np.linalg.norm(centre_mm - ear.origin_mm) < MISPLACED_MM:
                    self._organs.append(_organ(case, cochlea, replace(ear, origin_mm=centre_mm), 50))
                    drawn.append((case, cochlea))
        self.volumes_mm3 = _whole_volumes_mm3(drawn)

    def sample(self, rng: np.random.Generator) -> Sample:
        organ, kind = _any(self._organs, rng), rng.random()
        places = random_places(EAR, ASTRAY if kind < 0.1 else ON_EAR, rng, mirror=False)
        (hu, held), (target, _) = (look(field, organ.frame, places) for field in (organ.image(rng), organ.share))
        if kind > 0.9:  # Ossified, or taken out.
            is_bone = rng.random() < 0.4
            distances_mm = np.linalg.norm(places.numpy() - rng.normal(0, 0.5, 3), axis=-1)
            share = np.clip((rng.uniform(5.5, 7 if is_bone else 14) - distances_mm) / 2 + 0.5, 0, 1)
            filling_hu = np.quantile(hu, rng.uniform(0.95, 0.995)) if is_bone else rng.choice((-900, -80, 40, 60))
            hu, target = hu + share * (filling_hu - hu), np.zeros_like(target)
        if rng.random() < 0.08:
            held &= between_ends(places, (-7, 7), rng)
        hu = appearance.with_kernel(appearance.with_ear_varied(hu, rng), rng, 1.8) + appearance.noise(hu.shape, 90, rng)
        return windows.ear_channels(hu, held), target[None], held[None]


def _whole_volumes_mm3(drawn: list[tuple[SkullBase, Structure]]) -> list[float]:
    """Returns the volumes of those contours that the scan's end does not cut."""
    volumes_mm3 = []
    for case, structure in drawn:
        grid = case.scan.grid
        for mask in case.contours[structure].values():
            if all(part.start > 0 and part.stop < length for part, length in zip(mask.box, grid.shape, strict=True)):
                volumes_mm3.append(mask.count * grid.voxel_mm3)
    return volumes_mm3
