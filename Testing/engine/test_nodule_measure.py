import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ctassist import segment_nodule
from ctassist.nodule import phantom
from ctassist.nodule.lungs import find_side
from ctassist.nodule.measurement.measure import measure
from ctassist.scan.grid import Grid
from ctassist.scan.mask import Mask
from ctassist.scan.phantom import ball, ellipsoid
from ctassist.scan.scan import Scan
from support.scans import CENTRE, lung, offset


def measured(shape, body=None):
    body = body or lung(40, (0.7, 0.7, 0.7))
    return measure(body.scan(), Mask.of(body.mask(shape)))


@pytest.mark.parametrize("diameter_mm", [4, 6, 8, 10])
def test_axes_of_blurred_spheres_have_no_bias(diameter_mm):
    rng, errors = np.random.default_rng(diameter_mm), []
    for seed in range(10):
        pixel_mm, centre = rng.uniform(0.55, 0.85), offset(*rng.uniform(-1, 1, 3))
        body = lung(32, (rng.choice([0.625, 1, 1.25]), pixel_mm, pixel_mm))
        found = segment_nodule(body.scan((ball(centre, diameter_mm), 30), seed=seed), centre)
        errors.append((found.long_axis_mm - diameter_mm, found.short_axis_mm - diameter_mm))
    assert np.abs(np.mean(errors, 0)).max() < 0.3


@pytest.mark.parametrize("seed", range(12))
def test_axes_of_a_turned_ellipsoid(seed):
    rng = np.random.default_rng(seed)
    turn, long_mm = Rotation.from_euler("z", rng.uniform(0, np.pi)).as_matrix(), rng.uniform(12, 24)
    short_mm = long_mm * rng.uniform(0.45, 0.7)
    upright = ellipsoid((0, 0, 0), (long_mm / 2, short_mm / 2, 4))
    found = measured(lambda points: upright((points - CENTRE) @ turn))
    along, across = (np.subtract(a.end_mm, a.start_mm) / a.length_mm for a in (found.long_axis, found.short_axis))
    assert (found.long_axis_mm, found.short_axis_mm) == pytest.approx((long_mm, short_mm), abs=0.7)
    assert found.mean_diameter_mm == pytest.approx((found.long_axis_mm + found.short_axis_mm) / 2, abs=0.1)
    assert abs(along @ turn[:, 0]) > 0.97
    assert (along @ across, along[2], across[2]) == pytest.approx((0, 0, 0), abs=1e-6)
    assert found.volume_mm3 == pytest.approx(np.pi / 6 * long_mm * short_mm * 8, rel=0.05)
    assert found.off_axial_long_axis is None


@pytest.mark.parametrize(("radii_mm", "plane"), [((5, 3, 9), "coronal"), ((3, 5, 9), "sagittal")])
def test_a_tall_nodule_also_gets_an_off_axial_axis(radii_mm, plane):
    turn = Rotation.from_euler("y" if plane == "coronal" else "x", 30, degrees=True).as_matrix()
    found = measured(lambda points: ellipsoid((0, 0, 0), radii_mm)((points - CENTRE) @ turn))
    assert found.off_axial_long_axis.plane == plane
    assert found.off_axial_long_axis_mm == pytest.approx(18, abs=0.6)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, 35, 10)])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 9), (7, 1, 1), (1, 2, 2)])
def test_scraps_left_by_an_edit_can_be_measured(shape, degrees):
    found = measure(lung(degrees=degrees).scan(), Mask(np.ones(shape, bool), (0, 0, 0)))
    assert 0 < found.short_axis_mm <= found.long_axis_mm + 0.05 < 7


@pytest.mark.parametrize("shift_mm", [(0, 0, 0), (300, -200, 50), (-300, 0, -900)])
def test_side_is_relative_to_the_patient(shift_mm):
    chest = phantom.chest()
    scan = Scan(chest.hu, Grid(chest.grid.shape, chest.grid.origin_mm + shift_mm, chest.grid.steps_mm))
    sides = [find_side(scan, np.add((r, 0, 0), shift_mm)) for r in (-110, -25, 2, 25, 110)]
    assert sides == ["left", "left", None, "right", "right"]


def test_a_view_of_one_lung_has_no_side():
    chest = phantom.chest()
    box = (slice(0, chest.grid.shape[0]), slice(0, chest.grid.shape[1]), slice(170, chest.grid.shape[2]))
    scan = Scan(chest.hu[box], chest.grid.crop(box))
    assert [find_side(scan, np.array([r, 0, 0])) for r in (-25, -110)] == [None, None]
