import hashlib
import shutil
import tracemalloc
import types
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, read_scan, upscale, upscale_to_disk
from ctassist.cli import main
from ctassist.io.read import open_dicom
from ctassist.scan.phantom import Phantom, centred_grid
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.scan.watermark import read_watermark, write_watermark
from support.dicom import sheared, write_series
from support.scans import CENTRE, lung, solid


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "ct", lung(24, (3, 0.8, 0.8), (10, 0, 25)).scan(solid(9)))


def headers(folder):
    return [pydicom.dcmread(file, stop_before_pixels=True) for file in open_dicom(folder).files]


def read_with_simpleitk(path):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path)


@pytest.mark.parametrize("name", ["out", "out.nrrd", "Aus gäbe.nii", "out.nii.gz"])
@pytest.mark.parametrize("through_plane", [False, True])
def test_simpleitk_reads_back_the_same_voxels_and_geometry(series, tmp_path, name, through_plane):
    assert main(["upscale", str(series), "-o", str(tmp_path / name), *["--through-plane"] * through_plane]) == 0
    found, expected = read_with_simpleitk(tmp_path / name), upscale(series, through_plane=through_plane).to_sitk()
    assert np.array_equal(sitk.GetArrayViewFromImage(found), sitk.GetArrayViewFromImage(expected))
    for getter in (sitk.Image.GetOrigin, sitk.Image.GetSpacing, sitk.Image.GetDirection):
        assert getter(found) == pytest.approx(getter(expected), abs=2e-4)
    assert read_scan(tmp_path / name).upscaling.acquired_spacing_mm == (3, 0.8, 0.8)
    assert {path.name for path in tmp_path.iterdir()} == {"ct", name}


