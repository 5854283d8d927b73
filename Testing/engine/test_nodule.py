"""The shipped network on generated lungs, where the truth is known."""

import numpy as np
import pytest

import ctassist
from ctassist import InputError, NoNoduleError, segment_nodule
from ctassist.metrics import dice
from ctassist.nodule.measurement.appearance import appearance
from ctassist.nodule.segmentation.views import ClickView
from ctassist.scan.phantom import ball, ellipsoid, tube
from ctassist.scan.scan import Scan
from ctassist.training.nodule.noise import streaked_noise
from support.scans import CENTRE, ORIENTATIONS, array_of, array_on, lung, offset, solid, stored_as


def score(phantom, layers, click=CENTRE):
    """The last layer is the lesion."""
    nodule = segment_nodule(phantom.scan(*layers), click)
    return nodule, dice(array_of(nodule), phantom.mask(layers[-1][0]))


def wall(distance_mm):
    return ball(offset(150 + distance_mm, 0, 0), 300), 40


def test_all_48_ways_to_store_a_scan_give_one_mask():
    lesion = ellipsoid(CENTRE, (5, 3.5, 4)), 0
    image = lung(40).scan((tube(offset(4, 0, 0), (0.2, 1, 0.5), 2), 30), lesion).to_sitk()
    first = segment_nodule(image, offset(1, 1, 0))
    for order, flips in ORIENTATIONS:
        nodule = segment_nodule(stored_as(image, order, flips), offset(1, 1, 0))
        assert np.array_equal(array_on(nodule.to_sitk(), image), array_of(first))
        assert (nodule.long_axis_mm, nodule.short_axis_mm) == pytest.approx((first.long_axis_mm, first.short_axis_mm))


@pytest.mark.parametrize("seed", range(6))
def test_oblique_scans(seed):
    rng = np.random.default_rng(seed)
    phantom = lung(44, (rng.uniform(0.7, 2), 0.7, 0.7), rng.uniform(-180, 180, 3))
    nodule, overlap = score(phantom, [(ellipsoid(CENTRE, (8, 5, 6)), 30)], offset(*rng.uniform(-2, 2, 3)))
    assert overlap > 0.88
    assert nodule.centre_mm == pytest.approx(CENTRE, abs=0.5)
    assert (nodule.long_axis_mm, nodule.short_axis_mm) == pytest.approx((16, 10), abs=1.2)


@pytest.mark.parametrize("spacing_mm", [(0.3, 0.3, 0.3), (0.6, 0.5, 0.9), (3, 1.37, 1.37), (0.7, 3, 0.7)])
def test_unusual_voxels(spacing_mm):
    assert score(lung(40, spacing_mm), [solid(12)])[1] > 0.85


@pytest.mark.parametrize("diameter_mm", [25, 45, 70, 90])
@pytest.mark.parametrize("depth", [0, 0.85])
def test_a_mass_wider_than_the_window_is_followed(diameter_mm, depth):
    phantom = lung(diameter_mm + 50, (2.5, 0.8, 0.8))
    nodule, overlap = score(phantom, [solid(diameter_mm)], offset(depth * diameter_mm / 2, 0, 0))
    assert overlap > 0.92
    assert nodule.mean_diameter_mm == pytest.approx(diameter_mm, rel=0.05)
    assert ("mass" in nodule.doubts) == (diameter_mm > 30)


@pytest.mark.parametrize(("outer_mm", "inner_mm"), [(14, 7), (26, 18), (50, 38)])
def test_a_click_in_a_cavity_finds_the_lesion(outer_mm, inner_mm):
    phantom = lung(outer_mm + 40, (2, 0.8, 0.8))
    nodule = segment_nodule(phantom.scan(solid(outer_mm), (ball(CENTRE, inner_mm), -1000)), CENTRE)
    assert dice(array_of(nodule), phantom.mask(ball(CENTRE, outer_mm))) > 0.9


