"""Runs the contouring networks: finds the head's pose, then averages shifted views of each side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from ctassist.metrics import dice
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.model import Contourer
from ctassist.optic.contouring.pose import Orbits, head_axes, nerve_landmarks, orbit_centre, slice_axes
from ctassist.optic.contouring.window import ORGAN_OF, ORGANS, PLANE_MM, SHAPE, SIDES, on_slices, side_window
from ctassist.optic.structures import Structure
from ctassist.scan.grid import Grid

# Shifts in planes, rows and columns. Whole steps let the views be averaged without interpolation.
VIEWS = ((0, 0, 1), (1, 1, 3), (2, 3, 0), (3, 2, 2))
# The training scans' slices. On such slices the network draws best, if the head is not slanted to them.
TRAINED_SLICE_MM = (2.3, 3.3)
MAX_SLANT_DEGREES = 15.0
OTHER_PITCHES_DEGREES = (-25, 25)
CLEAR_PATHWAY_MM3 = 900.0
MIN_NERVE_MM3 = 100.0
LIKELY = 0.35
# A first look that moves an orbit further than this from the orbit finder's mark is not believed.
MAX_MOVE_MM = 12.0

Sides = dict[Structure, dict[str, Field]]
"""For each nerve, the probability of each of `ORGANS` in its window."""


@dataclass(frozen=True, eq=False)
class Pose:
    orbits: Orbits
    axes: np.ndarray
    """Superior, posterior and left of the planes that the network is shown."""

    def keeps_slices_of(self, grid: Grid) -> bool:
        """Tells whether the planes are the grid's own slices. Otherwise the scan is recut."""
        return _has_trained_slices(grid) and bool(np.abs(grid.directions[1:] @ self.axes[0]).max() < 1e-3)


def find_pose(network: Contourer, image: Field, orbits: Orbits) -> tuple[Pose, Sides]:
    """Refines the orbits' place, and tilts the planes to the pathway if that helps. Also returns what was seen."""
    pose = Pose(orbits, slice_axes(image.grid, orbits.leftwards))
    sides = predict_sides(network, image, pose, VIEWS[:1])
    if _clearly_seen_mm3(sides) < CLEAR_PATHWAY_MM3:
        tried = [(pose, sides)]
        for degrees in OTHER_PITCHES_DEGREES:
            pitched = Pose(orbits, Rotation.from_euler("z", degrees, True).as_matrix() @ pose.axes)
            tried.append((pitched, predict_sides(network, image, pitched, VIEWS[:1])))
        pose, sides = max(tried, key=lambda trial: _clearly_seen_mm3(trial[1]))
    refined = _refined(pose, sides, image.grid)
    if _is_slanted(refined.axes, pose.axes):
        sides = predict_sides(network, image, refined, VIEWS[:1])
        refined = _refined(refined, sides, image.grid)
    return refined, sides


def predict_sides(network: Contourer, image: Field, pose: Pose, views: tuple[tuple[int, ...], ...] = VIEWS) -> Sides:
    """Averages the network's probabilities over the views, for each side."""
    keeps_slices = pose.keeps_slices_of(image.grid)
    # Off the scan's slices, alternate views take alternate planes, which halves the step between planes.
    steps = np.array([1 if keeps_slices or len(views) == 1 else 2, 1, 1])
    shifts = np.array(views) % (2 * steps[0], *SHAPE[1:])
    boxes = [tuple(map(slice, shift, shift + steps * SHAPE, steps)) for shift in shifts]
    shape = shifts.max(0) + steps * (np.array(SHAPE) - 1) + 1
    sides = {}
    for nerve in SIDES:
        window = side_window(pose.orbits, nerve, pose.axes, image.grid.spacing_mm[0] if keeps_slices else PLANE_MM)
        origin_mm = window.to_ras(-shifts.max(0) / 2 / steps)
        grid = Grid(tuple(shape.tolist()), origin_mm, window.steps_mm / steps[:, None])
        if keeps_slices:
            grid = on_slices(grid, image.grid)
        values = image.on(grid)
        total, count = np.zeros((len(ORGANS), *shape), np.float32), np.zeros(shape, np.float32)
        windows = np.stack([values[box] for box in boxes])[:, None]
        for box, probabilities in zip(boxes, network.probabilities(windows), strict=True):
            total[(slice(None), *box)] += probabilities
            count[box] += 1
        # What the network draws beyond the ends of the scan is a guess.
        count[(count == 0) | ~near_scan(grid, image.grid)] = np.inf
        sides[nerve] = {organ: Field(mean, grid) for organ, mean in zip(ORGANS, total / count, strict=True)}
    return sides


