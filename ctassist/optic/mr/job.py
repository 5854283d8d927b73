"""Contouring on a T1, with the results in the CT's RAS and voxels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.contouring.estimate import combined_uncertainty
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.result import StageResult
from ctassist.optic.mr import windows
from ctassist.optic.mr.chiasm import MrSella, read_sella
from ctassist.optic.mr.locate import locate, size_of
from ctassist.optic.mr.model import load_model
from ctassist.optic.mr.organs import draw_organ, usual_mm3
from ctassist.optic.mr.read import require_mr
from ctassist.optic.mr.sequence import MAX_GREY_TO_WHITE, grey_to_white
from ctassist.optic.mr.views import MrView, view_of
from ctassist.optic.mr.windows import MIRROR, moved, moved_grid
from ctassist.optic.structures import BRAINSTEM, CHIASM, LEFT_HIPPOCAMPUS, ON_MR
from ctassist.scan import Grid, Scan
from ctassist.worker.job import Job, in_worker

THIN_MM, MAX_THICKNESS_MM = 2.05, 3.5


@dataclass(frozen=True, eq=False)
class MrResult:
    chiasm: PlacedChiasm | None
    """None if it was not asked for, or the MR does not show it."""
    chiasm_doubts: tuple[str, ...]
    sees_mass: bool
    outlines: StageResult
    """The brainstem and the hippocampi. One that the MR does not show is empty, with a doubt that says why."""


def drawing_on_mr(
    ct: Scan, mr: Scan, mr_to_ct: np.ndarray, names: Sequence[str], weights: Path | None = None
) -> Job[MrResult]:
    """`outline_on_mr` as a job. It hands over none of the CT's voxels."""
    signal = Scan(mr.hu, mr.grid, slices_mm=mr.slices_mm)
    return (yield from in_worker(outline_on_mr, ct.grid, signal, mr_to_ct, tuple(names), weights))


def outline_on_mr(
    grid: Grid, mr: Scan, mr_to_ct: np.ndarray, names: Sequence[str], weights: Path | None = None
) -> MrResult:
    """Finds those of `names` that are in `ON_MR`, for a CT with this grid. It takes `mr_to_ct` on trust.

    Raises:
        InputError: The MR is too thick, no T1, or not of a brain.
    """
    require_mr(mr)
    _require_thin(float(mr.grid.spacing_mm.max()))
    model = load_model(weights)
    pose = locate(mr, model)
    ratio = grey_to_white(mr, pose)
    if ratio is None or ratio >= MAX_GREY_TO_WHITE:
        raise InputError("mr_no_brain" if ratio is None else "mr_not_t1")

    chiasm_doubts: tuple[str, ...] = ()
    sella, structures, estimates = None, [], []
    for structure in (structure for structure in ON_MR if structure.name in names):
        window = {CHIASM: windows.SELLA, BRAINSTEM: windows.BRAINSTEM}.get(structure, windows.HIPPOCAMPUS)
        view = view_of(mr, window, pose @ MIRROR if structure is LEFT_HIPPOCAMPUS else pose, model)
        _require_thin(view.thickness_mm)
        if structure is CHIASM:
            sella = read_sella(view)
            chiasm_doubts = _chiasm_doubts(sella, view)
            continue
        contour, estimate = draw_organ(structure, view, mr_to_ct, grid, size_of(pose))
        if estimate:
            estimates.append(estimate)
            contour = replace(contour, doubts=contour.doubts + _thickness_doubts(view))
        structures.append(contour)
    uncertainty, start = combined_uncertainty(estimates, grid)
    organs = StageResult(tuple(structures), uncertainty, tuple(start.tolist()), model.name, usual_mm3(size_of(pose)))
    return MrResult(_placed(sella, mr_to_ct), chiasm_doubts, bool(sella and sella.mass), organs)


def _require_thin(thickness_mm: float) -> None:
    if thickness_mm > MAX_THICKNESS_MM:
        raise InputError("mr_too_thick", thickness_mm=f"{thickness_mm:.3g}", limit_mm=MAX_THICKNESS_MM)


def _thickness_doubts(view: MrView) -> tuple[str, ...]:
    return ("mr_thick",) if view.thickness_mm > THIN_MM else ()


def _chiasm_doubts(sella: MrSella, view: MrView) -> tuple[str, ...]:
    mass = ("mr_mass",) if sella.mass else ()
    if sella.centre_mm is None:
        return (*mass, "mr_ends" if sella.is_cut else "mr_unsure")
    return mass + _thickness_doubts(view)


def _placed(sella: MrSella | None, mr_to_ct: np.ndarray) -> PlacedChiasm | None:
    if sella is None or sella.centre_mm is None:
        return None
    grid = moved_grid(sella.probability.grid, mr_to_ct)
    mass = Field(sella.mass.values, grid) if sella.mass else None
    return PlacedChiasm(moved(sella.centre_mm, mr_to_ct), "mr", Field(sella.probability.values, grid), mass)
