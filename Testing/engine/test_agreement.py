"""A contour's figures, against values that can be worked out by hand."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ctassist import metrics
from ctassist.scan import Grid, Mask
from ctassist.scan.agreement import agreement
from ctassist.scan.grid import PATIENT_AXES, Reorientation

SPACING_MM = np.array([2.5, 1.0, 0.5])
SHAPE = (12, 30, 50)
GRID = Grid(SHAPE, np.zeros(3), PATIENT_AXES * SPACING_MM[:, None])
CORNER_MM = np.hypot(0.5, 0.25)
OUTLINE_MM = 2 * 9 * 1.0 + 2 * 19 * 0.5 + 4 * CORNER_MM
"""Round a slice of `block`: 10 mm square, with its corners cut."""


def block(start=(4, 8, 12), size=(4, 10, 20)):
    return Mask(np.ones(size, bool), start)


def test_a_contour_that_is_right_needs_nothing():
    assert astuple(agreement(block(), block(), GRID)) == (1, 1, 1, 0, 0, 0, 0)


def test_without_a_contour_all_has_to_be_drawn():
    assert astuple(agreement(Mask.empty(), block(), GRID)) == pytest.approx(
        (0, 0, 0, np.inf, np.inf, 4 * OUTLINE_MM, -1)
    )


def test_a_missing_slice_is_drawn_whole_and_a_spare_one_costs_no_path():
    short = agreement(block(size=(3, 10, 20)), block(), GRID)
    assert (short.dice, short.hd95_mm, short.volume_bias) == pytest.approx((6 / 7, 2.5, -0.25))
    assert short.added_path_mm == pytest.approx(OUTLINE_MM)
    assert agreement(block(size=(5, 10, 20)), block(), GRID).added_path_mm == 0


def test_a_neighbouring_slice_lends_no_outline_however_thin_it_is():
    thin = Grid(SHAPE, np.zeros(3), PATIENT_AXES * [[0.5], [1], [0.5]])
    assert agreement(block(size=(3, 10, 20)), block(), thin).added_path_mm == pytest.approx(OUTLINE_MM)


@pytest.mark.parametrize(("rows", "columns", "added_mm"), [(1, 2, 0), (1, 0, 0), (0, 2, 0), (2, 4, 4 * OUTLINE_MM)])
def test_the_added_path_forgives_1_mm_along_either_axis(rows, columns, added_mm):
    wider = block((4, 8 - rows, 12 - columns), (4, 10 + 2 * rows, 20 + 2 * columns))
    assert agreement(wider, block(), GRID).added_path_mm == pytest.approx(added_mm)


def test_only_the_side_that_is_wrong_is_added():
    """The far side lies 4 mm out. Its ends, within 1 mm of the sides that are right, are forgiven."""
    assert agreement(block(size=(4, 14, 20)), block(), GRID).added_path_mm == pytest.approx(4 * 15 * 0.5)
    assert agreement(block(size=(4, 10, 28)), block(), GRID).added_path_mm == pytest.approx(4 * 7 * 1.0)


def test_a_circle_is_traced_in_steps_of_45_degrees():
    """So it is as long as the octagon round it."""
    disc = (np.hypot(*np.ogrid[-50:50, -50:50]) <= 40)[None]
    added_mm = metrics.added_path_mm(disc & False, disc, np.array([3, 0.5, 0.5]), 1)
    assert added_mm == pytest.approx(16 * np.tan(np.pi / 8) * 20, rel=0.015)


def test_where_the_scan_cuts_an_organ_there_is_no_surface():
    wide, narrow = block((0, 5, 6), (12, 16, 32)), block((0, 8, 12), (12, 10, 20))
    found = agreement(wide, narrow, GRID)
    assert found.surface_dice_2mm == 0 and found.assd_mm >= 3
    assert found.added_path_mm == pytest.approx(12 * OUTLINE_MM)


def test_the_figures_do_not_depend_on_how_the_scan_is_stored_or_tilted():
    rng = np.random.default_rng(0)
    for _ in range(8):
        pair = [block(tuple(rng.integers(3, 7, 3))).to_array(SHAPE) ^ (rng.random(SHAPE) < 0.002) for _ in range(2)]
        stored = Reorientation(tuple(rng.permutation(3)), tuple(np.flatnonzero(rng.random(3) < 0.5)))
        tilt = Rotation.from_euler("xyz", rng.uniform(-20, 20, 3), degrees=True).as_matrix()
        grid = stored.grid(Grid(SHAPE, rng.uniform(-300, 300, 3), GRID.steps_mm @ tilt))
        found = agreement(*(Mask.of(stored.array(mask)) for mask in pair), grid)
        assert astuple(found) == pytest.approx(astuple(agreement(*map(Mask.of, pair), GRID)))


def test_summaries():
    assert metrics.limits_of_agreement([1, 2, 3]) == pytest.approx((2, 0.04, 3.96))
    assert metrics.percent_difference(150, 50) == 100
    assert metrics.mean_interval([1, 2, 3, 4]) is None
    assert metrics.mean_interval(np.arange(100.0)) == pytest.approx((49.5 - 5.66, 49.5 + 5.66), abs=0.3)
    assert metrics.is_hit((3, 4, 0), (0, 0, 0), 10) and not metrics.is_hit((3, 4, 1), (0, 0, 0), 10)
