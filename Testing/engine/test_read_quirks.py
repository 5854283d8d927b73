"""Series as archives, anonymisers and reformatters leave them, and what a search of a folder tree passes over."""

import logging
import subprocess
import sys
import warnings

import numpy as np
import pydicom
import pytest
from pydicom import uid

from ctassist import InputError, read_scan
from ctassist.io import ContourFile, StudyInfo, find_scans, open_dicom, require_ct_header
from ctassist.io.dicom.headers import read_header
from ctassist.scan import PATIENT_AXES, Grid, Mask, Scan
from support.dicom import ct_images, write_enhanced, write_images, write_series

GRID = Grid((18, 7, 9), np.array([30.5, 20.5, -100.25]), PATIENT_AXES * [[2.5], [0.75], [0.75]])
SCAN = Scan(np.random.default_rng(0).integers(-1000, 100, GRID.shape, np.int16), GRID)
RESCANNED = Scan(SCAN.hu + 3, GRID)


def images(slices=range(18), scan=SCAN, first_number=1, **attributes):
    found = ct_images(scan, slices, **{"SeriesInstanceUID": "1.2.3", "AcquisitionNumber": 1} | attributes)
    for number, image in enumerate(found, start=first_number):
        image.InstanceNumber = number
    return found


def assert_is_the_scan(source, tolerance_hu=0):
    scan = read_scan(source)
    assert (scan.hu.shape, scan.resampled) == (GRID.shape, False)
    assert np.abs(scan.hu - SCAN.hu).max() <= tolerance_hu
    assert scan.grid.origin_mm == pytest.approx(GRID.origin_mm)
    assert scan.grid.steps_mm == pytest.approx(GRID.steps_mm, abs=3e-3)


def refusal_of(source):
    with pytest.raises(InputError) as refusal:
        read_scan(source)
    return refusal.value


def replace_bytes(folder, *pairs):
    for file in folder.iterdir():
        content = file.read_bytes()
        for old, new in pairs:
            content = content.replace(old, new)
        file.write_bytes(content)
    return folder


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


def test_a_replaced_transfer_syntax_is_no_obstacle(tmp_path):
    assert_is_the_scan(replace_bytes(write_series(tmp_path, SCAN), (b"1.2.840.10008.1.2\0", b"1.2.826.12345.6.7\0")))


def test_passes_that_share_more_than_a_seam_stay_two_scans(tmp_path):
    write_images(tmp_path, images(range(12)) + images(range(6, 18), RESCANNED, AcquisitionNumber=2))
    assert "1b: 12 images" in str(refusal_of(tmp_path))


@pytest.mark.parametrize(
    "picture",
    [
        {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
        {"PixelSpacing": [2, 2]},
        {"Rows": 9, "Columns": 7},
        {"ImageOrientationPatient": None, "ImagePositionPatient": None, "PixelSpacing": None},
        {"AcquisitionNumber": 5},
    ],
    ids=lambda picture: next(iter(picture)),
)
def test_key_images_are_not_a_scan(tmp_path, picture):
    pictures = images([0, 4], RESCANNED, **picture)
    write_images(tmp_path, pictures + images())
    assert_is_the_scan(tmp_path)
    assert_is_the_scan(tmp_path / pictures[0].SOPInstanceUID[-12:])
    assert [str(found.refusal)[:8] for found in find_scans(tmp_path, everything=True)] == ["None", "2 images"]


@pytest.mark.parametrize("noise", [1e-6, 5e-4])
def test_noise_in_the_orientation_splits_no_series(tmp_path, noise):
    noisy = images()
    for k, image in enumerate(noisy):
        image.ImageOrientationPatient = [1, k % 3 * noise, 0, -(k % 3) * noise, 1, 0]
    assert_is_the_scan(write_images(tmp_path, noisy))


@pytest.mark.parametrize("enhanced", [False, True])
def test_decimal_commas_read_as_points(tmp_path, enhanced):
    if enhanced:
        write_enhanced(tmp_path / "ct.dcm", SCAN, range(18))
    else:
        write_series(tmp_path, SCAN)
    numbers = (b"0.75", b"-30.5", b"-20.5", b".25", b".75", b"1.0\\", b"0.0\\", b"-1024.0")
    replace_bytes(tmp_path, *[(number, number.replace(b".", b",")) for number in numbers])
    assert_is_the_scan(tmp_path)
    header = read_header(min(tmp_path.iterdir()))
    measures = header.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0] if enhanced else header
    assert measures.PixelSpacing == [0.75, 0.75]


