"""The lung that holds air, told from the air round the patient, the couch, the airways and the bowel."""

import numpy as np
from scipy import ndimage

from ctassist.nodule.lungs.morphology import IN_PLANE, between, dilated, eroded, grown_box, pieces_in_plane
from ctassist.scan import Grid

AERATED_HU = -400
DENSE_HU = -160
"""Ground glass and half-collapsed lung lie below this, and fat above."""
PADDING_HU = -1022
AIR_HU, AIR_MARGIN_HU, NOISY_AIR_HU = -1000, 30, -935
"""Scanners clip at -1024 HU, so noise raises the mean of air, at most to `NOISY_AIR_HU`."""
GAS_MARGIN_HU, EMPHYSEMA_MARGIN_HU = 70, 20
MIN_VESSELS_HU = 10
MIN_CHANGE_HU = 30
MIN_WALL_SHARE, MAX_OPEN_SHARE, MIN_RIB_SHARE = 0.8, 0.05, 0.05
BONE_HU = 150
MAX_CROP_MM = 120.0
EDGE_VOXELS, WALL_VOXELS = 6, 4
MIN_LUNG_ML, MIN_LUNG_SHARE, MIN_SMALL_LUNG_ML = 50.0, 0.01, 12.0
MIN_OTHER_LUNG_SHARE = 0.25
# Stool looks like dense lung, so more is asked of a piece that has no aerated lung next to it.
MIN_DENSE_LUNG_ML, MIN_DENSE_LUNG_SHARE = 400.0, 0.05
MIN_DENSE_CORE_ML, MIN_DENSE_HU = 2.0, -550
LUMEN_HU, WALL_HU = -750, -700
MIN_BOWEL_VOXELS, BOWEL_MARGIN_HU = 20, 45
MAX_AIRWAY_MM2, MIN_AIRWAY_MM, MAX_OFF_MIDLINE_MM = 1000.0, 18.0, 30.0


def is_crop(grid: Grid) -> bool:
    """Whether the field of view is too small to show a chest wall, or which side is which."""
    return bool((grid.spacing_mm * grid.shape)[1:].max() <= MAX_CROP_MM)


def rim(padding: np.ndarray) -> np.ndarray:
    """Marks the edge of each slice's field of view."""
    edge = dilated(padding, axes=IN_PLANE)
    edge[:, [0, -1]] = edge[:, :, [0, -1]] = True
    return edge & ~padding


def air_level_hu(hu: np.ndarray, grid: Grid) -> float:
    """Returns what the air round the patient measures in this scan."""
    air = hu[(hu >= PADDING_HU) & (hu < NOISY_AIR_HU + AIR_MARGIN_HU) & rim(hu < PADDING_HU)]
    if is_crop(grid) or not air.size:
        return AIR_HU
    return float(np.clip(np.median(air), AIR_HU, NOISY_AIR_HU))


def within_patient(hu: np.ndarray, air_hu: float) -> np.ndarray:
    """Leaves out padding and the air round the patient. Lung, too, may reach the edge of the view, but it is denser."""
    padding = hu < PADDING_HU
    pieces = pieces_in_plane((hu < AERATED_HU) & ~padding)
    sizes = np.bincount(pieces.ravel())
    is_open = np.bincount(pieces[rim(padding)], minlength=len(sizes)) > 0
    is_outside = is_open & (np.bincount(pieces[hu < air_hu + AIR_MARGIN_HU], minlength=len(sizes)) > 0.4 * sizes)
    is_outside[0] = False
    return ~padding & ~is_outside[pieces]


