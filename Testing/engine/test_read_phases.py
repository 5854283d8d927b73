"""One series that holds copies of its slices, several table passes or several phases."""

import numpy as np
import pytest
from pydicom import uid

from ctassist import read_scan
from ctassist.io.tree import find_scans
from ctassist.scan import Grid, Scan
from support.dicom import write_images
from support.quirks import GRID, RESCANNED, SCAN, assert_is_the_scan, images, refusal_of


@pytest.mark.parametrize("slices", [range(3, 6), range(18)], ids=["some", "all"])
@pytest.mark.parametrize("how", ["as they were", "numbered on", "compressed", "another intercept"])
def test_slices_that_were_sent_again_count_once(tmp_path, slices, how):
    copies = images(slices, first_number=19 if how == "numbered on" else slices[0] + 1)
    for image in copies:
        if how == "compressed":
            image.compress(uid.RLELossless)
        elif how == "another intercept":
            image.PixelData, image.RescaleIntercept = (image.pixel_array - 1024).tobytes(), 0
    write_images(tmp_path, images() + copies)
    assert_is_the_scan(tmp_path)
    assert_is_the_scan(tmp_path / copies[0].SOPInstanceUID[-12:])


def test_one_uid_does_not_make_two_phases_copies(tmp_path):
    for index, image in enumerate(images(range(4)) + images(range(4), RESCANNED)):
        image.SOPInstanceUID = "1.2.3.9"
        image.save_as(tmp_path / str(index), enforce_file_format=True)
    assert refusal_of(tmp_path).kind == "repeated_slices"


@pytest.mark.parametrize("shared", [1, 3])
@pytest.mark.parametrize("acquisition", [1, 2], ids=["by image numbers", "by acquisition numbers"])
@pytest.mark.parametrize("direction", [1, -1], ids=["upwards", "downwards"])
def test_table_passes_that_share_a_seam_are_one_scan(tmp_path, shared, acquisition, direction):
    order = range(18)[::direction]
    later = images(order[9 - shared + shared // 2 :], RESCANNED, 11, AcquisitionNumber=acquisition)
    write_images(tmp_path, images(order[: 9 + shared // 2]) + later)
    assert_is_the_scan(tmp_path, tolerance_hu=3)
    (found,) = find_scans(tmp_path)
    assert_is_the_scan(found.open(), tolerance_hu=3)


def test_short_passes_may_share_one_position(tmp_path):
    passes = [images(range(k, min(k + 3, 18)), SCAN, 3 * k // 2 + 1, AcquisitionNumber=k + 1) for k in range(0, 17, 2)]
    for one in passes:
        write_images(tmp_path, one)
    assert_is_the_scan(tmp_path)


PHASES = [
    ("NominalPercentageOfCardiacPhase", (40, 75, 90), "cardiac phase 75%"),
    ("NominalPercentageOfRespiratoryPhase", (50, 0, 10), "respiratory phase 0%"),
    ("MonoenergeticEnergyEquivalent", (70, 140, 40), "140 keV"),
    ("TriggerTime", (300, 650, 700), "650 ms"),
    ("KVP", (140, 80, 100), "80 kV"),
    ("ImageComments", ("SECRET 1", "SECRET 2", "SECRET 3"), "18 images"),
    ("AcquisitionTime", ("120000", "120030", "120100"), "18 images"),
]


def write_phases(folder, changes, shift_mm=0):
    """Numbers the images position by position. Phase n is n HU brighter, except where nothing moves."""
    phases = []
    for n, attributes in enumerate(changes):
        grid = Grid(GRID.shape, GRID.origin_mm + np.array([0, 0, n * shift_mm]), GRID.steps_mm)
        phases.append(images(scan=Scan(SCAN.hu + n * (np.arange(18) > 2)[:, None, None], grid), **attributes))
    for number, image in enumerate((image for place in zip(*phases, strict=True) for image in place), start=1):
        image.InstanceNumber, image.ContentTime = number, f"1300{number % 60:02}"
        image.AcquisitionNumber = (number - 1) // (6 * len(changes))
        write_images(folder, [image])


@pytest.mark.parametrize(("count", "shift_mm"), [(2, 0), (3, 0), (2, 1.25)])
@pytest.mark.parametrize(("keyword", "values", "listed"), PHASES, ids=[phase[0] for phase in PHASES])
def test_phases_that_are_numbered_by_position_are_separate_scans(tmp_path, keyword, values, listed, count, shift_mm):
    write_phases(tmp_path, [{keyword: value} for value in values[:count]], shift_mm)
    listing = str(refusal_of(tmp_path))
    assert listed in listing.partition("1b:")[2] and "SECRET" not in listing
    for n, found in enumerate(find_scans(tmp_path)):
        for scan in (read_scan(tmp_path, f"1{'abc'[n]}"), read_scan(found.open())):
            assert np.array_equal(scan.hu[3:], SCAN.hu[3:] + n) and len(scan.hu) == 18
    assert n == count - 1


def test_two_attributes_together_tell_phases_apart(tmp_path):
    write_phases(tmp_path, [{"KVP": kv, "TriggerTime": ms} for kv in (80, 140) for ms in (0, 500)])
    assert np.array_equal(read_scan(tmp_path, "1c").hu[3:], SCAN.hu[3:] + 2)


def test_an_attribute_that_varies_within_a_scan_does_not_split_it(tmp_path):
    slices = images()
    for k, image in enumerate(slices):
        image.NominalPercentageOfCardiacPhase, image.KVP = 70 + k // 6, (100, 120)[k in (1, 2, 7, 9, 11, 16)]
    assert_is_the_scan(write_images(tmp_path, slices))


def test_passes_that_share_more_than_a_seam_stay_two_scans(tmp_path):
    write_images(tmp_path, images(range(12)) + images(range(6, 18), RESCANNED, AcquisitionNumber=2))
    assert "1b: 12 images" in str(refusal_of(tmp_path))
