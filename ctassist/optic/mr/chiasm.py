"""The chiasm's place on a T1, if the MR shows it, and the mass beneath it."""

from dataclasses import dataclass

import numpy as np

from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.voxels import largest_piece
from ctassist.optic.mr.views import MrView
from ctassist.optic.mr.windows import SELLA, points_of

MIN_MASS_MM3 = 900.0
"""In the atlas, as the other sizes are. A large healthy gland is smaller."""
MIN_CHIASM_MM3 = 60.0
MIN_CONFIDENCE, MIN_CONFIDENCE_ON_MASS = 0.45, 0.35
"""Stretched over a mass, it is thinner than a voxel, and so has lower probabilities however well it is seen."""
MAX_DISAGREEMENT_MM = 2.5
MIDLINE_MM = 3.0
USUAL_REACH_MM = 6.0


@dataclass(frozen=True, eq=False)
class MrSella:
    centre_mm: np.ndarray | None
    """Of the chiasm, in the MR's RAS. None if the MR does not show it."""
    probability: Field
    mass: Field | None
    confidence: float
    is_cut: bool
    """The MR ends at the chiasm, or where it would be."""


def read_sella(view: MrView) -> MrSella:
    mass, chiasm = view.probability("mass"), view.probability("chiasm").values
    in_mass = largest_piece(mass.values > 0.5)
    has_mass = in_mass.sum() * SELLA.grid.voxel_mm3 >= MIN_MASS_MM3
    chiasm = np.where(in_mass, 0, chiasm)
    voxels = chiasm > chiasm.max() / 2
    confidence = float(np.square(chiasm).sum() / (chiasm.sum() + 1e-6))
    centre = middle_of(chiasm)
    first, second = (SELLA.grid.to_ras(middle_of(opinion)) for opinion in view.opinions["chiasm"])
    is_seen = (
        confidence >= (MIN_CONFIDENCE_ON_MASS if has_mass else MIN_CONFIDENCE)
        and chiasm[voxels].sum() * SELLA.grid.voxel_mm3 >= MIN_CHIASM_MM3
        and np.linalg.norm(first - second) <= MAX_DISAGREEMENT_MM
        and not in_mass[tuple(np.rint(centre).astype(int))]
    )
    is_cut = view.is_cut(voxels if is_seen else _where_it_would_be(in_mass))
    centre_mm = view.grid.to_ras(centre) if is_seen and not is_cut else None
    return MrSella(centre_mm, Field(chiasm, view.grid), mass if has_mass else None, confidence, is_cut)


def middle_of(chiasm: np.ndarray) -> np.ndarray:
    """Returns the index of a chiasm's middle in the sella's window.

    It is the centroid of the part near its midline. That of a whole chiasm, draped over a mass, can lie in the mass.
    """
    voxels = np.argwhere(chiasm >= 0.3 * chiasm.max())
    weights = chiasm[tuple(voxels.T)] + 1e-9
    aside_mm = (voxels[:, 2] - np.average(voxels[:, 2], weights=weights)) * SELLA.grid.spacing_mm[2]
    return np.average(voxels, 0, weights * np.exp(-np.square(aside_mm / MIDLINE_MM) / 2))


def _where_it_would_be(in_mass: np.ndarray) -> np.ndarray:
    points_mm = points_of(SELLA.grid)
    from_usual_mm = points_mm - points_mm.mean((0, 1, 2))
    return (np.linalg.norm(from_usual_mm, axis=-1) < USUAL_REACH_MM) | (in_mass & (from_usual_mm[..., 2] > 0))
