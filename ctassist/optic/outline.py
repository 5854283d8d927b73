"""The second stage: from the region round the orbits to checked masks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.optic import checks, inputs
from ctassist.optic.inputs import FINE, Field
from ctassist.optic.model import OpticModel, load_model
from ctassist.optic.pose import Orbits, head_axes, nerve_landmarks, orbit_centre, slice_axes
from ctassist.optic.repair import join_gaps, without_specks
from ctassist.optic.result import Contour, Outlines, Region
from ctassist.optic.structures import ALL_STRUCTURES, PATHWAY
from ctassist.scan.grid import Grid, Reorientation, as_point
from ctassist.scan.mask import Mask
from ctassist.scan.section import resample

HEIGHT_MM = 33.0
THINNEST_SLICE_MM = 1.25
SLANTED_STEP_MM = 1.5
# Posterior and left shifts in mm, and whether the view is mirrored.
VIEWS = ((0, 0, False), (0, 0, True), (2.7, -1.6, False), (-1.6, -2.7, True), (-2.7, 1.6, False), (1.6, 2.7, True))
# Left, right, chiasm. The chiasm's probabilities are spread over its possible places, so 0.5 would shrink it.
THRESHOLDS = (0.5, 0.5, 0.38)
# No training head is slanted more than this to its slices.
MAX_SLANT_DEGREES = 15.0
MIN_PEAK = 0.1
TRACE = 0.05
BEYOND_TRACES_MM = 6.0
MARGIN_MM = 3.0
MIN_NERVE_MM3 = 100.0
ACROSS_MIDLINE_MM = 3.0


def outline_optic(
    region: Region, weights: Path | None = None, names: Sequence[str] = tuple(s.name for s in PATHWAY)
) -> Outlines:
    model = load_model(weights)
    turn = Reorientation.towards(region.grid)
    field = inputs.fine_field(turn.array(region.hu), turn.grid(region.grid))
    orbits, axes = region.orbits, slice_axes(field.grid, region.orbits.leftwards)
    probability, grid = _average(model, field, orbits, axes, VIEWS[:1], None)
    orbits, axes = _refined(orbits, axes, probability, grid)
    traces_mm = grid.to_ras(np.argwhere(probability.max(0) > TRACE))
    probability, grid = _average(model, field, orbits, axes, VIEWS, traces_mm if len(traces_mm) else None)
    # From here on the work is on that small part of the region; this is where it lies in the scan.
    ends_mm = grid.to_ras(np.array([(0, 0, 0), np.subtract(grid.shape, 1)]))
    start = np.rint(region.grid.to_index(ends_mm).min(0)).astype(int) + region.start

    found = _masks(probability, grid)
    if max(mask.sum() for mask in found[:2]) * grid.voxel_mm3 < MIN_NERVE_MM3:
        raise InputError("no_orbits")
    masks, gaps_mm = join_gaps(found, grid.spacing_mm)
    volumes_mm3 = [mask.sum() * grid.voxel_mm3 for mask in masks]
    uncertainty = np.minimum(probability, 1 - probability) * 2
    sizes = checks.size_doubts({s.name: v for s, v in zip(PATHWAY, volumes_mm3, strict=True)}, model.usual)
    contours = []
    for index, structure in enumerate(PATHWAY):
        confidence = checks.confidence(found[index], probability[index])
        doubts = {
            **dict.fromkeys(sizes[structure.name], True),
            **checks.gap_doubts(gaps_mm[index]),
            "scan_ends": checks.scan_ends(masks[index], field.grid, orbits),
            "unsure": confidence < checks.MIN_CONFIDENCE[index],
            "chiasm": index == 2,
        }
        contours.append(
            Contour(
                name=structure.name,
                mask=Mask.of(turn.undo(masks[index]), tuple(start)),
                volume_mm3=float(volumes_mm3[index]),
                gaps_mm=gaps_mm[index],
                confidence=confidence,
                doubts=tuple(doubt for doubt, applies in doubts.items() if applies),
                least_certain_mm=tuple(as_point(grid.to_ras(i)) for i in checks.least_certain(uncertainty[index])),
            )
        )
    contours += [
        Contour(s.name, Mask.empty(), 0, (), 0, ("not_found",), ()) for s in ALL_STRUCTURES if s not in PATHWAY
    ]
    contours = [contour for contour in contours if contour.name in names]
    return Outlines(tuple(contours), turn.undo(uncertainty.max(0)), tuple(start.tolist()), model.name, model.usual)


def _average(
    model: OpticModel,
    field: Field,
    orbits: Orbits,
    axes: np.ndarray,
    views: Sequence[tuple[float, float, bool]],
    traces_mm: np.ndarray | None,
) -> tuple[np.ndarray, Grid]:
    """Probabilities (structure, ...) on the part of the field's grid that holds any, with a margin."""
    found = [_predict(model, field, orbits, axes, *view, traces_mm) for view in views]
    seen = np.concatenate([field.grid.to_index(window.to_ras(np.argwhere(p.max(0) > TRACE))) for p, window in found])
    if not len(seen):
        raise InputError("no_orbits")
    margin = np.ceil(MARGIN_MM / field.grid.spacing_mm) + 1
    low, high = (
        np.clip(end, 0, field.grid.shape).astype(int).tolist()
        for end in (seen.min(0) - margin, seen.max(0) + margin + 1)
    )
    grid = field.grid.crop(tuple(map(slice, low, high)))
    total = np.zeros((len(PATHWAY), *grid.shape), np.float32)
    for probabilities, window in found:
        for index, probability in enumerate(probabilities):
            total[index] += resample(probability, window, grid, 0)
    return total / len(views), grid


