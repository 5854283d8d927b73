"""Folders of several scans, multi-frame files, and every real awkward case in every job."""

import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, RLELossless

import ctassist
from ctassist import InputError, read_scan
from ctassist.cli import main
from ctassist.io.read import open_dicom
from ctassist.io.tree import find_scans
from support.dicom import write_enhanced, write_series
from support.scans import CENTRE, lung, solid


@pytest.fixture(scope="module")
def scan():
    return lung(40).scan(solid(10))


def test_several_scans_are_listed_and_chosen(dicom_cases, tmp_path, capsys):
    folder = dicom_cases / "several_series"
    assert main(["upscale", str(folder), "-o", str(tmp_path / "out.nrrd")]) == 1
    assert "202: 2 images, 1 mm thick, kernel UB" in capsys.readouterr().err
    assert [read_scan(folder, series).hu[0, 281, 204] for series in (202, "203")] == [-995, -982]
    uid = pydicom.dcmread(folder / "S2030_I710").SeriesInstanceUID
    assert read_scan(folder, uid).hu[0, 281, 204] == -982
    with pytest.raises(InputError, match="does not hold that series"):
        read_scan(folder, 7)


def test_a_disc_offers_only_its_axial_ct(dicom_cases, tmp_path):
    index = dicom_cases / "dicomdir" / "DICOMDIR"
    assert [len(s.files) for s in find_scans(index.parent) if not s.refusal] == [4, 5]
    assert read_scan(index, 5).hu[0, 8, 6] == -108
    assert [gap.width_mm for gap in read_scan(index, 2).gaps] == [pytest.approx(202.5)]
    assert main(["upscale", str(index), "--series", "5", "-o", str(tmp_path / "out.nrrd")]) == 0


@pytest.mark.parametrize("told_by", ["AcquisitionNumber", "InstanceNumber"])
def test_two_acquisitions_between_each_other_are_never_interleaved(scan, tmp_path, told_by):
    for phase in (0, 1):
        for k in range(phase, len(scan.hu), 2):
            value = phase + 1 if told_by == "AcquisitionNumber" else 100 * phase + k + 1
            write_series(tmp_path, scan, [k], SeriesInstanceUID="1.2.3", **{told_by: value})
    with pytest.raises(InputError, match=r"1a: 16 images.*1b: 16 images"):
        read_scan(tmp_path)
    phases = {read_scan(tmp_path, label).hu.tobytes() for label in ("1a", "1B")}
    assert phases == {scan.hu[0::2].tobytes(), scan.hu[1::2].tobytes()}


def test_the_table_steps_of_one_scan_stay_one(scan, tmp_path):
    for step in range(4):
        write_series(tmp_path, scan, range(8 * step, 8 * step + 8), SeriesInstanceUID="1.2.3", AcquisitionNumber=step)
    assert np.array_equal(read_scan(tmp_path).hu, scan.hu)


def test_a_series_over_two_folders_is_one_scan_and_a_copy_is_another(scan, tmp_path):
    for name, slices in (("a", range(16)), ("b", range(16, 32))):
        write_series(tmp_path / "disc" / name, scan, slices, SeriesInstanceUID="1.2.3")
    shutil.copytree(tmp_path / "disc", tmp_path / "more" / "copy")
    assert [read_scan(found.open()).hu.tobytes() for found in find_scans(tmp_path)] == [scan.hu.tobytes()] * 2


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, RLELossless])
def test_enhanced_ct(scan, tmp_path, syntax, dcmqi):
    order = np.random.default_rng(0).permutation(len(scan.hu)).tolist()
    path = write_enhanced(tmp_path / "ct.dcm", scan, order, syntax)
    read = read_scan(path)
    assert np.array_equal(read.hu, scan.hu)
    assert read.grid.origin_mm == pytest.approx(scan.grid.origin_mm, abs=1e-3)

    assert main(["nodule", str(path), "--click", *map(str, CENTRE), "-o", str(tmp_path / "nodule")]) == 0
    (mask,) = dcmqi.masks(tmp_path / "nodule" / "seg.dcm", scan.to_sitk())
    assert np.array_equal(mask, ctassist.segment_nodule(scan, CENTRE).mask.to_array(scan.grid.shape))

    ctassist.upscale_to_disk(path, tmp_path / "finer")
    assert np.array_equal(read_scan(tmp_path / "finer").hu, ctassist.upscale(scan).hu)
    first = pydicom.dcmread(tmp_path / "finer" / "00001.dcm")
    assert first.SourceImageSequence[0].ReferencedFrameNumber == order.index(0) + 1


