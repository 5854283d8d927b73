"""Series that the DICOM module loads on a sheared grid, or under a transform."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer

import ctassist
from ctassist.cli import main
from ctassist.errors import InputError
from ctassist.nodule import read_results
from ctassist.scan.phantom import Phantom
from host.acquisition import regularise
from support.dicom import ct_images, sheared, write_images, write_series
from support.scans import CENTRE, lung, offset, solid
from support.scene import grid_transform, load_dicom, load_volume, rigid_transform, save_and_reopen, to_world
from support.tables import read_csv


@pytest.fixture
def rounded_series(tmp_path):
    """Slices of 1.125 mm, with positions to two decimals as many scanners write them."""
    images = ct_images(lung(48, (1.125, 0.8, 0.8)).scan(solid(12)))
    for image in images:
        image.ImagePositionPatient = np.round(image.ImagePositionPatient, 2).tolist()
    return write_images(tmp_path / "ct", images)


def test_a_series_with_rounded_positions_is_signed_and_saved(logic, rounded_series, tmp_path):
    volume = regularise(load_dicom(rounded_series))
    assert volume.GetParentTransformNode()
    nodule = logic.segmentNodule(volume, CENTRE)
    logic.markReviewed(volume, "Ann")
    logic.saveResults(volume, tmp_path / "results")
    saved = read_results(tmp_path / "results", ctassist.read_scan(rounded_series)).assessment()
    assert saved.signature.name == "Ann"
    assert saved.entries[0].nodule.volume_mm3 == pytest.approx(nodule.measurements.volume_mm3)


def test_a_transform_that_holds_results_stays(logic, rounded_series):
    volume = regularise(load_dicom(rounded_series))
    earlier = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    earlier.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    logic.segmentNodule(volume, CENTRE)
    assert volume.GetParentTransformNode() is earlier.GetParentTransformNode() is not None


def test_a_tilted_series_is_measured_signed_and_exported(logic, tmp_path):
    series = write_series(tmp_path / "ct", Phantom(sheared(lung(48).grid, CENTRE)).scan(solid(12)))
    volume = regularise(load_dicom(series))
    found = logic.segmentNodule(volume, CENTRE).measurements
    assert found.centre_mm == pytest.approx(CENTRE, abs=0.5)
    assert found.mean_diameter_mm == pytest.approx(12, abs=0.7)
    logic.markReviewed(volume, "Ann")

    save_and_reopen(tmp_path / "scene.mrb")
    logic.exportDicom(slicer.util.getNode("CT"), tmp_path / "dicom", addToDatabase=False)
    assert pydicom.dcmread(tmp_path / "dicom/sr.dcm").VerificationFlag == "VERIFIED"
    assert np.count_nonzero(pydicom.dcmread(tmp_path / "dicom/seg.dcm").pixel_array) == found.mask.count


UNEVEN = [*range(0, 18, 2), *range(18, 38)]


def irregular_series(folder, tilted, slices=None):
    grid = lung(48).grid
    return write_series(folder, Phantom(sheared(grid, CENTRE) if tilted else grid).scan(solid(12)), slices)


def assert_signed_as(logic, volume, found):
    from LungNoduleSegLib.worksheet import worksheet_of

    (nodule,) = logic.nodules(volume)
    assert worksheet_of(volume).assessment().signature.name == "Ann"
    assert nodule.measurements.volume_mm3 == pytest.approx(found.volume_mm3, rel=1e-4)
    assert nodule.measurements.mean_hu == pytest.approx(found.mean_hu)


@pytest.mark.parametrize(
    ("tilted", "slices", "is_moved"),
    [(True, None, False), (True, None, True), (False, UNEVEN, False), (True, UNEVEN, True)],
    ids=["tilted", "tilted and moved", "uneven", "tilted, uneven and moved"],
)
def test_an_irregular_series_is_saved_signed_and_opens_everywhere(logic, tmp_path, tilted, slices, is_moved):
    series, folder = irregular_series(tmp_path / "ct", tilted, slices), tmp_path / "results"
    volume = regularise(load_dicom(series))
    found = logic.segmentNodule(volume, CENTRE).measurements
    logic.markReviewed(volume, "Ann")
    if is_moved:
        (volume.GetParentTransformNode() or volume).SetAndObserveTransformNodeID(rigid_transform().GetID())
    assert logic.saveResults(volume, folder) == []
    assert np.count_nonzero(pydicom.dcmread(folder / "seg.dcm").pixel_array) == found.mask.count

    assert main(["report", str(series), str(folder)]) == 0
    (finding,) = read_results(folder, ctassist.read_scan(series)).assessment().entries
    assert finding.nodule.centre_mm == pytest.approx(found.centre_mm, abs=0.01)
    assert read_csv(folder / "nodules.csv")[0]["status"] == "reviewed"
    for is_loaded in (False, True):
        slicer.mrmlScene.Clear()
        loaded = regularise(load_dicom(series)) if is_loaded else None
        opened = logic.openResults(folder)
        assert opened is loaded or not is_loaded
        assert_signed_as(logic, opened, found)
        assert logic.nodules(opened)[0].measurements.centre_mm == pytest.approx(found.centre_mm, abs=0.01)
        logic.saveResults(opened)


def test_the_command_line_adds_a_nodule_to_results_on_uneven_slices(logic, tmp_path):
    scan = Phantom(sheared(lung(48).grid, CENTRE)).scan(solid(8, 0, 0, 10), solid(10, 0, 0, -12))
    series, folder = write_series(tmp_path / "ct", scan, UNEVEN), tmp_path / "results"
    volume = regularise(load_dicom(series))
    logic.segmentNodule(volume, offset(0, 0, 10))
    logic.saveResults(volume, folder)
    assert (
        main(["nodule", str(series), "--add", "--click", ",".join(map(str, offset(0, 0, -12))), "-o", str(folder)]) == 0
    )
    _, added = read_results(folder, ctassist.read_scan(series)).findings()
    assert added.nodule.centre_mm == pytest.approx(offset(0, 0, -12), abs=0.6)
    assert added.nodule.volume_mm3 == pytest.approx(np.pi / 6 * 10**3, rel=0.25)


def test_the_command_lines_results_open_on_a_loaded_tilted_series(logic, tmp_path):
    series, folder = irregular_series(tmp_path / "ct", True), tmp_path / "results"
    assert main(["nodule", str(series), "--click", ",".join(map(str, CENTRE)), "-o", str(folder)]) == 0
    (nodule,) = logic.nodules(logic.openResults(folder, regularise(load_dicom(series))))
    assert nodule.measurements.centre_mm == pytest.approx(CENTRE, abs=0.5)


@pytest.mark.parametrize("tilted", [False, True])
def test_an_image_file_under_a_transform_is_saved_where_its_file_puts_it(logic, tmp_path, tilted):
    grid = lung(48).grid
    volume = load_volume(Phantom(sheared(grid, CENTRE) if tilted else grid).scan(solid(12)), tmp_path / "CT.nrrd")
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    found = logic.segmentNodule(volume, to_world(volume, CENTRE)).measurements
    logic.markReviewed(volume, "Ann")
    logic.saveResults(volume, tmp_path / "results")
    slicer.mrmlScene.Clear()
    opened = logic.openResults(tmp_path / "results")
    assert_signed_as(logic, opened, found)
    assert logic.nodules(opened)[0].measurements.centre_mm == pytest.approx(CENTRE, abs=0.5)


def test_sizes_under_a_warp_are_not_saved_as_signed(logic, tmp_path):
    volume = load_volume(lung(48).scan(solid(12)), tmp_path / "CT.nrrd")
    volume.SetAndObserveTransformNodeID(grid_transform(CENTRE, lambda p: 1e-3 * p * np.abs(p) + 0.1 * p).GetID())
    count = logic.segmentNodule(volume, to_world(volume, CENTRE)).measurements.mask.count
    assert "without its transform" in logic.saveResults(volume, tmp_path / "results")[0]
    (saved,) = read_results(tmp_path / "results", ctassist.read_scan(tmp_path / "CT.nrrd")).findings()
    assert saved.nodule.mask.count == count
    logic.markReviewed(volume, "Ann")
    with pytest.raises(InputError, match="stretches"):
        logic.saveResults(volume)


@pytest.mark.parametrize("kind", ["zipped", "two phases"])
def test_a_series_that_only_the_engine_reads_is_found_again(logic, tmp_path, kind):
    from CTAssistLib.volumes import add_scan

    scan, folder, source = lung(48).scan(solid(12)), tmp_path / "results", tmp_path / "ct"
    write_series(source, scan, SeriesInstanceUID="1.2.3", KVP=80, InstanceNumber=1, PatientID="7")
    if kind == "zipped":
        source = Path(shutil.make_archive(source, "zip", source))
        shutil.rmtree(tmp_path / "ct")
    else:
        write_series(source, lung(48).scan(seed=1), SeriesInstanceUID="1.2.3", KVP=140, InstanceNumber=2, PatientID="7")
    volume = add_scan(ctassist.read_scan(source, "1" if kind == "zipped" else "1a"), "CT")
    found = logic.segmentNodule(volume, CENTRE).measurements
    logic.markReviewed(volume, "Ann")
    save_and_reopen(tmp_path / "scene.mrb")
    logic.saveResults(slicer.util.getNode("CT"), folder)
    assert pydicom.dcmread(folder / "seg.dcm").PatientID == "7"
    slicer.mrmlScene.Clear()
    assert_signed_as(logic, logic.openResults(folder), found)


def test_a_signature_on_an_uneven_series_holds_in_a_saved_scene(logic, tmp_path):
    volume = regularise(load_dicom(irregular_series(tmp_path / "ct", False, UNEVEN)))
    found = logic.segmentNodule(volume, CENTRE).measurements
    logic.markReviewed(volume, "Ann")
    save_and_reopen(tmp_path / "scene.mrb")
    assert_signed_as(logic, slicer.util.getNode("CT"), found)
    assert logic.saveResults(slicer.util.getNode("CT"), tmp_path / "results") == []
