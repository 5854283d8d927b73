"""The brainstem and the hippocampi, as an MR shows them, on the CT's voxels."""

import numpy as np
from scipy import ndimage

from ctassist.optic.contouring.checks import least_certain_mm
from ctassist.optic.contouring.estimate import FAINT, Estimate
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.result import StageContour
from ctassist.optic.contouring.voxels import box_of, in_box, inside, largest_piece, start_of
from ctassist.optic.mr.views import MrView
from ctassist.optic.mr.windows import moved_grid
from ctassist.optic.structures import BRAINSTEM, Structure
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import as_point

USUAL_MM3 = {"brainstem": (19_000, 33_000), "hippocampus": (2200, 5500)}
"""For a head of the atlas's size. They enclose the sound label maps."""
SURE = {"brainstem": 0.88, "hippocampus": 0.8}
SHOWN = {"brainstem": 0.8, "hippocampus": 0.65}
"""With less confidence than this, nothing is drawn."""
MIN_SHARE_OF_USUAL = 0.25
CLEFT_VOXELS = 5
CORE_VOXELS = np.s_[12:-12, 14:-14, 14:-14]
"""Where each organ lies in its window."""


def usual_mm3(size: float) -> dict[str, list[float]]:
    return {f"{organ}_mm3": [round(limit * size**3) for limit in limits] for organ, limits in USUAL_MM3.items()}


def draw_organ(
    structure: Structure, view: MrView, mr_to_ct: np.ndarray, grid: Grid, size: float
) -> tuple[StageContour, Estimate | None]:
    """Returns the organ on the CT's grid. It is empty, and has no estimate, if the MR does not show it."""
    organ = structure.organ.key
    low_mm3, high_mm3 = usual_mm3(size)[f"{organ}_mm3"]
    values = view.probability(*view.opinions).values
    voxels = largest_piece(values > 0.5)
    volume_mm3 = voxels.sum() * view.grid.voxel_mm3
    confidence = Estimate(Mask.of(voxels), values, view.grid.box).confidence
    if confidence < SHOWN[organ] or volume_mm3 < MIN_SHARE_OF_USUAL * low_mm3:
        doubt = "mr_ends" if view.is_blank[CORE_VOXELS].any() else "mr_unsure"
        return StageContour(structure.name, Mask.empty(), 0.0, (), confidence, (doubt,), ()), None

    if structure is BRAINSTEM:
        # Planners draw across the aqueduct, and the cleft between the peduncles.
        values = ndimage.grey_closing(values, (1, 1, CLEFT_VOXELS))
        voxels = largest_piece(values > 0.5)
    window = moved_grid(view.grid, mr_to_ct)
    near = ndimage.maximum_filter(voxels, 3)
    box = box_of(window.to_ras(np.argwhere(near & (values > FAINT))), grid, 1)
    probability = in_box(Field(values * near, window), grid, box)
    estimate = Estimate(Mask.of(largest_piece(probability > 0.5), start_of(box)), probability, box)
    mask = inside(estimate.mask, grid)
    if not mask.count:
        return StageContour(structure.name, mask, 0.0, (), confidence, ("outside_scan",), ()), None
    is_cut = view.is_cut(voxels)
    applies = {
        "scan_ends": mask.count < estimate.mask.count,
        "mr_ends": is_cut,
        "unusual_volume": volume_mm3 > high_mm3 or (volume_mm3 < low_mm3 and not is_cut),
        "unsure": confidence < SURE[organ],
    }
    doubts = tuple(doubt for doubt in applies if applies[doubt])
    points_mm = tuple(map(as_point, least_certain_mm(estimate, grid)))
    return StageContour(structure.name, mask, mask.count * grid.voxel_mm3, (), confidence, doubts, points_mm), estimate
