"""Every format puts each voxel where its header says, or is refused by the name of the field."""

import gzip
import locale
import os
import sys
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ctassist import InputError, read_scan
from ctassist.cli import main
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.io.read import require_loaded_as_stated
from ctassist.io.sitk_paths import sitk_path
from ctassist.scan import Grid, Scan
from ctassist.scan.hounsfield import require_hounsfield, require_unwindowed
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.scan.watermark import write_watermark
from support.dicom import write_enhanced, write_series
from support.images import SIGNS, scaled, write_metaimage, write_nifti, write_nrrd
from support.stored import unpack
from support.tables import read_csv

SHAPE = (9, 14, 16)
AXIAL = np.array([[-0.7, 0, 0, 40], [0, -0.8, 0, 30], [0, 0, 2.5, -100], [0, 0, 0, 1]])
TILTED = AXIAL + np.outer([0, 0.9, 0, 0], [0, 0, 1, 0])
MIRRORED = AXIAL @ np.array([[-1, 0, 0, 15], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
HU = np.random.default_rng(0).integers(-1000, 100, SHAPE, np.int16)


def random_matrix(rng, any_shear):
    """Any rotation, handedness and spacing. A third are sheared as by a gantry, and some in every direction."""
    rotation = Rotation.random(rng=rng) if rng.random() < 0.6 else Rotation.create_group("O")[rng.integers(24)]
    axes = np.diag(rng.choice([-1, 1], 3) * rng.uniform([0.4, 0.4, 0.5], [1.2, 1.2, 2.5]))
    kind = rng.integers(3)
    if kind == 1:
        axes[:2, 2] = rng.uniform(-0.3, 0.3, 2) * axes[2, 2]
    if kind == 2 and any_shear:
        axes = (np.eye(3) + np.triu(rng.uniform(-0.15, 0.15, (3, 3)), 1)) @ axes
    if any_shear:
        axes = axes[:, rng.permutation(3)]
    return np.block([[rotation.as_matrix() @ axes, rng.uniform(-500, 500, (3, 1))], [np.zeros(3), 1]])


def as_scan(values, matrix):
    return Scan(values, Grid(values.shape, matrix[:3, 3], matrix[:3, :3].T[::-1]))


def as_nrrd(folder, values, matrix, rng):
    unit, mm = [("mm", 1), ("cm", 10), ("micrometres", 1e-3), ("", 1)][rng.integers(4)]
    space = rng.choice(list(SIGNS))
    return write_nrrd(folder / "ct.nrrd", values, scaled(matrix, 1 / mm), space, space_units=f'"{unit}" ' * 3)


def as_nifti(folder, values, matrix, rng):
    units, mm = [(0, 1), (1, 1000), (2, 1), (3, 1e-3)][rng.integers(4)]
    form = scaled(matrix, 1 / mm)
    choices = [(form, None), (form, form)]
    if as_scan(values, matrix).grid.is_orthogonal:
        choices.append((None, form))
    path = folder / rng.choice(["ct.nii", "ct.nii.gz"])
    return write_nifti(path, values, *choices[rng.integers(len(choices))], units=units, order=rng.choice(["<", ">"]))


def as_metaimage(folder, values, matrix, rng):
    return write_metaimage(folder / "ct.mha", values, matrix)


def by_simpleitk(folder, values, matrix, rng):
    scan = as_scan(values, matrix)
    suffixes = [".nrrd", ".nhdr", ".mha", ".mhd"]
    if scan.grid.is_orthogonal:
        suffixes += [".nii.gz", ".hdr"]
    path = folder / f"ct{rng.choice(suffixes)}"
    sitk.WriteImage(scan.to_sitk(), path, useCompression=bool(rng.integers(2)))
    return path


def as_classic_dicom(folder, values, matrix, rng):
    return write_series(folder, as_scan(values, matrix))


def as_enhanced_dicom(folder, values, matrix, rng):
    return write_enhanced(folder / "ct.dcm", as_scan(values, matrix), rng.permutation(len(values)).tolist())


@pytest.mark.parametrize("write", [as_nrrd, as_nifti, as_metaimage, by_simpleitk, as_classic_dicom, as_enhanced_dicom])
def test_random_geometries_read_back_to_the_same_points(tmp_path, write):
    """The values rise evenly along a random direction in the patient, so each tells where it was written."""
    is_dicom = write in (as_classic_dicom, as_enhanced_dicom)
    resampled = set()
    for seed in range(10 if is_dicom else 40):
        rng = np.random.default_rng(seed)
        matrix = random_matrix(rng, any_shear=not is_dicom)
        written = as_scan(HU, matrix).grid
        points_mm = written.to_ras(np.moveaxis(np.indices(SHAPE), 0, -1))
        centre_mm, hu_per_mm = points_mm.mean((0, 1, 2)), Rotation.random(rng=rng).apply([20, 0, 0])
        values = np.rint((points_mm - centre_mm) @ hu_per_mm - 300).astype(np.int16)
        (folder := tmp_path / str(seed)).mkdir()

        scan = read_scan(write(folder, values, matrix, rng))
        inner_mm = points_mm[3:-3, 4:-4, 4:-4].reshape(-1, 3)
        found = ndimage.map_coordinates(scan.hu, scan.grid.to_index(inner_mm).T, float, order=1)
        assert scan.grid.is_orthogonal, seed
        # 1 HU is 0.05 mm.
        assert found == pytest.approx((inner_mm - centre_mm) @ hu_per_mm - 300, abs=1), seed
        resampled.add(scan.resampled)
    assert resampled == {False, True}


def refusal_of(read, *arguments):
    with pytest.raises(InputError) as refusal:
        read(*arguments)
    return refusal.value


def shifted(matrix):
    return matrix + np.outer([5, 0, 0, 0], [0, 0, 0, 1])


NO_SPACE = {"space": None, "space_directions": None, "space_origin": None}
FLAWS = [
    (write_nifti, "ct.nii", {}, "sform or qform"),
    (write_nifti, "ct.nii", {"sform": MIRRORED, "qform": AXIAL}, "sform and the qform"),
    (write_nifti, "ct.nii", {"sform": shifted(AXIAL), "qform": AXIAL}, "sform and the qform"),
    (write_nifti, "ct.nii", {"sform": TILTED @ np.diag([1, 1, -1, 1]), "qform": TILTED}, "sform and the qform"),
    (write_nifti, "ct.nii", {"sform": AXIAL, "pixdim": (0.7, 0.8, 2)}, "sform and the pixdim"),
    (write_nifti, "ct.nii", {"qform": AXIAL, "pixdim": (-0.7, 0.8, 2.5)}, "valid pixdim"),
    (write_nifti, "ct.nii", {"sform": AXIAL * [1, 1, 0, 1]}, "valid sform"),
    (write_nifti, "ct.nii", {"sform": AXIAL * [1, 1, 1, np.nan], "qform": AXIAL}, "valid sform"),
    (write_nifti, "ct.nii", {"sform": AXIAL, "units": 1}, "unit may be wrong"),
    (write_nifti, "ct.nii", {"sform": scaled(AXIAL, 1e-3), "units": 0}, "unit may be wrong"),
    (write_nifti, "ct.nii", {"sform": AXIAL, "units": 5}, "xyzt_units"),
    (write_nifti, "ct.nii", {"sform": AXIAL, "rescale": (0, -1024)}, "scl_slope"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, "space": "scanner-xyz"}, "valid space,"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, "space": "3D-right-handed"}, "valid space,"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, **NO_SPACE, "spacings": "0.7 0.8 2.5"}, "valid space,"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, "space_directions": None}, "space directions"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, "space_origin": None}, "space origin"),
    (write_nrrd, "ct.nrrd", {"matrix": AXIAL, "space_units": '"Doe" "Doe" "Doe"'}, "space units"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "ElementSpacing": None}, "ElementSpacing"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "NDims": -3}, "damaged"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "Offset": None}, "Offset"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "Origin": "1 2 3"}, "Offset and the Origin"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "TransformMatrix": None}, "TransformMatrix"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "TransformMatrix": None, "AnatomicalOrientation": "LAI"}, "Matrix"),
    (write_metaimage, "ct.mha", {"matrix": AXIAL, "AnatomicalOrientation": "LAI"}, "AnatomicalOrientation"),
]


