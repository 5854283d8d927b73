"""Series as archives, anonymisers and reformatters leave them, and what a search of a folder tree passes over."""

import logging
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pydicom
import pytest
from pydicom import uid

from ctassist import InputError, read_scan
from ctassist.io import open_dicom
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.headers import instance_uid, read_header
from ctassist.io.dicom.read import require_ct_header
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.tree import find_scans
from support.dicom import write_enhanced, write_images, write_series
from support.quirks import RESCANNED, SCAN, assert_is_the_scan, images, refusal_of, replace_bytes

NOWHERE = {"ImageOrientationPatient": None, "ImagePositionPatient": None}
SECONDARY = ["DERIVED", "SECONDARY"]


@pytest.mark.parametrize("folder", ["ct", "pages"])
@pytest.mark.parametrize(
    ("count", "attributes"),
    [
        (1, {**NOWHERE, "PixelSpacing": None}),
        (5, {**NOWHERE, "RescaleIntercept": None}),
        (2, {"ImagePositionPatient": None}),
        (1, {"PixelSpacing": None}),
        (1, {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [0] * 6, "PixelSpacing": [0, 0]}),
        (12, {**NOWHERE, "ImageType": SECONDARY}),
        (1, {"ImageType": [*SECONDARY, "SCREEN SAVE"], "ImagePositionPatient": [0, 0]}),
        (3, {"ImageType": [*SECONDARY, "OTHER", "CT_SOM5 PROT"]}),
        (2, {"ImageType": SECONDARY, "ImagePositionPatient": [0, 0, 0]}),
        (4, {"ImageType": SECONDARY, "SamplesPerPixel": 3}),
    ],
)
def test_pages_that_are_stored_as_ct_images_are_no_scan(tmp_path, folder, count, attributes):
    write_images(tmp_path / "ct", images())
    write_images(tmp_path / folder, images(range(count), SeriesInstanceUID="1.9", SeriesNumber=999, **attributes))
    assert_is_the_scan(tmp_path)
    found = find_scans(tmp_path)
    assert_is_the_scan(found[0].open())
    assert len(found) == 1


def test_a_scan_that_lost_its_positions_is_named_as_that(tmp_path):
    write_images(tmp_path, images(ImagePositionPatient=None))
    assert "ImagePositionPatient" in str(refusal_of(tmp_path))
    write_series(tmp_path, SCAN, SeriesNumber=2)
    assert refusal_of(tmp_path).kind == "several_series"


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("__MACOSX/ct/._0.dcm", 120),
        ("ct/._0.dcm", 0),
        ("ct/._0.dcm", 4096),
        ("ct/.AppleDouble/0.dcm", 82),
        ("ct/@eaDir/0.dcm", 10),
        ("ct/_0.dcm", 120),
    ],
)
def test_what_operating_systems_leave_beside_slices_is_no_slice(tmp_path, name, size):
    write_series(tmp_path / "ct", SCAN)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(b"\x00\x05\x16\x07".ljust(size, b"\0")[:size])
    for source in (tmp_path, find_scans(tmp_path)[0].open(), find_scans(tmp_path)[0].files[0]):
        assert_is_the_scan(source)
    assert len(find_scans(tmp_path)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such path")
def test_a_very_deep_tree_is_searched(tmp_path):
    folders = [tmp_path / "d"]
    for _ in range(1200):
        folders[-1].mkdir()
        folders.append(folders[-1] / "d")
    try:
        write_series(folders[-1], SCAN)
        assert_is_the_scan(tmp_path)
        assert_is_the_scan(find_scans(tmp_path)[0].open())
    finally:
        for folder in reversed(folders):  # At once, it would be too deep for shutil.
            shutil.rmtree(folder)


def test_series_without_uids_are_told_apart_by_their_numbers(tmp_path):
    for number, slices in ((1, range(9)), (2, range(9, 18))):
        write_series(tmp_path, SCAN, slices, SeriesInstanceUID=None, SeriesNumber=number)
    assert np.array_equal(read_scan(tmp_path, 2).hu, SCAN.hu[9:])


@pytest.mark.parametrize("in_file_meta", [True, False])
def test_a_missing_instance_uid_is_taken_from_the_file_meta(tmp_path, in_file_meta):
    for file in write_series(tmp_path, SCAN).iterdir():
        image = pydicom.dcmread(file)
        stated = image.SOPInstanceUID
        del image.SOPInstanceUID
        if not in_file_meta:
            del image.file_meta.MediaStorageSOPInstanceUID
        image.save_as(file)
    assert_is_the_scan(tmp_path)
    assert instance_uid(file) == read_header(file).get("SOPInstanceUID", "") == (stated if in_file_meta else "")


def test_a_replaced_transfer_syntax_is_no_obstacle(tmp_path):
    assert_is_the_scan(replace_bytes(write_series(tmp_path, SCAN), (b"1.2.840.10008.1.2\0", b"1.2.826.12345.6.7\0")))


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
    for name in ("c.7z", "e.zip", "d.vtk", "notes.txt", *(f"slices/{k}.png" for k in range(20))):
        (tmp_path / name).write_bytes(bytes(200))

    def found(**options):
        sources = find_scans(tmp_path, **options)
        return {(s.path.relative_to(tmp_path).as_posix(), s.refusal and s.refusal.kind) for s in sources}

    assert found() == {
        ("a/2", None),
        ("b", "no_slices"),
        ("c.7z", "archive"),
        ("e.zip", "zip_damaged"),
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
