"""Series that the DICOM module loads on a sheared grid, or under a transform."""

import numpy as np
import pydicom
import pytest
import slicer

import ctassist
from ctassist.errors import InputError
from ctassist.nodule import read_results
from ctassist.scan.phantom import Phantom
from host.acquisition import regularise
from support.dicom import ct_images, sheared, write_images, write_series
from support.scans import CENTRE, lung, solid
from support.scene import load_dicom, save_and_reopen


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
    assert saved.review.name == "Ann"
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
    with pytest.raises(InputError, match="tilted"):
        logic.saveResults(volume, tmp_path / "results")

    save_and_reopen(tmp_path / "scene.mrb")
    logic.exportDicom(slicer.util.getNode("CT"), tmp_path / "dicom", addToDatabase=False)
    assert pydicom.dcmread(tmp_path / "dicom/sr.dcm").VerificationFlag == "VERIFIED"
    assert np.count_nonzero(pydicom.dcmread(tmp_path / "dicom/seg.dcm").pixel_array) == found.mask.count