@pytest.mark.parametrize(("write", "name", "fields", "named"), FLAWS, ids=[flaw[3] for flaw in FLAWS])
def test_a_flawed_header_is_refused_by_name_for_scans_labels_and_slicer(tmp_path, write, name, fields, named):
    path = write(tmp_path / name, HU, **fields)
    for read in (read_scan, read_segments, require_loaded_as_stated):
        text = str(refusal_of(read, path))
        assert named in text
        assert "Doe" not in text


@pytest.mark.parametrize("name", ["ct.tif", "ct.vtk", "ct.gipl"])
def test_formats_without_an_orientation_are_refused(tmp_path, name):
    sitk.WriteImage(as_scan(HU, AXIAL).to_sitk(), tmp_path / name)
    assert refusal_of(read_scan, tmp_path / name).kind == "other_format"


def test_a_label_map_lands_on_its_ct_whatever_its_units_and_order(tmp_path):
    labels = (HU > 0).astype(np.int16)
    path = write_nrrd(tmp_path / "labels.nrrd", labels[..., ::-1], scaled(MIRRORED, 0.1), space_units='"cm" ' * 3)
    (segment,) = read_segments(path, as_scan(HU, AXIAL).grid)
    assert np.array_equal(segment.mask.to_array(SHAPE), labels)