def _predict(
    model: OpticModel,
    field: Field,
    orbits: Orbits,
    axes: np.ndarray,
    back_mm: float,
    left_mm: float,
    mirrored: bool,
    traces_mm: np.ndarray | None,
) -> tuple[np.ndarray, Grid]:
    """Probabilities (structure, ...) on a window. Slices far above or below `traces_mm` are not looked at."""
    centre_mm = orbits.middle_mm + np.array([0, inputs.FINE_BEHIND_ORBITS_MM + back_mm, left_mm]) @ axes
    heights_mm, step_mm = _plane_heights(field.grid, centre_mm, axes[0])
    if traces_mm is not None:
        seen_mm, margin_mm = (traces_mm - centre_mm) @ axes[0], max(BEYOND_TRACES_MM, step_mm)
        near = (heights_mm >= seen_mm.min() - margin_mm) & (heights_mm <= seen_mm.max() + margin_mm)
        heights_mm = heights_mm[near] if near.any() else heights_mm
    centres_mm = centre_mm + np.outer(heights_mm, axes[0])
    window_axes = axes * [[1], [1], [-1 if mirrored else 1]]
    found = model.contours(np.stack([field.at(FINE.points_mm(centre, window_axes))[0] for centre in centres_mm]))
    if mirrored:
        found = found[:, inputs.MIRRORED_CLASSES, :, ::-1]

    # Neither nerve can lie on the other's side of the patient's midline.
    leftwards_mm = (np.arange(FINE.pixels) - (FINE.pixels - 1) / 2) * FINE.pixel_mm + left_mm
    allowed = np.array([leftwards_mm > -ACROSS_MIDLINE_MM, leftwards_mm < ACROSS_MIDLINE_MM, leftwards_mm < np.inf])
    steps_mm = axes * [[step_mm], [FINE.pixel_mm], [FINE.pixel_mm]]
    window = Grid(found[:, 0].shape, centres_mm[0] - (FINE.pixels - 1) / 2 * (steps_mm[1] + steps_mm[2]), steps_mm)
    return np.moveaxis(found, 1, 0) * allowed[:, None, None], window


def _plane_heights(grid: Grid, centre_mm: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, float]:
    """Above `centre_mm`, and their step. Planes parallel to the scan's slices lie on them, which spares a blur."""
    if np.abs(grid.directions[1:] @ up).max() > 1e-3:
        return np.arange(-HEIGHT_MM, HEIGHT_MM, SLANTED_STEP_MM), SLANTED_STEP_MM
    slice_mm = grid.steps_mm[0] @ up
    stride = max(1, round(THINNEST_SLICE_MM / slice_mm))
    # Counted from the top, so that a scan which ends in the structures has its last slice looked at.
    heights_mm = (np.arange(grid.shape[0] - 1, -1, -stride)[::-1] - grid.to_index(centre_mm)[0]) * slice_mm
    return heights_mm[np.abs(heights_mm) <= HEIGHT_MM], stride * slice_mm


def _masks(probability: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """A faint structure is cut at half of its own peak, so that doubt about where it lies does not erase it."""
    peaks = probability.max((1, 2, 3))
    # Where a nerve meets the chiasm the two share the probability, and neither alone would pass.
    either, likeliest = probability.sum(0), probability.argmax(0)
    return [
        without_specks(
            (either > min(THRESHOLDS[index], peak / 2)) & (likeliest == index) & (peak >= MIN_PEAK), grid.voxel_mm3
        )
        for index, peak in enumerate(peaks)
    ]


def _refined(orbits: Orbits, axes: np.ndarray, probability: np.ndarray, grid: Grid) -> tuple[Orbits, np.ndarray]:
    """A first outline shows the head's place and pose better than the coarse stage can.

    The network does best on slices along the pathway, so a head that is slanted to its slices is cut anew.
    """
    left, right, chiasm = (grid.to_ras(np.argwhere(mask)) for mask in _masks(probability, grid))
    if min(len(left), len(right)) * grid.voxel_mm3 < MIN_NERVE_MM3:
        return orbits, axes
    orbits = Orbits(*(orbit_centre(nerve_landmarks(nerve)) for nerve in (left, right)))
    on_slices = slice_axes(grid, orbits.leftwards)
    level = head_axes(orbits, chiasm.mean(0)) if len(chiasm) else on_slices
    return orbits, level if level[0] @ on_slices[0] < np.cos(np.radians(MAX_SLANT_DEGREES)) else on_slices
