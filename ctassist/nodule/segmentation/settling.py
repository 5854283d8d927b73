"""From an imprecise click to a lesion: choose a scale from a coarse look, then recentre until the outline settles."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from ctassist.nodule.segmentation.inputs import WINDOW_SIZES, Prompt
from ctassist.nodule.segmentation.lesion import Lesion
from ctassist.nodule.segmentation.model import NoduleModel
from ctassist.nodule.segmentation.neighbours import painted_over
from ctassist.nodule.segmentation.window import DEPTH, FILL, SNAP_MM, ClickWindow, Scale, touches_side

SMALL, LARGE = WINDOW_SIZES
# A lesion's mask comes from the first of these that holds it.
SCALES = (
    Scale(SMALL, slice_mm=0.6, fill=0.33, views=2),
    *(Scale(SMALL, zoom, views=2) for zoom in (1.0, 1.1, 1.3, 1.55)),
    *(Scale(LARGE, zoom) for zoom in (1.2, 1.45, 1.75, 2.1, 2.5, 3.0, 3.6, 4.3, 5.2, 6.2, 7.0)),
)
# These only find a lesion's centre and size, so their slices are thick.
SCOUTS = (
    Scale(SMALL, slice_mm=1.4, is_scout=True),
    Scale(SMALL, 2.0, slice_mm=2.2, is_scout=True),
    *(Scale(LARGE, zoom, slice_mm=2.2, is_scout=True) for zoom in (2.2, 3.5, 5.5)),
)
FIRST_WIDE_SCOUT = 2
MAX_LOOKS = 8
SCOUTED_MM = 1.5
# A lesion is outlined again if its centre lies further from the window's: in mm, and as a share of its reach.
SETTLED_MM = 0.3
SETTLED_SHARE = 0.12
SETTLED_VOXELS = 0.25

MAX_CLICK_DISTANCE_MM = 3.5
# A click this close to an outline is as good as in it.
BESIDE_MM = 1.5
MIN_PRESENCE = 0.5
TUBE_LENGTH_MM = 15.0
# More is asked of what the click has missed, which may be a vessel beside what the user means.
MIN_MISSED_PRESENCE = 0.7
MIN_LUNG_CONTACT = 0.12
# A nodule in a recess of the pleura has as little lung round it as a mass has.
RECESS_PRESENCE = 0.9
# A piece of chest wall that the edge of the image cuts off looks like a lesion.
MIN_CUT_LUNG_CONTACT = 0.65
MIN_SCOUT_PRESENCE = 0.2
MIN_WIDE_PRESENCE = 0.05
# Turning a cancer away is far worse than outlining a heart with a doubt, so less is asked of a mass.
MASS_MM = 25.0
MIN_MASS_PRESENCE = 0.15
MIN_MASS_LUNG_CONTACT = 0.05
# An include point further outside the mask than this is taken to lie in another part of the lesion.
OTHER_PART_MM = 2.5


class TooNarrowError(Exception):
    """A window needs more of the scan than the search was given."""


@dataclass(frozen=True, eq=False)
class Guess:
    """Where to look next."""

    centre: np.ndarray
    scale: Scale
    depth_mm: float = 0.0
    """How far the lesion is expected to reach above and below the centre."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the network outlines at a click, whether or not it takes that for a lesion."""

    lesion: Lesion
    presence: float
    """The network's probability that the click is on a lesion."""
    click_distance_mm: float

    @property
    def is_at_click(self) -> bool:
        return self.click_distance_mm <= MAX_CLICK_DISTANCE_MM

    @cached_property
    def is_lesion(self) -> bool:
        lesion, is_missed = self.lesion, self.click_distance_mm > BESIDE_MM
        if (
            not self.is_at_click
            or lesion.is_tube(0 if is_missed else TUBE_LENGTH_MM)
            or lesion.is_dome
            or lesion.is_lung
        ):
            return False
        if lesion.at_image_edge and lesion.lung_contact < MIN_CUT_LUNG_CONTACT:
            return False
        if lesion.extent_mm >= MASS_MM or self.presence >= RECESS_PRESENCE:
            return self.presence >= MIN_MASS_PRESENCE and lesion.lung_contact >= MIN_MASS_LUNG_CONTACT
        least = MIN_MISSED_PRESENCE if is_missed else MIN_PRESENCE
        return self.presence >= least and lesion.lung_contact >= MIN_LUNG_CONTACT


