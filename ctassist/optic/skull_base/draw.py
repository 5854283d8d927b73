"""Draws and checks the brainstem and the cochleae, in the region round the skull base."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.optic.contouring.calibration import brain_offset_hu
from ctassist.optic.contouring.checks import least_certain_mm
from ctassist.optic.contouring.estimate import Estimate, combined_uncertainty
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.result import StageContour, StageResult
from ctassist.optic.contouring.voxels import NOTHING, box_of, in_box, largest_piece, start_of
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.lesions import MIN_LESION_MM3, lesion_mm3
from ctassist.optic.skull_base.model import EAR_JOB, STEM_JOB, SkullBaseNetwork, load_model
from ctassist.optic.skull_base.predict import Seen, see_brainstem, see_cochlea, shows_cochlea
from ctassist.optic.skull_base.region import SkullBaseRegion, within
from ctassist.optic.skull_base.windows import BRAIN_HU, EAR, ear_frame
from ctassist.optic.structures import BRAINSTEM, LEFT_COCHLEA, RIGHT_COCHLEA, Structure
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import as_point

STEM_LEVEL, COCHLEA_LEVEL = 0.5, 0.42
MIN_STEM_MM3 = 1000.0
"""Less may be the top of the spinal cord, in a scan of the neck."""
MIN_CONFIDENCE = {"brainstem": 0.83, "cochlea": 0.5}
# Below this a network does not tell the organ from what lies round it, or thick slices pass it by.
WITHHELD_CONFIDENCE = {"brainstem": 0.6, "cochlea": 0.25}
END_MM = {"brainstem": 5.0, "cochlea": 1.0}
"""A brainstem that is drawn this near to the end of the scan may go on beyond it."""
COCHLEA_REACH_MM = 4.0
STEM_LINE = np.linspace((-26, 12, 0), (18, 8, 0), 12)
"""Places that lie in every brainstem."""
# The bone round a cochlea is denser than this. A scan is clipped if much of it lies at one lower value.
CAPSULE_HU, CLIPPED_WITHIN_HU, CLIPPED_SHARE = 1300.0, 25.0, 0.04


class _Answer(NamedTuple):
    estimate: Estimate | None
    doubts: tuple[str, ...] = ()
    """Without an estimate, they say why there is none."""


def draw_skull_base(region: SkullBaseRegion, weights: Path | None, names: Sequence[str]) -> StageResult:
    """Draws and checks the structures that `names` lists. None of them depends on which others are asked for."""
    model, head_size = load_model(weights), region.head_size
    answers = {BRAINSTEM: _brainstem(model[STEM_JOB], region)}
    for cochlea in (LEFT_COCHLEA, RIGHT_COCHLEA):
        answers[cochlea] = _cochlea(model[EAR_JOB], region, ear_frame(region.frame, cochlea))
    if not any(answer.estimate for answer in answers.values()):
        raise InputError("no_skull_base")
    if not answers[BRAINSTEM].estimate:  # A cochlea shows that this is a head, so it may be the HU that are wrong.
        answers[BRAINSTEM] = _recalibrated_brainstem(model[STEM_JOB], region) or answers[BRAINSTEM]

    # A small head's organs may be as much smaller as it is. They need not be: a cochlea is full-grown at birth.
    adults = model[STEM_JOB].usual | model[EAR_JOB].usual
    usual = {key: [low * head_size**3, high] for key, (low, high) in adults.items()}
    wanted = {structure: answer for structure, answer in answers.items() if structure.name in names}
    structures = tuple(_contour(structure, answer, region, usual) for structure, answer in wanted.items())
    uncertainty, start = combined_uncertainty(
        [answer.estimate for answer in wanted.values() if answer.estimate], region.grid
    )
    weights_name = "; ".join(network.name for network in model.values())
    return StageResult(structures, uncertainty, tuple((start + region.start).tolist()), weights_name, usual)


def _brainstem(network: SkullBaseNetwork, region: SkullBaseRegion) -> _Answer:
    seen, frame = see_brainstem(network, region), region.frame
    if seen.volume_mm3 >= MIN_STEM_MM3 * frame.size**3:
        estimate = _estimate(seen, region.grid, STEM_LEVEL)
        is_brain = BRAIN_HU[0] < np.median(seen.hu[seen.probability.values > 0.5]) < BRAIN_HU[1]
        if is_brain and estimate.confidence >= WITHHELD_CONFIDENCE["brainstem"]:
            return _Answer(estimate, ("brainstem_mass",) if lesion_mm3(seen) > MIN_LESION_MM3 * frame.size**3 else ())
    held = region.holds(frame.to_ras(STEM_LINE))
    return _Answer(None, ("not_found" if np.mean(held) > 0.2 else "outside_scan",))


def _recalibrated_brainstem(network: SkullBaseNetwork, region: SkullBaseRegion) -> _Answer | None:
    """None if the brain's HU are plausible as they are."""
    points_mm = region.frame.to_ras(STEM_LINE)
    offset_hu = brain_offset_hu(region.image.at(points_mm)[region.holds(points_mm)])
    if not offset_hu:
        return None
    estimate, doubts = _brainstem(network, replace(region, hu=region.hu - np.float32(offset_hu)))
    return _Answer(estimate, (*doubts, "hu_offset")) if estimate else None


