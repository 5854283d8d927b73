"""A damaged image is refused in every format and by every way in, and a sound one reads as ITK reads it."""

import gzip
import tracemalloc
import zlib

import numpy as np
import pytest
import SimpleITK as sitk

from ctassist import InputError, read_scan
from ctassist.io.images.files import read_image
from ctassist.io.images.streamed import open_image
from ctassist.io.label_maps import read_segments
from ctassist.io.read import require_loaded_as_stated
from ctassist.scan import Grid, Scan
from support.dicom import ct_images, write_images
from support.images import write_metaimage, write_nifti, write_nrrd

AXIAL = np.array([[-0.7, 0, 0, 40], [0, -0.8, 0, 30], [0, 0, 2.5, -100], [0, 0, 0, 1]])
HU = np.random.default_rng(0).integers(-1000, 100, (12, 60, 70), np.int16)
BYTES = HU.astype("<i2").tobytes()
WAYS_IN = (read_scan, read_image, read_segments, open_image, require_loaded_as_stated)
COMPRESSED = {
    "ct.nii.gz": "ct.nii.gz",
    "ct.nrrd": "ct.nrrd",
    "ct.nhdr": "ct.raw.gz",
    "ct.mha": "ct.mha",
    "ct.mhd": "ct.zraw",
    "ct.hdr.gz": "ct.img.gz",
}


def refusal_kind(read, path):
    with pytest.raises(InputError) as refusal:
        read(path)
    return refusal.value.kind


def as_scan(values, matrix=AXIAL):
    return Scan(values, Grid(values.shape, matrix[:3, 3], matrix[:3, :3].T[::-1]))


def write_compressed(path):
    sitk.WriteImage(as_scan(HU).to_sitk(), path, useCompression=True)
    return path


def with_data(path, data):
    """Replaces the raw voxels that follow a header."""
    path.write_bytes(path.read_bytes()[: -len(BYTES)] + data)
    return path


@pytest.mark.parametrize(("name", "data_name"), COMPRESSED.items())
def test_damage_anywhere_in_compressed_voxels_is_refused(tmp_path, name, data_name):
    path, data = write_compressed(tmp_path / name), tmp_path / data_name
    assert np.array_equal(read_scan(path).hu, HU)
    sound, rng = data.read_bytes(), np.random.default_rng(1)
    damaged = [sound[:-1], sound[:-4], sound[:-1] + bytes([sound[-1] ^ 1])]
    for start in rng.integers(1000, len(sound) - 4200, 8):
        damaged.append(sound[:start] + bytes(4096) + sound[start + 4096 :])
        damaged.append(sound[:start] + bytes([sound[start] ^ 4]) + sound[start + 1 :])
    for content in damaged:
        data.write_bytes(content)
        assert {refusal_kind(read, path) for read in WAYS_IN} == {"unreadable"}


def test_a_nifti_stream_that_goes_on_is_followed_to_its_checksum(tmp_path):
    path = write_nifti(tmp_path / "ct.nii.gz", HU, AXIAL)
    content = gzip.compress(gzip.decompress(path.read_bytes()) + bytes(200_000), 0)
    path.write_bytes(content)
    assert np.array_equal(read_scan(path).hu, HU)
    path.write_bytes(content[:1000] + bytes([content[1000] ^ 1]) + content[1001:])
    assert {refusal_kind(read, path) for read in WAYS_IN} == {"unreadable"}


def test_a_separate_nifti_header_has_its_own_checksum(tmp_path):
    path = write_compressed(tmp_path / "ct.hdr.gz")
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[15 + 150] ^= 1
    path.write_bytes(content)
    assert refusal_kind(read_scan, path) == "unreadable"


def test_sizes_that_do_not_fit_the_data_are_damage(tmp_path):
    for path in (
        write_nrrd(tmp_path / "ct.nrrd", HU, AXIAL, sizes="69 60 12"),
        write_metaimage(tmp_path / "ct.mha", HU, AXIAL, DimSize="70 60 11"),
    ):
        assert {refusal_kind(read, path) for read in WAYS_IN} == {"unreadable"}