def averaged(opinions: Sequence[Sides]) -> Sides:
    """Returns the mean of several networks' probabilities for one pose."""
    mean: Sides = {nerve: {} for nerve in SIDES}
    for nerve, organ in product(SIDES, ORGANS):
        fields = [sides[nerve][organ] for sides in opinions]
        mean[nerve][organ] = Field(np.mean([field.values for field in fields], 0), fields[0].grid)
    return mean


def agreement(opinions: Sequence[Sides], structure: Structure) -> float | None:
    """Returns the Dice between what two networks see of a structure, before the shape model. None for one network."""
    if len(opinions) != 2:
        return None
    organ = ORGAN_OF[structure.name]
    nerves = [nerve for nerve in SIDES if SIDES[nerve][organ] is structure]
    one, other = (np.concatenate([sides[nerve][organ].values > 0.5 for nerve in nerves]) for sides in opinions)
    return dice(one, other) if one.any() or other.any() else 0.0


def near_scan(window: Grid, scan: Grid) -> np.ndarray:
    """Tells for each voxel of a window whether it is less than a voxel outside the scan."""
    corner, steps = scan.to_index(window.origin_mm), window.steps_mm @ np.linalg.inv(scan.steps_mm)
    planes, rows, columns = np.ogrid[window.box]
    near = np.ones(window.shape, bool)
    for axis, length in enumerate(scan.shape):
        index = corner[axis] + planes * steps[0, axis] + rows * steps[1, axis] + columns * steps[2, axis]
        near &= (index > -0.99) & (index < length - 0.01)
    return near


def likely_points_mm(probability: Field) -> np.ndarray:
    """Returns the voxels in which a structure is more than faintly seen."""
    return probability.grid.to_ras(np.argwhere(probability.values > LIKELY))


def nerve_is_seen(probability: Field) -> bool:
    return len(likely_points_mm(probability)) * probability.grid.voxel_mm3 >= MIN_NERVE_MM3


def _has_trained_slices(grid: Grid) -> bool:
    return bool(TRAINED_SLICE_MM[0] <= grid.spacing_mm[0] <= TRAINED_SLICE_MM[1])


def _is_slanted(axes: np.ndarray, other: np.ndarray) -> bool:
    return bool(axes[0] @ other[0] < np.cos(np.radians(MAX_SLANT_DEGREES)))


def _clearly_seen_mm3(sides: Sides) -> float:
    fields = [organs[organ] for organs in sides.values() for organ in ("nerve", "chiasm")]
    return sum(float(np.square(field.values).sum()) * field.grid.voxel_mm3 for field in fields)


def _refined(pose: Pose, sides: Sides, grid: Grid) -> Pose:
    if not all(nerve_is_seen(organs["nerve"]) for organs in sides.values()):
        return pose
    landmarks_mm = np.stack([nerve_landmarks(likely_points_mm(organs["nerve"])) for organs in sides.values()])
    orbits = Orbits(*orbit_centre(landmarks_mm))
    moves_mm = [orbits.left_mm - pose.orbits.left_mm, orbits.right_mm - pose.orbits.right_mm]
    if np.linalg.norm(moves_mm, axis=1).max() > MAX_MOVE_MM:
        return pose
    chiasm_mm = np.concatenate([likely_points_mm(organs["chiasm"]) for organs in sides.values()])
    level = head_axes(orbits, chiasm_mm.mean(0) if len(chiasm_mm) else landmarks_mm[:, 2].mean(0))
    slices = slice_axes(grid, orbits.leftwards)
    return Pose(orbits, slices if _has_trained_slices(grid) and not _is_slanted(level, slices) else level)
