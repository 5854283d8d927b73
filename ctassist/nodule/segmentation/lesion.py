"""A lesion as one window shows it, and what its shape and surroundings say about it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ctassist.nodule.measurement.size import THIN_SLICE_MM
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.inputs import normalise
from ctassist.nodule.segmentation.partial_volume import with_partial_volume
from ctassist.nodule.segmentation.window import AERATED, FACES, ClickWindow, touches_side
from ctassist.scan.grid import Box

LUNG = float(normalise(np.array(-500)))
LUNG_SECTION_MM = 45.0
MIN_TISSUE_SHARE = 0.35
WITHIN_LUNG = 0.5
# The faintest real ground glass is about 100 HU denser than the lung round it.
MIN_CONTRAST = float(np.ptp(normalise(np.array([0, 40]))))
# A lesion ends about where this share of its contrast is left.
FADED = 0.35
SHELL_MM = 3.0
TUBE_ELONGATION = 3.0
DOME_MM, CUT_DOME_MM = 50.0, 110.0
DOME_FLATNESS = 0.42
# The slider can loosen a mask by this many of the window's voxels.
MARGIN_VOXELS = 3


@dataclass(frozen=True, eq=False)
class Lesion:
    """Its arrays are of the window's shape. The points that it takes and gives are indices into the scan."""

    window: ClickWindow
    inside: np.ndarray
    probability: np.ndarray

    @classmethod
    def extruded(cls, window: ClickWindow, section: np.ndarray) -> "Lesion":
        """A guess without the network: the clicked slice's section, as far up and down as the CT stays dense in it."""
        column, clicked = window.image[:, section].mean(1), window.clicked
        lung = np.minimum(np.sort(window.image[clicked], None)[section.size // 5], column[clicked])
        level = lung + FADED * (column[clicked] - lung)
        dense = column >= level
        longest_mm = 2 * np.sqrt(section.sum() / np.pi) * window.spacing_mm[1]
        dense &= np.abs(np.arange(len(column)) - clicked) * window.spacing_mm[0] <= longest_mm
        runs = np.cumsum(~dense)
        inside = (dense & (runs == runs[clicked]))[:, None, None] & section & (window.image >= level)
        inside[clicked] = section
        return cls(window, inside, inside)

    @cached_property
    def voxels(self) -> np.ndarray:
        return np.column_stack(np.unravel_index(np.flatnonzero(self.inside), self.inside.shape))

    @cached_property
    def centre(self) -> np.ndarray:
        return np.round(self.window.origin + self.window.steps * self.voxels.mean(0), 1)

    @cached_property
    def reach_mm(self) -> np.ndarray:
        """How far it reaches from its centre, along each axis."""
        return np.abs(self.voxels - self.voxels.mean(0)).max(0) * self.window.spacing_mm

    @cached_property
    def extent_mm(self) -> float:
        return float(((np.ptp(self.voxels, axis=0) + 1) * self.window.spacing_mm).max())

    @cached_property
    def overflows(self) -> bool:
        """Whether it reaches an edge of the window beyond which the scan goes on."""
        below, above = self.window.ends_inside_scan
        return touches_side(self.inside) or bool((below and self.inside[0].any()) or (above and self.inside[-1].any()))

    @property
    def at_image_edge(self) -> bool:
        in_scan = self.window.in_scan
        return not in_scan.all() and bool((self.inside.any(0) & ndimage.binary_dilation(~in_scan)).any())

    @property
    def lung_contact(self) -> float:
        """The share of its surroundings that is lung. What lies beyond the slices' edges is not."""
        return len(self._lung_around) / max(int(self._shell.sum()), 1)

    def is_tube(self, shortest_mm: float) -> bool:
        """Whether it is at least that long, and thin, as a vessel is."""
        spacing_mm = self.window.spacing_mm
        offsets_mm = (self.voxels - self.voxels.mean(0)) * spacing_mm
        spread = offsets_mm.T @ offsets_mm / len(offsets_mm) + np.eye(3) * spacing_mm.min() ** 2 / 12
        # An ellipsoid's axes are this many of its standard deviations.
        _, width_mm, length_mm = np.sqrt(20 * np.linalg.eigvalsh(spread))
        return bool(length_mm > max(shortest_mm, TUBE_ELONGATION * width_mm))

    @property
    def is_lung(self) -> bool:
        """Whether it is a large piece of lung, taken for ground glass or for a cavity within the chest wall."""
        if self.extent_mm <= LUNG_SECTION_MM or not len(self._lung_around):
            return False
        values = self.window.image[self.inside]
        if abs(np.median(values) - np.median(self._lung_around)) < MIN_CONTRAST:
            return True
        # Faint ground glass is mostly air too, but it lies within lung.
        return bool(self.lung_contact <= WITHIN_LUNG and (values > AERATED).mean() < MIN_TISSUE_SHARE)

    @property
    def is_dome(self) -> bool:
        """Whether it is wide and flat, as the top of the diaphragm is, or a lung's apex taken for a cavity."""
        height_mm, *widths_mm = (np.ptp(self.voxels, axis=0) + 1) * self.window.spacing_mm
        # A scan that ends in a mass flattens it too.
        is_cut = self.inside[0].any() or self.inside[-1].any()
        return bool(max(widths_mm) > max(CUT_DOME_MM if is_cut else DOME_MM, height_mm / DOME_FLATNESS))

    @property
    def expected_dice(self) -> float:
        """The Dice that the network's own probabilities predict for the mask."""
        own = self.own_probability[self.inside].sum()
        return float(2 * own / (len(self.voxels) + own + self.probability[self._margin].sum()))

    def distance_mm(self, point: np.ndarray) -> float:
        """How far a point lies outside it."""
        offsets = np.abs(self.voxels - (point - self.window.origin) / self.window.steps)
        return float(np.linalg.norm(np.maximum(offsets - 0.5, 0) * self.window.spacing_mm, axis=1).min())

    def on_scan(self) -> ProbabilityMap:
        found = self.window.to_scan(self.own_probability)
        slice_mm = self.window.spacing_mm[0] / self.window.steps[0]
        return with_partial_volume(found) if slice_mm <= THIN_SLICE_MM else found

    @cached_property
    def _shell(self) -> np.ndarray:
        margin = np.ceil(SHELL_MM / self.window.spacing_mm).astype(int)
        shell, box = np.zeros_like(self.inside), self._box(margin)
        shell[box] = ndimage.maximum_filter(self.inside[box], 2 * margin + 1)
        return shell & ~self.inside

    @cached_property
    def _lung_around(self) -> np.ndarray:
        """The values of the lung in its surroundings."""
        return self.window.image[self._shell & (self.window.image < LUNG) & self.window.in_scan]

    @cached_property
    def _margin(self) -> np.ndarray:
        grown, box = np.zeros_like(self.inside), self._box(MARGIN_VOXELS)
        grown[box] = ndimage.binary_dilation(self.inside[box], FACES, MARGIN_VOXELS)
        return grown & ~self.inside

    def _box(self, margin: np.ndarray | int) -> Box:
        return tuple(map(slice, np.maximum(self.voxels.min(0) - margin, 0), self.voxels.max(0) + margin + 1))

    @cached_property
    def own_probability(self) -> np.ndarray:
        """Above one half exactly inside: cavities are certain, and neighbours are left out."""
        likely = self.probability > 0.5
        own = np.where(self._margin & ~likely, self.probability, 0)
        own[self.inside] = np.where(likely, self.probability, 1)[self.inside]
        return own
