"""Repair, checks and margins, on generated masks."""

import numpy as np
import pytest
from scipy import ndimage

from ctassist.optic import checks
from ctassist.optic.repair import join_gaps, shortest_links

SPACING_MM = np.array([3.0, 1.0, 1.0])


def pathway():
    left, right, chiasm = np.zeros((3, 6, 50, 30), bool)
    left[2, 5:40, 20:23] = right[2, 5:40, 7:10] = chiasm[2, 40:46, 6:24] = True
    return [left, right, chiasm]


def pieces(mask):
    return ndimage.label(mask, np.ones((3, 3, 3)))[1]


def test_an_unbroken_pathway_is_left_alone():
    joined, gaps = join_gaps(pathway(), SPACING_MM)
    assert np.array_equal(joined, pathway())
    assert gaps == [(), (), ()]


@pytest.mark.parametrize("rows", [slice(20, 25), slice(35, 40)], ids=["within the nerve", "before the chiasm"])
def test_a_short_gap_is_joined_at_nerve_calibre(rows):
    masks = pathway()
    masks[0][:, rows] = False
    joined, gaps = join_gaps(masks, SPACING_MM)
    assert (gaps, pieces(joined[0] | joined[2])) == ([(5.0,), (), ()], 1)
    assert joined[0][:, rows].sum((0, 2)).tolist() == [3] * 5
    assert checks.gap_doubts(gaps[0]) == {"joined": True, "gap": False}


def test_a_long_gap_is_flagged_and_the_far_piece_kept():
    masks = pathway()
    masks[1][:, 20:26] = False
    joined, gaps = join_gaps(masks, SPACING_MM)
    assert np.array_equal(joined, masks)
    assert checks.gap_doubts(gaps[1]) == {"joined": False, "gap": True}


@pytest.mark.parametrize("seed", range(25))
def test_repair_only_adds_and_leaves_no_short_gap(seed):
    rng = np.random.default_rng(seed)
    spacing_mm, masks = np.array([rng.uniform(0.5, 3), *[rng.uniform(0.4, 1.3)] * 2]), pathway()
    for mask in masks[:2]:
        start = rng.integers(8, 34)
        mask[:, start : start + rng.integers(0, 7)] = False
        mask[:, :start] = np.roll(mask[:, :start], rng.integers(-2, 3, 2), (0, 2))
    joined, gaps = join_gaps(masks, spacing_mm)
    assert (np.array(joined) >= masks).all()
    assert np.sum(joined, 0).max() == 1
    for nerve, had in zip(joined[:2], gaps, strict=False):
        assert len(shortest_links(nerve, joined[2], spacing_mm)) == sum(gap > 5 for gap in had)


def test_size_checks():
    usual = {"nerve_mm3": [400, 1100], "chiasm_mm3": [400, 900], "ratio": [0.7, 1.4]}
    found = checks.size_doubts({"OpticNrv_L": 300, "OpticNrv_R": 600, "OpticChiasm": 0}, usual)
    assert list(found.values()) == [["unusual_volume", "asymmetric"], ["asymmetric"], ["not_found"]]


def test_a_join_does_not_depend_on_where_the_array_begins():
    random = np.random.default_rng(0)
    for _ in range(20):
        masks = np.zeros((3, 9, 14, 14), bool)
        masks[0, 3, 3, 3] = masks[0][tuple(random.integers((3, 5, 3), (6, 7, 7)))] = True
        here = join_gaps(list(masks), SPACING_MM)[0][0]
        for axis in range(3):
            there = join_gaps(list(np.roll(masks, 1, axis + 1)), SPACING_MM)[0][0]
            assert here.sum() > 2 and np.array_equal(np.roll(here, 1, axis), there)
