"""PRV margins, on generated masks."""

import numpy as np
import pytest

from ctassist import InputError
from ctassist.optic.review.margin import Rounding, achieved_mm, checked_margin, expand, reaches
from ctassist.optic.review.names import prv_name
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.mask import Mask
from ctassist.scan.slices import SliceLayout

BLOCK = Mask(np.ones((2, 4, 4), bool), (9, 20, 20))


def axial(pixel_mm, heights_mm, tilt=0.0):
    heights_mm = np.asarray(heights_mm, float)
    positions_mm = np.outer(heights_mm, (0, tilt, 1))
    return SliceLayout((44, 44), positions_mm, PATIENT_AXES[1:] * np.reshape(pixel_mm, (-1, 1)), 1.0)


def outline_reach_mm(expansion, pixel_mm):
    """Along a row through the block: from its last pixel's edge to where the depth crosses zero."""
    first = np.subtract(expansion.mask.start, (0, 1, 1))
    row = expansion.depth_mm[9 - first[0], 21 - first[1]]
    return (first[2] + len(row) - 2 + row[-2] / (row[-2] - row[-1]) - 23.5) * pixel_mm


@pytest.mark.parametrize("margin_mm", [1, 2, 3, 5])
def test_on_pixels_just_under_a_millimetre_the_margin_is_what_was_asked(margin_mm):
    layout = axial(0.977, np.arange(20))
    grown = expand(BLOCK, layout, margin_mm)
    assert achieved_mm(BLOCK, grown.mask, layout) == pytest.approx([0.977 * margin_mm] * 2 + [margin_mm])
    assert outline_reach_mm(grown, 0.977) == pytest.approx(margin_mm)


def test_two_millimetres_is_one_slice_of_three():
    layout = axial(1.08, np.arange(20) * 3)
    assert achieved_mm(BLOCK, expand(BLOCK, layout, 2).mask, layout) == pytest.approx((2.16, 2.16, 3))


@pytest.mark.parametrize("seed", range(20))
def test_a_margin_is_never_short_and_never_a_whole_voxel_too_large(seed):
    rng = np.random.default_rng(seed)
    pixel_mm, margin_mm, steps_mm = rng.uniform(0.5, 1.5, 2), rng.uniform(0.5, 6), rng.choice((1.0, 3.0), 20)
    layout = axial(pixel_mm, np.cumsum(steps_mm))
    grown = expand(BLOCK, layout, margin_mm)
    left_right, front_back, up_down = achieved_mm(BLOCK, grown.mask, layout)
    assert 0.95 * margin_mm <= left_right < margin_mm + pixel_mm[1]
    assert 0.95 * margin_mm <= front_back < margin_mm + pixel_mm[0]
    assert margin_mm - 0.02 <= up_down < margin_mm + 3
    assert margin_mm - 1e-6 <= outline_reach_mm(grown, pixel_mm[1]) < margin_mm + 0.6 * pixel_mm[1]
    assert np.array_equal(grown.depth_mm > 0, np.pad(grown.mask.voxels, ((0, 0), (1, 1), (1, 1))))


@pytest.mark.parametrize("seed", range(10))
def test_on_tilted_uneven_slices_a_prv_holds_everything_within_its_margin(seed):
    rng = np.random.default_rng(seed)
    margin_mm = rng.uniform(1, 6)
    layout = axial(rng.uniform(0.5, 1.3), np.cumsum(rng.choice((1.0, 3.0), 12)), rng.uniform(-0.5, 0.5))
    voxels = np.argwhere(np.ones(layout.shape, bool))
    points_mm = layout.positions_mm[voxels[:, 0]] + voxels[:, 1:] @ layout.pixel_steps_mm
    chosen = rng.choice(len(voxels), 4)
    distance_mm = np.linalg.norm(points_mm[:, None] - points_mm[chosen], axis=2).min(1)
    inside = expand(Mask.at(voxels[chosen]), layout, margin_mm).mask.to_array(layout.shape).ravel()
    assert inside[distance_mm <= margin_mm].all()
    assert distance_mm[inside].max() < margin_mm + 3.2


