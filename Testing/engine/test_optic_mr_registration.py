"""A second contrast that is generated from the CT proves the geometry. The one real pair proves the verdict."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ctassist import InputError, read_scan
from ctassist.evaluation.mr.scans import placed, random_pose, slab
from ctassist.optic import register_mr
from ctassist.optic.mr.read import read_mr
from ctassist.optic.mr.windows import MIRROR, affine, moved
from ctassist.scan import Scan
from support.optic import second_contrast


def head(data, patient):
    scan = read_scan(data / "optic" / f"{patient}_ct.nrrd")
    return scan, scan.grid.to_ras(np.divide(scan.grid.shape, 2))


@pytest.mark.parametrize(("patient", "degrees"), [("0522c0001", (20, -6, 7)), ("0522c0659", (-14, 5, -8))])
def test_an_mr_in_another_frame_and_pose_lands_within_a_millimetre(data, patient, degrees):
    ct, centre_mm = head(data, patient)
    rotation, shift_mm = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), np.array([80, -150, 400])
    matrix = register_mr(ct, second_contrast(ct, np.add(centre_mm, (8, -12, 5)), rotation, shift_mm), tuple(centre_mm))
    points_mm = centre_mm + np.array([(0, 0, 0), (30, 55, 0), (-30, 55, 0)])
    moved_mm = (points_mm @ rotation + shift_mm) @ matrix[:3, :3].T + matrix[:3, 3]
    assert np.linalg.norm(moved_mm - points_mm, axis=1).max() < 1


def test_another_head_or_an_empty_image_is_refused(data):
    ct, centre_mm = head(data, "0522c0001")
    other = second_contrast(*head(data, "0522c0659"), np.eye(3), 0)
    for mr in (other, Scan(np.zeros_like(other.hu), other.grid), slab(other, 2, other.grid.origin_mm, 3)):
        with pytest.raises(InputError, match="could not be aligned"):
            register_mr(ct, mr, tuple(centre_mm))


@pytest.fixture(scope="module")
def pair(data):
    ct, mr = read_scan(data / "mr" / "visible_human_ct.nrrd"), read_mr(data / "mr" / "visible_human_t1.nrrd")
    return ct, placed(mr, register_mr(ct, mr))


def middle_mm(scan):
    return scan.grid.to_ras(np.divide(scan.grid.shape, 2))


def test_the_real_pair_is_accepted_when_turned_and_cut(pair):
    ct, mr = pair
    pose, point_mm = random_pose(np.random.default_rng(0), 25), middle_mm(mr)
    matrix = register_mr(ct, placed(slab(mr, 2, point_mm, 90), pose))
    assert np.linalg.norm(moved(point_mm, matrix @ pose) - point_mm) < 1.5


def test_a_mirrored_mr_is_refused_as_that(pair):
    ct, mr = pair
    with pytest.raises(InputError, match="mirrored"):
        register_mr(ct, placed(mr, MIRROR))


def test_a_users_transform_is_kept_only_if_it_fits(pair):
    near, far = (affine(np.eye(3), np.array([0, 0, shift_mm])) for shift_mm in (1, 6))
    assert register_mr(*pair, given=near) is near
    with pytest.raises(InputError, match=r"lies [56]\.\d mm from where it fits"):
        register_mr(*pair, given=far)
