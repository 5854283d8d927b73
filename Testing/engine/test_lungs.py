"""The model of the lungs: what it takes in, what it leaves out, and how much of them a scan shows."""

import pickle

import numpy as np
import pytest
from scipy import ndimage

import ctassist
from ctassist.datasets import samples
from ctassist.io.label_maps import read_mask
from ctassist.nodule.lungs import Coverage, coarse_scan, find_lungs, is_on_pleura, lungs_of
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid, tube
from support.scans import ORIENTATIONS, lung, offset, solid, stored_as

RIGHT, LEFT = (70, 0, 0), (-70, 0, 0)
IN_WALL_MASS, IN_TRACHEA, IN_STOMACH, IN_COUCH = (112, 0, 0), (0, 0, 80), (-70, 0, -118), (0, -118, 0)


def layers():
    """A trunk on a couch of foam. Its trachea runs into a lung, and its stomach lies against the other."""
    return [
        (ball((0, 0, 0), 2000), -1000),
        (ellipsoid((0, -118, 0), (150, 24, 2000)), 100),
        (ellipsoid((0, -118, 0), (147, 21, 2000)), -890),
        (ellipsoid((0, 0, 0), (150, 95, 2000)), 30),
        (ellipsoid(RIGHT, (52, 68, 95)), -850),
        (ellipsoid(LEFT, (52, 68, 95)), -850),
        (ellipsoid((-70, 0, -112), (40, 40, 30)), -550),
        (ellipsoid((-70, 0, -112), (35, 35, 25)), -1000),
        (ellipsoid((0, 0, 80), (10, 10, 62)), -1000),
        (ellipsoid((14, 0, 24), (18, 7, 7)), -1000),
        (ball(IN_WALL_MASS, 40), 30),
        (tube(LEFT, (0, 1, 0), 8), 30),
    ]


@pytest.fixture(scope="module")
def trunk():
    return Phantom(centred_grid((0, -20, 0), (300, 270, 330), (3, 3, 3))).scan(*layers())


@pytest.fixture(scope="module")
def chest(chest_series):
    return ctassist.read_scan(chest_series)


@pytest.fixture(scope="module")
def coarse(chest):
    return coarse_scan(chest)


def slices(scan, part):
    box = (slice(*part.indices(len(scan.hu))[:2]), *scan.grid.box[1:])
    return Scan(scan.hu[box], scan.grid.crop(box))


def litres(lungs):
    return lungs.mask.sum() * lungs.grid.voxel_mm3 / 1e6


def test_lesions_and_vessels_are_in_and_trachea_stomach_and_couch_are_out(trunk):
    lungs = find_lungs(trunk)
    assert lungs.holds(np.array([RIGHT, LEFT, (100, 0, 0)])).all()
    assert not lungs.holds(np.array([IN_TRACHEA, IN_STOMACH, IN_COUCH, (0, 0, 0), (135, 0, 0)])).any()
    assert lungs.coverage is Coverage.WHOLE
    assert lungs.distance_at(np.array([LEFT, (-142, 0, 20)])) == pytest.approx([0, 21], abs=3)


def test_a_hole_in_the_chest_wall_loses_no_slice_of_lung(trunk):
    hole = Phantom(trunk.grid).mask(ellipsoid((-70, 85, 30), (12, 40, 12)))
    lungs = find_lungs(Scan(np.where(hole, -1000, trunk.hu), trunk.grid))
    assert litres(lungs) == pytest.approx(litres(find_lungs(trunk)), rel=0.02)
    assert lungs.holds(np.array([(-70, 0, 30)])).all()


def test_the_order_of_the_voxels_changes_nothing(trunk):
    expected = find_lungs(trunk)
    for order, flips in ORIENTATIONS[::11]:
        found = find_lungs(ctassist.read_scan(stored_as(trunk.to_sitk(), order, flips)))
        np.testing.assert_array_equal(found.mask, expected.mask)
        np.testing.assert_allclose(found.grid.origin_mm, expected.grid.origin_mm, atol=1e-3)


def test_a_real_chest_has_whole_lungs_that_hold_its_nodule(data, chest, coarse):
    lungs = lungs_of(chest)
    assert lungs.coverage is Coverage.WHOLE
    assert not (lungs.has_dense_part or lungs.has_airless_part)
    assert 3.5 < litres(lungs) < 4
    nodule = read_mask(data / samples.CHEST_MASK, chest.grid)
    assert lungs.holds(chest.grid.to_ras(nodule.indices)).mean() > 0.95
    assert lungs_of(chest) is lungs
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(find_lungs(coarse))).mask, lungs.mask)


def test_low_dose_noise_changes_little(chest):
    """A scanner clips the noise, so that air and the couch's foam measure as lung does."""
    part = slices(chest, np.s_[85:133])
    noise = 120 * np.random.default_rng(0).standard_normal(part.hu.shape, np.float32)
    noisy = Scan(np.where(part.hu < -1024, part.hu, (part.hu + noise).clip(-1024)), part.grid)
    assert litres(find_lungs(noisy)) == pytest.approx(litres(find_lungs(part)), rel=0.02)


