"""A label map as the tissues of an MR, with the small structures that the maps lack."""

from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from ctassist.datasets.label_maps import LabelMap
from ctassist.optic.mr.windows import moved_grid, similarity
from ctassist.scan import Grid


class Tissue(IntEnum):
    """Those from `WHITE` on are the brain."""

    AIR = 0
    SKIN = auto()
    FAT = auto()
    ORBITAL_FAT = auto()
    SOFT = auto()
    MUSCLE = auto()
    MUCOSA = auto()
    EYE = auto()
    BONE = auto()
    MARROW = auto()
    VEIN = auto()
    ARTERY = auto()
    DURA = auto()
    PITUITARY = auto()
    NERVE = auto()
    CSF = auto()
    CORD = auto()
    WHITE = auto()
    LESION = auto()
    CORTEX = auto()
    CSF_BY_CORTEX = auto()
    CSF_NEAR_CORTEX = auto()
    VENTRICLE = auto()
    VENTRICLE_RIM = auto()
    TEMPORAL_HORN = auto()
    THALAMUS = auto()
    CAUDATE = auto()
    PUTAMEN = auto()
    PALLIDUM = auto()
    AMYGDALA = auto()
    HIPPOCAMPUS = auto()
    DIENCEPHALON = auto()
    HYPOTHALAMUS = auto()
    MIDBRAIN = auto()
    BRAINSTEM = auto()
    CEREBELLAR_WHITE = auto()
    CEREBELLAR_CORTEX = auto()
    VERMIS = auto()
    CHIASM = auto()


LABELS = {
    Tissue.SKIN: (511,),
    Tissue.SOFT: (507,),
    Tissue.MUSCLE: (508,),
    Tissue.MUCOSA: (509,),
    Tissue.EYE: (506,),
    Tissue.BONE: (515,),
    Tissue.MARROW: (516,),
    Tissue.VEIN: (514,),
    Tissue.ARTERY: (502,),
    Tissue.NERVE: (530,),
    Tissue.CSF: (24,),
    Tissue.CORD: (512,),
    Tissue.WHITE: (2, 41),
    Tissue.LESION: (25, 57, 30, 62),
    Tissue.CORTEX: (3, 42),
    Tissue.VENTRICLE: (4, 43, 14, 15, 72),
    Tissue.TEMPORAL_HORN: (5, 44),
    Tissue.THALAMUS: (10, 49),
    Tissue.CAUDATE: (11, 50, 26, 58),
    Tissue.PUTAMEN: (12, 51),
    Tissue.PALLIDUM: (13, 52),
    Tissue.AMYGDALA: (18, 54),
    Tissue.HIPPOCAMPUS: (17, 53),
    Tissue.DIENCEPHALON: (28, 60),
    Tissue.BRAINSTEM: (16,),
    Tissue.CEREBELLAR_WHITE: (7, 46),
    Tissue.CEREBELLAR_CORTEX: (8, 47),
    Tissue.VERMIS: (136, 137, 163, 164),
    Tissue.CHIASM: (85,),
}
LANDMARKS_MM = {
    (10, 49): (12, -1, 18),
    (11, 50): (15, 23, 26),
    (12, 51): (25, 17, 16),
    (17, 53): (24, -1, 0),
    (18, 54): (23, 16, -1),
    (28, 60): (11, 4, 5),
    (8, 47): (22, -34, -27),
    (16, 16): (0, -6, -16),
    (15, 15): (0, -19, -20),
}
"""They define the atlas: for a left and a right label, where the right one's centroid lies."""
MIN_CHIASM_MM3, MIN_HIPPOCAMPUS_MM3 = 100, 2200
"""Smaller labels are faulty, and are not learnt."""


@dataclass(frozen=True, eq=False)
class AtlasHead:
    number: int
    tissues: np.ndarray
    grid: Grid
    """In the atlas."""
    chiasm_mm: np.ndarray
    """The chiasm's voxels (n, 3)."""
    has_hippocampi: bool

    @property
    def has_chiasm(self) -> bool:
        return len(self.chiasm_mm) >= MIN_CHIASM_MM3


def atlas_grid(labels: np.ndarray, grid: Grid) -> Grid:
    """Returns where the voxels of a map with FreeSurfer's numbers lie in the atlas."""
    sparse = labels[::2, ::2, ::2]
    indices, values = 2 * np.argwhere(sparse), sparse[sparse > 0]
    centroids_mm = [grid.to_ras(indices[values == label].mean(0)) for pair in LANDMARKS_MM for label in pair]
    targets_mm = [(side * x, y, z) for x, y, z in LANDMARKS_MM.values() for side in (-1, 1)]
    return moved_grid(grid, similarity(np.array(centroids_mm), np.array(targets_mm)))


def is_midbrain(points_mm: np.ndarray) -> np.ndarray:
    """Tells which points of FreeSurfer's ventral diencephalon planners count as brainstem.

    They lie below the plane from the posterior commissure to the back of the mammillary bodies.
    """
    x, y, z = points_mm.T
    return (np.abs(x) < 19) & (y < 9 + 0.25 * np.abs(x)) & (z < 8 - 0.35 * y)