def airways(hu: np.ndarray, inside: np.ndarray, grid: Grid, middle: int, air_hu: float) -> np.ndarray:
    """Marks the trachea, the main bronchi and the oesophagus: narrow, tall spaces of gas near the column `middle`."""
    slice_mm, row_mm, column_mm = grid.spacing_mm
    sections = pieces_in_plane((hu < LUMEN_HU) & inside)
    is_narrow = np.bincount(sections.ravel()) * row_mm * column_mm <= MAX_AIRWAY_MM2
    is_narrow[0] = False
    tubes = ndimage.label(is_narrow[sections])[0]
    found = np.zeros(hu.shape, bool)
    for index, box in enumerate(ndimage.find_objects(tubes), 1):
        if (box[0].stop - box[0].start) * slice_mm < MIN_AIRWAY_MM:
            continue
        tube = tubes[box] == index
        off_midline_mm = abs(np.nonzero(tube)[2].mean() + box[2].start - middle) * column_mm
        if off_midline_mm <= MAX_OFF_MIDLINE_MM and np.quantile(hu[box][tube], 0.25) < air_hu + GAS_MARGIN_HU:
            found[box] |= tube
    # The half-filled voxels of the wall go too.
    return dilated(found, within=hu >= LUMEN_HU)


def behind_open_wall(lung: np.ndarray, outside: np.ndarray, grid: Grid) -> np.ndarray:
    """Marks lung that a wound joins to the air `outside`. It has lung above and below, and is wider than an airway."""
    found = outside & between(lung, 0)
    return found & (found.sum(IN_PLANE, keepdims=True) * grid.spacing_mm[1:].prod() > MAX_AIRWAY_MM2)


def bowel(hu: np.ndarray, lung: np.ndarray, air_hu: float) -> np.ndarray:
    """Marks the stomach or colon in what was taken for `lung`: spaces of gas that lie low, and have a wall.

    The diaphragm is thinner than a voxel, so it is only a little denser than the lung above it.
    """
    spaces = ndimage.label(eroded(lung & (hu < WALL_HU)))[0]
    found, heights = np.zeros(hu.shape, bool), lung.sum(IN_PLANE)
    boxes = ndimage.find_objects(spaces)
    for index in np.flatnonzero(np.bincount(spaces[lung])[1:] >= MIN_BOWEL_VOXELS):
        box = boxes[index]
        space = spaces[box] == index + 1
        is_low = heights[box[0].stop :].sum() > heights[: box[0].stop].sum() - space.sum()
        if is_low and np.quantile(hu[box][space], 0.25) < air_hu + BOWEL_MARGIN_HU:
            found[box] |= space
    return dilated(dilated(found, 2, within=hu < WALL_HU))


def aerated_lung(hu: np.ndarray, inside: np.ndarray, grid: Grid, air_hu: float) -> np.ndarray:
    """Marks the wide, aerated spaces of `inside` that are neither gas nor the couch."""
    aerated = (hu < AERATED_HU) & inside
    # Thin bridges of half-filled voxels join lung to bowel, and blankets to each other.
    cores = ndimage.label(eroded(aerated))[0]
    least = min(MIN_LUNG_ML * 1000 / grid.voxel_mm3, MIN_LUNG_SHARE * hu.size)
    lung, boxes, sizes = np.zeros(hu.shape, bool), ndimage.find_objects(cores), np.bincount(cores.ravel())[1:]
    wide = np.flatnonzero(sizes >= min(least, MIN_SMALL_LUNG_ML * 1000 / grid.voxel_mm3))
    for index in wide[np.argsort(-sizes[wide])]:
        box = grown_box(boxes[index], EDGE_VOXELS + WALL_VOXELS, hu.shape)
        core = cores[box] == index + 1
        # The thin edges of the lung have no core.
        piece = dilated(core, EDGE_VOXELS, within=aerated[box])
        above_air_hu = hu[box][core] - air_hu
        if is_crop(grid):
            is_lung = sizes[index] >= least and not _is_gas(above_air_hu, may_be_emphysema=True)
        else:
            around_hu = _around(hu[box], piece)
            at_ribs = _has_ribs(around_hu)
            # A base lies at the ribs, and an infant's lung is like its other. Unlike bowel, neither holds gas.
            is_likely = at_ribs or 0 < lung.sum() <= piece.sum() / MIN_OTHER_LUNG_SHARE
            is_lung = sizes[index] >= least or (is_likely and np.quantile(above_air_hu, 0.1) >= BOWEL_MARGIN_HU)
            is_lung = is_lung and not _is_gas(above_air_hu, at_ribs) and not _is_couch(hu[box], core, around_hu)
        if is_lung:
            lung[box] |= piece
    return lung


