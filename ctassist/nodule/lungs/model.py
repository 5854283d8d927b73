"""Where the lungs are, in a whole chest, a part of one, or a crop without any wall."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ctassist.nodule.lungs import aerated as air
from ctassist.nodule.lungs.airless import has_airless_part
from ctassist.nodule.lungs.blank import blank_part
from ctassist.nodule.lungs.coarse import coarse_scan
from ctassist.nodule.lungs.density import background
from ctassist.nodule.lungs.morphology import IN_PLANE, after, between, bounds, dilated, eroded, grown_box
from ctassist.nodule.lungs.side import WHOLE_CHEST_MM
from ctassist.scan import Box, Grid, Scan

MARGIN_MM = 24.0
CLOSING_VOXELS = 2
# An apex or a base that the scan only just misses does not make it a partial chest. The share is for children.
MAX_CUT_MM2, MAX_CUT_SHARE = 1500.0, 0.15
MIN_CHEST_SHARE = 0.12
"""Of the tissue in the slice with most lung. A mere pocket of air is never all of the lungs."""
# An adult's lungs are over 200 mm tall, and a chest CT runs on for a few cm beyond them.
MAX_EDGE_MM, MIN_BEYOND_MM = 150.0, 120.0
MAX_GAP_SHARE, MIN_SIDE_SHARE = 0.6, 0.2


class Coverage(StrEnum):
    """How much of the lungs a scan shows."""

    WHOLE = auto()
    PARTIAL = auto()
    EDGE = auto()
    """It is a scan of the neck or the abdomen, which reaches into the lungs."""
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Lungs:
    """Both lungs, on a coarse grid with the axes of an axial CT that reaches `MARGIN_MM` beyond them."""

    grid: Grid
    mask: np.ndarray
    """It holds their vessels and lesions, and no trachea, hilum, bowel or chest wall."""
    coverage: Coverage
    is_cut_at_sides: bool = False
    """Whether the field of view leaves out lung within the slices."""
    has_dense_part: bool = False
    """Whether some of the lung is widely denser than `AERATED_HU`."""
    has_airless_part: bool = False
    """Whether the chest has room where lung should be, and none is."""
    background: Scan | None = None
    """The lung's mean attenuation round each place, if it is known."""
    hu: np.ndarray | None = None
    """The CT on `grid`, if it is known."""

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        """Tells which RAS points (n, 3) lie in the lungs."""
        index = self.grid.to_index(points_mm).T
        return ndimage.map_coordinates(self.mask.view(np.uint8), index, order=0, mode="grid-constant") > 0

    def distance_at(self, points_mm: np.ndarray) -> np.ndarray:
        """Gives the distance of RAS points (n, 3) from the lungs, which is 0 within them."""
        outside, distances_mm = ~self.holds(points_mm), np.zeros(len(points_mm))
        to_centres_mm = self._surface.query(points_mm[outside])[0]
        distances_mm[outside] = np.maximum(to_centres_mm - self.grid.spacing_mm.min() / 2, 0)
        return distances_mm

    def box_in(self, grid: Grid, reach_mm: float = MARGIN_MM) -> Box | None:
        """Returns the part of a grid with the same axes that holds all that is within `reach_mm` of the lungs."""
        reach = np.ceil(np.round(reach_mm / self.grid.spacing_mm, 3)).astype(int)
        shared = grown_box(_covering(self.grid, grid), reach, self.grid.shape)
        if not self.mask[shared].any():
            return None
        near = self.grid.crop(shared).crop(bounds(self.mask[shared]))
        box = _covering(grid, Grid(tuple(near.shape + 2 * reach), near.to_ras(-reach), near.steps_mm))
        return box if all(part.stop > part.start for part in box) else None

    @cached_property
    def _surface(self) -> KDTree:
        surface = self.mask & ~eroded(np.pad(self.mask, 1))[1:-1, 1:-1, 1:-1]
        return KDTree(self.grid.to_ras(np.argwhere(surface)), balanced_tree=False, compact_nodes=False)