def prepared(label_map: LabelMap) -> AtlasHead:
    labels = label_map.labels
    grid = atlas_grid(labels, label_map.grid)
    table = np.full(labels.max() + 1000, Tissue.SOFT, np.uint8)
    table[0] = Tissue.AIR
    for tissue, numbers in LABELS.items():
        table[list(numbers)] = tissue
    tissues = table[labels]

    def rename(old: Tissue, new: Tissue, beside: Tissue, reach: int) -> None:
        near = tissues == beside
        for step in range(reach):
            near = _grown(near, step % 3 == 2)
        tissues[near & (tissues == old)] = new

    rename(Tissue.SOFT, Tissue.ORBITAL_FAT, Tissue.MUSCLE, 7)
    rename(Tissue.SOFT, Tissue.FAT, Tissue.SKIN, 4)
    rename(Tissue.CSF, Tissue.DURA, Tissue.BONE, 1)
    rename(Tissue.CSF, Tissue.CSF_BY_CORTEX, Tissue.CORTEX, 1)
    rename(Tissue.CSF, Tissue.CSF_NEAR_CORTEX, Tissue.CSF_BY_CORTEX, 2)
    rename(Tissue.VENTRICLE, Tissue.VENTRICLE_RIM, Tissue.WHITE, 3)

    indices = np.argwhere(tissues == Tissue.DIENCEPHALON)
    points_mm = grid.to_ras(indices)
    tissues[tuple(indices[(np.abs(points_mm[:, 0]) < 7) & (points_mm[:, 1] > 13)].T)] = Tissue.HYPOTHALAMUS
    tissues[tuple(indices[is_midbrain(points_mm)].T)] = Tissue.MIDBRAIN
    has_hippocampi = min(int(np.sum(labels == side)) for side in LABELS[Tissue.HIPPOCAMPUS]) >= MIN_HIPPOCAMPUS_MM3
    return AtlasHead(
        label_map.number, tissues, grid, grid.to_ras(np.argwhere(tissues == Tissue.CHIASM)), has_hippocampi
    )


def _grown(voxels: np.ndarray, diagonally: bool) -> np.ndarray:
    """Dilates by a voxel, many times faster than scipy does."""
    grown = voxels.copy()
    for axis in range(3):
        source, target = np.moveaxis(grown.copy() if diagonally else voxels, axis, 0), np.moveaxis(grown, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown


_FLUID = np.isin(range(len(Tissue)), (Tissue.CSF, Tissue.DURA, Tissue.CSF_BY_CORTEX, Tissue.CSF_NEAR_CORTEX))
_NOT_BRAIN = _FLUID | (np.arange(len(Tissue)) < Tissue.NERVE)
_BALL = np.argwhere(np.ones((11, 11, 11))) - 5
_BALL_RADII = np.linalg.norm(_BALL, axis=1)


def add_small_structures(tissues: np.ndarray, grid: Grid, chiasm_mm: np.ndarray, rng: np.random.Generator) -> None:
    """Draws the gland, its stalk, the cavernous sinuses, the arteries, the nerves and the tracts, a little at random.

    Beside the chiasm, these are what could be taken for it or for a mass.
    """

    def tube(tissue: Tissue, radius_mm: float, over: np.ndarray, jitter_mm: float, *path_mm: tuple[float, ...]) -> None:
        corners = grid.to_index(chiasm_mm + path_mm + rng.normal(0, jitter_mm, (len(path_mm), 3)))
        radius = radius_mm * rng.uniform(0.75, 1.25)
        steps = np.ceil(np.linalg.norm(np.diff(corners, axis=0), axis=1) / min(radius, 2) * 1.5).astype(int)
        line = np.vstack([np.linspace(*ends, n + 1) for ends, n in zip(pairwise(corners), steps, strict=True)])
        nearest, ball = np.rint(line).astype(int), _BALL[radius + 0.9 > _BALL_RADII]
        place, offset = np.nonzero(cdist(line - nearest, ball) < radius)
        voxels = nearest[place] + ball[offset]
        index = tuple(voxels[(voxels.clip(0, np.array(tissues.shape) - 1) == voxels).all(1)].T)
        tissues[index] = np.where(over[tissues[index]], tissue, tissues[index])

    y, z = rng.uniform(-2, 3), -rng.uniform(10, 15)
    has_arteries = rng.random() < 0.85
    for side in (-1, 1):
        tube(Tissue.VEIN, 4, _FLUID, 1, (12 * side, y - 8, z - 3), (12 * side, y + 6, z - 1))
        if has_arteries:
            siphon = [(11 * side, y - 7, z - 6), (11 * side, y + 7, z - 1), (11 * side, 4, -7), (14 * side, 0, -1)]
            tube(Tissue.ARTERY, 2, _NOT_BRAIN, 1, *siphon)
            tube(Tissue.ARTERY, 1.4, _FLUID, 1.5, siphon[-1], (24 * side, 3, 0), (34 * side, 3, 2))
            tube(Tissue.ARTERY, 1.1, _FLUID, 1, siphon[-1], (7 * side, 3, 4), (2 * side, 6, 5), (2 * side, 12, 16))
            tube(Tissue.ARTERY, 1.1, _FLUID, 1.2, (0, -12, -5), (11 * side, -12, -4), (20 * side, -24, -2))
        if rng.random() < 0.9:
            tube(Tissue.NERVE, 1.9, _NOT_BRAIN, 0.5, (4 * side, 1.5, -0.3), (7 * side, 7, -2.5), (11 * side, 14, -6))
            tube(Tissue.NERVE, 1.7, _FLUID, 0.5, (4 * side, -1, 0.5), (9 * side, -6, 2.5), (16 * side, -13, 4))
    if has_arteries:
        tube(Tissue.ARTERY, 1.7, _FLUID, 1.3, (0, -12, -5), (0, -11, -17), (0, -15, -33), (0, -24, -47))
    if rng.random() < 0.9:  # Otherwise the sella is empty.
        for ahead_mm in (-1.5, 1.5):
            tube(Tissue.PITUITARY, 3.3, _NOT_BRAIN, 0.5, (-3.5, y + ahead_mm, z), (3.5, y + ahead_mm, z))
    tube(Tissue.PITUITARY, 1.2, _FLUID, 0.5, (0, -6, 0), (0, -4, -4), (0, y - 1, z))
