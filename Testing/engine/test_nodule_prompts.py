"""Asking by a diameter, insisting, and including a part, on generated lungs where the truth is known."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from ctassist import segment_nodule
from ctassist.metrics import dice
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.partial_volume import with_partial_volume
from ctassist.nodule.segmentation.resampling import resample_block
from ctassist.scan.phantom import ball, ellipsoid
from support.scans import CENTRE, array_of, lung, offset, solid


def distances_to_mask_mm(nodule, points_mm):
    voxels_mm = nodule.scan.grid.to_ras(nodule.mask.indices)
    return [np.linalg.norm(voxels_mm - point, axis=1).min() for point in points_mm]


@pytest.mark.parametrize("diameter_mm", [8, 24, 64])
def test_a_diameter_sets_place_and_scale(diameter_mm):
    phantom, radius_mm = lung(diameter_mm + 30, (2.5, 0.9, 0.9)), diameter_mm / 2
    lesion = ellipsoid(CENTRE, (radius_mm, 0.7 * radius_mm, 0.8 * radius_mm))
    nodule = segment_nodule(phantom.scan((lesion, 30)), diameter=(offset(-radius_mm, 0, 0), offset(radius_mm, 0, 0)))
    assert dice(array_of(nodule), phantom.mask(lesion)) > 0.8
    assert nodule.long_axis_mm == pytest.approx(diameter_mm, abs=1, rel=0.04)


@pytest.fixture(scope="module")
def ball_of_16_mm():
    return lung(44, (2, 0.8, 0.8)).scan(solid(16))


@pytest.mark.parametrize("seed", range(6))
def test_the_mask_meets_both_ends_even_where_the_image_disagrees(ball_of_16_mm, seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, np.pi)
    direction = np.array([np.cos(angle), np.sin(angle), 0])
    ends_mm = CENTRE + np.outer((-rng.uniform(6, 11), rng.uniform(6, 11)), direction)
    nodule = segment_nodule(ball_of_16_mm, diameter=ends_mm.tolist())
    assert max(distances_to_mask_mm(nodule, ends_mm)) < 1.5
    assert ndimage.label(nodule.mask.voxels, np.ones((3, 3, 3)))[1] == 1
    along_mm = (nodule.scan.grid.to_ras(nodule.mask.indices) - ends_mm[0]) @ direction
    assert along_mm.min() > -1.5
    assert along_mm.max() < np.linalg.norm(ends_mm[1] - ends_mm[0]) + 1.5


@pytest.mark.parametrize("hu", [-1000, -850, 40, 1200])
def test_insisting_always_gives_a_mask(hu):
    scan = lung(40, (2.5, 0.8, 0.8)).scan((ball(offset(-17, 0, 0), 62), hu))
    nodule = segment_nodule(scan, offset(-6, 0, 0), force=True)
    assert nodule.mask.count
    assert nodule.doubtful


def test_an_include_point_brings_in_the_whole_part_that_it_lies_in():
    phantom, part = lung(60, (2, 0.8, 0.8)), ball(offset(14, 0, 0), 16)
    scan = phantom.scan((part, -500), solid(9))
    assert array_of(segment_nodule(scan, CENTRE))[phantom.mask(part)].mean() < 0.5
    corrected = array_of(segment_nodule(scan, CENTRE, include=[offset(10, 2, 0)]))
    assert corrected[phantom.mask(part)].mean() > 0.8
    assert corrected[phantom.mask(solid(9)[0])].mean() > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_a_resampled_block_lies_where_it_was_asked_for(seed):
    rng = np.random.default_rng(seed)
    slopes, origin, steps = rng.normal(size=3), rng.uniform(8, 12, 3), rng.choice((0.4, 1, 1.7, 3), 3)
    ramp = np.moveaxis(np.indices((40, 40, 40)), 0, -1) @ slopes
    expected = (origin + steps * np.moveaxis(np.indices((5, 6, 7)), 0, -1)) @ slopes
    assert resample_block(ramp, origin, steps, (5, 6, 7)) == pytest.approx(expected, abs=0.1 * np.abs(slopes).sum())


def test_a_mask_keeps_its_volume_wherever_the_voxels_fall():
    rng, voxels = np.random.default_rng(0), np.moveaxis(np.indices((13, 13, 13)), 0, -1)
    balls = [expit(5 * (2.5 - np.linalg.norm(voxels - 6 - rng.random(3), axis=-1))) for _ in range(20)]
    maps = [ProbabilityMap(values, (0, 0, 0)) for values in balls]
    assert np.ptp([each.mask.count for each in maps]) > 4
    assert np.ptp([with_partial_volume(each).mask.count for each in maps]) <= 2
