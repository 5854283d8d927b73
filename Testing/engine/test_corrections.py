from itertools import pairwise

import numpy as np
import pytest

from ctassist import InputError, segment_nodule
from ctassist.datasets.crops import load_crops
from ctassist.errors import ClickError
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at, corrected_dice
from ctassist.nodule import Nodule, Outliner, Request
from ctassist.nodule.segmentation.correction import ProbabilityMap
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.outline import outline_nodule, outline_within
from ctassist.nodule.segmentation.region import REACHES_MM, ClickRegion, Outline
from ctassist.worker.job import run_job
from support.scans import CENTRE, ORIENTATIONS, array_of, array_on, lung, offset, remeasured, solid, stored_as


@pytest.fixture(scope="module")
def scan():
    return lung().scan(solid(10), solid(6, 6.5, 0, 0))


def voxel(scan, point):
    return tuple(np.rint(scan.grid.to_index(np.array(point))).astype(int))


def test_one_click_moves_a_whole_part(scan):
    lump = lung().mask(solid(6, 6.5, 0, 0)[0]) & ~lung().mask(solid(10)[0])
    point = offset(7.5, 0, 0)
    assert array_of(segment_nodule(scan, CENTRE, include=[point]))[lump].mean() > 0.7
    assert array_of(segment_nodule(scan, CENTRE, exclude=[point]))[lump].mean() < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_a_clicked_voxel_stays_so_whatever_else_is_done(scan, seed):
    rng = np.random.default_rng(seed)
    include, exclude = (CENTRE + rng.uniform(-reach, reach, (3, 3)) for reach in (12, 4))
    mask = array_of(segment_nodule(scan, CENTRE, include=include, exclude=exclude, looseness=rng.uniform(-1, 1)))
    assert all(mask[voxel(scan, point)] for point in include)
    assert not any(mask[voxel(scan, point)] for point in exclude)


def test_looser_masks_hold_tighter_ones(scan):
    masks = [array_of(segment_nodule(scan, CENTRE, looseness=value)) for value in (-1, -0.3, 0, 0.3, 1)]
    assert all((tight <= loose).all() and tight.sum() < loose.sum() for tight, loose in pairwise(masks))
    assert masks[0].sum() / masks[2].sum() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("stored", ORIENTATIONS[5::11])
def test_corrections_do_not_depend_on_how_the_scan_is_stored(scan, stored):
    options = {"exclude": [offset(7.5, 0.1, 0.1)], "include": [offset(0.1, 5.5, 1)], "looseness": 0.2}
    turned = segment_nodule(stored_as(scan.to_sitk(), *stored), CENTRE, **options)
    assert np.array_equal(array_on(turned.to_sitk(), scan.to_sitk()), array_of(segment_nodule(scan, CENTRE, **options)))


def test_unusable_corrections_are_refused():
    scan = lung(90, (2.5, 1, 1)).scan(solid(8))
    for options, kind in (
        ({"include": [offset(40, 0, 0)]}, "correction_too_far"),
        ({"exclude": [offset(400, 0, 0)]}, "click_outside"),
        ({"looseness": 2}, "bad_looseness"),
        ({"looseness": float("nan")}, "bad_looseness"),
    ):
        with pytest.raises(InputError) as refusal:
            segment_nodule(scan, CENTRE, **options)
        assert refusal.value.kind == kind


@pytest.mark.parametrize(("diameter_mm", "fits"), [(8, True), (24, True), (70, False)])
def test_a_narrow_region_gives_the_same_mask_or_none(diameter_mm, fits):
    scan = lung(150, (2.5, 0.8, 0.8)).scan(solid(diameter_mm))
    narrow = outline_within(ClickRegion.around(scan, CENTRE, REACHES_MM[0]), False, None, ())
    assert (narrow is not None) == fits
    if narrow:
        whole = outline_nodule(ClickRegion.around(scan, CENTRE))
        assert (narrow.mask.indices.tolist(), narrow.doubts) == (whole.mask.indices.tolist(), whole.doubts)


