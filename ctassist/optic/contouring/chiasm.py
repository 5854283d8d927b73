"""Draws the chiasm, which CT barely shows, from the network's probabilities and the shape model."""

import numpy as np

from ctassist.optic.contouring.estimate import Estimate
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.pose import nerve_frame, nerve_landmarks
from ctassist.optic.contouring.predict import Pose, Sides, likely_points_mm, nerve_is_seen
from ctassist.optic.contouring.shape_model import ShapeModel, template_grid
from ctassist.optic.contouring.voxels import NOTHING, box_of, in_box, largest_piece, start_of, voxels_along
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask

BEHIND_ORBITS_MM = 31.5
MIN_BEHIND_FRONT_THIRDS_MM = 36.0
# The network is believed less and less beyond these distances from where the nerves lead: for a voxel, and for the
# centre of all that it sees.
REACH_MM, CENTRE_REACH_MM = 13.0, 6.0
CLEARLY_SEEN_SHARE = 0.4
TEMPLATE_WEIGHT = 1.0
EXCESS_VOLUME_WEIGHT = 0.5
# Where the place is given, or the chiasm lies on a mass: the say of what is seen against the template's 1.
PINNED_WEIGHT, FREE_WEIGHT = 0.5, 2.0
HALF_THICKNESS_MM = 1.0


def draw_healthy(sides: Sides, pose: Pose, shape: ShapeModel, grid: Grid) -> Estimate:
    """Returns one piece of about the usual volume, near where the nerves lead.

    The less the network sees, the more the model decides. All of it counts as modelled unless it is seen clearly.
    """
    maps = [organs["chiasm"] for organs in sides.values()]
    expected_mm = expected_centre(sides, pose, shape)
    seen_mm3, seen_mm = _seen_near(expected_mm, maps)
    trust = min(seen_mm3 / (CLEARLY_SEEN_SHARE * shape.chiasm_mm3), 1)
    trust *= _belief(np.linalg.norm(seen_mm - expected_mm), CENTRE_REACH_MM)
    template = Field(shape.chiasm_template, template_grid(expected_mm + trust * (seen_mm - expected_mm), pose.axes))

    box = box_of(template.grid.to_ras(np.argwhere(template.values > 0.02)), grid, 2)
    probability = np.mean([in_box(each, grid, box) for each in maps], 0)
    score = trust * probability + TEMPLATE_WEIGHT * in_box(template, grid, box)
    # A network that is unsure of the place gives too little probability, so only a larger volume is believed.
    volume_mm3 = shape.chiasm_mm3 + EXCESS_VOLUME_WEIGHT * max(seen_mm3 - shape.chiasm_mm3, 0)
    mask = Mask.of(_best_piece(score, round(volume_mm3 / grid.voxel_mm3)), start_of(box))
    return Estimate(mask, probability, box, mask if trust < 1 else NOTHING)


def draw_at(
    centre_mm: np.ndarray,
    maps: list[Field],
    mass: Field | None,
    axes: np.ndarray,
    shape: ShapeModel,
    grid: Grid,
    is_pinned: bool = False,
) -> Estimate:
    """Returns one piece of the usual volume round a centre, outside the mass. If pinned, it holds that centre."""
    template = Field(shape.chiasm_template, template_grid(centre_mm, axes))
    box = box_of(template.grid.to_ras(np.argwhere(template.values > 0.02)), grid, 4)
    probability = np.mean([in_box(each, grid, box) for each in maps], 0)
    usual = in_box(template, grid, box)
    score = usual + probability * (PINNED_WEIGHT * (usual > 0.02) if is_pinned else FREE_WEIGHT)
    if mass is not None:
        in_mass = in_box(mass, grid, box)
        if is_pinned:  # Whoever placed it knows the mass's top better than the CT shows it.
            heights_mm = (grid.crop(box).to_ras(np.moveaxis(np.indices(score.shape), 0, -1)) - centre_mm) @ axes[0]
            in_mass *= heights_mm < -HALF_THICKNESS_MM
        score *= (1 - 1.3 * in_mass).clip(0)
    centre = Mask.at(np.rint(grid.to_index(centre_mm[None])).astype(int))
    if is_pinned:
        score[centre.within(box)] = score.max() + 1e-3
    count = min(round(shape.chiasm_mm3 / grid.voxel_mm3), int(np.count_nonzero(score)) // 2)
    mask = Mask.of(_best_piece(score, count), start_of(box)) if count else NOTHING
    if is_pinned and not mask.shared_with(centre):
        nearest = mask.indices[np.linalg.norm(grid.to_ras(mask.indices) - centre_mm, axis=1).argmin()]
        mask |= Mask.at(voxels_along(np.stack([centre_mm, grid.to_ras(nearest)]), grid))
    return Estimate(mask, probability, box)


def _belief(distance_mm: np.ndarray | np.floating, reach_mm: float) -> np.ndarray:
    """Is 1 within reach, and falls to almost 0 by one and a half times the reach."""
    return np.exp(-((4 * (np.maximum(distance_mm / reach_mm, 1) - 1)) ** 2))


def _best_piece(score: np.ndarray, count: int) -> np.ndarray:
    """Returns the largest piece above the highest threshold at which it has about `count` voxels."""
    ranked = np.sort(score.ravel())[::-1]
    for share in np.linspace(1, 1.5, 11):
        piece = largest_piece(score >= ranked[min(int(share * count), score.size - 1)])
        if piece.sum() >= 0.95 * count:
            break
    return piece


def expected_centre(sides: Sides, pose: Pose, shape: ShapeModel) -> np.ndarray:
    """Returns where the nerves lead."""
    nerves = [organs["nerve"] for organs in sides.values()]
    if not all(map(nerve_is_seen, nerves)):
        return pose.orbits.middle_mm + BEHIND_ORBITS_MM * pose.axes[1]
    landmarks_mm = np.stack([nerve_landmarks(likely_points_mm(nerve)) for nerve in nerves])
    origin_mm, axes = nerve_frame(landmarks_mm)
    centre_mm = origin_mm + shape.chiasm_offset_mm @ axes
    # Nerves that are lost at the canal seem short, and would pull the chiasm forward.
    behind_mm = (centre_mm - landmarks_mm[:, 0].mean(0)) @ axes[1]
    return centre_mm + max(MIN_BEHIND_FRONT_THIRDS_MM - behind_mm, 0) * axes[1]


def _seen_near(expected_mm: np.ndarray, maps: list[Field]) -> tuple[float, np.ndarray]:
    """Returns the volume and the centre of what the network sees near the expected place."""
    volume_mm3, moment = 1e-6, 1e-6 * expected_mm
    for probability in maps:
        likely = probability.values > 0.03
        points_mm = probability.grid.to_ras(np.argwhere(likely))
        belief = _belief(np.linalg.norm(points_mm - expected_mm, axis=1), REACH_MM)
        shares_mm3 = probability.values[likely] * belief * probability.grid.voxel_mm3 / len(maps)
        volume_mm3, moment = volume_mm3 + shares_mm3.sum(), moment + shares_mm3 @ points_mm
    return volume_mm3, moment / volume_mm3