def test_the_header_is_judged_without_the_voxels(tmp_path):
    path = write_nifti(tmp_path / "ct.nii", HU, TILTED)
    path.write_bytes(path.read_bytes()[:400])
    assert read_image_header(path).grid.steps_mm[0] == pytest.approx([0, 0.9, 2.5])
    assert refusal_of(read_scan, path).kind == "unreadable"


def test_a_failed_checksum_is_damage(tmp_path):
    path = write_nifti(tmp_path / "ct.nii.gz", HU, AXIAL)
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[1000] ^= 1
    path.write_bytes(content)
    assert refusal_of(read_scan, path).kind == "unreadable"


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("matrix", [AXIAL, TILTED], ids=["axial", "tilted"])
def test_nan_is_never_0_hu(tmp_path, matrix, value):
    values = HU.astype(np.float32)
    values[-1, 5, 5] = value
    path = write_nifti(tmp_path / "ct.nii.gz", values, matrix)
    assert refusal_of(read_scan, path).kind == "not_finite"
    assert refusal_of(read_segments, path).kind == "not_labels"


def test_the_named_file_is_read_and_not_its_twin(tmp_path):
    path = write_nifti(tmp_path / "ct.nii.gz", (HU + 1024) * 2, AXIAL, rescale=(0.5, -1024))
    write_nifti(tmp_path / "ct.nii", HU, AXIAL)
    require_loaded_as_stated(path)
    write_nifti(tmp_path / "ct.nii", HU - 5, AXIAL)
    assert np.array_equal(read_scan(path).hu, HU)
    assert refusal_of(require_loaded_as_stated, path).kind == "loaded_twin"