def test_both_ends_of_a_drawn_diameter_stay_in_the_mask(scan):
    ends = offset(-4.8, 0, 0), offset(9.2, 0, 0)
    for looseness in (0, -1):
        nodule = segment_nodule(scan, diameter=ends, looseness=looseness)
        assert all(array_of(nodule)[voxel(scan, end)] for end in ends)
    assert nodule.click_mm == pytest.approx(offset(2.2, 0, 0))
    for options, kind in (
        ({}, "click_or_diameter"),
        ({"click_mm": CENTRE, "diameter": ends}, "click_or_diameter"),
        ({"diameter": (CENTRE, offset(1, 0, 0))}, "bad_diameter"),
        ({"diameter": (CENTRE, offset(90, 0, 0))}, "click_outside"),
    ):
        with pytest.raises(ClickError) as refusal:
            segment_nodule(scan, **options)
        assert refusal.value.kind == kind


def answering(*outlines):
    """Stands in for the network."""
    answers = iter(outlines)
    return lambda _call: next(answers)


def ball_outline(phantom, diameter_mm, doubts=()):
    distance_mm = np.linalg.norm(
        phantom.grid.to_ras(np.moveaxis(np.indices(phantom.grid.shape), 0, -1)) - CENTRE, axis=-1
    )
    return Outline(ProbabilityMap(1 / (1 + np.exp(distance_mm - diameter_mm / 2)), (0, 0, 0)), doubts, "test")


def outlined(phantom, request, *outlines):
    scan = phantom.scan(solid(10))
    mask, history = run_job(Outliner().segment(Ct.of(scan), request, False), answering(*outlines))
    return Nodule.of(scan, mask, history)


def test_mass_and_tiny_follow_the_mask():
    phantom = lung(48, (2, 1, 1))
    assert outlined(phantom, Request(CENTRE), ball_outline(phantom, 28)).doubts == ()
    mass = outlined(phantom, Request(CENTRE, looseness=0.7), ball_outline(phantom, 28))
    assert mass.doubts == ("mass",)
    assert remeasured(mass, ball_outline(phantom, 20).mask).doubts == ()
    assert remeasured(mass, ball_outline(phantom, 2.4).mask).doubts == ("tiny",)


def test_a_correction_does_not_clear_the_doubts_of_the_first_outline():
    phantom, doubts = lung(48, (2, 1, 1)), ("may_be_normal", "unsure_outline")
    request = Request(CENTRE, include=[offset(6, 0, 0)])
    assert outlined(phantom, request, ball_outline(phantom, 10, doubts), ball_outline(phantom, 13)).doubts == doubts


def test_cut_off_lasts_until_the_cut_side_is_painted():
    phantom = lung(48, (2, 1, 1))
    overflowed = outlined(phantom, Request(CENTRE, looseness=-0.5), ball_outline(phantom, 24, ("cut_off",)))
    assert overflowed.doubts == ("cut_off",)
    assert remeasured(overflowed, overflowed.mask - ball_outline(phantom, 4).mask).doubts == ("cut_off",)
    assert remeasured(overflowed, ball_outline(phantom, 27).mask).doubts == ()

    at_edge = outlined(phantom, Request(CENTRE), ball_outline(phantom, 52))
    assert "cut_off" in at_edge.doubts
    assert "cut_off" not in remeasured(at_edge, ball_outline(phantom, 20).mask).doubts


def test_two_corrections_on_a_sample_of_real_nodules(data):
    crops = load_crops(data, "test")[::4]
    scores = [corrected_dice(crop, click_at(crop.scan, clicks.inside(crop, 0), None), None)[-1] for crop in crops]
    assert np.mean(scores) >= 0.87
    assert min(scores) >= 0.5


@pytest.mark.parametrize(("core_mm", "haze_hu"), [(4, -550), (8, -550), (10, -550), (8, -650)])
def test_the_haze_round_a_solid_core_belongs_to_the_nodule(core_mm, haze_hu):
    nodule = segment_nodule(lung(60).scan((solid(20)[0], haze_hu), solid(core_mm)), CENTRE)
    assert nodule.volume_mm3 == pytest.approx(4189, rel=0.15)
