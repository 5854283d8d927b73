"""From probabilities to one connected pathway, on generated maps."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist.errors import InputError
from ctassist.optic.contouring import checks
from ctassist.optic.contouring.inputs import Field, coarse_field, fine_field, normalise
from ctassist.optic.contouring.model import load_model
from ctassist.optic.contouring.nerve import best_path
from ctassist.optic.contouring.pathway import Evidence, draw_structures
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.pose import Orbits
from ctassist.optic.contouring.predict import Pose
from ctassist.optic.contouring.sella import Sella, sella_window
from ctassist.optic.contouring.voxels import inside, voxels_along
from ctassist.optic.contouring.window import on_slices, side_window
from ctassist.optic.structures import CHIASM, LEFT, LEFT_EYE, LEFT_LENS, PATHWAY, RIGHT, RIGHT_EYE
from ctassist.scan import Grid, Mask
from ctassist.scan.grid import PATIENT_AXES

POSE = Pose(Orbits(np.array([-23.0, 0, 0]), np.array([23.0, 0, 0])), PATIENT_AXES)
CHIASM_MM = np.array([0.0, -32, 0])
THICK = Grid((40, 150, 150), np.array([80.0, 70, -60]), PATIENT_AXES * [[3], [1.1], [1.1]])


def soft(distance_mm):
    return (1 / (1 + np.exp(2 * distance_mm.clip(-20, 20)))).astype(np.float32)


def from_line(points_mm, start_mm, end_mm):
    along = np.subtract(end_mm, start_mm)
    share = np.clip((points_mm - start_mm) @ along / (along @ along), 0, 1)
    return np.linalg.norm(points_mm - start_mm - share[..., None] * along, axis=-1)


def seen(hidden_mm=(0, 0), chiasm_mm=CHIASM_MM, left_eye=True, decoy=False):
    """What a network might see. The left nerve is hidden between two values of A."""
    sides = {}
    for nerve, sign in ((LEFT, -1), (RIGHT, 1)):
        window = on_slices(side_window(POSE.orbits, nerve, POSE.axes, 3), THICK)
        points_mm = window.to_ras(np.moveaxis(np.indices(window.shape), 0, -1))
        organs = {
            "nerve": soft(from_line(points_mm, (sign * 29, 10, 0), (sign * 6, -26, 0)) - 2.5),
            "chiasm": soft(4 * np.linalg.norm((points_mm - chiasm_mm) / (8, 7, 2.5), axis=-1) - 4),
            "eye": soft(np.linalg.norm(points_mm - (sign * 32, 23, 0), axis=-1) - 12),
            "lens": soft(np.linalg.norm(points_mm - (sign * 32, 31, 0), axis=-1) - 3.5),
        }
        if nerve is LEFT:
            organs["nerve"][(points_mm[..., 1] > hidden_mm[0]) & (points_mm[..., 1] < hidden_mm[1])] = 0
            if decoy:
                organs["nerve"] += soft(np.linalg.norm(points_mm - (-30, -8, 9), axis=-1) - 3)
            if not left_eye:
                organs["eye"][:] = organs["lens"][:] = 0
        sides[nerve] = {organ: Field(values, window) for organ, values in organs.items()}
    return sides


def drawn(sides, grid=THICK, sella=None, placed=None):
    nothing = Field(np.zeros((2, 2, 2), np.float32), Grid((2, 2, 2), CHIASM_MM, PATIENT_AXES))
    return draw_structures(Evidence(sides, POSE, sella or Sella(nothing, nothing)), load_model().shape, grid, placed)


def pieces(*drafts):
    return ndimage.label(Mask.union([draft.mask for draft in drafts]).voxels)[1]


def test_a_pathway_that_is_seen_needs_no_model():
    drafts = drawn(seen())
    assert [draft.modelled.count for draft in drafts.values()] == [0] * 7
    assert drafts[LEFT_EYE].mask.count * THICK.voxel_mm3 == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.05)
    assert drafts[LEFT_LENS].mask.count == drafts[LEFT_LENS].mask.shared_with(drafts[LEFT_EYE].mask) > 0


def test_an_unseen_canal_is_bridged_at_nerve_calibre_and_marked():
    nerve = drawn(seen(hidden_mm=(-20, -6)))[LEFT]
    assert nerve.gaps_mm == (pytest.approx(16, abs=3),)
    points_mm = THICK.to_ras(nerve.modelled.indices)
    assert from_line(points_mm, (-29, 10, 0), (-6, -26, 0)).max() < 3.5
    assert 7 < len(points_mm) * THICK.voxel_mm3 / nerve.gaps_mm[0] < 20
    assert nerve.modelled.shared_with(nerve.mask) == nerve.modelled.count
    assert "modelled" in checks.estimate_doubts(LEFT, nerve, THICK)


def test_what_lies_off_the_path_is_left_out():
    assert drawn(seen(decoy=True))[LEFT].mask.shape_key == drawn(seen())[LEFT].mask.shape_key


@pytest.mark.parametrize("astray_mm", [(0, -22, 0), (0, 0, 500)], ids=["far behind", "nowhere"])
def test_a_chiasm_that_is_not_seen_at_the_nerves_is_withheld(astray_mm):
    drafts = drawn(seen(chiasm_mm=CHIASM_MM + astray_mm))
    assert (drafts[CHIASM].mask.count, drafts[CHIASM].doubts) == (0, ("chiasm_not_seen",))
    for nerve in (LEFT, RIGHT):
        assert 5 < THICK.to_ras(drafts[nerve].mask.indices)[:, 1].min() - CHIASM_MM[1] < 13


def lifted(lift_mm, peak=0.9, slid_mm=0, **doubts):
    """What the sella's network might see: a ball, with the chiasm on top of it."""
    window = sella_window(CHIASM_MM, PATIENT_AXES)
    offsets_mm = window.to_ras(np.moveaxis(np.indices(window.shape), 0, -1)) - CHIASM_MM - (0, 0, lift_mm)
    mass = soft(np.linalg.norm(offsets_mm - (0, slid_mm, -14), axis=-1) - 12)
    chiasm = peak * soft(4 * np.linalg.norm(offsets_mm / (8, 7, 2.5), axis=-1) - 4)
    return Sella(Field(mass, window), Field(chiasm, window), **doubts)