@dataclass(frozen=True)
class Settling:
    """`hu` is slices first, and points are fractional indices into it."""

    model: NoduleModel
    hu: np.ndarray
    spacing_mm: np.ndarray
    middle: np.ndarray
    reach_mm: float = np.inf
    """How far from `middle` `hu` is known to go, if the scan goes further."""
    _windows: dict[tuple[object, ...], ClickWindow] = field(default_factory=dict)

    def at(self, click: np.ndarray) -> Attempt | None:
        """Returns the likeliest lesion at a click, or None if the network outlines nothing there."""
        near = self._follow(click, self._first_guess(click))
        if near and near.is_lesion and near.click_distance_mm == 0:
            return near
        # Deep inside a mass or its cavity, a narrow window shows only what looks like chest wall or air.
        candidates = [near] if near else []
        wide = {scout: expit(self._window(click, scout).presence()) for scout in SCOUTS[FIRST_WIDE_SCOUT:]}
        for scout in sorted(wide, key=lambda scout: -wide[scout]):
            mass = self._follow(click, Guess(click, scout)) if wide[scout] >= MIN_WIDE_PRESENCE else None
            if mass and mass.lesion.extent_mm >= MASS_MM and mass.click_distance_mm <= mass.lesion.window.spacing_mm[1]:
                if mass.is_lesion:
                    return mass
                candidates.append(mass)
        return max(candidates, key=lambda candidate: (candidate.is_lesion, candidate.presence), default=None)

    def across(self, prompt: Prompt) -> Attempt:
        """Returns the lesion whose longest diameter was drawn, which sets both its place and its scale."""
        radius_mm = float(np.linalg.norm(np.diff(prompt.diameter, axis=0) * self.spacing_mm)) / 2
        lesion = self._prompted(prompt, radius_mm)
        # The network takes a diameter on trust, so it is asked about the place without one.
        presence = expit(self._window(lesion.centre, lesion.window.scale).presence())
        return Attempt(lesion, float(presence), 0.0)

    def alone_at(self, click: np.ndarray) -> "Settling":
        """Returns a search in which what draws the network away from a click, such as a vessel, is painted over."""
        window = self._window(click, SCALES[0])
        nearest = Lesion(window, *window.outline(SCOUTED_MM, insist_mm=SNAP_MM))
        if not nearest.inside.any() or nearest.distance_mm(click) <= BESIDE_MM:
            return self
        painted = painted_over(self.hu, nearest.on_scan().loosened(1))
        # What is no denser than the clicked place stays as it is.
        clicked_hu = self.hu[tuple(np.rint(click).clip(0, np.subtract(self.hu.shape, 1)).astype(int))]
        return replace(self, hu=np.maximum(painted, np.minimum(self.hu, clicked_hu)), _windows={})

    def best_guess(self, click: np.ndarray) -> Attempt:
        """For where the network sees no lesion and the user insists. It holds the click."""
        window = self._new_window(Prompt(click, include=click[None]), SCALES[0])
        return Attempt(Lesion(window, *window.outline(insist_mm=0)), 0.0, 0.0)

    def corrected(self, first: Lesion, prompt: Prompt) -> list[Lesion]:
        """Returns `first` outlined again with corrections, and then each other part that an include point lies in."""
        parts: list[Lesion] = []
        for point in prompt.include:
            if min(lesion.distance_mm(point) for lesion in (first, *parts)) <= OTHER_PART_MM:
                continue
            part = self.at(point)
            if not (part and part.is_lesion and part.click_distance_mm == 0):
                continue
            if all(part.lesion.distance_mm(excluded) > 0 for excluded in prompt.exclude):
                parts.append(part.lesion)
        centre = first.window.origin + first.window.steps * first.window.prompt.click
        reach_mm = (np.abs(prompt.include - centre) * self.spacing_mm).max(initial=0)
        return [self._prompted(replace(prompt, click=centre), reach_mm, first.window.scale), *parts]

    def _prompted(self, prompt: Prompt, reach_mm: float, smallest: Scale = SCALES[0]) -> Lesion:
        """Outlines from a diameter or with corrections, in a window that reaches this far from the prompt's click."""
        first = max(self._fitting(reach_mm), SCALES.index(smallest))
        for scale in SCALES[first : first + 5]:
            window = self._new_window(prompt, scale)
            lesion = Lesion(window, *window.outline(0.6 * reach_mm))
            if not lesion.inside.any():
                return Lesion(window, *window.outline(insist_mm=SNAP_MM))
            if not lesion.overflows:
                break
        return lesion

    def _first_guess(self, click: np.ndarray) -> Guess:
        """From the clicked slice alone. Unless the lesion lies in open lung, it may be part of a wider one."""
        fine = self._window(click, SCALES[0])
        section = fine.section()
        is_whole = section[fine.pixel] and not touches_side(section)
        if not (is_whole and fine.is_mostly_air):
            coarse = self._window(click, SCOUTS[1])
            offsets = np.argwhere(coarse.section()) - coarse.prompt.click[1:]
            reach_mm = np.abs(offsets).max(initial=0) * coarse.spacing_mm[1]
            is_wide = reach_mm > FILL * fine.scale.half_width_mm(self.spacing_mm)
            if is_wide and expit(coarse.presence()) >= MIN_SCOUT_PRESENCE:
                return Guess(click, SCOUTS[1], 0.5 * reach_mm)
        if not is_whole:
            return Guess(click, SCOUTS[0], SCOUTED_MM)
        lesion = Lesion.extruded(fine, section)
        return Guess(lesion.centre, self._fitting_scale(lesion), lesion.reach_mm[0])

    def _follow(self, click: np.ndarray, guess: Guess) -> Attempt | None:
        """Outlining again from the lesion's own centre makes the result independent of the click."""
        tried, was_held, may_go_back = set(), False, True
        for looks_left in reversed(range(MAX_LOOKS)):
            scale = guess.scale if looks_left or guess.scale in SCALES else SCALES[-1]
            window = self._window(guess.centre, scale)
            lesion = Lesion(window, *window.outline(guess.depth_mm, is_last=False))
            if not lesion.inside.any():
                return None
            # The centre of two lesions that a scout saw as one can lie in the one that was not clicked.
            away_mm = lesion.distance_mm(click)
            if was_held and away_mm > BESIDE_MM * scale.zoom and may_go_back and looks_left and scale in SCALES:
                guess, may_go_back = Guess(click, scale), False
                continue
            was_held |= away_mm == 0
            tried.add(scale)
            if lesion.overflows:
                # Only a lesion is worth a wider look; the chest wall overflows every window.
                if expit(window.presence()) < MIN_WIDE_PRESENCE and scale.size == LARGE:
                    return None
                fitting = self._wider(scale, may_scout=looks_left > 2)
            else:
                fitting = self._fitting_scale(lesion)
            allowed_mm = np.maximum(
                max(SETTLED_MM, SETTLED_SHARE * lesion.reach_mm.max()), SETTLED_VOXELS * window.spacing_mm
            )
            is_centred = np.linalg.norm((lesion.centre - guess.centre) * self.spacing_mm / allowed_mm) < 1
            if is_centred and self._suits(scale, fitting, lesion, tried):
                break
            guess = Guess(lesion.centre, fitting, lesion.reach_mm[0])
        if scale.views > 1:
            lesion = Lesion(window, *window.outline(lesion.reach_mm[0]))
            if not lesion.inside.any():
                return None
        # A lesion of an ordinary size is judged at the click in the first look, which is at hand.
        at_click = self._window(click, SCALES[0] if scale.size == SMALL else scale)
        presence = expit((at_click.presence() + window.presence()) / 2)
        return Attempt(lesion, float(presence), lesion.distance_mm(click))

    @staticmethod
    def _suits(scale: Scale, fitting: Scale, lesion: Lesion, tried: set[Scale]) -> bool:
        """A scale next to the best one is not worth another pass, nor is going back to one that was left."""
        if scale not in SCALES:
            return False
        if lesion.overflows:
            return scale == SCALES[-1]
        return fitting in tried or abs(SCALES.index(scale) - SCALES.index(fitting)) <= 1

    def _wider(self, scale: Scale, may_scout: bool) -> Scale:
        wanted_mm = 1.3 * scale.half_width_mm(self.spacing_mm)
        for scout in SCOUTS if may_scout and scale in SCOUTS else ():
            if scout.half_width_mm(self.spacing_mm) >= wanted_mm:
                return scout
        return SCALES[self._fitting(FILL * wanted_mm)]

    def _fitting_scale(self, lesion: Lesion) -> Scale:
        return SCALES[self._fitting((lesion.reach_mm / (DEPTH, 1, 1)).max())]

    def _fitting(self, reach_mm: float) -> int:
        """The index of the first of SCALES that holds a lesion of this reach."""
        for index, scale in enumerate(SCALES):
            if reach_mm <= scale.fill * scale.half_width_mm(self.spacing_mm):
                return index
        return len(SCALES) - 1

    def _window(self, point: np.ndarray, scale: Scale) -> ClickWindow:
        """A window remembers what the network saw in it."""
        key = (*point.tolist(), scale)
        if key not in self._windows:
            self._windows[key] = self._new_window(Prompt(point), scale)
        return self._windows[key]

    def _new_window(self, prompt: Prompt, scale: Scale) -> ClickWindow:
        needed_mm = np.abs(prompt.click - self.middle) * self.spacing_mm + scale.reach_mm(self.spacing_mm)
        if needed_mm.max() > self.reach_mm:
            raise TooNarrowError
        return ClickWindow(self.model, self.hu, self.spacing_mm, prompt, scale)
