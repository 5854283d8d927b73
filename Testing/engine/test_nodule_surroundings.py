"""A lump outside the lungs is never shown as a sure nodule."""

import pytest

from ctassist import segment_nodule
from ctassist.scan.phantom import LUNG_HU, Phantom, ball, centred_grid, ellipsoid

IN_LUNG, ON_SKIN = (-60, 0, 0), (0, 84, 0)


def chest(around_hu):
    return Phantom(centred_grid((0, 0, 0), (40, 210, 250), (2.0, 0.9, 0.9))).scan(
        (ball((0, 0, 0), 1000), -1000),
        (ellipsoid((0, 0, 0), (120, 80, 1000)), 30),
        (ellipsoid((-58, 0, 0), (44, 56, 200)), LUNG_HU),
        (ellipsoid((58, 0, 0), (44, 56, 200)), LUNG_HU),
        (ball(IN_LUNG, 36), around_hu),
        (ball(IN_LUNG, 10), 30),
        (ball(ON_SKIN, 10), 30),
    )


@pytest.mark.parametrize("around_hu", [LUNG_HU, -980], ids=["healthy", "in a bulla"])
def test_a_lump_on_the_skin_is_doubted_and_one_in_the_lung_is_not(around_hu):
    scan = chest(around_hu)
    assert "may_be_normal" not in segment_nodule(scan, IN_LUNG).doubts
    assert segment_nodule(scan, ON_SKIN).doubts == ("may_be_normal",)
    assert "may_be_normal" in segment_nodule(scan, ON_SKIN, looseness=0.2).doubts