def test_a_chiasm_on_a_mass_is_drawn_there_and_the_nerves_climb_to_it():
    sella = lifted(12)
    drafts = drawn(seen(), sella=sella)
    assert np.linalg.norm(THICK.to_ras(drafts[CHIASM].mask.indices).mean(0) - CHIASM_MM - (0, 0, 12)) < 1.5
    assert set(drafts[CHIASM].doubts) == {"sellar_mass", "chiasm_on_mass"}
    assert pieces(*(drafts[structure] for structure in PATHWAY)) == 1
    for structure in PATHWAY:
        assert (sella.mass.at(THICK.to_ras(drafts[structure].mask.indices)) > 0.5).mean() < 0.02
    assert drafts[LEFT].modelled.count and drafts[LEFT].gaps_mm[-1] > 10


@pytest.mark.parametrize("unclear", [{"peak": 0.15}, {"slid_mm": 7}, {"spread_mm": 6}, {"is_cut_off": True}], ids=str)
def test_a_chiasm_that_is_unclear_beside_a_mass_is_withheld_though_its_usual_place_looks_right(unclear):
    chiasm = drawn(seen(), sella=lifted(12, **unclear))[CHIASM]
    assert (chiasm.mask.count, set(chiasm.doubts)) == (0, {"sellar_mass", "chiasm_not_seen"})


def test_a_faint_mass_withholds_the_chiasm_only_if_it_may_cover_it():
    for lift_mm, doubts in ((12, {"sellar_mass", "chiasm_not_seen"}), (-2, set())):
        sella = lifted(lift_mm)
        sella.mass.values[:] *= 0.4
        chiasm = drawn(seen(), sella=sella)[CHIASM]
        assert set(chiasm.doubts) == doubts and bool(chiasm.mask.count) != bool(doubts)


def test_a_placed_chiasm_is_doubted_inside_a_mass_or_off_a_clear_one_and_refused_far_away():
    def doubts(moved_mm, sella=None):
        return drawn(seen(), sella=sella, placed=PlacedChiasm(CHIASM_MM + moved_mm, "click"))[CHIASM].doubts

    assert doubts((1, 1, 1)) == ()
    assert doubts((0, 0, 9)) == ("off_ct_chiasm",)
    assert doubts((0, 0, 12), lifted(12)) == ("sellar_mass",)
    assert "in_mass" in doubts((0, 0, 0), lifted(12))
    for moved_mm in ((20, 0, 0), (0, -35, 0), (0, 0, np.nan)):
        with pytest.raises(InputError):
            doubts(moved_mm)


def test_the_shape_model_yields_to_a_thickened_nerve():
    sides = seen()
    field = sides[LEFT]["nerve"]
    points_mm = field.grid.to_ras(np.moveaxis(np.indices(field.grid.shape), 0, -1))
    np.maximum(field.values, soft(from_line(points_mm, (-26, 5, 0), (-18, -7, 0)) - 5), out=field.values)
    drafts = drawn(sides)
    assert drafts[LEFT].mask.count * THICK.voxel_mm3 == pytest.approx(
        field.values.sum() * field.grid.voxel_mm3, rel=0.2
    )


