"""The second contrast is generated from the CT, so this proves the geometry and the search, not accuracy on real MR."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ctassist import InputError, read_scan
from ctassist.optic import register_mr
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
    for mr in (other, Scan(np.zeros_like(other.hu), other.grid)):
        with pytest.raises(InputError, match="could not be aligned"):
            register_mr(ct, mr, tuple(centre_mm))