@pytest.mark.parametrize("thickness", [b"N/A ", b"0.00", b"-2.5", b"1\\25", b"    "])
def test_positions_stand_in_for_an_invalid_thickness(tmp_path, thickness):
    replace_bytes(write_series(tmp_path, SCAN, SliceThickness="9.99"), (b"9.99", thickness))
    assert open_dicom(tmp_path).thickness_mm == 2.5


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (b"0.75\\0.75", b"0.75,0.75", "PixelSpacing"),
        (b"0.75\\0.75", b"0.75\\0.00", "PixelSpacing"),
        (b"-30.5", b"Doe^J", "ImagePositionPatient"),
        (b"\\1.0\\", b"\\0.5\\", "ImageOrientationPatient"),
    ],
)
def test_invalid_geometry_is_named_and_not_quoted(tmp_path, old, new, named):
    refusal = refusal_of(replace_bytes(write_series(tmp_path, SCAN, range(3)), (old, new)))
    assert f"no valid {named}" in str(refusal)
    assert "Doe" not in f"{refusal} {refusal.__cause__}"


@pytest.mark.parametrize("syntax", ["jpeg_lossless", "rle", "uncompressed"])
def test_a_hashed_sop_class_changes_no_value(dicom_cases, tmp_path, syntax):
    image = pydicom.dcmread(dicom_cases / "compressed" / syntax / "ct.dcm")
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = "1.2.826.0.1.999"
    image.save_as(tmp_path / "ct.dcm")
    assert np.array_equal(read_scan(tmp_path).hu, read_scan(dicom_cases / "compressed" / "uncompressed").hu)


@pytest.mark.parametrize(
    "attributes",
    [
        {"RescaleType": "HU_MOD"},
        {"RescaleType": "HELLO"},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_REMOVED"]},
    ],
)
def test_modified_hounsfield_units_are_refused(tmp_path, attributes):
    write_series(tmp_path, SCAN, [0], **attributes)
    assert refusal_of(tmp_path).kind == "other_unit"
    with pytest.raises(InputError, match=next(iter(attributes))):
        require_ct_header(min(tmp_path.iterdir()))


@pytest.mark.parametrize("unit", ["HU", "US", "Houndsfield Unit", "Hounsfield Units"])
def test_hounsfield_units_may_be_spelled_out(tmp_path, unit):
    assert_is_the_scan(write_series(tmp_path, SCAN, RescaleType=unit))


def test_reading_prints_no_value(tmp_path, caplog):
    for number, day in ((2, "20200102"), (3, "20190102")):
        attributes = {"SeriesNumber": number, "StudyDate": day, "PatientID": f"SECRET{number}", "InstanceNumber": 7777}
        write_series(
            tmp_path, SCAN, range(3), AccessionNumber="SECRET", SeriesInstanceUID=f"1.7777.{number}", **attributes
        )
    replace_bytes(tmp_path, (b"7777", b"S3CR"), (b"\x06\x00\x00\x00SECRET", b"\x12\x00\x00\x00" + b"SECRET" * 3))
    with warnings.catch_warnings(action="error"), caplog.at_level(logging.DEBUG):
        listing = str(refusal_of(tmp_path))
        assert StudyInfo.of(read_scan(tmp_path, "2.0")).accession_number == "SECRET" * 3
        assert len(find_scans(tmp_path)) == 2
    assert "study 2 by date" in listing
    assert not any(value in listing.replace(str(tmp_path), "") + caplog.text for value in ("SECRET", "S3CR", "20190"))
    assert "SECRET" not in str(refusal_of(write_series(tmp_path / "other", SCAN, [0], Modality="SECRET")))


