"""From an imprecise click to a lesion: recentre and widen the view until the outline settles."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.inputs import NO_CORRECTIONS, WINDOW_SIZES
from ctassist.nodule.segmentation.model import NoduleModel
from ctassist.nodule.segmentation.shape import is_tube, lung_contact
from ctassist.nodule.segmentation.window import FILL, Level, View
from ctassist.scan.mask import Mask

LEVELS = (*map(Level, WINDOW_SIZES), *(Level(WINDOW_SIZES[-1], zoom) for zoom in (1.5, 2.2, 3.2, 4.5)))
MAX_LOOKS = 8
SETTLED_MM = 0.3
SETTLED_SHARE = 0.1
MAX_CLICK_DISTANCE_MM = 3.5
MIN_PRESENCE = 0.65
MIN_LUNG_CONTACT = 0.15
# A piece of chest wall that the edge of the image cuts off looks like a lesion.
MIN_CUT_LUNG_CONTACT = 0.6
# What tells a mass, found only in a wide view, from the heart or the liver.
MIN_MASS_MM = 15.0
MIN_MASS_PRESENCE = 0.5
MIN_MASS_LUNG_CONTACT = 0.45


class TooNarrowError(Exception):
    """A view needs more of the scan than the search was given."""


@dataclass(frozen=True)
class Lesion:
    likelihood: ProbabilityMap
    point: np.ndarray
    level: int
    """With `point`, the view that it was outlined in."""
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
    def mask(self) -> Mask:
        return self.likelihood.mask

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
    reach_mm: float = np.inf
    """How far from the click `hu` is known to go, if the scan goes further."""
    _views: dict[tuple[float, ...], View] = field(default_factory=dict)

    def run(self) -> Lesion | None:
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

    def best_guess(self) -> Lesion | None:
        """For where `run` outlines nothing and the user insists."""
        seen, _ = self._view(self.click, 0).outline(mirrored=True, lenient=True)
        return self._finding(seen, 0.0, 0.0, self.click, 0) if seen.mask.count else None

    def correct(self, first: Lesion, corrections: np.ndarray) -> Lesion:
        """Outlines again from where `first` was seen, in a view that holds the included points."""
        reach_mm = (np.abs(corrections[corrections[:, 3] > 0, :3] - first.point) * self.spacing_mm).max(initial=0)
        start = max(first.level, self._level_for(reach_mm))
        for level in range(start, len(LEVELS)):
            seen, sureness = self._view(first.point, level, corrections).outline(mirrored=True)
            if not seen.mask.count:
                return replace(first, sureness=0.0)
            if not self._overflows(seen.mask, first.point, level):
                break
        return self._finding(seen, first.presence, sureness, first.point, level)

    def _view(self, point: np.ndarray, level: int, corrections: np.ndarray = NO_CORRECTIONS) -> View:
        """A view remembers what the network saw in it."""
        needed_mm = np.abs(point - self.click) * self.spacing_mm + LEVELS[level].reach_mm(self.spacing_mm)
        if needed_mm.max() > self.reach_mm:
            raise TooNarrowError
        key = (*point.tolist(), level, len(corrections))
        if key not in self._views:
            self._views[key] = View(self.model, self.hu, self.spacing_mm, point, LEVELS[level], corrections)
        return self._views[key]

    def _follow(self, level: int) -> Lesion | None:
        point = self.click
        # Outlining again from the lesion's own centre makes the result independent of the click.
        for _ in range(MAX_LOOKS):
            mask = self._view(point, level).outline()[0].mask
            if not mask.count:
                return None
            centre, fitting = np.round(mask.indices.mean(0), 1), self._fitting_level(mask)
            if self._overflows(mask, point, level):
                # What overflows the smallest window seldom fits the next.
                fitting = max(fitting, min(max(level + 1, 2), len(LEVELS) - 1))
            moved_mm = np.linalg.norm((centre - point) * self.spacing_mm)
            if fitting == level and moved_mm < max(SETTLED_MM, SETTLED_SHARE * self._reach_mm(mask, centre).max()):
                break
            point, level = centre, fitting
        view = self._view(point, level)
        seen, sureness = view.outline(mirrored=True)
        if not seen.mask.count:
            return None
        presence = expit((self._view(self.click, level).presence() + view.presence()) / 2)
        return self._finding(seen, float(presence), sureness, point, level)

    def _finding(self, seen: ProbabilityMap, presence: float, sureness: float, point: np.ndarray, level: int) -> Lesion:
        mask = seen.mask
        offsets_mm = np.maximum(np.abs(mask.indices - self.click) - 0.5, 0) * self.spacing_mm
        return Lesion(
            likelihood=seen,
            point=point,
            level=level,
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
        return self._level_for(self._reach_mm(mask, mask.indices.mean(0)).max())

    def _level_for(self, reach_mm: float) -> int:
        fits = (reach_mm <= FILL * level.half_width_mm(self.spacing_mm) for level in LEVELS)
        return next((index for index, fit in enumerate(fits) if fit), len(LEVELS) - 1)

    def _overflows(self, mask: Mask, point: np.ndarray, level: int) -> bool:
        return bool(self._reach_mm(mask, point)[1:].max() > 0.88 * LEVELS[level].half_width_mm(self.spacing_mm))