def test_a_truncated_multi_frame_file_is_refused(scan, tmp_path):
    path = write_enhanced(tmp_path / "ct.dcm", scan, range(len(scan.hu)))
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


def test_a_converted_series_equals_its_classic_slices(dicom_cases):
    folder = dicom_cases / "enhanced_legacy_converted"
    frames, classic = open_dicom(folder / "mf.dcm"), open_dicom(folder / "reference")
    assert frames.positions_mm == pytest.approx(classic.positions_mm)
    assert all(np.array_equal(frames.read(k), classic.read(k)) for k in range(3))


def test_a_series_past_the_limit_is_refused_from_its_headers(scan, tmp_path):
    with pytest.raises(InputError, match="the limit is"):
        read_scan(write_series(tmp_path, scan, range(3), Rows=40000, Columns=40000))


REFUSED = {
    "enhanced_multiframe": "other_unit",
    "enhanced_legacy_converted": "not_hounsfield",
    "mr_refuse": "not_ct",
    "pet_per_slice_rescale": "not_ct",
}


def test_every_real_case_in_every_job(dicom_cases):
    """None of them shows both orbits, nor a nodule in its corner. Upscaling is tried on a patch."""
    scans = [found for found in find_scans(dicom_cases) if "reference" not in found.path.parts]
    assert len({found.path.relative_to(dicom_cases).parts[0] for found in scans}) == 17
    for found in scans:
        name = found.path.relative_to(dicom_cases).parts[0]
        if name in REFUSED or found.refusal:
            with pytest.raises(InputError) as refusal:
                read_scan(found.open())
            assert refusal.value.kind == REFUSED.get(name, "not_ct")
            continue
        scan, slices = read_scan(found.open()), found.open()
        with pytest.raises(InputError, match=r"orbits|missing"):
            ctassist.contour_optic(scan)
        with pytest.raises(InputError, match=r"No nodule|slices|missing"):
            ctassist.segment_nodule(scan, scan.grid.to_ras(np.array([0, 2, 2])))
        patch = slices.crop((slice(0, 1), *(slice(n // 2 - 8, n // 2 + 8) for n in slices.size)))
        finer = ctassist.upscale(ctassist.Scan(patch.read(0)[None], patch.grid))
        assert finer.hu.mean() == pytest.approx(patch.read(0).mean(), abs=1.5), name


@pytest.mark.parametrize(
    "numbered", [lambda k: k // 2 + 1, lambda k: 32 - k // 2 if k % 2 else k // 2 + 1], ids=["anew", "on the way back"]
)
def test_sweeps_that_cannot_be_told_apart_are_refused(scan, tmp_path, numbered):
    for k in range(len(scan.hu)):
        write_series(tmp_path, scan, [k], SeriesInstanceUID="1.2.3", InstanceNumber=numbered(k))
    with pytest.raises(InputError, match=r"alternates|several CT"):
        read_scan(tmp_path)


def test_one_series_uid_does_not_join_two_phases_or_two_patients(scan, tmp_path):
    for phase in (0, 1):
        write_series(
            tmp_path / "phases", scan, range(phase, 32, 2), SeriesInstanceUID="1.2", AcquisitionNumber=phase + 1
        )
        write_series(
            tmp_path / f"p{phase}",
            scan,
            range(16 * phase, 16 * phase + 16),
            SeriesInstanceUID="1.3",
            PatientID=str(phase),
        )
    assert [len(found.files) for found in find_scans(tmp_path)] == [16] * 4


@pytest.mark.parametrize("kept_bytes", [0, 400])
def test_an_interrupted_copy_refuses_the_whole_series(scan, tmp_path, kept_bytes):
    for name, slices in (("a", range(16)), ("b", range(16, 32))):
        write_series(tmp_path / name, scan, slices, SeriesInstanceUID="1.2.3")
    file = min((tmp_path / "b").iterdir())
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert [found.refusal.kind for found in find_scans(tmp_path)] == ["unreadable"]


def test_odd_files_cost_only_their_folder(scan, dicom_cases, tmp_path):
    (tmp_path / "cut").mkdir()
    deflated = (dicom_cases / "compressed/deflated/ct.dcm").read_bytes()
    (tmp_path / "cut/ct.dcm").write_bytes(deflated[: len(deflated) // 2])
    file = min(write_series(tmp_path / "odd", scan, InstanceNumber=4321).iterdir())
    file.write_bytes(
        file.read_bytes()
        .replace(b"IS\x04\x004321", b"IS\x04\x00N/A ")
        .replace(b"\x04\x00\x00\x004321", b"\x04\x00\x00\x00N/A ")
    )
    cut, odd = find_scans(tmp_path)
    assert cut.refusal.kind == "unreadable"
    assert np.array_equal(read_scan(odd.open()).hu, scan.hu)


def test_every_real_slice_reads_as_simpleitk_reads_it(dicom_cases, chest_series, head_series):
    scans = [found for root in (dicom_cases, chest_series, head_series) for found in find_scans(root)]
    for found in (found for found in scans if found.files and "enhanced" not in str(found.path)):
        slices = found.open()
        expected = sitk.GetArrayFromImage(sitk.ReadImage(slices.files[0], imageIO="GDCMImageIO"))[0]
        assert np.array_equal(slices.read(0), expected.astype(np.float32)), found.path


@pytest.mark.parametrize(("signed", "expected"), [(0, 4095 - 1024), (1, -1 - 1024)])
def test_bits_above_those_stored_are_ignored(scan, tmp_path, signed, expected):
    pixels = b"\xff\x8f" * scan.hu[0].size
    write_series(tmp_path, scan, [0], PixelData=pixels, BitsStored=12, HighBit=11, PixelRepresentation=signed)
    assert (open_dicom(tmp_path).read(0) == expected).all()


@pytest.mark.parametrize("slope", [1, 0.5])
@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian])
def test_short_pixel_data_is_refused(scan, tmp_path, slope, syntax):
    image = pydicom.dcmread(file := next(write_series(tmp_path, scan, RescaleSlope=slope).iterdir()))
    image.PixelData, image.file_meta.TransferSyntaxUID = image.PixelData[:-200], syntax
    image.add_new("DataSetTrailingPadding", "OB", bytes(400))
    image.save_as(file)
    with pytest.raises(InputError, match=f"{file.name} could not be read"):
        read_scan(tmp_path)


@pytest.mark.parametrize("compressed", [False, True])
def test_monochrome1_changes_no_value(scan, tmp_path, compressed):
    for file in write_series(tmp_path, scan, PhotometricInterpretation="MONOCHROME1").iterdir():
        if compressed:
            image = pydicom.dcmread(file)
            image.compress(RLELossless)
            image.save_as(file)
    assert np.array_equal(read_scan(tmp_path).hu, scan.hu)


@pytest.mark.parametrize("slope", [b"1..2", b"1\\25", b"0.00", b"nan "])
def test_an_invalid_rescale_is_named(scan, tmp_path, slope):
    file = next(write_series(tmp_path, scan, RescaleSlope="1.25").iterdir())
    element = b"\x28\x00\x53\x10\x04\x00\x00\x00"
    file.write_bytes(file.read_bytes().replace(element + b"1.25", element + slope))
    with pytest.raises(InputError, match=f"{file.name} has an invalid RescaleSlope"):
        read_scan(tmp_path)


def test_shifted_bits_are_refused(scan, tmp_path):
    with pytest.raises(InputError, match="invalid HighBit"):
        read_scan(write_series(tmp_path, scan, BitsStored=12, HighBit=15))