def test_what_itk_loads_otherwise_is_refused_in_slicer(tmp_path):
    with_nan = np.where(HU > 0, np.float32("nan"), HU)
    cut = write_nifti(tmp_path / "cut.nii.gz", HU, AXIAL)
    cut.write_bytes(cut.read_bytes()[:-500])
    for slices in (None, [3]):
        write_series(tmp_path / "resent", as_scan(HU, AXIAL), slices, SeriesInstanceUID="1.2.3")
    for path, kind in [
        (cut, "unreadable"),
        (min((tmp_path / "resent").iterdir()), "loaded_irregular"),
        (write_nrrd(tmp_path / "cm.nrrd", HU, scaled(AXIAL, 0.1), space_units='"cm" ' * 3), "loaded_misplaced"),
        (write_nifti(tmp_path / "tilted.nii", HU, TILTED, TILTED), "loaded_misplaced"),
        (write_nifti(tmp_path / "nan.nii", with_nan, AXIAL), "not_finite"),
        (min(write_series(tmp_path / "tilted", as_scan(HU, TILTED)).iterdir()), "loaded_irregular"),
    ]:
        assert refusal_of(require_loaded_as_stated, path).kind == kind
    require_loaded_as_stated(write_nrrd(tmp_path / "tilted.nrrd", HU, TILTED))
    require_loaded_as_stated(write_metaimage(tmp_path / "mirrored.mha", HU, MIRRORED))
    require_loaded_as_stated(min(write_series(tmp_path / "axial", as_scan(HU, AXIAL)).iterdir()))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
@pytest.mark.parametrize("name", [b"M\xfcller/ct.nhdr", b"M\xfcller/R\xf6ntgen.mha", b"ct/R\xf6ntgen.nii.gz"])
def test_a_path_that_is_not_utf8(tmp_path, name):
    path = tmp_path / os.fsdecode(name)
    path.parent.mkdir()
    with sitk_path(path) as usable:
        sitk.WriteImage(as_scan(HU, AXIAL).to_sitk(), usable)
    assert np.array_equal(read_scan(path).hu, HU)
    require_loaded_as_stated(path)


def test_windows_is_put_into_a_utf8_locale_for_other_letters(tmp_path, monkeypatch):
    locales = []
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(locale, "setlocale", lambda *arguments: locales.append(arguments))
    with sitk_path(tmp_path / "Müller.nrrd") as name:
        assert (name, locales) == (str(tmp_path / "Müller.nrrd"), [(locale.LC_CTYPE, ".UTF-8")])