def _cochlea(network: SkullBaseNetwork, region: SkullBaseRegion, ear: Frame) -> _Answer:
    round_it = ear.to_ras(COCHLEA_REACH_MM * np.vstack([np.eye(3), -np.eye(3)]))
    held = region.holds(round_it)
    if not any(held):
        return _Answer(None, ("outside_scan",))
    if _is_clipped(region, EAR.grid(ear)):
        return _Answer(None, ("no_bone_detail",))
    seen = see_cochlea(network, region, ear)
    if shows_cochlea(seen, ear):
        estimate = _estimate(seen, region.grid, COCHLEA_LEVEL)
        return (
            _Answer(estimate)
            if estimate.confidence >= WITHHELD_CONFIDENCE["cochlea"]
            else _Answer(None, ("not_found",))
        )
    return _Answer(None, ("no_labyrinth" if all(held) else "outside_scan",))


def _is_clipped(region: SkullBaseRegion, window: Grid) -> bool:
    hu = region.image.on(window)[region.held_in(window)]
    return bool(hu.size and hu.max() < CAPSULE_HU and np.mean(hu > hu.max() - CLIPPED_WITHIN_HU) > CLIPPED_SHARE)


def _estimate(seen: Seen, grid: Grid, level: float) -> Estimate:
    """Draws one piece without holes. Thick slices may pass beside a small organ's peak, so the level can be lower."""
    box = within(box_of(seen.points_mm, grid, 3.0), grid)
    values = in_box(seen.probability, grid, box)
    if not seen.held.all():  # The zeros beyond the scan must not thin its last slice.
        values /= np.maximum(in_box(Field(seen.held.astype(np.float32), seen.probability.grid), grid, box), 0.25)
    voxels = largest_piece(values > min(level, 0.6 * values.max()))
    return Estimate(Mask.of(ndimage.binary_fill_holes(voxels), start_of(box)), values, box)


def _contour(
    structure: Structure, answer: _Answer, region: SkullBaseRegion, usual: dict[str, list[float]]
) -> StageContour:
    estimate, doubts = answer
    if estimate is None:
        return StageContour(structure.name, NOTHING, 0.0, (), 0.0, doubts, ())
    key, grid = structure.organ.key, region.grid
    volume_mm3, (low, high) = estimate.mask.count * grid.voxel_mm3, usual.get(f"{key}_mm3", (0, np.inf))
    is_cut = region.ends_near(estimate.mask, END_MM[key])
    is_cut |= structure is BRAINSTEM and not region.holds(region.frame.to_ras(STEM_LINE)).all()
    applies = {
        "unusual_volume": volume_mm3 > high or (volume_mm3 < low and not is_cut),
        "scan_ends": is_cut,
        "unsure": estimate.confidence < MIN_CONFIDENCE[key],
        "small_head": region.head_size < 1,
    }
    return StageContour(
        name=structure.name,
        mask=Mask.of(estimate.mask.voxels, tuple(np.add(estimate.mask.start, region.start))),
        volume_mm3=volume_mm3,
        gaps_mm=(),
        confidence=estimate.confidence,
        doubts=(*doubts, *(doubt for doubt in applies if applies[doubt])),
        least_certain_mm=tuple(map(as_point, least_certain_mm(estimate, grid))),
    )