@pytest.mark.parametrize(
    "beside",
    [wall(3.5), (tube(CENTRE, (1, 0.3, 0), 3), 30), (tube(offset(4, 0, 0), (0, 0.2, 1), 3), 30), solid(8, 11, 0, 0)],
    ids=["wall", "vessel through it", "vessel across the slices", "neighbour"],
)
def test_the_mask_stays_off_what_is_beside_the_nodule(beside):
    phantom = lung()
    nodule, overlap = score(phantom, [beside, solid(10)])
    assert overlap > 0.8
    assert not (array_of(nodule) & ~phantom.mask(ball(CENTRE, 16))).any()


def test_ground_glass():
    assert score(lung(), [(ball(CENTRE, 12), -620)])[1] > 0.8


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, -1, 0), (0, 0, 1), (-0.58, 0.58, -0.58)])
def test_a_click_2_mm_off_a_small_nodule_finds_it(direction):
    assert score(lung(), [solid(5)], offset(*np.multiply(direction, 4.5)))[1] > 0.75


@pytest.mark.parametrize(
    ("layers", "click"),
    [
        ([], CENTRE),
        ([(ball(CENTRE, 500), -1000)], CENTRE),
        ([wall(-8)], CENTRE),
        ([wall(12)], offset(19, 0, 0)),
        ([solid(8, 14, 0, 0)], CENTRE),
        ([(tube(CENTRE, (1, 0.5, 0.1), 3), 30)], CENTRE),
        ([(tube(CENTRE, (0.1, 0.1, 1), 3), 30)], CENTRE),
        ([(tube(CENTRE, (0, 0, 1), 6), 30)], CENTRE),
    ],
    ids=["lung", "air", "wall", "wall at the edge", "10 mm off", "vessel", "upright vessel", "large upright vessel"],
)
def test_no_nodule_here(layers, click):
    with pytest.raises(NoNoduleError, match="No nodule here"):
        segment_nodule(lung().scan(*layers), click)


def test_segmenting_anyway_is_marked():
    nodule = segment_nodule(lung().scan((ball(CENTRE, 8), -810)), CENTRE, force=True)
    assert "forced" in nodule.doubts
    assert nodule.centre_mm == pytest.approx(CENTRE, abs=2)
    assert "forced" in segment_nodule(lung().scan((tube(CENTRE, (1, 0.5, 0.1), 3), 30)), CENTRE, force=True).doubts


@pytest.mark.parametrize("spacing_mm", [(1.25, 0.7, 0.7), (0.4, 0.35, 0.35), (3, 1.2, 1.2)])
@pytest.mark.parametrize("seed", range(3))
def test_a_forced_mask_holds_the_click_and_does_not_jump_to_a_vessel(spacing_mm, seed):
    rng = np.random.default_rng(seed)
    phantom, vessel = lung(30, spacing_mm), tube(offset(4.5, 0, 0), (0, *rng.normal(size=2)), 3)
    scan, click = phantom.scan((vessel, 30)), offset(*rng.uniform(-0.5, 0.5, 3))
    for options in ({}, {"looseness": -1}, {"exclude": [offset(-6, 0, 0)]}):
        nodule = segment_nodule(scan, click, force=True, **options)
        assert "forced" in nodule.doubts
        assert array_of(nodule)[tuple(np.rint(scan.grid.to_index(np.array(click))).astype(int))]
        assert np.linalg.norm(np.subtract(nodule.centre_mm, click)) < 3


def at_low_dose(scan, streaked):
    rng, shape = np.random.default_rng(0), scan.hu.shape
    noise = streaked_noise(shape, rng, 0.6, 0.4) if streaked else rng.standard_normal(shape)
    return Scan((scan.hu + 120 * noise).astype(np.int16), scan.grid)


