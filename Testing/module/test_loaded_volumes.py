"""A volume that Slicer loads itself gets the checks that a file gets on the command line."""

import re

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer

from ctassist import InputError, read_scan
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.phantom import Phantom
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import sheared, write_series
from support.scans import CENTRE, lung, solid
from support.scene import load_dicom, load_volume, rigid_transform, save_and_reopen

MODULE = "CTSuperRes"


@pytest.fixture(scope="module")
def scan():
    return lung(12, (2, 0.8, 0.8)).scan(solid(6))


def whole_scan(volume):
    from CTAssistLib.volumes import local_grid, scan_near

    return scan_near(volume, local_grid(volume).box)


def with_nan(scan, path):
    hu = scan.hu.astype(np.float32)
    hu[4:] = np.nan
    return load_volume(scan.grid.to_sitk(hu), path)


def in_centimetres(scan, path):
    sitk.WriteImage(scan.to_sitk(), path)
    path.write_bytes(path.read_bytes().replace(b"\nkinds:", b'\nspace units: "cm" "cm" "cm"\nkinds:'))
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT", 0)


def without_spacing(scan, path):
    sitk.WriteImage(scan.to_sitk(), path)
    path.write_bytes(re.sub(rb"ElementSpacing.*\n", b"", path.read_bytes(), count=1))
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT", 0)


@pytest.mark.parametrize(
    ("load", "name"),
    [(with_nan, "CT.nii"), (with_nan, "CT.nrrd"), (in_centimetres, "CT.nrrd"), (without_spacing, "CT.mha")],
)
def test_a_file_that_slicer_misreads_is_refused_also_in_a_saved_scene(panel, scan, tmp_path, load, name):
    volume = load(scan, tmp_path / name)
    with pytest.raises(InputError) as at_once:
        whole_scan(volume)
    slicer.app.processEvents()
    assert not panel.start_button.enabled

    save_and_reopen(tmp_path / "scene.mrb")
    with pytest.raises(InputError) as later:
        whole_scan(slicer.util.getNode("CT"))
    assert later.value.kind == at_once.value.kind
    assert str(tmp_path) not in str(later.value)


def test_reading_a_volume_does_not_change_it(scan, tmp_path):
    volume = load_volume(scan, tmp_path / "CT.nii.gz")
    modified_at = volume.GetMTime()
    assert np.array_equal(whole_scan(volume).hu, scan.hu)
    assert volume.GetMTime() == modified_at


@pytest.mark.parametrize("attributes", [{"RescaleType": "HU_MOD"}, {"Modality": "PT"}])
def test_a_series_that_is_not_in_hounsfield_units_is_refused(scan, tmp_path, attributes):
    volume = load_dicom(write_series(tmp_path, scan))
    for file in tmp_path.iterdir():
        data = pydicom.dcmread(file)
        data.update(attributes)
        data.save_as(file)
    with pytest.raises(InputError) as in_slicer:
        whole_scan(volume)
    with pytest.raises(InputError) as from_files:
        read_scan(tmp_path)
    assert in_slicer.value.kind == from_files.value.kind


def test_a_tilted_series_is_refused_until_its_geometry_is_corrected(scan, tmp_path):
    from CTAssistLib.sources import dicom_source
    from CTAssistLib.volumes import add_scan, ijk_to_ras

    tilted = Phantom(sheared(scan.grid, CENTRE)).scan(solid(6))
    volume = load_dicom(write_series(tmp_path, tilted))
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(scan.grid)))
    with pytest.raises(InputError, match="regularization"):
        whole_scan(volume)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(tilted.grid)))
    volume.ApplyTransform(rigid_transform().GetTransformToParent())
    assert whole_scan(volume).grid.voxel_mm3 == pytest.approx(tilted.grid.voxel_mm3)

    resampled = add_scan(read_scan(tmp_path), "Resampled")
    assert whole_scan(resampled).grid.is_orthogonal
    assert dicom_source(resampled, [2]).resampled


@pytest.mark.parametrize("name", ["CT.nii.gz", "CT.nrrd", "CT.mha"])
def test_a_file_that_fails_its_checksum_is_refused(scan, tmp_path, name):
    path = tmp_path / name
    sitk.WriteImage(scan.to_sitk(), path, useCompression=True)
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT", 0)
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        whole_scan(volume)
    # As in a scene that was saved while its file was sound.
    volume.SetAttribute("CTAssist.FileCheck", '{"format_version": 1, "refusal": null}')
    with pytest.raises(InputError, match="damaged"):
        whole_scan(volume)


def test_a_nifti_file_that_is_loaded_before_set_up_is_checked_after_it(scan, tmp_path, monkeypatch):
    from ctassist.io.images import nifti
    from CTAssistLib.checks import note_loaded_volumes

    hu = scan.hu.astype(np.float32)
    hu[4:] = np.nan
    with monkeypatch.context() as patch:
        patch.setattr(nifti, "is_available", lambda: False)
        volume = load_volume(scan.grid.to_sitk(hu), tmp_path / "CT.nii")
        note_loaded_volumes()
        volume.GetStorageNode().SetFileName(str(tmp_path / "saved.nii"))
        assert volume.GetStorageNode().WriteData(volume)
        note_loaded_volumes()
        with pytest.raises(InputError, match="Set CTAssist up"):
            whole_scan(volume)
    note_loaded_volumes()
    with pytest.raises(InputError, match="NaN"):
        whole_scan(volume)


def test_a_segmentation_that_fails_its_checksum_is_not_measured(scan, tmp_path):
    from CTAssistLib.segments import read_mask

    volume, path = load_volume(scan, tmp_path / "CT.nrrd"), tmp_path / "mask.seg.nrrd"
    segment = Segment("Nodule", (1, 0, 0), Terminology(), Mask.of(scan.hu > -850), Algorithm.MANUAL)
    write_seg_nrrd(path, scan.grid, {1: segment})
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.AddDefaultStorageNode(str(path))
    assert node.GetStorageNode().ReadData(node) and read_mask(volume, node, "Nodule").count == segment.mask.count
    path.write_bytes(path.read_bytes()[:-8] + bytes(4) + path.read_bytes()[-4:])
    with pytest.raises(InputError, match="damaged"):
        read_mask(volume, node, "Nodule")
