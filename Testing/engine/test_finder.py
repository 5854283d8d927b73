"""The search for nodules, with the shipped weights. docs/reference/accuracy-nodules.md has the figures."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import ctassist
from ctassist.datasets.crops import load_crops
from ctassist.errors import InputError
from ctassist.evaluation.finder.cases import MarkedScan, Truth, as_cropped, in_dense_lung, off_centre, thickened
from ctassist.evaluation.finder.trials import run_trial
from ctassist.nodule import phantom
from ctassist.nodule.detection import DEFAULT_THRESHOLD, Candidate, SearchCaution, search, search_chest
from ctassist.nodule.detection.levels import aerated
from ctassist.nodule.detection.merging import merged
from ctassist.nodule.detection.place import placed
from ctassist.nodule.lungs import find_lungs
from ctassist.scan import Scan
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid, tube
from ctassist.scan.scan import Gap
from ctassist.worker.job import run_job
from support.scans import CENTRE, ORIENTATIONS, lung, offset, solid, stored_as

CHEST_NODULE = Truth(np.array([-56.4, -86.3, -116.0]), 23.4)


def detect(scan, **options):
    return run_job(search_chest(scan, **options))


@pytest.fixture(scope="module")
def chest(chest_series):
    return ctassist.read_scan(chest_series)


def test_a_whole_chest_gives_its_nodule_first_and_little_else(chest):
    told = []
    detection = detect(chest, progress=lambda *counts: told.append(counts))
    best, *others = detection.candidates
    assert CHEST_NODULE.holds(best.centre_mm)
    assert 16 < best.diameter_mm < 32
    assert len(others) <= 2
    assert not any(CHEST_NODULE.holds(other.centre_mm) for other in others)
    assert [each.score for each in others] == sorted((each.score for each in others), reverse=True)
    assert not detection.cautions
    assert told == [(done, len(told) - 1) for done in range(len(told))]


def test_a_part_of_a_chest_on_thick_slices_is_searched_with_cautions(chest):
    box = (slice(76, 104), slice(200, 450), slice(230, 470))
    part = thickened(MarkedScan("", Scan(chest.hu[box], chest.grid.crop(box)), [])).scan
    detection = detect(replace(part, gaps=(Gap(0, 1, 10),)))
    assert CHEST_NODULE.holds(detection.candidates[0].centre_mm)
    assert set(detection.cautions) == {
        SearchCaution.THICK_SLICES,
        SearchCaution.PARTIAL_CHEST,
        SearchCaution.MISSING_SLICES,
    }


def test_nodules_are_found_off_centre(data):
    rng = np.random.default_rng(1)
    trials = [run_trial(off_centre(crop, rng), None) for crop in load_crops(data, "test")[::3]]
    assert np.mean([trial.found(DEFAULT_THRESHOLD) for trial in trials]) >= 0.85


@pytest.mark.parametrize("name", ["R01-001", "LUNG1-001"])
def test_another_hospitals_tumour_is_found(data, name):
    mask = sitk.ReadImage(data / "outside" / f"{name}_mask.nrrd")
    found = ctassist.find_nodules(data / "outside" / f"{name}_ct.nrrd")
    assert any(mask[mask.TransformPhysicalPointToIndex(ras_to_lps(each.centre_mm).tolist())] for each in found)


def test_the_sample_chest_gives_its_nodule_and_not_its_vessels():
    (found,) = ctassist.find_nodules(phantom.chest())
    np.testing.assert_allclose(found.centre_mm, phantom.NODULE_CENTRE_MM, atol=2)


@pytest.mark.parametrize("seed", range(6))
def test_a_ball_is_found_where_it_is_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    spacing_mm, place = (rng.uniform(0.6, 3), *[rng.uniform(0.55, 1)] * 2), rng.uniform(-12, 12, 3)
    diameter_mm = rng.uniform(6, 18)
    scan = lung(64, spacing_mm, rng.uniform(-30, 30, 3)).scan(solid(diameter_mm, *place))
    (found,) = ctassist.find_nodules(scan)
    np.testing.assert_allclose(found.centre_mm, offset(*place), atol=1.5)
    assert found.diameter_mm == pytest.approx(diameter_mm, rel=0.3)


def test_the_order_of_the_voxels_changes_nothing():
    image = lung().scan(solid(7, 6, -9, 4), (tube(CENTRE, (1, 0.4, 0.6), 3), 30)).to_sitk()
    (expected,) = ctassist.find_nodules(image)
    for order, flips in ORIENTATIONS[::5]:
        (found,) = ctassist.find_nodules(stored_as(image, order, flips))
        np.testing.assert_allclose([*found.centre_mm, found.score], [*expected.centre_mm, expected.score], atol=1e-3)


def test_slabs_leave_no_seam(monkeypatch):
    scan = lung(64).scan(solid(6, 14, 0, -9), solid(8, -12, 10, 0), solid(15, 0, -14, 15))
    expected = detect(scan).candidates
    monkeypatch.setattr(search, "SLAB_SLICES", 8)
    found = detect(scan).candidates
    assert len(found) == len(expected) == 3
    np.testing.assert_allclose(
        *(sorted(one.centre_mm.tolist() for one in each) for each in (found, expected)), atol=0.5
    )


def test_a_long_list_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 1)
    detection = detect(lung().scan(solid(7, 10, 0, 0), solid(7, -10, 0, 0)))
    assert len(detection.candidates) == 1
    assert SearchCaution.TOO_MANY in detection.cautions


def test_a_cut_list_keeps_the_largest(monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 4)
    found = [Candidate(np.zeros(3), 1 - index / 100, size) for index, size in enumerate((5, 6, 4, 7, 5, 40))]
    assert [each.diameter_mm for each in search._listed(found)] == [5, 6, 7, 40]


def test_every_one_of_many_metastases_is_listed():
    rng = np.random.default_rng(0)
    places = (np.argwhere(np.ones((5, 6, 6))) - (2, 2.5, 2.5))[:, ::-1] * 17 + rng.uniform(-1, 1, (180, 3))
    phantom = Phantom(centred_grid(CENTRE, (90, 110, 110), (2, 1.2, 1.2)))
    detection = detect(phantom.scan(*(solid(rng.uniform(6, 9), *place) for place in places)))
    found = np.array([each.centre_mm for each in detection.candidates]) - CENTRE
    assert (np.linalg.norm(places[:, None] - found, axis=2).min(1) < 3).mean() > 0.95
    assert SearchCaution.TOO_MANY not in detection.cautions


def flooded(chest, part, lung_hu):
    """The slices round the nodule, with lung of -880 HU made `lung_hu` in a part of them."""
    box = (slice(80, 100), slice(120, 430), slice(60, 440))
    hu = chest.hu[box].clip(-1024).astype(np.float32)
    body = np.stack([ndimage.binary_fill_holes(section > -400) for section in hu])
    top_hu = max(lung_hu, -150)
    denser = hu + (top_hu - hu) * (lung_hu + 880) / (top_hu + 880)
    hu[part] = np.where(body & (hu < -150), denser, hu)[part]
    return Scan(hu.astype(np.int16), chest.grid.crop(box))


BACK, LEFT, WHOLE = np.s_[:, 150:], np.s_[:, :, 190:], np.s_[:]


@pytest.mark.parametrize(("part", "lung_hu"), [(BACK, -370), (LEFT, -300), (WHOLE, -250), (BACK, -200)])
def test_dense_lung_is_searched_with_a_caution(chest, part, lung_hu):
    scan = flooded(chest, part, lung_hu)
    detection = detect(scan)
    assert any(CHEST_NODULE.holds(each.centre_mm) for each in detection.candidates)
    assert SearchCaution.DENSE_LUNG in detection.cautions


def test_small_nodules_are_found_in_dense_lung(data):
    rng = np.random.default_rng(1)
    trials = [run_trial(in_dense_lung(as_cropped(crop), rng), None) for crop in load_crops(data, "val")[::8]]
    assert np.mean([trial.found(DEFAULT_THRESHOLD) for trial in trials]) >= 0.85


def test_wide_ground_glass_is_not_darkened_as_dense_lung_is():
    scan = lung(80, (2, 1.5, 1.5)).scan((ball(CENTRE, 35), -500))
    assert aerated(scan, find_lungs(scan).background) is scan


@pytest.mark.parametrize("part", [BACK, LEFT])
def test_lung_without_air_is_said_not_to_be_searched(chest, part):
    assert SearchCaution.AIRLESS_LUNG in detect(flooded(chest, part, 30)).cautions


def test_a_lesion_is_listed_once_and_hides_no_small_nodule():
    def at(x_mm, score, diameter_mm):
        return Candidate(np.array([x_mm, 0, 0]), score, diameter_mm)

    mass, again, core = at(0, 0.95, 40), at(6, 0.9, 34), at(-12, 0.9, 18)
    small, at_rim = at(-10, 0.85, 8), at(18, 0.8, 17)
    assert merged([at_rim, small, core, again, mass], lung().scan()) == [mass, small, at_rim]


def test_a_lobule_is_part_of_its_mass_and_a_neighbour_is_not():
    lesions = [(30, 0, 0, 0), (10, 15, 0, 0), (8, -21, 0, 0), (12, 0, 21, 0)]
    scan = lung(64).scan(*(solid(*lesion) for lesion in lesions))
    mass, _, beside, touching = found = [Candidate(offset(*at), 0.84 + size / 200, size) for size, *at in lesions]
    assert merged(found, scan) == [mass, touching, beside]


@pytest.mark.parametrize(("diameter_mm", "score", "nodule_mm"), [(19, 1.0, 10), (30, 0.95, 10), (30, 1.0, 7)])
def test_a_nodule_on_something_larger_is_listed(diameter_mm, score, nodule_mm):
    scan = lung(64).scan(solid(diameter_mm), solid(nodule_mm, diameter_mm / 2, 0, 0))
    found = [Candidate(offset(0, 0, 0), score, diameter_mm), Candidate(offset(diameter_mm / 2, 0, 0), 0.9, nodule_mm)]
    assert merged(found, scan) == found


@pytest.mark.parametrize(
    ("centre_mm", "diameter_mm", "kept"),
    [
        ((-70, -20, 0), 12, "as it is"),
        ((-121, 0, 0), 10, "as it is"),  # On the pleura.
        ((-6, 0, 0), 40, "with a lower score"),  # In the mediastinum.
        ((0, 85, 0), 20, None),  # In the chest wall.
        ((20, 0, 0), 10, None),  # An osteophyte.
    ],
)
def test_a_candidate_is_weighed_by_its_place(centre_mm, diameter_mm, kept):
    chest = phantom.chest()
    bone = Phantom(chest.grid).mask(ellipsoid((8, 0, 0), (18, 9, 9)))
    scan = Scan(np.where(bone & (centre_mm[0] > 0), 500, chest.hu), chest.grid)
    found = placed(Candidate(np.array(centre_mm, float), 0.9, diameter_mm), scan, find_lungs(scan))
    assert (found and ("as it is" if found.score > 0.899 else "with a lower score")) == kept


@pytest.mark.parametrize(("score", "is_listed"), [(0.988, False), (0.998, True)])
def test_only_a_very_sure_mass_is_listed_deep_in_the_mediastinum(score, is_listed):
    scan = phantom.chest()
    found = placed(Candidate(np.zeros(3), score, 50), scan, find_lungs(scan))
    assert (found.score >= DEFAULT_THRESHOLD) == is_listed


def abdomen():
    """It has gas in its bowel, and lies on a couch of foam."""
    return Phantom(centred_grid((0, 0, 0), (120, 300, 330), (4, 2, 2))).scan(
        (ball((0, 0, 0), 2000), -1000),
        (ellipsoid((0, -118, 0), (150, 26, 2000)), 100),
        (ellipsoid((0, -118, 0), (146, 22, 2000)), -900),
        (ellipsoid((0, 0, 0), (140, 90, 2000)), 30),
        (ellipsoid((40, 20, 0), (40, 35, 45)), -1000),
    )


def test_a_scan_without_lungs_is_refused(data):
    head = data / "optic" / "0522c0001_ct.nrrd"
    for scan in (abdomen(), head, data / "pairs" / "phantom_5mm.nrrd"):
        with pytest.raises(InputError, match="No lung"):
            ctassist.find_nodules(scan)
