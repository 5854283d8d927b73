"""From an imprecise click to a lesion: recentre and widen the view until the outline settles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ctassist.nodule.inputs import WINDOW_SIZES
from ctassist.nodule.model import NoduleModel
from ctassist.nodule.shape import is_tube, lung_contact
from ctassist.nodule.view import Level, View
from ctassist.scan.mask import Mask

LEVELS = (*map(Level, WINDOW_SIZES), *(Level(WINDOW_SIZES[-1], zoom) for zoom in (1.5, 2.2, 3.2, 4.5)))
# The share of a window's half width that a lesion may fill.
FILL = 0.68
MAX_LOOKS = 8
SETTLED_MM = 0.3
MAX_CLICK_DISTANCE_MM = 3.5
MIN_PRESENCE = 0.65
MIN_LUNG_CONTACT = 0.15
# A piece of chest wall that the edge of the image cuts off looks like a lesion.
MIN_CUT_LUNG_CONTACT = 0.6
# What tells a mass, found only in a wide view, from the heart or the liver.
MIN_MASS_MM = 15.0
MIN_MASS_PRESENCE = 0.5
MIN_MASS_LUNG_CONTACT = 0.45


@dataclass(frozen=True)
class Finding:
    mask: Mask
    presence: float
    """The network's probability that the click is on a nodule."""
    sureness: float
    """The Dice that the network's own probabilities predict for the mask."""
    click_distance_mm: float
    overflows: bool
    """The lesion reaches the edge of its window."""
    extent_mm: float
    lung_contact: float
    is_tube: bool
    at_image_edge: bool

    @property
    def is_nodule(self) -> bool:
        needed = MIN_CUT_LUNG_CONTACT if self.at_image_edge else MIN_LUNG_CONTACT
        plausible = self.lung_contact >= needed and not self.is_tube
        return plausible and self.presence >= MIN_PRESENCE and self.click_distance_mm <= MAX_CLICK_DISTANCE_MM

    @property
    def is_mass(self) -> bool:
        plausible = self.extent_mm >= MIN_MASS_MM and self.lung_contact >= MIN_MASS_LUNG_CONTACT
        return plausible and self.is_nodule and self.click_distance_mm == 0


@dataclass(frozen=True)
class Search:
    """`hu` is slices first; `click` is a fractional index into it."""

    model: NoduleModel
    hu: np.ndarray
    spacing_mm: np.ndarray
    click: np.ndarray

    def run(self) -> Finding | None:
        """The lesion at the click. The finding may be no nodule; None if there is nothing to outline."""
        near = self._follow(0)
        if near and near.is_nodule and near.click_distance_mm == 0:
            return near
        # Deep inside a mass or its cavity, the narrow view shows only what looks like chest wall or air.
        for level in range(len(WINDOW_SIZES) - 1, len(LEVELS)):
            if expit(self._view(self.click, level).presence()) >= MIN_MASS_PRESENCE:
                wide = self._follow(level)
                if wide and wide.is_mass:
                    return wide
        return near

    def best_guess(self) -> Finding | None:
        """For where `run` outlines nothing and the user insists."""
        mask, _ = self._view(self.click, 0).outline(mirrored=True, lenient=True)
        return self._finding(mask, 0.0, 0.0, self.click, 0) if mask.count else None

    def _view(self, point: np.ndarray, level: int) -> View:
        return View(self.model, self.hu, self.spacing_mm, point, LEVELS[level])

    def _follow(self, level: int) -> Finding | None:
        point = self.click
        # Outlining again from the lesion's own centre makes the result independent of the click.
        for _ in range(MAX_LOOKS):
            mask, _ = self._view(point, level).outline()
            if not mask.count:
                return None
            centre, fitting = np.round(mask.indices.mean(0), 1), self._fitting_level(mask)
            if self._overflows(mask, point, level):
                fitting = max(fitting, min(level + 1, len(LEVELS) - 1))
            settled = fitting == level and np.linalg.norm((centre - point) * self.spacing_mm) < SETTLED_MM
            point, level = centre, fitting
            if settled:
                break
        view = self._view(point, level)
        mask, sureness = view.outline(mirrored=True)
        if not mask.count:
            return None
        presence = expit((self._view(self.click, level).presence() + view.presence()) / 2)
        return self._finding(mask, float(presence), sureness, point, level)

    def _finding(self, mask: Mask, presence: float, sureness: float, point: np.ndarray, level: int) -> Finding:
        offsets_mm = np.maximum(np.abs(mask.indices - self.click) - 0.5, 0) * self.spacing_mm
        return Finding(
            mask=mask,
            presence=presence,
            sureness=sureness,
            click_distance_mm=float(np.linalg.norm(offsets_mm, axis=1).min()),
            overflows=self._overflows(mask, point, level),
            extent_mm=float((self.spacing_mm * mask.voxels.shape).max()),
            lung_contact=lung_contact(mask, self.hu, self.spacing_mm),
            is_tube=is_tube(mask, self.spacing_mm),
            at_image_edge=any(
                mask.box[axis].start == 0 or mask.box[axis].stop == self.hu.shape[axis] for axis in (1, 2)
            ),
        )

    def _reach_mm(self, mask: Mask, point: np.ndarray) -> np.ndarray:
        return np.abs(mask.indices - point).max(0) * self.spacing_mm

    def _fitting_level(self, mask: Mask) -> int:
        reach_mm = self._reach_mm(mask, mask.indices.mean(0)).max()
        fits = (reach_mm <= FILL * level.half_width_mm(self.spacing_mm) for level in LEVELS)
        return next((index for index, fit in enumerate(fits) if fit), len(LEVELS) - 1)

    def _overflows(self, mask: Mask, point: np.ndarray, level: int) -> bool:
        return bool(self._reach_mm(mask, point)[1:].max() > 0.88 * LEVELS[level].half_width_mm(self.spacing_mm))