def _covering(grid: Grid, other: Grid) -> Box:
    """Returns the voxels of a grid that another, with the same axes, reaches into."""
    corners = grid.to_index(other.to_ras(np.array([np.zeros(3), other.shape]) - 0.5)) + 0.5
    # Rounding first keeps float noise from moving the box, and with it every level's voxels.
    first, last = np.round(corners, 2).clip(0, grid.shape)
    return tuple(map(slice, np.floor(first).astype(int).tolist(), np.ceil(last).astype(int).tolist()))


_found: WeakKeyDictionary[Scan, Lungs] = WeakKeyDictionary()


def lungs_of(scan: Scan) -> Lungs:
    """As `find_lungs`, but only once for as long as the scan lives."""
    if scan not in _found:
        _found[scan] = find_lungs(scan)
    return _found[scan]


def find_lungs(scan: Scan) -> Lungs:
    """Finds the lungs in a scan, or in its `coarse_scan`. Without any, the mask is empty."""
    coarse = coarse_scan(scan)
    blank, grid = blank_part(coarse.hu), coarse.grid
    # Lung that meets a filling of air would be taken for the air round the patient.
    hu = np.where(blank & (coarse.hu < air.NOISY_AIR_HU), np.minimum(coarse.hu, air.PADDING_HU - 1), coarse.hu)
    is_crop, air_hu, middle = air.is_crop(grid), air.air_level_hu(hu, grid), _middle_column(hu)
    # A crop shows no air round the patient, and emphysema must not be taken for that.
    inside = hu >= air.PADDING_HU
    if not is_crop:
        inside = air.within_patient(hu, air_hu)
        outside = ~inside & (hu >= air.PADDING_HU)
        inside &= ~air.airways(hu, inside, grid, middle, air_hu)
    lung = air.aerated_lung(hu, inside, grid, air_hu)
    if not is_crop:
        opened = air.behind_open_wall(lung, outside, grid)
        inside |= opened
        lung |= opened
    if not is_crop and (bowel := air.bowel(hu, lung, air_hu)).any():
        inside &= ~bowel
        lung = air.aerated_lung(hu, inside, grid, air_hu)
    dense = air.dense_lung(hu, inside, lung, grid)
    lung |= dense
    if not lung.any():
        return Lungs(grid, lung, Coverage.NONE)
    box = grown_box(bounds(lung), np.ceil(MARGIN_MM / grid.spacing_mm).astype(int), hu.shape)
    if is_crop:
        mask = _closed(lung[box]) | (sum(between(lung[box], axis).astype(int) for axis in range(3)) >= 2)
    else:
        mask = with_lesions(lung[box], max(middle - box[2].start, 0))
        # Bone that reaches in from outside is a rib or an osteophyte. Within the lung it is a calcified nodule.
        bone = hu[box] > air.BONE_HU
        mask &= lung[box] | (inside[box] & ~dilated(bone & ~mask, CLOSING_VOXELS, within=bone))
    is_airless = not is_crop and has_airless_part(hu, lung, grid.spacing_mm, middle)
    is_cut = _is_cut_at_sides(lung, hu, blank, grid) or (not is_crop and _leaves_out_a_lung(mask, hu[box[0]], grid))
    coverage = _coverage(lung, hu, blank, grid, is_cut)
    around = background(hu[box], eroded(lung[box]), grid.crop(box))
    return Lungs(grid.crop(box), mask, coverage, is_cut, bool(dense.any()), is_airless, around, hu[box].copy())


def _middle_column(hu: np.ndarray) -> int:
    """Returns the column that halves the patient's tissue."""
    tissue = (hu > air.DENSE_HU).sum((0, 1))
    return int(np.searchsorted(tissue.cumsum(), tissue.sum() / 2))


