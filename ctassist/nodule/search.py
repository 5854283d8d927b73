"""From an imprecise click to a lesion: recentre and widen the view until the outline settles."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ctassist.nodule.inputs import WINDOW_SIZES
from ctassist.nodule.model import NoduleModel
from ctassist.nodule.view import Level, View
from ctassist.scan.mask import Mask

LEVELS = (*map(Level, WINDOW_SIZES), *(Level(WINDOW_SIZES[-1], zoom) for zoom in (1.5, 2.2, 3.2)))
# The share of a window's half width that a lesion may fill.
FILL = 0.68
MAX_LOOKS = 8
SETTLED_MM = 0.3
MAX_CLICK_DISTANCE_MM = 3.5
MIN_PRESENCE = 0.2
# What tells a mass, found only in a wide view, from the heart or the liver.
MIN_MASS_MM = 15.0
MIN_MASS_PRESENCE = 0.5
MIN_LUNG_CONTACT = 0.45
LUNG_HU = -500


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

    @property
    def is_nodule(self) -> bool:
        return self.presence >= MIN_PRESENCE and self.click_distance_mm <= MAX_CLICK_DISTANCE_MM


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
                if wide and self._is_mass(wide):
                    return wide
        return near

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
        self.__dict__["debug"] = (self._view(self.click, level).presence(), view.presence(), level)
        presence = expit((self._view(self.click, level).presence() + view.presence()) / 2)
        offsets_mm = np.maximum(np.abs(mask.indices - self.click) - 0.5, 0) * self.spacing_mm
        distance_mm = np.linalg.norm(offsets_mm, axis=1).min()
        return Finding(mask, float(presence), sureness, float(distance_mm), self._overflows(mask, point, level))

    def _reach_mm(self, mask: Mask, point: np.ndarray) -> np.ndarray:
        return np.abs(mask.indices - point).max(0) * self.spacing_mm

    def _extent_mm(self, mask: Mask) -> float:
        return float((mask.voxels.shape * self.spacing_mm).max())

    def _fitting_level(self, mask: Mask) -> int:
        reach_mm = self._reach_mm(mask, mask.indices.mean(0)).max()
        fits = (reach_mm <= FILL * level.half_width_mm(self.spacing_mm) for level in LEVELS)
        return next((index for index, fit in enumerate(fits) if fit), len(LEVELS) - 1)

    def _overflows(self, mask: Mask, point: np.ndarray, level: int) -> bool:
        return bool(self._reach_mm(mask, point)[1:].max() > 0.88 * LEVELS[level].half_width_mm(self.spacing_mm))

    def _is_mass(self, finding: Finding) -> bool:
        mask = finding.mask
        if finding.presence < MIN_MASS_PRESENCE or finding.click_distance_mm > 0:
            return False
        margin = np.ceil(3 / self.spacing_mm).astype(int)
        box = tuple(
            slice(max(part.start - m, 0), min(part.stop + m, n))
            for part, m, n in zip(mask.box, margin, self.hu.shape, strict=True)
        )
        inside = mask.within(box)
        shell = ndimage.maximum_filter(inside, 2 * margin + 1) & ~inside
        in_lung = (self.hu[box][shell] < LUNG_HU).sum() >= MIN_LUNG_CONTACT * shell.sum()
        return self._extent_mm(mask) >= MIN_MASS_MM and bool(in_lung)