@pytest.mark.parametrize("streaked", [False, True])
@pytest.mark.parametrize(
    ("layers", "kind"),
    [
        ([solid(6)], "solid"),
        ([(ball(CENTRE, 16), -550), solid(7)], "part-solid"),
        ([(ball(CENTRE, 12), -620)], "ground-glass"),
    ],
)
def test_a_low_dose_changes_neither_outline_nor_type(layers, kind, streaked):
    phantom = lung()
    nodule = segment_nodule(at_low_dose(phantom.scan(*layers), streaked), CENTRE)
    assert dice(array_of(nodule), phantom.mask(layers[0][0])) > 0.82
    assert appearance(nodule.scan, nodule.mask).suggested_type == kind


@pytest.mark.parametrize("streaked", [False, True])
@pytest.mark.parametrize(
    "layers", [[], [wall(-8)], [(tube(CENTRE, (1, 0.5, 0.1), 3), 30)]], ids=["lung", "wall", "vessel"]
)
def test_no_nodule_is_seen_in_noise(layers, streaked):
    with pytest.raises(NoNoduleError):
        segment_nodule(at_low_dose(lung().scan(*layers), streaked), CENTRE)


@pytest.mark.parametrize(("diameter_mm", "most_slices"), [(6, 10), (12, 16), (22, 36)])
def test_a_plain_nodule_is_outlined_once_in_each_view(diameter_mm, most_slices, monkeypatch):
    """The network is most of a click's time."""
    are_second, shown = [], ClickView.shown
    monkeypatch.setattr(ClickView, "shown", lambda view, each: are_second.append(view.is_second) or shown(view, each))
    assert score(lung(), [solid(diameter_mm)], offset(0.15 * diameter_mm, 0, 0.1 * diameter_mm))[1] > 0.85
    assert 0 < are_second.count(True) <= are_second.count(False) <= most_slices


def test_doubts():
    scan = lung().scan(solid(12))
    box = (slice(0, len(scan.hu) // 2 + 2), *(slice(0, n) for n in scan.hu.shape[1:]))
    assert not segment_nodule(scan, CENTRE).doubtful
    assert "cut_off" in segment_nodule(Scan(scan.hu[box], scan.grid.crop(box)), CENTRE).doubts
    assert "thick_slices" in segment_nodule(lung(50, (5, 0.7, 0.7)).scan(solid(14)), CENTRE).doubts


def test_attenuation_is_not_clipped():
    nodule = segment_nodule(lung().scan(solid(12), (ball(CENTRE, 5), 1500)), CENTRE)
    hu = nodule.scan.hu[array_of(nodule)]
    assert (nodule.min_hu, nodule.mean_hu, nodule.max_hu) == pytest.approx((hu.min(), hu.mean(), hu.max()))
    assert nodule.max_hu > 1400


@pytest.mark.parametrize(
    ("click", "kind"),
    [(offset(0, 0, 30), "click_outside"), ((1, 2), "bad_click"), ((1, np.nan, 3), "bad_click"), ("1,2,3", "bad_click")],
)
def test_bad_clicks(click, kind):
    with pytest.raises(InputError) as refusal:
        segment_nodule(lung().scan(), click)
    assert refusal.value.kind == kind


def test_a_single_slice_has_no_volume():
    with pytest.raises(ctassist.InputError, match="at least 2 slices"):
        segment_nodule(lung().scan(solid(8)).to_sitk()[:, :, 19:20], offset(0, 0, 0.9))


@pytest.mark.parametrize(
    "layers",
    [
        [(ball(CENTRE, 1000), 30), (ellipsoid(CENTRE, (45, 40, 300)), -850)],
        [(ball(CENTRE, 1000), 30), (ellipsoid(offset(0, 0, -45), (60, 55, 55)), -850)],
    ],
    ids=["a section of a lung", "an apex"],
)
def test_a_lung_is_not_taken_for_a_cavity(layers):
    with pytest.raises(NoNoduleError):
        segment_nodule(lung(150, (3, 1.2, 1.2)).scan(*layers), CENTRE)