@pytest.mark.parametrize(
    ("margin_mm", "rounding", "expected_mm"),
    [
        (3, Rounding.OUTWARD, (3, 3, 5)),
        (3, Rounding.NEAREST, (3, 3, 2.5)),
        (1, Rounding.NEAREST, (1, 1, 0)),
        ((3, 1, 2.5), Rounding.OUTWARD, (3, 1, 2.5)),
        ((2, 2, 0), Rounding.OUTWARD, (2, 2, 0)),
        ((0, 0, 2), Rounding.OUTWARD, (0, 0, 2.5)),
    ],
)
def test_margins_for_radiosurgery_on_slices_of_two_and_a_half_millimetres(margin_mm, rounding, expected_mm):
    layout = axial(1, np.arange(20) * 2.5)
    grown = expand(BLOCK, layout, margin_mm, rounding)
    assert achieved_mm(BLOCK, grown.mask, layout) == pytest.approx(expected_mm)
    assert outline_reach_mm(grown, 1) == pytest.approx(expected_mm[0], abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_each_of_the_patients_axes_gets_its_margin_however_the_scan_is_stored(seed):
    rng = np.random.default_rng(seed)
    order, steps_mm = rng.permutation(3), rng.uniform(0.6, 2.5, 3)
    margin_mm = checked_margin(rng.uniform(0.5, 5, 3) * (rng.permutation(3) >= seed % 3))
    axes = np.eye(3)[order] * (steps_mm * rng.choice((-1, 1), 3))[:, None]
    layout = SliceLayout((44, 44), np.outer(np.arange(22), axes[0]), axes[1:], steps_mm[0])
    voxel_mm, asked_mm = np.abs(axes).sum(0), np.array(margin_mm)
    nearest, outward = (expand(BLOCK, layout, margin_mm, each) for each in (Rounding.NEAREST, Rounding.OUTWARD))

    assert (np.abs(achieved_mm(BLOCK, nearest.mask, layout) - asked_mm) <= voxel_mm / 2 + 0.021).all()
    reached_mm = np.array(achieved_mm(BLOCK, outward.mask, layout))
    assert (reached_mm >= 0.95 * asked_mm - 0.02).all() and (reached_mm < asked_mm + voxel_mm - 1e-9).all()
    assert not (BLOCK - nearest.mask).count and not (nearest.mask - outward.mask).count
    for grown in (nearest, outward):
        assert np.array_equal(grown.depth_mm > 0, np.pad(grown.mask.voxels, ((0, 0), (1, 1), (1, 1))))

    # Rounded to the nearest, it holds just the voxels whose centres lie in the ellipsoid swept round the organ.
    voxels = np.argwhere(np.ones(layout.shape, bool))
    beyond = np.maximum(np.maximum(np.subtract(BLOCK.start, 0.5) - voxels, voxels - (10.5, 23.5, 23.5)), 0)
    radii = np.linalg.norm(beyond * steps_mm / asked_mm[order].clip(1e-6), axis=1)
    inside = nearest.mask.to_array(layout.shape).ravel()
    assert inside[radii < 0.99].all() and not inside[radii > 1.05].any()
    assert not reaches(BLOCK, Mask.at(voxels[~inside]), layout, margin_mm)


def test_a_margin_that_the_scan_cuts_short_is_reported_so():
    layout = axial(1, np.arange(12))
    assert achieved_mm(BLOCK, expand(BLOCK, layout, 3).mask, layout) == pytest.approx((3, 3, 1))


@pytest.mark.parametrize(
    "margin_mm", [0, -1, 16, np.nan, (0, 0, 0), (1, 2), (1, -1, 1), (1, np.nan, 1), "wide", [[1, 2, 3]] * 2]
)
def test_impossible_margins_are_refused(margin_mm):
    with pytest.raises(InputError, match="at most 15"):
        expand(BLOCK, axial(1, np.arange(20)), margin_mm)


def test_prv_names_follow_tg_263():
    names = [prv_name(organ, mm) for mm in (3, 10, 2.5) for organ in ("OpticNrv_L", "OpticChiasm")]
    assert names == [
        *("OpticNrv_PRV03_L", "OpticChiasm_PRV3", "OpticNrv_PRV10_L"),
        *("OpticChiasm_PRV", "OpticNrv_PRV_L", "OpticChiasm_PRV"),
    ]
    assert (prv_name("OpticNrv_L", (3, 3, 2)), prv_name("OpticPathway", 3)) == ("OpticNrv_PRV_L", "OpticPathway_PRV")
    assert (prv_name("Brainstem", 3), prv_name("Lens_R", 5)) == ("Brainstem_PRV03", "Lens_PRV05_R")
