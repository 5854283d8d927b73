"""T1 heads with their truth, masses put into them, and how well they are contoured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ctassist.datasets.label_maps import LabelMap
from ctassist.errors import InputError
from ctassist.evaluation.mr.scans import generated_mr, head_grid, placed
from ctassist.io.images.files import read_image
from ctassist.metrics import dice, surface_dice
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.mr.job import outline_on_mr
from ctassist.optic.mr.read import read_mr
from ctassist.optic.mr.windows import points_of
from ctassist.optic.structures import BRAINSTEM, CHIASM, LEFT_HIPPOCAMPUS, ON_MR, RIGHT_HIPPOCAMPUS
from ctassist.scan import Grid, Mask, Scan
from ctassist.training.mr.anatomy import AtlasHead, Tissue, prepared
from ctassist.training.mr.mass import SellarMass
from ctassist.training.mr.samples import with_mass

MASS_REACH_MM = 48.0
BALL_DEPTH_MM = 9.0
BALL_SIGNAL = {"solid": 0.75, "enhancing": 1.7, "cystic": 0.3}
ALL_NAMES = tuple(structure.name for structure in ON_MR)
FREESURFER_BRAINSTEM = "FreeSurfer's brainstem"


@dataclass(frozen=True, eq=False)
class LabelledMr:
    mr: Scan
    grid: Grid
    """Of the truth. It stands for the CT."""
    organs: dict[str, Mask]
    chiasm_mm: np.ndarray
    """Its centre."""
    white: float
    """The signal of white matter."""
    mr_to_ct: np.ndarray = field(default_factory=lambda: np.eye(4))
    outside_mass_mm: Field | None = None

    def placed(self, matrix: np.ndarray) -> "LabelledMr":
        return replace(self, mr=placed(self.mr, matrix), mr_to_ct=self.mr_to_ct @ np.linalg.inv(matrix))


@dataclass(frozen=True)
class MrScore:
    refusal: str | None = None
    error_mm: float | None = None
    """Of the chiasm's centre. None if it was withheld."""
    is_in_mass: bool = False
    sees_mass: bool = False
    organs: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """Dice, and surface Dice at 1 and 2 mm."""
    doubts: tuple[str, ...] = ()


def real_case(data: Path) -> LabelledMr:
    mr = read_mr(data / "mr" / "mne_t1.nrrd")
    labels = read_image(data / "mr" / "mne_labels.nrrd")[0].astype(np.int16)
    return _case(mr, prepared(LabelMap(0, labels, mr.grid)), mr.grid)


def generated_case(
    head: AtlasHead, rng: np.random.Generator, sequence: str = "t1", voxel_mm: float = 1.1
) -> LabelledMr:
    return _case(generated_mr(head, head_grid(voxel_mm, (150, 170, 140)), rng, sequence), head, head.grid)


def _case(mr: Scan, head: AtlasHead, grid: Grid) -> LabelledMr:
    """`grid` places the head's voxels in the MR."""
    tissues = head.tissues
    stem, hippocampi = Mask.of(tissues == Tissue.BRAINSTEM), Mask.of(tissues == Tissue.HIPPOCAMPUS).indices
    is_left = head.grid.to_ras(hippocampi)[:, 0] < 0
    organs = {
        CHIASM.name: Mask.of(tissues == Tissue.CHIASM),
        BRAINSTEM.name: stem | Mask.of(tissues == Tissue.MIDBRAIN),
        FREESURFER_BRAINSTEM: stem,
        LEFT_HIPPOCAMPUS.name: Mask.at(hippocampi[is_left]),
        RIGHT_HIPPOCAMPUS.name: Mask.at(hippocampi[~is_left]),
    }
    white = np.median(Field(mr.hu, mr.grid).at(grid.to_ras(stem.indices[::20])))
    return LabelledMr(mr, grid, organs, grid.to_ras(organs[CHIASM.name].indices.mean(0)), float(white))


def with_sellar_mass(
    case: LabelledMr, lift_mm: float, kind: str, is_ball: bool, rng: np.random.Generator
) -> LabelledMr:
    """Adds a mass as in training or, with `is_ball`, of a make that the network never saw.

    That is a ball of one signal, which pushes all tissue away from its centre and keeps that tissue's volume.
    """
    box = case.mr.grid.box_around(case.mr.grid.to_index(case.chiasm_mm), MASS_REACH_MM)
    grid = case.mr.grid.crop(box)
    points_mm = points_of(grid).astype(np.float32)
    if is_ball:
        centre_mm = case.chiasm_mm - (0, 0, BALL_DEPTH_MM) + rng.normal(0, (1, 1.5, 0))
        distance_mm = np.linalg.norm(points_mm - centre_mm, axis=-1)
        cubed_mm3 = (BALL_DEPTH_MM + lift_mm) ** 3 - BALL_DEPTH_MM**3
        shrinking = np.cbrt((1 - cubed_mm3 / (distance_mm**3 + 1e-6)).clip(0))
        source_mm, outside_mm = (
            centre_mm + (points_mm - centre_mm) * shrinking[..., None],
            distance_mm - np.cbrt(cubed_mm3),
        )
    else:
        mass = SellarMass.under(case.grid.to_ras(case.organs[CHIASM.name].indices), lift_mm, rng)
        source_mm, outside_mm = mass.undone(points_mm)
    signal, share = Field(case.mr.hu, case.mr.grid).at(source_mm) / case.white, (0.5 - outside_mm).clip(0, 1)
    if is_ball:
        signal += share * (BALL_SIGNAL[kind] - signal)
    else:
        signal = with_mass(signal, share, outside_mm, grid, kind, 0.7, rng)
    whole = case.mr.hu.astype(np.float32)
    whole[box] = case.white * (signal + 0.04 * share * rng.standard_normal(share.shape))
    off_mm = np.where(outside_mm > -1, np.linalg.norm(source_mm - case.chiasm_mm, axis=-1), np.inf)
    chiasm_mm = points_mm[off_mm <= off_mm.min() + 0.7].mean(0)
    return replace(case, mr=Scan(whole, case.mr.grid), chiasm_mm=chiasm_mm, outside_mass_mm=Field(outside_mm, grid))


def score(case: LabelledMr, weights: Path | None, names: Sequence[str] = ALL_NAMES) -> MrScore:
    try:
        found = outline_on_mr(case.grid, case.mr, case.mr_to_ct, names, weights)
    except InputError as refusal:
        if not refusal.kind.startswith("mr_"):
            raise
        return MrScore(refusal.kind)
    organs, doubts = {}, found.chiasm_doubts
    for contour in found.outlines.structures:
        doubts += contour.doubts
        for name in (contour.name, FREESURFER_BRAINSTEM)[: 2 if contour.name == BRAINSTEM.name else 1]:
            organs[name] = _agreement(contour.mask, case.organs[name])
    result = MrScore(None, None, False, found.sees_mass, organs, doubts)
    if found.chiasm is None:
        return result
    centre_mm, mass = found.chiasm.centre_mm, case.outside_mass_mm
    is_in_mass = mass is not None and mass.at(centre_mm[None])[0] < -1
    return replace(result, error_mm=float(np.linalg.norm(centre_mm - case.chiasm_mm)), is_in_mass=bool(is_in_mass))


def _agreement(found: Mask, truth: Mask) -> tuple[float, float, float]:
    box = (found | truth).box
    pair = found.within(box), truth.within(box)
    # Every truth has voxels of 1 mm in its own head, which the atlas scales.
    spacing_mm = np.ones(3)
    return dice(*pair), surface_dice(*pair, spacing_mm, 1), surface_dice(*pair, spacing_mm, 2)
