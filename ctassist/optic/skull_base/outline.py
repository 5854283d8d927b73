"""The second stage: from the region round the skull base to checked masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.contouring.checks import least_certain_mm
from ctassist.optic.contouring.inputs import Field, as_trained
from ctassist.optic.contouring.masks import (
    NOTHING,
    Draft,
    box_of,
    combined_uncertainty,
    in_box,
    largest_piece,
    start_of,
)
from ctassist.optic.contouring.result import Contour, Outlines
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.model import EAR_JOB, STEM_JOB, Network, load_model
from ctassist.optic.skull_base.predict import Seen, see_brainstem, see_cochlea, shows_cochlea
from ctassist.optic.skull_base.windows import EAR, ear_frame, in_scan, reaches_edge
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA, SKULL_BASE, Structure
from ctassist.scan import Grid, Mask, Reorientation, Scan
from ctassist.scan.grid import Box, as_point

REGION_MM = ((-53, 47), (-24, 45), (-60, 60))
"""Holds every window, in the head's frame."""
SMALL_HEAD = 0.85
STEM_LEVEL, COCHLEA_LEVEL = 0.5, 0.42
MIN_STEM_MM3 = 300.0
MIN_CONFIDENCE = {"brainstem": 0.85, "cochlea": 0.6}
# Below this the network does not tell the brainstem from what lies round it.
WITHHELD_CONFIDENCE = 0.6
COCHLEA_REACH_MM = 4.0
STEM_LINE = np.linspace((-30, 14, 0), (22, 8, 0), 12)
"""Places that lie in every brainstem."""
# The bone round a cochlea is denser than this. A scan is clipped if much of it lies at one lower value.
CAPSULE_HU, CLIPPED_WITHIN_HU, CLIPPED_SHARE = 1300.0, 25.0, 0.04


@dataclass(frozen=True, eq=False)
class Region:
    hu: np.ndarray
    grid: Grid
    start: tuple[int, ...]
    """The scan's array index of `hu[0, 0, 0]`."""
    frame: Frame

    @classmethod
    def around(cls, scan: Scan, frame: Frame) -> "Region":
        box = region_box(scan.grid, frame)
        return cls(scan.hu[box], scan.grid.crop(box), start_of(box), frame)


def region_box(grid: Grid, frame: Frame) -> Box:
    return _within(box_of(frame.to_ras(np.array(list(product(*REGION_MM)))), grid, 0), grid)


def outline_skull_base(region: Region, weights: Path | None, names: Sequence[str]) -> Outlines:
    """Draws and checks the structures that `names` lists. None of them depends on which others are asked for."""
    model, frame, grid = load_model(weights), region.frame, region.grid
    turn = Reorientation.towards(grid)
    image = as_trained(turn.array(region.hu), turn.grid(grid))
    drafts = {BRAINSTEM: _brainstem(model[STEM_JOB], image, frame, grid)}
    for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA):
        drafts[cochlea] = _cochlea(model[EAR_JOB], image, ear_frame(frame, cochlea), grid)
    found = {structure: draft for structure, draft in drafts.items() if isinstance(draft, Draft)}
    if not found:
        raise InputError("no_skull_base")

    usual = _usual(model[STEM_JOB].usual | model[EAR_JOB].usual, frame)
    wanted = [structure for structure in SKULL_BASE if structure.name in names]
    contours = tuple(_contour(structure, drafts[structure], region, usual) for structure in wanted)
    uncertainty, start = combined_uncertainty([found[each] for each in wanted if each in found], grid)
    weights_name = "; ".join(network.name for network in model.values())
    return Outlines(contours, uncertainty, tuple((start + region.start).tolist()), weights_name, usual)