def test_a_tree_search_gives_a_reason_for_what_it_passes_over(tmp_path):
    scout = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}
    write_series(tmp_path / "a" / "1", SCAN, [0], **scout)
    write_series(tmp_path / "a" / "2", SCAN, range(3))
    write_series(tmp_path / "a" / "2", SCAN, range(2), Modality="PT")
    write_series(tmp_path / "b", SCAN, [0], StudyInstanceUID="1.9", **scout)
    (tmp_path / "slices").mkdir()
    for name in ("c.zip", "d.vtk", "notes.txt", *(f"slices/{k}.png" for k in range(20))):
        (tmp_path / name).write_bytes(bytes(200))

    def found(**options):
        sources = find_scans(tmp_path, **options)
        return {(s.path.relative_to(tmp_path).as_posix(), s.refusal and s.refusal.kind) for s in sources}

    assert found() == {
        ("a/2", None),
        ("b", "no_slices"),
        ("c.zip", "archive"),
        ("d.vtk", "other_format"),
        ("slices", "other_format"),
    }
    assert found(everything=True) - found() == {("a/1", "no_slices"), ("a/2", "not_ct")}


def test_uncompressed_dicom_is_read_without_the_large_libraries(tmp_path):
    program = "import sys, ctassist.io; ctassist.io.read_scan(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", program, write_series(tmp_path, SCAN)], capture_output=True, check=True)
    assert not {b"SimpleITK", b"scipy", b"highdicom"} & set(run.stdout.split())


@pytest.mark.parametrize("slices", [range(18), [0, 1, 2, 3, 6, 9, 12]], ids=["even", "two spacings"])
def test_a_segmentation_by_highdicom_covers_its_slices(tmp_path, slices):
    """A frame of 63 pixels does not end on a byte."""
    import highdicom

    blank = dict.fromkeys(("PatientID", "PatientBirthDate", "PatientSex", "StudyID", "AccessionNumber"), "")
    source = images(slices, StudyDate="20200101", StudyTime="120000", **blank)
    inside = SCAN.hu > -300
    code = pydicom.sr.codedict.codes.SCT.Lung
    highdicom.seg.Segmentation(
        source,
        inside[list(slices)],
        "BINARY",
        [highdicom.seg.SegmentDescription(1, "Lung", code, code, "MANUAL")],
        *(uid.generate_uid(), 9, uid.generate_uid(), 1, "Test", "Test", "1", "1"),
    ).save_as(tmp_path / "seg.dcm")
    scan = read_scan(write_images(tmp_path / "ct", source))
    (segment,) = ContourFile.open(tmp_path / "seg.dcm").read(scan, bool)
    nearest = [min(slices, key=lambda k: abs(k - z)) for z in range(len(scan.hu))]
    assert np.array_equal(segment.mask.to_array(scan.hu.shape), inside[nearest])


def test_masks_agree_with_whole_arrays():
    rng = np.random.default_rng(0)
    for _ in range(50):
        one, other = rng.random((2, 5, 6, 7)) < rng.choice([0, 0.01, 0.3], (2, 1, 1, 1))
        box = tuple(slice(*sorted(rng.integers(0, 6, 2))) for _ in range(3))
        assert np.array_equal((Mask.of(one) | Mask.of(other)).to_array(one.shape), one | other)
        assert np.array_equal((Mask.of(one) - Mask.of(other)).within(box), (one & ~other)[box])
        assert Mask.of(one).box == Mask.at(np.argwhere(one)).box