def dense_lung(hu: np.ndarray, inside: np.ndarray, aerated: np.ndarray, grid: Grid) -> np.ndarray:
    """Marks wide stretches of lung that are too dense to count as `aerated`, as in oedema, infection or expiration."""
    left_out = (hu < DENSE_HU) & inside & ~aerated
    # Each border of lung or skin has a layer of half-filled voxels, which has no core.
    cores = ndimage.label(eroded(left_out, 2))[0]
    dense, boxes, voxel_ml = np.zeros(hu.shape, bool), ndimage.find_objects(cores), grid.voxel_mm3 / 1000
    least = min(MIN_DENSE_CORE_ML / voxel_ml, MIN_LUNG_SHARE * hu.size)
    for index in np.flatnonzero(np.bincount(cores.ravel())[1:] >= least):
        box = grown_box(boxes[index], EDGE_VOXELS + WALL_VOXELS, hu.shape)
        core = cores[box] == index + 1
        if np.median(hu[box][core]) < MIN_DENSE_HU:
            continue
        piece = dilated(core, EDGE_VOXELS, within=left_out[box])
        if (dilated(piece) & aerated[box]).any():
            dense[box] |= piece
        elif piece.sum() >= min(MIN_DENSE_LUNG_ML / voxel_ml, MIN_DENSE_LUNG_SHARE * hu.size):
            dense[box] |= piece & (is_crop(grid) or not _is_couch(hu[box], core, _around(hu[box], piece)))
    return dense


def _is_gas(above_air_hu: np.ndarray, may_be_emphysema: bool) -> bool:
    """Lung is denser than gas. In emphysema it hardly is, but its vessels skew its values, which noise does not."""
    dark, median, bright = np.quantile(above_air_hu, (0.1, 0.5, 0.9))
    has_vessels = may_be_emphysema and (bright - median) - (median - dark) >= MIN_VESSELS_HU
    return bool(median < (EMPHYSEMA_MARGIN_HU if has_vessels else GAS_MARGIN_HU))


def _is_couch(hu: np.ndarray, core: np.ndarray, around_hu: np.ndarray) -> bool:
    """No chest wall surrounds a couch or a mattress.

    Nor does one surround a lung that the field of view cuts. But that has tissue or ribs wherever its surroundings
    show, and differs from slice to slice.
    """
    if (around_hu > AERATED_HU).mean() >= MIN_WALL_SHARE:
        return False
    shown = around_hu[around_hu >= PADDING_HU]
    if (shown <= AERATED_HU).sum() > MAX_OPEN_SHARE * len(shown) and not _has_ribs(shown):
        return True
    return bool(np.median(np.abs(ndimage.convolve1d(hu, [1, -2, 1], axis=0)[core])) < MIN_CHANGE_HU)


def _around(hu: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """Returns the values round a piece, within its slices. Beyond the array they are padding."""
    beyond = ((0, 0), (WALL_VOXELS, WALL_VOXELS), (WALL_VOXELS, WALL_VOXELS))
    piece = np.pad(piece, beyond)
    return np.pad(hu, beyond, constant_values=PADDING_HU - 1)[dilated(piece, WALL_VOXELS, IN_PLANE) & ~piece]


def _has_ribs(around_hu: np.ndarray) -> bool:
    return bool((around_hu > BONE_HU).mean() >= MIN_RIB_SHARE)