def layouts(folder):
    """The rarer ways in which a header can say where its voxels are."""
    for k, section in enumerate(HU):
        (folder / f"s{k + 1:02}.raw").write_bytes(section.tobytes())
        (folder / f"s{k + 1:02}.gz").write_bytes(gzip.compress(section.tobytes()))
        (folder / f"s{k + 1:02}.z").write_bytes(zlib.compress(section.tobytes()))
    (folder / "after.raw").write_bytes(b"two\nlines\n" + BYTES)
    (folder / "after.gz").write_bytes(gzip.compress(bytes(10) + BYTES))
    (folder / "later.raw.gz").write_bytes(gzip.compress(BYTES))
    listed = "\n".join(f"s{k + 1:02}.raw" for k in range(len(HU)))
    text, swapped = " ".join(map(str, HU.ravel())).encode() + b"\n", HU.astype(">i2").tobytes()
    nrrd = [
        ({"endian": "big"}, swapped),
        ({"encoding": "ascii"}, text),
        ({"encoding": "hex"}, BYTES.hex().encode()),
        ({}, BYTES + b"\n"),
        ({"encoding": "gzip"}, gzip.compress(BYTES[:999]) + gzip.compress(BYTES[999:]) + b"\n"),
        ({"line_skip": 2, "data_file": "after.raw"}, b""),
        ({"byte_skip": -1, "data_file": "after.raw"}, b""),
        ({"encoding": "gz", "byte_skip": 10, "data_file": "after.gz"}, b""),
        ({"encoding": "gzip", "data_file": "s%02d.gz 1 12 1"}, b""),
        ({"data_file": f"LIST\n{listed}"}, b""),
    ]
    for k, (fields, data) in enumerate(nrrd):
        path = with_data(write_nrrd(folder / f"{k}.{'nrrd' if data else 'nhdr'}", HU, AXIAL, **fields), data)
        path.write_bytes(path.read_bytes() if data else path.read_bytes()[:-1])
        yield path
    metaimage = [
        ({"BinaryDataByteOrderMSB": True}, "LOCAL", swapped),
        ({"ElementByteOrderMSB": True}, "LOCAL", swapped),
        ({"BinaryData": False}, "LOCAL", text),
        ({"HeaderSize": 10}, "after.raw", b""),
        ({"HeaderSize": -1}, "after.raw", b""),
        ({}, "later.raw", b""),
        ({}, "s%02d.raw 1 12 1", b""),
        ({"CompressedData": True}, "s%02d.z 1 12 1", b""),
        ({}, f"LIST 2D\n{listed}", b""),
    ]
    for k, (fields, where, data) in enumerate(metaimage):
        path = with_data(write_metaimage(folder / f"{k}.mhd", HU, AXIAL, **fields), data)
        path.write_bytes(path.read_bytes().replace(b"LOCAL", where.encode(), 1))
        yield path


def test_every_layout_of_the_voxels_is_read(tmp_path):
    for path in layouts(tmp_path):
        assert np.array_equal(read_scan(path).hu, HU), path.name
    for name in ("s07.gz", "s07.z"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-2] + b"no")
    assert {refusal_kind(read_scan, tmp_path / name) for name in ("8.nhdr", "7.mhd")} == {"unreadable"}


@pytest.mark.parametrize("layers_first", [True, False])
def test_layers_are_read_in_either_order_and_checked(tmp_path, layers_first):
    layers = np.stack([HU, -HU], -1)
    steps, step = "(1,0,0) (0,1,0) (0,0,1)", 1 if layers_first else -1
    path = write_nrrd(
        tmp_path / "layers.nrrd",
        HU,
        AXIAL,
        dimension=4,
        encoding="gzip",
        sizes=" ".join(["2", "70 60 12"][::step]),
        space_directions=" ".join(["none", steps][::step]),
        kinds=" ".join(["list", "domain domain domain"][::step]),
    )
    with_data(path, gzip.compress((layers if layers_first else np.moveaxis(layers, -1, 0)).tobytes(), 0))
    assert np.array_equal(read_image(path)[0], layers)
    path.write_bytes(path.read_bytes()[:-100] + bytes(4) + path.read_bytes()[-96:])
    assert refusal_kind(read_image, path) == "unreadable"


def test_a_small_file_takes_no_memory_for_what_its_header_promises(tmp_path, monkeypatch):
    monkeypatch.delattr(sitk.ImageFileReader, "Execute")
    paths = [
        write_nrrd(tmp_path / f"{name}.nrrd", HU[:1, :9], AXIAL, sizes="3000 3000 200", encoding=name)
        for name in ("raw", "gzip", "ascii")
    ]
    paths.append(write_metaimage(tmp_path / "ct.mha", HU[:1, :9], AXIAL, DimSize="1024 1024 1000"))
    paths.append(write_nifti(tmp_path / "ct.nii", HU[:1, :9], AXIAL))
    paths[-1].write_bytes(paths[-1].read_bytes().replace(b"F\0\t\0\1\0", b"\0\x08\0\x08\0\x01", 1))
    read_scan(write_nifti(tmp_path / "sound.nii", HU, AXIAL))
    tracemalloc.start()
    kinds = {refusal_kind(read_scan, path) for path in paths}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kinds == {"unreadable"} and peak < 2**22


@pytest.mark.parametrize("axis", range(3))
def test_a_voxel_that_is_metres_long_is_refused(tmp_path, axis):
    matrix = AXIAL.copy()
    matrix[:, axis] *= 1000
    for path in (
        write_nifti(tmp_path / "ct.nii", HU, matrix),
        write_nrrd(tmp_path / "ct.nrrd", HU, matrix),
        write_metaimage(tmp_path / "ct.mha", HU, matrix),
    ):
        assert refusal_kind(read_scan, path) == "implausible_spacing"
    assert refusal_kind(read_scan, as_scan(HU, matrix).to_sitk()) == "implausible_volume"


def test_a_chest_with_ten_times_its_slice_spacing_is_refused(tmp_path):
    path = write_nrrd(tmp_path / "ct.nrrd", np.zeros((130, 4, 4), np.int16), np.diag([0.7, 0.7, 25, 1]))
    assert refusal_kind(read_scan, path) == "implausible_spacing"


@pytest.mark.parametrize("heights_mm", [(0, 2500, 5000), (0, 2.5, 5, 90_000)])
def test_dicom_slices_that_are_metres_apart_are_refused(tmp_path, heights_mm):
    images = ct_images(as_scan(HU), range(len(heights_mm)))
    for image, height_mm in zip(images, heights_mm, strict=True):
        image.ImagePositionPatient = [0, 0, height_mm]
    assert refusal_kind(read_scan, write_images(tmp_path, images)) == "implausible_spacing"
