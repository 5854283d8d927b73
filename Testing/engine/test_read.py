import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ctassist import InputError, read_scan, segment_nodule
from ctassist.scan.grid import lps_to_ras
from ctassist.scan.phantom import Phantom
from support.dicom import sheared, write_series
from support.scans import CENTRE, lung, offset, solid


@pytest.fixture(scope="module")
def scan():
    return lung(degrees=(10, 0, 25)).scan(solid(10))


def assert_same(found, expected):
    assert np.array_equal(found.hu, expected.hu)
    assert found.grid.origin_mm == pytest.approx(expected.grid.origin_mm, abs=1e-3)
    assert found.grid.steps_mm == pytest.approx(expected.grid.steps_mm, abs=1e-4)
    assert not found.resampled


def kind_of_refusal(source):
    with pytest.raises(InputError) as refusal:
        read_scan(source)
    assert "Müller" not in str(refusal.value)
    return refusal.value.kind


def hu_at(scan, lps_mm):
    return scan.hu[tuple(np.rint(scan.grid.to_index(lps_to_ras(lps_mm))).astype(int))]


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.nii.gz", "ct.mha", "Röntgen 肺.nrrd"])
def test_image_files(scan, tmp_path, name):
    sitk.WriteImage(scan.to_sitk(), tmp_path / name)
    assert_same(read_scan(tmp_path / name), scan)


def test_a_dicom_folder_or_any_of_its_files(scan, tmp_path):
    folder = write_series(tmp_path / "Röntgen" / "series", scan)
    first = min(folder.iterdir())
    shutil.copy(first, folder / "copy")
    (folder / "notes.txt").write_text("not DICOM")
    for source in (tmp_path, first):
        assert_same(read_scan(source), scan)


def test_two_series_are_never_mixed(scan, tmp_path):
    first = min(write_series(tmp_path, scan).iterdir())
    write_series(tmp_path, scan, SeriesNumber=2)
    assert kind_of_refusal(tmp_path) == "several_series"
    assert_same(read_scan(first), scan)


def test_two_acquisitions_in_one_series_are_refused(scan, tmp_path):
    for intercept in (-1024, -1000):
        write_series(tmp_path, scan, SeriesInstanceUID="1.2.3", RescaleIntercept=intercept)
    assert kind_of_refusal(tmp_path) == "repeated_slices"


def test_a_tilted_series_is_measured_in_the_patient(tmp_path):
    tilted = sheared(lung().grid, CENTRE)
    scan = read_scan(write_series(tmp_path, Phantom(tilted).scan(solid(12, 0, 0, 8))))
    nodule = segment_nodule(scan, offset(0, 0, 8))
    assert scan.resampled
    assert nodule.centre_mm == pytest.approx(offset(0, 0, 8), abs=0.4)
    assert (nodule.long_axis_mm, nodule.short_axis_mm) == pytest.approx((12, 12), abs=0.7)


@pytest.mark.parametrize("missing", [19, 22])
def test_a_slice_missing_in_the_nodule_is_refused(scan, tmp_path, missing):
    write_series(tmp_path, scan, [k for k in range(len(scan.hu)) if k != missing])
    with pytest.raises(InputError, match=r"gap of 2\.5 mm"):
        segment_nodule(tmp_path, CENTRE)


def test_a_slice_missing_elsewhere_moves_nothing(scan, tmp_path):
    write_series(tmp_path, scan, [k for k in range(len(scan.hu)) if k != 3])
    nodule, expected = segment_nodule(tmp_path, CENTRE), segment_nodule(scan, CENTRE)
    assert nodule.centre_mm == pytest.approx(expected.centre_mm, abs=0.05)
    assert nodule.volume_mm3 == pytest.approx(expected.volume_mm3, rel=0.01)


