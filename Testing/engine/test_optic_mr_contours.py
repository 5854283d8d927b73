"""The shipped networks for T1, on the real T1 and on changed copies of it."""

from dataclasses import replace

import numpy as np
import pytest

from ctassist import InputError, read_scan
from ctassist.evaluation.mr.cases import real_case, score, with_sellar_mass
from ctassist.evaluation.mr.scans import random_pose, slab, thickened
from ctassist.metrics import dice
from ctassist.optic.mr.job import drawing_on_mr, outline_on_mr
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES, Reorientation
from ctassist.scan.section import move_mask
from ctassist.worker.job import run_job

CHIASM, ORGANS = ["OpticChiasm"], ["Brainstem", "Hippocampus_L", "Hippocampus_R"]


@pytest.fixture(scope="module")
def case(data):
    return real_case(data)


def outlined(case, mr=None, names=CHIASM + ORGANS, grid=None):
    return outline_on_mr(grid or case.grid, mr or case.mr, case.mr_to_ct, names)


def assert_reaches_the_targets(found):
    assert found.error_mm < 2
    assert found.organs["Brainstem"][0] > 0.88
    assert min(found.organs["Hippocampus_L"][0], found.organs["Hippocampus_R"][0]) > 0.78
    assert not found.sees_mass
    assert not found.doubts


def test_the_real_t1_reaches_the_targets(case):
    assert_reaches_the_targets(score(case, None))


def test_so_does_a_small_turned_head_in_another_order_of_axes_and_scale_of_signal(case):
    turn = Reorientation((2, 0, 1), (1,))
    stored = replace(case, mr=Scan(turn.array(case.mr.hu) * np.float32(0.003) - 0.2, turn.grid(case.mr.grid)))
    assert_reaches_the_targets(score(stored.placed(random_pose(np.random.default_rng(1), 30, size=0.7)), None))


@pytest.mark.parametrize(("kind", "lift_mm"), [("solid", 8), ("enhancing", 14), ("cystic", 11)])
def test_a_lifted_chiasm_is_found_on_top_of_the_mass(case, kind, lift_mm):
    found = score(with_sellar_mass(case, lift_mm, kind, False, np.random.default_rng(0)), None, CHIASM)
    assert found.doubts == ("mr_mass",)
    assert found.error_mm < 4
    assert not found.is_in_mass


def test_a_large_bright_mass_does_not_pass_for_another_sequence(case):
    found = score(with_sellar_mass(case, 15, "enhancing", True, np.random.default_rng(0)), None, CHIASM)
    assert (found.refusal, found.sees_mass, found.is_in_mass) == (None, True, False)


def test_a_chiasm_within_a_mass_is_withheld(case):
    box = case.mr.grid.box_around(case.mr.grid.to_index(case.chiasm_mm), 15)
    signal, offsets = case.mr.hu.copy(), np.indices(case.mr.hu[box].shape) - 14.5
    signal[box][np.linalg.norm(offsets, axis=0) < 14] = 1.6 * case.white
    found = outlined(case, Scan(signal, case.mr.grid), CHIASM)
    assert (found.chiasm, found.sees_mass, found.chiasm_doubts) == (None, True, ("mr_mass", "mr_unsure"))


@pytest.mark.parametrize("is_padded", [False, True])
def test_an_mr_that_ends_below_the_chiasm_gives_none(case, is_padded):
    mr = slab(case.mr, 2, case.chiasm_mm - (0, 0, 63), 120)
    if is_padded:
        signal = np.pad(mr.hu, 40)
        mr = Scan(signal, Grid(signal.shape, mr.grid.to_ras(np.full(3, -40)), mr.grid.steps_mm))
    found = outlined(case, mr)
    assert (found.chiasm, found.chiasm_doubts) == (None, ("mr_ends",))
    assert all("mr_ends" in contour.doubts for contour in found.outlines.structures)


def test_organs_lie_on_the_cts_voxels_and_are_marked_where_it_ends(case):
    grid = Grid((30, 200, 200), case.chiasm_mm + np.array([90, 60, -30]), PATIENT_AXES * [[2.5], [0.9], [0.9]])
    ct = Scan(np.zeros(grid.shape, np.int16), grid)
    found = run_job(drawing_on_mr(ct, case.mr, np.eye(4), ["Eye_L", *ORGANS[::-1]]))
    stem, left, right = found.outlines.structures
    assert (found.chiasm, stem.doubts, stem.mask.start[0]) == (None, ("scan_ends",), 0)
    for contour in (left, right):
        truth = move_mask(case.organs[contour.name], case.grid, grid)
        assert dice(contour.mask.to_array(grid.shape), truth.to_array(grid.shape)) > 0.78

    above = replace(grid, origin_mm=grid.origin_mm + np.array([0, 0, 80]))
    beyond = outlined(case, names=ORGANS[:1], grid=above).outlines.structures[0]
    assert (beyond.mask.count, beyond.doubts) == (0, ("outside_scan",))


def test_thick_slices_get_a_doubt_and_thicker_ones_a_refusal(case):
    assert outlined(case, thickened(case.mr, 0, 3), CHIASM).chiasm_doubts == ("mr_thick",)
    overlapping = replace(case.mr, slices_mm=np.full(len(case.mr.hu), 5.0))
    for mr in (thickened(case.mr, 2, 5), overlapping):
        with pytest.raises(InputError, match="slices are 5 mm thick"):
            outlined(case, mr)


@pytest.mark.parametrize("fluid", [3, 0.2], ids=["t2", "flair"])
def test_another_sequence_is_refused(case, fluid):
    signal = np.interp(case.mr.hu / case.white, [0.1, 0.2, 0.45, 0.7, 1.1, 2], [0, fluid, fluid, 1.35, 0.95, 1.2])
    with pytest.raises(InputError, match="does not look like a T1"):
        outlined(case, Scan(signal, case.mr.grid))


def test_what_shows_no_brain_is_refused(case, data):
    lung = read_scan(data / "outside" / "R01-001_ct.nrrd")
    noise = np.random.default_rng(0).random((90, 90, 90))
    grid = Grid(noise.shape, np.zeros(3), 2 * PATIENT_AXES)
    for mr in (Scan(lung.hu + 1024, lung.grid), Scan(noise, grid), Scan(0 * noise, grid), Scan(noise * np.nan, grid)):
        with pytest.raises(InputError, match="brain was not recognised"):
            outlined(case, mr)
