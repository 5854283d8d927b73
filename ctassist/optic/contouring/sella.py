"""The window on the sella and the cistern above it, where a network looks for a mass and the chiasm beside it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.inputs import HU_RANGE, Field, in_hu
from ctassist.optic.contouring.model import OpticModel
from ctassist.optic.contouring.predict import near_scan
from ctassist.optic.contouring.voxels import largest_piece
from ctassist.scan.grid import Grid

OUTPUTS = ("mass", "chiasm")
SHAPE = (24, 40, 40)
VOXEL_MM = np.array([2.0, 1.3, 1.3])
ABOVE_CHIASM_MM = 7.0
BRAIN_HU = (-25, 95)
# Differences of this size, as between brain and cistern, keep their contrast. Larger ones are compressed.
FAINT_HU = 25
# Shifts in planes, rows and columns, and whether the view is mirrored.
VIEWS = ((0, 0, 0, False), (1, 1, 0, True), (2, 3, 1, False), (3, 2, 1, True))
# A wide cistern or an empty sella can pass for a smaller mass than this.
CLEAR_MASS_MM3 = 1500.0
# A scan must go on this far above a mass, or the chiasm may lie beyond its end.
HEADROOM_MM = 5.0


@dataclass(frozen=True, eq=False)
class Sella:
    """What the network sees, as the mean of its views."""

    mass: Field
    chiasm: Field
    spread_mm: float = 0.0
    """The farthest that a view puts the chiasm from where they all do."""
    is_cut_off: bool = False
    """Whether the scan ends in the mass or just above it."""

    @property
    def has_clear_mass(self) -> bool:
        return bool(largest_piece(self.mass.values > 0.5).sum() * self.mass.grid.voxel_mm3 > CLEAR_MASS_MM3)

    @property
    def chiasm_mm(self) -> np.ndarray:
        return _centre_mm(self.chiasm.values, self.chiasm.grid)

    @property
    def off_summit_mm(self) -> float:
        """How far the chiasm lies in front of the mass's centre, behind it or beside it."""
        offset_mm = self.chiasm_mm - _centre_mm(self.mass.values, self.mass.grid)
        return float(np.linalg.norm(self.mass.grid.directions[1:] @ offset_mm))


def look_at_sella(model: OpticModel, image: Field, chiasm_mm: np.ndarray, axes: np.ndarray) -> Sella:
    """`chiasm_mm` is where the nerves lead."""
    window, margin = sella_window(chiasm_mm, axes), np.array([view[:3] for view in VIEWS]).max(0)
    grid = Grid(tuple((SHAPE + margin).tolist()), window.to_ras(-margin / 2), window.steps_mm)
    shown, in_scan = against_brain(in_hu(image.on(grid))), near_scan(grid, image.grid)
    boxes = [tuple(map(slice, view[:3], np.add(view[:3], SHAPE))) for view in VIEWS]
    steps = [-1 if view[3] else 1 for view in VIEWS]
    windows = np.stack([shown[box][..., ::step] for box, step in zip(boxes, steps, strict=True)])[:, None]
    views, count = np.zeros((len(VIEWS), len(OUTPUTS), *grid.shape), np.float32), np.zeros(grid.shape, np.float32)
    for view, box, step, probabilities in zip(views, boxes, steps, model.sella(windows), strict=True):
        view[(slice(None), *box)] = probabilities[..., ::step] * in_scan[box]
        count[box] += 1
    mass, chiasm = views.sum(0) / count.clip(1)
    centres_mm = np.array([_centre_mm(view[1], grid) for view in views])
    spread_mm = float(np.linalg.norm(centres_mm - _centre_mm(chiasm, grid), axis=1).max())
    planes = int(np.ceil(HEADROOM_MM / VOXEL_MM[0]))
    is_cut_off = bool(((mass > 0.5)[:-planes] & ~in_scan[planes:]).any())
    return Sella(Field(mass, grid), Field(chiasm, grid), spread_mm, is_cut_off)


def _centre_mm(probability: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.to_ras(np.array(ndimage.center_of_mass(np.square(probability) + 1e-12)))


def sella_window(chiasm_mm: np.ndarray, axes: np.ndarray) -> Grid:
    """Returns the window round a healthy chiasm's place. `axes` are superior, posterior and left."""
    steps_mm = axes * VOXEL_MM[:, None]
    return Grid(SHAPE, chiasm_mm + ABOVE_CHIASM_MM * axes[0] - (np.array(SHAPE) - 1) / 2 @ steps_mm, steps_mm)


def brain_level_hu(hu: np.ndarray) -> float:
    soft = hu[(hu > BRAIN_HU[0]) & (hu < BRAIN_HU[1])]
    return float(np.median(soft)) if soft.size else float(np.mean(BRAIN_HU))


def against_brain(hu: np.ndarray) -> np.ndarray:
    """Returns what the network is shown: the brain's own level is 0, whatever the scanner and the contrast."""
    return (np.arcsinh((hu.clip(*HU_RANGE) - brain_level_hu(hu)) / FAINT_HU) / 2).astype(np.float32)