def test_an_infants_lungs_are_found_whole(chest, coarse):
    grid = coarse.grid
    is_lung = ndimage.binary_dilation(
        lungs_of(chest).holds(grid.to_ras(np.argwhere(coarse.hu > -9999))).reshape(grid.shape)
    )
    hu = np.where(is_lung & (coarse.hu < 0), 0.7 * coarse.hu, coarse.hu)
    infant = Scan(hu, Grid(grid.shape, grid.origin_mm, 0.45 * grid.steps_mm))
    lungs = find_lungs(infant)
    assert lungs.coverage is Coverage.WHOLE
    assert litres(lungs) == pytest.approx(0.45**3 * litres(lungs_of(chest)), rel=0.15)
    assert find_lungs(slices(infant, np.s_[70:])).coverage is Coverage.PARTIAL


@pytest.mark.parametrize(
    ("part", "coverage"),
    [
        (np.s_[70:], "partial"),
        (np.s_[60:64], "partial"),
        (np.s_[:56], "partial"),
        (np.s_[:18], "none"),
    ],
)
def test_a_part_of_a_chest_is_not_whole(coarse, part, coverage):
    assert find_lungs(slices(coarse, part)).coverage == coverage


@pytest.mark.parametrize("fill_hu", [-1024, -1000, 0])
@pytest.mark.parametrize("part", [np.s_[:60], np.s_[90:], np.s_[:, :, :28], np.s_[:, 88:]], ids=str)
def test_lung_that_a_blank_part_replaces_is_missing(coarse, part, fill_hu):
    """As after resampling onto the larger grid of another scan."""
    hu = coarse.hu.copy()
    hu[part] = fill_hu
    lungs = find_lungs(Scan(hu, coarse.grid))
    assert lungs.coverage is Coverage.PARTIAL and litres(lungs) > 1


@pytest.mark.parametrize("fill_hu", [-1024, -1000, 0])
def test_a_blank_frame_round_a_whole_chest_changes_nothing(coarse, fill_hu):
    hu, grid = np.pad(coarse.hu, 6, constant_values=fill_hu), coarse.grid
    framed = Scan(hu, Grid(hu.shape, grid.to_ras(np.full(3, -6)), grid.steps_mm))
    assert find_lungs(framed).coverage is Coverage.WHOLE


@pytest.mark.parametrize("columns", [slice(0, 55), slice(55, 110)], ids=["right", "left"])
def test_one_lung_is_whole_only_if_the_scan_shows_that_there_is_no_other(trunk, columns):
    box = (*trunk.grid.box[:2], columns)
    assert find_lungs(Scan(trunk.hu[box], trunk.grid.crop(box))).coverage is Coverage.PARTIAL
    without = [layer for number, layer in enumerate(layers()) if number != (5 if columns.start else 4)]
    assert find_lungs(Phantom(trunk.grid).scan(*without)).coverage is Coverage.WHOLE


def test_a_head_has_lungs_only_at_their_apices(head_series):
    head = coarse_scan(ctassist.read_scan(head_series))
    lungs = find_lungs(head)
    assert lungs.coverage is Coverage.EDGE
    assert np.ptp(np.nonzero(lungs.mask)[0]) * lungs.grid.spacing_mm[0] < 125
    assert find_lungs(slices(head, np.s_[45:])).coverage is Coverage.NONE


def test_a_pocket_that_looks_like_lung_is_not_a_whole_chest():
    abdomen = Phantom(centred_grid((0, 0, 0), (200, 240, 330), (3, 3, 3)))
    scan = abdomen.scan(layers()[0], layers()[3], (ball((-70, 0, 0), 60), -800))
    assert find_lungs(scan).coverage is not Coverage.WHOLE


def test_a_missing_apex_is_airless_lung(trunk):
    hu = trunk.hu.copy()
    hu[66:, :, :48] = np.maximum(hu[66:, :, :48], hu[-1, :, :48])
    assert find_lungs(Scan(hu, trunk.grid)).has_airless_part
    assert not find_lungs(trunk).has_airless_part


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("gap_mm", "expected"), [(-1.5, True), (4, False)])
def test_a_nodule_is_on_the_pleura_only_if_it_touches_it(seed, gap_mm, expected):
    rng = np.random.default_rng(seed)
    phantom, diameter_mm = lung(64, (rng.uniform(0.8, 2.5), 0.7, 0.7)), rng.uniform(5, 14)
    wall_mm = rng.uniform(10, 13)
    nodule = solid(diameter_mm, wall_mm - gap_mm - diameter_mm / 2, 0, 0)
    scan = phantom.scan((ball(offset(wall_mm + 500, 0, 0), 1000), 30), nodule)
    mask = Mask.of(phantom.mask(nodule[0]))
    assert is_on_pleura(scan, mask, find_lungs(scan)) is expected