@pytest.mark.parametrize("name", ["ct.nii", "ct.nrrd"])
def test_a_float_volume_is_not_copied(tmp_path, name):
    """Whole values in NIfTI take half the memory."""
    values = np.resize(HU, (80, 160, 160)).astype(np.float32)
    sitk.WriteImage(as_scan(values, AXIAL).to_sitk(), tmp_path / name)
    tracemalloc.start()
    scan = read_scan(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(scan.hu, values)
    assert scan.hu.itemsize == (2 if name == "ct.nii" else 4)
    assert peak < scan.hu.nbytes + 0.45 * values.nbytes


def test_an_upscaled_volume_is_known_without_its_header(tmp_path):
    values, mark = HU.copy(), Upscaling((2.5, 1.6, 1.4))
    write_watermark(values[0], mark)
    assert read_scan(write_nrrd(tmp_path / "ct.nrrd", values, AXIAL)).upscaling == mark


def body(air_share=0.4, bone_share=0.05):
    """The values of a CT, in no order."""
    rng = np.random.default_rng(0)
    tissue = rng.choice(4, (20, 40, 40), p=[air_share, 0.2, 0.8 - air_share - bone_share, bone_share])
    means, spreads = np.array([-950, -100, 40, 800]), np.array([50, 20, 20, 400])
    return np.rint(rng.normal(means[tissue], spreads[tissue])).astype(np.int16)


def padded(values, padding):
    return np.where(np.arange(40) < 8, padding, values)


@pytest.mark.parametrize("padding", [-3024, -2000, -1024])
def test_a_missing_or_doubled_intercept_is_refused_behind_any_padding(padding):
    for shift in (1000, 1024, -1024):
        assert "Hounsfield" in str(refusal_of(require_hounsfield, padded(body() + shift, padding)))
    assert refusal_of(require_hounsfield, padded(np.minimum(body(), -700) + 1124, -2000)).kind == "shifted_values"
    for values in (body(), body(0, 0.6), body().clip(-1000, 1000), body().clip(-160, 240)):
        require_hounsfield(padded(values, padding))


@pytest.mark.parametrize("window", [(-160, 240), (-135, 215), (-500, 1300)])
def test_a_window_that_loses_the_lung_is_named(window):
    for values in (body().clip(*window), padded(body().clip(*window), -3024)):
        assert f"window that ends at {window[0]} HU" in str(refusal_of(require_unwindowed, values))
    for values in (body(), body(0), body().clip(-1000, 400), padded(body(0), -3024)):
        require_unwindowed(values)


@pytest.mark.parametrize("name", ["axial", "sagittal"])
def test_signed_results_of_0_2_0_on_a_sheared_file_stay_signed(tmp_path, name):
    unpack("sheared-results-0.2.0.zip", tmp_path)
    (before,) = read_csv(tmp_path / name / "nodules.csv")
    for _ in range(2):
        assert main(["report", str(tmp_path / f"{name}.nii.gz"), str(tmp_path / name)]) == 0
    (after,) = read_csv(tmp_path / name / "nodules.csv")
    kept = ("status", "volume_mm3", "mean_diameter_mm", "tracking_uid")
    assert [after[column] for column in kept] == [before[column] for column in kept] and after["status"] == "reviewed"


def test_a_tilted_nifti_file_keeps_the_key_that_0_2_0_gave_it(tmp_path):
    tilt = np.radians(12.5)
    matrix = np.diag([-0.488281, -0.488281 * np.cos(tilt), 2.5, 1])
    matrix[2, 1], matrix[:3, 3] = -0.488281 * np.sin(tilt), (123.456, 98.7654, -612.3)
    values = (np.arange(120 * 24 * 24).reshape(120, 24, 24) * 7919 % 1100 - 1000).astype(np.int16)
    assert read_scan(write_nifti(tmp_path / "ct.nii", values, matrix, matrix)).content_key.startswith("4d9ae23546cc")


@pytest.mark.parametrize("padding", [-3024, -2048, -1500])
@pytest.mark.parametrize("kind", ["tilted", "uneven", "sheared every way"])
def test_resampling_never_blends_padding_with_the_patient(tmp_path, kind, padding):
    values = np.full(SHAPE, 40, np.int16)
    values[2:, :4], values[::2, :, -3:] = padding, padding
    if kind == "sheared every way":
        path = write_nrrd(tmp_path / "ct.nrrd", values, TILTED + np.outer([0.2, 0, 0, 0], [0, 1, 2, 0]))
    else:
        slices = [0, 1, 2, 3, 5, 7] if kind == "uneven" else None
        path = write_series(tmp_path, as_scan(values, AXIAL if slices else TILTED), slices)
    scan = read_scan(path)
    assert scan.resampled and scan.hu[scan.hu < -1024.01].tolist() == [padding] * (scan.hu == padding).sum()
    assert 0.2 < (scan.hu == padding).sum() / (scan.hu > -500).sum() < 0.7 and scan.hu.max() < 40.01


def test_a_padded_tilted_scan_is_still_known_by_the_key_that_0_3_0_gave_it(tmp_path):
    scan = read_scan(write_nrrd(tmp_path / "ct.nrrd", np.where(np.arange(14)[:, None] < 4, -3024, HU), TILTED))
    key = "b35ba2d0c9bb13554b649a256da234840acaa25d3af56d1f9b949cc511541ee8"
    assert scan.with_key(key).content_key == key != scan.content_key
    assert scan.with_key("another") is scan