def test_what_is_no_ct_is_refused(scan, tmp_path):
    image = scan.to_sitk()
    with_nan = sitk.Cast(image, sitk.sitkFloat32)
    with_nan[1, 1, 1] = float("nan")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").mkdir()
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 2000 2000 2000\nendian: little\nencoding: raw\n\n"
    )
    for source, kind in [
        (tmp_path / "absent", "not_found"),
        (tmp_path / "notes.txt", "unreadable"),
        (tmp_path / "empty", "no_series"),
        (tmp_path / "huge.nrrd", "too_large"),
        (write_series(tmp_path / "mr", scan, Modality="MR"), "not_ct"),
        (sitk.RescaleIntensity(image, 0, 255), "not_hounsfield"),
        (with_nan, "not_finite"),
        (sitk.Compose(image, image, image), "not_a_volume"),
        (sitk.JoinSeries(image, image), "not_a_volume"),
    ]:
        assert kind_of_refusal(source) == kind


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.nii", "ct.nii.gz", "ct.mha"])
def test_a_truncated_image_is_refused(scan, tmp_path, name):
    path = tmp_path / name
    sitk.WriteImage(scan.to_sitk(), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert kind_of_refusal(path) == "unreadable"


def test_a_truncated_slice_is_refused(scan, tmp_path):
    path = min(write_series(tmp_path, scan).iterdir())
    path.write_bytes(path.read_bytes()[:-2000])
    assert kind_of_refusal(tmp_path) == "unreadable"


@pytest.mark.parametrize(
    ("case", "slices", "hu"),
    [
        ("feet_first_padding", 3, -149),
        ("fractional_slope", 1, 180.294),
        ("localizer_mixed", 3, -991),
        ("rtstruct_pinnacle", 5, -594),
        ("seg_dcmqi", 3, 47),
        ("prone_decubitus/hfdl", 1, 73),
        *[(f"compressed/{name}", 1, 5) for name in ("big_endian", "deflated", "j2k_lossless", "jpeg_lossless", "rle")],
    ],
)
def test_real_series(dicom_cases, case, slices, hu):
    scan = read_scan(dicom_cases / case)
    assert (len(scan.hu), scan.resampled) == (slices, False)
    assert scan.hu[0, 281, 204] == pytest.approx(hu, abs=1e-3)


def test_real_irregular_series(dicom_cases):
    tilted = read_scan(dicom_cases / "tilt_uneven_spacing")
    voxel = (-125, -123.54, 56.4761) + 0.488281 * (np.array([204, 0, 0]) + 281 * np.array([0, 0.9483, -0.3173]))
    assert (tilted.resampled, hu_at(tilted, voxel)) == (True, pytest.approx(29, abs=1))
    gapped = read_scan(dicom_cases / "missing_slice" / "1-010.dcm")
    assert (gapped.grid.spacing_mm[0], [gap.width_mm for gap in gapped.gaps]) == (2.5, [5])


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("several_series", "several_series"),
        ("dicomdir", "several_series"),
        ("mr_refuse", "not_ct"),
        ("pet_per_slice_rescale", "not_ct"),
        ("enhanced_multiframe", "other_unit"),
    ],
)
def test_real_refusals(dicom_cases, case, kind):
    assert kind_of_refusal(dicom_cases / case) == kind


def test_many_missing_slices_are_gaps_too(scan, tmp_path):
    write_series(tmp_path, scan, [k for k in range(len(scan.hu)) if k not in range(13, 27, 2)])
    with pytest.raises(InputError, match=r"gap of 2\.5 mm"):
        segment_nodule(tmp_path, CENTRE)


@pytest.mark.parametrize(
    "series", [{"slices": [*range(8), *range(8, 38, 4)]}, {"SliceThickness": 5}], ids=["two spacings", "overlapping"]
)
def test_thick_slices_are_marked_whatever_the_grid(scan, tmp_path, series):
    assert "thick_slices" in segment_nodule(write_series(tmp_path, scan, **series), CENTRE).doubts


@pytest.mark.parametrize("flaw", ["one UID", "no preamble", "rounded spacing"])
def test_flawed_exports_lose_no_slice(scan, tmp_path, flaw):
    for index, file in enumerate(sorted(write_series(tmp_path, scan).iterdir())):
        data = pydicom.dcmread(file)
        if flaw == "one UID":
            data.SOPInstanceUID = "1.2.3"
        elif flaw == "no preamble":
            data.preamble, data.file_meta = None, pydicom.dataset.FileMetaDataset()
        else:
            data.PixelSpacing = ["0.700004" if index % 2 else "0.699996"] * 2
        data.save_as(file, implicit_vr=True, little_endian=True)
    for source in (tmp_path, file):
        assert_same(read_scan(source), scan)


def test_damaged_headers_and_other_units_are_refused(scan, tmp_path):
    for kept_bytes in (153, 500):
        file = min(write_series(tmp_path / str(kept_bytes), scan, range(3)).iterdir())
        file.write_bytes(file.read_bytes()[:kept_bytes])
        assert kind_of_refusal(file.parent) == "unreadable"
    assert kind_of_refusal(write_series(tmp_path / "iodine", scan, [0], RescaleType="MGML")) == "other_unit"
    assert kind_of_refusal(write_series(tmp_path / "raw", scan, [0], RescaleIntercept=None)) == "missing_attribute"


def test_a_folder_called_dicomdir_is_only_a_folder(scan, tmp_path):
    write_series(tmp_path / "other", scan)
    (tmp_path / "dicomdir").mkdir()
    assert kind_of_refusal(tmp_path / "dicomdir") == "no_series"
