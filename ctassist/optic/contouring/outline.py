"""Draws and checks the nerves, the chiasm, the eyes and the lenses, in the region round the orbits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.errors import InputError
from ctassist.optic.contouring import checks
from ctassist.optic.contouring.calibration import CHILD_SIZE, at_adult_size, head_size, hu_offset, usual_at
from ctassist.optic.contouring.chiasm import expected_centre
from ctassist.optic.contouring.estimate import Estimate, combined_uncertainty
from ctassist.optic.contouring.inputs import Field, fine_field
from ctassist.optic.contouring.model import OpticModel, load_model
from ctassist.optic.contouring.orbit_diseases import with_orbit_diseases
from ctassist.optic.contouring.pathway import Evidence, draw_structures
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.pose import Orbits, head_axes
from ctassist.optic.contouring.predict import Pose, Sides, agreement, averaged, find_pose, predict_sides
from ctassist.optic.contouring.result import OrbitRegion, StageContour, StageResult
from ctassist.optic.contouring.sella import look_at_sella
from ctassist.optic.contouring.slicewise import with_slicewise_pathway
from ctassist.optic.contouring.voxels import NOTHING, inside
from ctassist.optic.contouring.window import SIDES
from ctassist.optic.structures import CHIASM, ORBITAL, PATHWAY, Structure
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import Reorientation, as_point

PATHWAY_NAMES = tuple(structure.name for structure in PATHWAY)
# If both nerves rest more than this on the shape model, the scan does not show them.
MAX_MODELLED_SHARE = 0.6
NOT_AIR_NOR_BONE_HU = (-200, 500)


def outline_optic(
    region: OrbitRegion,
    weights: Path | None = None,
    names: Sequence[str] = PATHWAY_NAMES,
    dsrf_only: bool = False,
    chiasm: PlacedChiasm | None = None,
    withhold_chiasm: bool = False,
) -> StageResult:
    """Draws and checks the structures that `names` lists. None of them depends on which others are asked for.

    A child's head is drawn as if it had an adult's size, on the same voxels.
    """
    model, turn = load_model(weights, dsrf_only), Reorientation.towards(region.grid)
    offset_hu = hu_offset(turn.array(region.hu), turn.grid(region.grid), region.orbits)
    hu = region.hu - np.float32(offset_hu) if offset_hu else region.hu
    if chiasm and chiasm.source == "click":
        _require_soft_tissue(hu, region.grid, chiasm.centre_mm)
    size, image, pose = _size_and_pose(model, turn.array(hu), turn.grid(region.grid), region.orbits)
    opinions, grid = _opinions(model, image, pose), at_adult_size(region.grid, size)
    sides, thickened = with_orbit_diseases(averaged(opinions), model.orbit_diseases, image, pose)
    expected_mm = expected_centre(sides, pose, model.shape)
    evidence = Evidence(sides, pose, look_at_sella(model, image, expected_mm, head_axes(pose.orbits, expected_mm)))
    estimates = draw_structures(evidence, model.shape, grid, chiasm and chiasm.at_adult_size(size), withhold_chiasm)
    if all(estimates[nerve].modelled.count >= MAX_MODELLED_SHARE * estimates[nerve].mask.count for nerve in SIDES):
        raise InputError("no_orbits")
    estimates |= {nerve: estimates[nerve].doubted("thickened") for nerve in thickened}
    estimates |= _without_false_eyes(estimates, hu, grid)

    masks = {structure: inside(estimate.mask, grid) for structure, estimate in estimates.items()}
    volumes_mm3 = {structure.name: mask.count * region.grid.voxel_mm3 for structure, mask in masks.items()}
    usual = usual_at(size, model.usual)
    sizes = checks.size_doubts(volumes_mm3, usual)
    of_scan = ["hu_offset"] if offset_hu else []
    if size < CHILD_SIZE:
        of_scan.append("small_head")
    wanted = [structure for structure in ORBITAL if structure.name in names]
    structures = []
    for structure in wanted:
        estimate, mask = estimates[structure], masks[structure]
        # DSRF and the U-Net have no say in a chiasm that was placed, or found beside a mass.
        by_networks = structure is not CHIASM or not (chiasm or "sellar_mass" in estimate.doubts)
        agreed = agreement(opinions, structure) if by_networks else None
        doubts = [*estimate.doubts, *sizes[structure.name]]
        doubts += checks.density_doubts(structure, hu[mask.box][mask.voxels])
        doubts += checks.estimate_doubts(structure, estimate, grid, not pose.keeps_slices_of(image.grid), by_networks)
        if mask.count:
            doubts += checks.agreement_doubts(structure, agreed) + of_scan
        structures.append(
            StageContour(
                name=structure.name,
                mask=_in_scan(mask, region),
                volume_mm3=volumes_mm3[structure.name],
                gaps_mm=tuple(round(size * gap_mm, 1) for gap_mm in estimate.gaps_mm),
                confidence=estimate.confidence,
                # A structure that is withheld has a better reason than that it was not found.
                doubts=tuple(doubt for doubt in doubts if doubt != "not_found" or not estimate.doubts),
                least_certain_mm=tuple(map(as_point, checks.least_certain_mm(estimate, region.grid))),
                modelled=_in_scan(inside(estimate.modelled, grid), region),
                agreement=agreed,
            )
        )
    uncertainty, start = combined_uncertainty([estimates[structure] for structure in wanted], grid)
    return StageResult(tuple(structures), uncertainty, tuple((start + region.start).tolist()), model.name, usual)


def _require_soft_tissue(hu: np.ndarray, grid: Grid, point_mm: np.ndarray) -> None:
    low, high = NOT_AIR_NOR_BONE_HU
    if not (grid.contains(grid.to_index(point_mm)) and low < Field(hu, grid).at(point_mm[None])[0] < high):
        raise InputError("chiasm_point")


def _size_and_pose(model: OpticModel, hu: np.ndarray, grid: Grid, orbits: Orbits) -> tuple[float, Field, Pose]:
    """Returns the head's size, and its image and pose at an adult's size."""
    quickest = (load_model() if model.is_slicewise else model).contourers[-1]
    image = fine_field(hu, grid)
    pose, sides = find_pose(quickest, image, orbits)
    size = head_size(sides, pose.orbits)
    if size != 1:
        image = fine_field(hu, at_adult_size(grid, size))
        pose, _ = find_pose(quickest, image, pose.orbits.moved(grid, at_adult_size(grid, size)))
    return size, image, pose


def _opinions(model: OpticModel, image: Field, pose: Pose) -> list[Sides]:
    """Returns what each contouring network sees."""
    if model.is_slicewise:
        return [
            with_slicewise_pathway(averaged(_opinions(load_model(), image, pose)), model.contourers[-1], image, pose)
        ]
    return [predict_sides(network, image, pose) for network in model.contourers]


def _without_false_eyes(estimates: dict[Structure, Estimate], hu: np.ndarray, grid: Grid) -> dict[Structure, Estimate]:
    """Withholds a globe of fat, air or implant. Its nerve says so, since the eyes may not be asked for."""
    changed = {}
    for nerve, side in SIDES.items():
        eye = inside(estimates[side["eye"]].mask, grid)
        if not checks.is_eye(hu[eye.box][eye.voxels]):
            changed[nerve] = estimates[nerve].doubted("no_eye")
            for structure in (side["eye"], side["lens"]):
                changed[structure] = replace(estimates[structure], mask=NOTHING).doubted("no_eye")
    return changed


def _in_scan(mask: Mask, region: OrbitRegion) -> Mask:
    return Mask.of(mask.voxels, tuple(np.add(mask.start, region.start)))
