"""Surface Dice, against values that can be worked out by hand."""

import numpy as np
import pytest

from ctassist.metrics import surface_dice

SPACING_MM = np.array([2.5, 1.0, 0.5])


def block(start, size=(4, 10, 20), shape=(12, 24, 40)):
    mask = np.zeros(shape, bool)
    mask[tuple(slice(first, first + length) for first, length in zip(start, size, strict=True))] = True
    return mask


@pytest.mark.parametrize("axis", range(3))
def test_a_shift_is_forgiven_up_to_the_tolerance(axis):
    one, other = block((2, 2, 2)), block(2 + 2 * np.eye(3, dtype=int)[axis])
    shift_mm = 2 * SPACING_MM[axis]
    assert surface_dice(one, other, SPACING_MM, shift_mm) == pytest.approx(1)
    assert 0.4 < surface_dice(one, other, SPACING_MM, shift_mm - 0.1) < 0.9


def test_surfaces_count_by_their_area():
    cube, far = block((1, 1, 1)), block((9, 20, 30), (1, 1, 1))
    far_mm2 = 2 * (2.5 + 1.25 + 0.5)
    assert surface_dice(cube | far, cube, SPACING_MM, 1) == pytest.approx(1200 / (1200 + far_mm2))


def test_an_empty_mask_agrees_with_nothing():
    nothing = np.zeros((12, 24, 40), bool)
    assert surface_dice(nothing, block((2, 2, 2)), SPACING_MM, 2) == 0
    assert surface_dice(nothing, nothing, SPACING_MM, 2) == 0


def test_the_face_where_a_scan_cuts_an_organ_earns_nothing():
    wide, narrow = block((0, 2, 2), (12, 20, 36)), block((0, 7, 12), (12, 10, 16))
    assert surface_dice(wide, narrow, SPACING_MM, 1) > 0.1
    assert surface_dice(wide, narrow, SPACING_MM, 1, is_cut=True) == 0


def test_the_order_of_masks_and_axes_does_not_matter():
    rng = np.random.default_rng(0)
    for _ in range(10):
        one, other, order = rng.random((6, 7, 8)) < 0.05, rng.random((6, 7, 8)) < 0.05, rng.permutation(3)
        turned = surface_dice(other.transpose(order)[::-1], one.transpose(order)[::-1], SPACING_MM[order], 1)
        assert turned == pytest.approx(surface_dice(one, other, SPACING_MM, 1))