def _brainstem(network: Network, image: Field, frame: Frame, grid: Grid) -> Draft | str:
    """Returns the brainstem, or the doubt that says why there is none."""
    seen = see_brainstem(network, image, frame)
    if seen.volume_mm3 >= MIN_STEM_MM3 * frame.size**3:
        draft = _draft(seen, grid, STEM_LEVEL)
        if draft.confidence >= WITHHELD_CONFIDENCE:
            return draft
    held = [grid.contains(index) for index in grid.to_index(frame.to_ras(STEM_LINE))]
    return "not_found" if np.mean(held) > 0.2 else "outside_scan"


def _cochlea(network: Network, image: Field, ear: Frame, grid: Grid) -> Draft | str:
    """Returns the cochlea, or the doubt that says why there is none."""
    round_it = ear.to_ras(COCHLEA_REACH_MM * np.vstack([np.eye(3), -np.eye(3)]))
    held = [grid.contains(index) for index in grid.to_index(round_it)]
    if not any(held):
        return "outside_scan"
    if _is_clipped(image, EAR.grid(ear)):
        return "no_bone_detail"
    seen = see_cochlea(network, image, ear)
    if shows_cochlea(seen, ear):
        return _draft(seen, grid, COCHLEA_LEVEL)
    return "no_labyrinth" if all(held) else "outside_scan"


def _is_clipped(image: Field, window: Grid) -> bool:
    hu = image.on(window)[in_scan(window, image.grid)]
    return bool(hu.max() < CAPSULE_HU and np.mean(hu > hu.max() - CLIPPED_WITHIN_HU) > CLIPPED_SHARE)


def _draft(seen: Seen, grid: Grid, level: float) -> Draft:
    """Draws one piece without holes. Thick slices may pass beside a small organ's peak, so the level can be lower."""
    box = _within(box_of(seen.points_mm, grid, 3.0), grid)
    values = in_box(seen.probability, grid, box)
    if not seen.held.all():  # The zeros beyond the scan must not thin its last slice.
        values /= np.maximum(in_box(Field(seen.held.astype(np.float32), seen.probability.grid), grid, box), 0.25)
    voxels = largest_piece(values > min(level, 0.6 * values.max()))
    return Draft(Mask.of(ndimage.binary_fill_holes(voxels), start_of(box)), values, box)


def _within(box: Box, grid: Grid) -> Box:
    """Returns the part of a box that lies in the grid, or else the nearest voxels."""
    starts = np.clip(start_of(box), 0, np.array(grid.shape) - 1)
    stops = np.clip([part.stop for part in box], starts + 1, grid.shape)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _usual(adults: dict[str, list[float]], frame: Frame) -> dict[str, list[float]]:
    """A small head's organs may be as much smaller as it is. They need not be: a cochlea is full-grown at birth."""
    share = frame.size**3 if frame.size < SMALL_HEAD else 1
    return {key: [low * share, high] for key, (low, high) in adults.items()}


def _contour(structure: Structure, draft: Draft | str, region: Region, usual: dict[str, list[float]]) -> Contour:
    if isinstance(draft, str):
        return Contour(structure.name, NOTHING, 0.0, (), 0.0, (draft,), ())
    key, grid = structure.organ.key, region.grid
    volume_mm3, (low, high) = draft.mask.count * grid.voxel_mm3, usual[f"{key}_mm3"]
    # The region ends near an organ only where the scan does.
    is_cut = reaches_edge(draft.mask, grid)
    applies = {
        "unusual_volume": volume_mm3 > high or (volume_mm3 < low and not is_cut),
        "scan_ends": is_cut,
        "unsure": draft.confidence < MIN_CONFIDENCE[key],
        "small_head": region.frame.size < SMALL_HEAD,
    }
    return Contour(
        name=structure.name,
        mask=Mask.of(draft.mask.voxels, tuple(np.add(draft.mask.start, region.start))),
        volume_mm3=volume_mm3,
        gaps_mm=(),
        confidence=draft.confidence,
        doubts=tuple(doubt for doubt in applies if applies[doubt]),
        least_certain_mm=tuple(map(as_point, least_certain_mm(draft, grid))),
    )