def test_nerves_that_are_lost_at_the_canal_do_not_pull_the_chiasm_forward():
    sides = seen()
    for organs in sides.values():
        organs["nerve"].values[:, 56:] = 0
    drafts = drawn(sides)
    assert np.linalg.norm(THICK.to_ras(drafts[CHIASM].mask.indices).mean(0) - CHIASM_MM) < 1.5
    assert sum(drafts[LEFT].gaps_mm) > 10 and not drafts[CHIASM].modelled.count


def test_a_missing_eye_is_not_invented():
    drafts = drawn(seen(left_eye=False))
    assert (drafts[LEFT_EYE].mask.count, drafts[LEFT_LENS].mask.count) == (0, 0)
    assert pieces(drafts[LEFT], drafts[CHIASM]) == 1


@pytest.mark.parametrize("seed", range(18))
def test_the_pathway_is_one_piece_from_globe_to_globe_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    steps_mm = Rotation.from_rotvec(rng.normal(0, 0.3, 3)).as_matrix() * rng.uniform(0.8, (5, 1.4, 1.4))[:, None]
    grid = Grid((200, 200, 200), -100 * steps_mm.sum(0), steps_mm)
    sides = seen(np.sort(rng.uniform(-40, 20, 2)), CHIASM_MM + rng.uniform(-1.5, 1.5, 3), decoy=True)
    for organs in sides.values():
        organs["nerve"].values[:] *= ndimage.gaussian_filter(rng.random(organs["nerve"].grid.shape), 1) > 0.47
    sella = lifted(rng.uniform(5, 15)) if seed % 3 == 1 else None
    placed = PlacedChiasm(CHIASM_MM + rng.uniform((-6, -8, -5), (6, 6, 15)), "click") if seed % 3 == 2 else None
    drafts = drawn(sides, grid, sella, placed)
    if placed:
        assert drafts[CHIASM].mask.shared_with(Mask.at(np.rint(grid.to_index(placed.centre_mm[None])).astype(int)))
    whole = [drafts[structure] for structure in (*PATHWAY, LEFT_EYE, RIGHT_EYE)]
    # Nerves that are mostly hidden may not lead to the chiasm. It is then withheld, which parts the sides.
    is_withheld = not (sella or placed) and "chiasm_not_seen" in drafts[CHIASM].doubts
    assert [pieces(draft) for draft in whole] == [1, 1, 1 - is_withheld, 1, 1]
    assert pieces(*whole) == 1 + is_withheld
    assert Mask.union([draft.mask for draft in whole]).count == sum(draft.mask.count for draft in whole)


def test_the_best_path_follows_a_faint_ridge_across_a_gap():
    probability, rows = np.zeros((5, 30, 20)), np.arange(30)
    columns = 5 + rows // 3
    probability[2, rows, columns] = 0.3
    probability[:, 12:18] = 0
    path = best_path(probability, np.array([2, 0, 5]), np.array([2, 29, 14]), np.array([2.7, 1.1, 1.1]))
    assert (path[:, 0] == 2).all()
    assert np.abs(path[:, 2] - columns).max() <= 2


def test_each_voxel_of_a_line_shares_a_face_with_the_next():
    points_mm = np.random.default_rng(0).uniform(-20, 20, (6, 3))
    voxels = voxels_along(points_mm, THICK)
    assert (np.abs(np.diff(voxels, axis=0)).sum(1) == 1).all()
    assert np.array_equal(voxels[[0, -1]], np.rint(THICK.to_index(points_mm[[0, -1]])))


def test_a_mask_is_cut_at_the_ends_of_the_scan():
    kept = inside(Mask(np.ones((4, 4, 4), bool), (38, -1, 5)), THICK)
    assert (kept.start, kept.voxels.shape) == ((38, 0, 5), (2, 3, 4))
    assert inside(Mask(np.ones((4, 4, 4), bool), (41, 0, -9)), THICK).count == 0


@pytest.mark.parametrize("reduce", [fine_field, lambda hu, grid: coarse_field(hu, grid, 6)])
def test_reducing_a_fine_scan_moves_nothing(reduce):
    grid = Grid((61, 70, 83), np.array([5.0, -7, 2]), PATIENT_AXES * [[0.6], [0.45], [0.45]])
    ramp = np.array([1.0, 2, 3])
    field = reduce(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ ramp, grid)
    middle_mm = grid.to_ras(np.array([[30.0, 33, 44]]))
    assert field.at(middle_mm) == pytest.approx(normalise(middle_mm @ ramp), abs=2e-3)


def test_size_checks():
    usual = {"nerve_mm3": [400, 1100], "chiasm_mm3": [400, 900], "ratio": [0.7, 1.4]}
    found = checks.size_doubts({"OpticNrv_L": 300, "OpticNrv_R": 600, "OpticChiasm": 0, "Eye_L": 5}, usual)
    assert list(found.values()) == [["unusual_volume", "asymmetric"], ["asymmetric"], ["not_found"], []]