def with_lesions(lung: np.ndarray, middle: int) -> np.ndarray:
    """Adds vessels and lesions, to each lung apart so that the mediastinum stays out."""
    mask = lung.copy()
    for side, step in ((np.s_[..., middle:], 1), (np.s_[..., :middle], -1)):
        # Columns run from the midline outwards.
        own = lung[side][..., ::step]
        if not own.any():
            continue
        # The chest wall is hollow, so what has lung on both sides is a lesion. So would the hilum be, but no lung
        # lies between that and the midline.
        enclosed = between(own, 0) & (between(own, 2) | (between(own, 1) & after(own, 2)))
        mask[side][..., ::step] |= enclosed | _closed(own)
    return mask


def _closed(lung: np.ndarray) -> np.ndarray:
    """Fills vessels, small nodules and notches in the surface."""
    padded = np.pad(lung, CLOSING_VOXELS, "edge")
    inner = (slice(CLOSING_VOXELS, -CLOSING_VOXELS),) * 3
    return eroded(dilated(padded, CLOSING_VOXELS), CLOSING_VOXELS)[inner]


def _sections_mm2(lung: np.ndarray, grid: Grid) -> tuple[np.ndarray, float]:
    """Returns the lung's area in each slice, and the largest area that a scan may cut off and still be whole."""
    areas_mm2 = lung.sum(IN_PLANE) * grid.spacing_mm[1:].prod()
    return areas_mm2, min(MAX_CUT_MM2, MAX_CUT_SHARE * areas_mm2.max())


def _is_cut_at_sides(lung: np.ndarray, hu: np.ndarray, blank: np.ndarray, grid: Grid) -> bool:
    # The voxels next to a blank part are half filled by it.
    edge = air.rim(hu < air.PADDING_HU) | dilated(blank & (hu >= air.PADDING_HU), 2, IN_PLANE)
    return bool((lung & edge).sum() * grid.spacing_mm[:2].prod() > _sections_mm2(lung, grid)[1])


def _leaves_out_a_lung(mask: np.ndarray, hu: np.ndarray, grid: Grid) -> bool:
    """Whether there is one lung because the view shows half of the chest, and not because the other was removed."""
    section = hu[mask.sum(IN_PLANE).argmax()]
    return (section > air.DENSE_HU).any(0).sum() * grid.spacing_mm[2] < WHOLE_CHEST_MM and not has_two_lungs(mask)


def has_two_lungs(mask: np.ndarray) -> bool:
    """One lung alone has no gap near its middle."""
    columns = mask[bounds(mask)].sum((0, 1))
    third = len(columns) // 3
    if not third:
        return False
    gap = third + int(columns[third:-third].argmin())
    right, left = columns[:gap], columns[gap:]
    has_gap = columns[gap] <= MAX_GAP_SHARE * min(right.max(), left.max())
    return bool(has_gap and min(right.sum(), left.sum()) >= MIN_SIDE_SHARE * columns.sum())


def _coverage(lung: np.ndarray, hu: np.ndarray, blank: np.ndarray, grid: Grid, is_cut_at_sides: bool) -> Coverage:
    slice_mm, (areas_mm2, least_mm2) = grid.spacing_mm[0], _sections_mm2(lung, grid)
    widest = areas_mm2.argmax()
    fills_chest = lung[widest].sum() >= MIN_CHEST_SHARE * (hu[widest] > air.DENSE_HU).sum()
    beyond = np.pad(blank, ((1, 1), (0, 0), (0, 0)), constant_values=True)
    cut_mm2 = max((lung & next_slice).sum() for next_slice in (beyond[:-2], beyond[2:])) * grid.spacing_mm[1:].prod()
    if fills_chest and not is_cut_at_sides and cut_mm2 <= least_mm2:
        return Coverage.WHOLE
    shown_mm = (areas_mm2 > least_mm2).sum() * slice_mm
    beyond_mm = (~blank).any(IN_PLANE).sum() * slice_mm - shown_mm
    return Coverage.EDGE if shown_mm < MAX_EDGE_MM and beyond_mm > MIN_BEYOND_MM else Coverage.PARTIAL