def test_the_series_is_derived_and_valid(series, tmp_path, validator):
    upscale_to_disk(series, tmp_path / "out", 2, through_plane=True)
    sources, derived = headers(series), headers(tmp_path / "out")
    assert len({header.SOPInstanceUID for header in sources + derived}) == 3 * len(sources)
    assert len({header.SeriesInstanceUID for header in sources + derived}) == 2
    for index, header in enumerate(derived):
        source = sources[index // 2]
        assert header.ImageType[0] == "DERIVED"
        assert "AI-upscaled z2, not for measurement or dose calculation" in header.SeriesDescription
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", "PatientName"):
            assert header[keyword].value == source[keyword].value
        assert source.SOPInstanceUID in [image.ReferencedSOPInstanceUID for image in header.SourceImageSequence]
    assert validator(derived[0].filename) == set()


def test_each_slice_keeps_its_own_position(tmp_path):
    scan = Phantom(sheared(lung(24, (2, 0.8, 0.8)).grid, CENTRE)).scan(solid(9))
    uneven = write_series(tmp_path / "uneven", scan, [0, 1, 2, 5, 8])
    upscale_to_disk(uneven, tmp_path / "finer")
    moved_mm = open_dicom(tmp_path / "finer").positions_mm - open_dicom(uneven).positions_mm
    assert moved_mm == pytest.approx(np.tile([0.2, 0.2, 0], (5, 1)), abs=1e-3)
    with pytest.raises(InputError, match=r"unevenly spaced \(2.00 to 6.00"):
        upscale_to_disk(uneven, tmp_path / "thinner", through_plane=True)

    upscale_to_disk(write_series(tmp_path / "tilted", scan), tmp_path / "thinner", through_plane=True)
    expected_mm = scan.grid.origin_mm + np.outer(np.arange(24) / 2 - 0.25, scan.grid.steps_mm[0])
    assert open_dicom(tmp_path / "thinner").positions_mm == pytest.approx(expected_mm, abs=1e-3)


def test_a_gap_is_never_filled_in(tmp_path):
    gapped = write_series(tmp_path / "ct", lung(24, (2, 0.8, 0.8)).scan(), [k for k in range(12) if k != 5])
    with pytest.raises(InputError, match="gap of 4"):
        upscale_to_disk(gapped, tmp_path / "out.nrrd")


@pytest.mark.parametrize("name", ["out", "out.nrrd", "out.nii.gz"])
def test_a_cancelled_run_leaves_nothing(series, tmp_path, name):
    def cancel(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        upscale_to_disk(series, tmp_path / name, progress=cancel)
    assert list(tmp_path.iterdir()) == [series]


def test_outputs_that_cannot_be_are_refused(series, tmp_path):
    sitk.WriteImage(read_scan(series).to_sitk(), tmp_path / "ct.nrrd")
    for source, output, kind in [
        (series, series, "exists"),
        (tmp_path / "ct.nrrd", tmp_path / "ct.nrrd", "exists"),
        (tmp_path / "ct.nrrd", tmp_path / "out", "no_dicom"),
        (series, tmp_path / "out.mha", "bad_format"),
    ]:
        with pytest.raises(InputError) as refusal:
            upscale_to_disk(source, output)
        assert refusal.value.kind == kind
    assert {path.name for path in tmp_path.iterdir()} == {"ct", "ct.nrrd"}


def test_memory_does_not_grow_with_the_slices(tmp_path):
    peaks = []
    for count in (4, 24):
        folder = write_series(
            tmp_path / f"ct{count}", Phantom(centred_grid(CENTRE, (count, 128, 128), (1, 1, 1))).scan()
        )
        held = []
        tracemalloc.start()
        upscale_to_disk(
            folder,
            tmp_path / f"{count}.nrrd",
            progress=lambda *_, held=held: held.append(tracemalloc.get_traced_memory()[0]),
        )
        tracemalloc.stop()
        peaks.append(max(held))
    assert peaks[1] - peaks[0] < 20 * 128 * 128 * 2 / 2


@pytest.mark.parametrize(
    ("case", "lossy"),
    [
        ("compressed/jpeg_12bit_lossy", True),
        ("compressed/j2k_lossy", True),
        ("compressed/big_endian", False),
        ("gantry_tilt", False),
        ("prone_decubitus/hfdl", False),
    ],
)
def test_real_sources_give_valid_series(dicom_cases, tmp_path, validator, case, lossy):
    upscale_to_disk(dicom_cases / case, tmp_path / "out")
    header = headers(tmp_path / "out")[0]
    assert (header.get("LossyImageCompression") == "01") == lossy
    assert not any(element.tag.is_private for element in header.iterall())
    assert validator(header.filename) == set()


def test_an_output_inside_its_source_leaves_the_source_readable(series):
    (series / "up").mkdir()
    upscale_to_disk(series, series / "up")
    assert (read_scan(series).grid.shape, read_scan(series / "up").grid.shape) == ((8, 30, 30), (8, 60, 60))


def test_an_invalid_identity_gives_a_valid_series_and_is_not_printed(series, tmp_path, recwarn, caplog, validator):
    attributes = {"PatientBirthDate": "19500131", "StudyInstanceUID": "", "FrameOfReferenceUID": ""}
    for file in write_series(tmp_path / "odd", read_scan(series), [0, 1], **attributes).iterdir():
        file.write_bytes(file.read_bytes().replace(b"19500131", b"31.01.50"))
    upscale_to_disk(tmp_path / "odd", tmp_path / "out")
    first, second = headers(tmp_path / "out")
    assert first.StudyInstanceUID and first.StudyInstanceUID == second.StudyInstanceUID
    assert validator(first.filename) == set()
    assert "31.01.50" not in caplog.text + "".join(str(warning.message) for warning in recwarn)


def test_padding_and_the_body_part_are_kept(series, tmp_path, validator):
    scan = read_scan(series)
    scan.hu[:, :4] = -3024
    for file in write_series(tmp_path / "padded", scan, [3], BodyPartExamined="LUNG").iterdir():
        data = pydicom.dcmread(file)
        data.add_new("PixelPaddingValue", "SS", -2000)
        data.save_as(file)
    upscale_to_disk(tmp_path / "padded", tmp_path / "out")
    data = pydicom.dcmread(tmp_path / "out" / "00001.dcm")
    assert (data.PixelPaddingValue, data.BodyPartExamined, "Laterality" in data) == (-3024, "LUNG", False)
    assert (data.pixel_array == -3024).sum() == 8 * 60
    assert validator(data.filename) == set()


def test_a_multi_energy_image_stays_one(series, tmp_path):
    energy = pydicom.Dataset()
    energy.MonoenergeticEnergyEquivalent = 70.0
    attributes = {
        "ImageType": ["DERIVED", "PRIMARY", "AXIAL", "VMI"],
        "MultienergyCTAcquisition": "YES",
        "MultienergyCTAcquisitionSequence": [pydicom.Dataset()],
        "MultienergyCTCharacteristicsSequence": [energy],
    }
    upscale_to_disk(write_series(tmp_path / "vmi", read_scan(series), [3], **attributes), tmp_path / "out")
    (header,) = headers(tmp_path / "out")
    assert (header.ImageType[3], header.MultienergyCTAcquisition) == ("VMI", "YES")
    assert header.MultienergyCTCharacteristicsSequence[0].MonoenergeticEnergyEquivalent == 70


@pytest.mark.parametrize("name", ["out", "out.nrrd", "out.nii"])
def test_every_format_names_the_weights(series, tmp_path, name):
    digest = hashlib.sha256((Path(ctassist.__file__).parent / "weights/upscale-pixels.safetensors").read_bytes())
    upscale_to_disk(series, tmp_path / name)
    file = tmp_path / name / "00001.dcm" if name == "out" else tmp_path / name
    assert f"upscale-pixels.safetensors {digest.hexdigest()[:12]}".encode() in file.read_bytes()


@pytest.mark.parametrize("name", ["out", "out.nrrd"])
def test_a_second_run_to_the_same_output_is_refused_and_spares_the_first(series, tmp_path, name):
    other = write_series(tmp_path / "other", lung(12, (3, 0.8, 0.8)).scan(), PatientID="B")

    def start_another(done, _total):
        if done == 2:
            with pytest.raises(InputError) as refusal:
                upscale_to_disk(other, tmp_path / name)
            assert refusal.value.kind == "being_written"

    upscale_to_disk(series, tmp_path / name, progress=start_another)
    assert np.array_equal(read_scan(tmp_path / name).hu, upscale(series).hu)


def test_a_full_disk_is_refused_with_sizes_that_can_be_read(series, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: types.SimpleNamespace(free=2000))
    with pytest.raises(InputError, match="needs 58 kB, and the disk has 2 kB free"):
        upscale_to_disk(series, tmp_path / "out.nrrd")


@pytest.mark.parametrize("seed", range(20))
def test_the_watermark_moves_no_voxel_by_more_than_1_hu_and_is_not_found_by_chance(seed):
    rng = np.random.default_rng(seed)
    hu = rng.normal(rng.uniform(-1000, 500), rng.choice([0, 40]), (3, *rng.integers(14, 60, 2))).astype(np.int16)
    marked, mark = hu.copy(), Upscaling((2.5, 0.703, 0.703))
    write_watermark(marked[0], mark)
    assert np.abs(marked - hu).max() == 1
    assert (read_watermark(hu), read_watermark(marked), read_watermark(marked[::-1] * 1.0)) == (None, mark, mark)
