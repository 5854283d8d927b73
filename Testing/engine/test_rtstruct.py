import numpy as np
import pydicom
import pytest

from ctassist import InputError, read_scan
from ctassist.io.dicom import rtstruct
from ctassist.io.dicom.headers import read_header
from ctassist.optic.structures import CHIASM, LEFT
from ctassist.scan import Mask
from ctassist.scan.grid import lps_to_ras
from ctassist.scan.phantom import Phantom, ball
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import area_mm2, contours, sheared, write_series
from support.scans import CENTRE, lung


@pytest.fixture
def scan(tmp_path):
    return read_scan(write_series(tmp_path / "ct", lung(20, (2.5, 0.976562, 0.976562)).scan()))


def write(path, scan, mask, structure=LEFT, add_to=None):
    segment = Segment(structure.name, structure.colour, structure.terminology, Mask.of(mask), Algorithm.AUTOMATIC)
    rtstruct.write_structure_set(path, scan, [segment], "Test", add_to)
    return pydicom.dcmread(path)


@pytest.mark.parametrize("density", [0.01, 0.5, 0.9], ids=["single voxels", "corners", "holes"])
def test_any_mask_comes_back_voxel_for_voxel(scan, tmp_path, rasterise, validator, density):
    mask = np.random.default_rng(0).random(scan.grid.shape) < density
    written = write(tmp_path / "rt.dcm", scan, mask)
    polygons = contours(written)[LEFT.name]
    assert np.array_equal(rasterise(tmp_path / "rt.dcm", scan.to_sitk())[LEFT.name], mask)
    assert area_mm2(polygons) == pytest.approx(mask.sum() * 0.976562**2, rel=1e-3)
    assert all(len(points) >= 4 and not np.array_equal(points[0], points[-1]) for points, _ in polygons)
    assert max(len(str(v)) for c in written.ROIContourSequence[0].ContourSequence for v in c.ContourData) <= 16
    assert validator(tmp_path / "rt.dcm") == set()


def test_identity_status_and_codes(scan, tmp_path):
    written, ct = write(tmp_path / "rt.dcm", scan, np.ones(scan.grid.shape)), read_header(scan.dicom.files[0])
    (roi,), (observation,) = written.StructureSetROISequence, written.RTROIObservationsSequence
    frame = written.ReferencedFrameOfReferenceSequence[0]
    series = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence[0]
    assert (written.PatientName, written.StudyInstanceUID) == ("Müller^Zoë", ct.StudyInstanceUID)
    assert frame.FrameOfReferenceUID == roi.ReferencedFrameOfReferenceUID == ct.FrameOfReferenceUID
    assert series.SeriesInstanceUID == ct.SeriesInstanceUID != written.SeriesInstanceUID
    assert len(series.ContourImageSequence) == len(scan.hu)
    assert (written.ApprovalStatus, roi.ROIGenerationAlgorithm) == ("UNAPPROVED", "AUTOMATIC")
    (code,) = observation.RTROIIdentificationCodeSequence
    assert (code.CodeValue, code.SegmentedPropertyTypeModifierCodeSequence[0].CodeMeaning) == ("18234004", "Left")


@pytest.mark.parametrize("slices", [range(16), [*range(7), 8, 10, 12, 14]], ids=["tilted", "tilted and uneven"])
def test_contours_lie_on_the_source_slices(tmp_path, slices):
    source = Phantom(sheared(lung(32, (2, 1, 1), (15, 0, 0)).grid, CENTRE)).scan()
    scan = read_scan(write_series(tmp_path / "ct", source, slices))
    polygons = contours(write(tmp_path / "rt.dcm", scan, Phantom(scan.grid).mask(ball(CENTRE, 14))))[LEFT.name]
    images = {header.SOPInstanceUID: header for header in map(read_header, scan.dicom.files)}
    for points, uid in polygons:
        normal = np.cross(*np.reshape(images[uid].ImageOrientationPatient, (2, 3)).astype(float))
        assert np.abs((points - np.array(images[uid].ImagePositionPatient, float)) @ normal).max() < 0.01
        assert np.linalg.norm(np.cross(lps_to_ras(points.min(0) + points.max(0)) / 2 - CENTRE, lps_to_ras(normal))) < 1


def test_extending_a_set_keeps_its_contours_and_resolves_names(scan, tmp_path, validator):
    first = write(tmp_path / "first.dcm", scan, np.ones(scan.grid.shape), CHIASM)
    first.StructureSetROISequence[0].ROIName, first.ApprovalStatus = "OPTICCHIASM", "APPROVED"
    first.ReviewerName, first.ReviewDate, first.ReviewTime = "Doe^J", "20200101", "120000"
    first.Manufacturer = first.StructureSetROISequence[0].ROIGenerationDescription = "Planner"
    first.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(tmp_path / "approved.dcm", first, enforce_file_format=True)
    second = write(tmp_path / "second.dcm", scan, np.eye(20)[None], CHIASM, tmp_path / "approved.dcm")
    assert list(contours(second)) == ["OPTICCHIASM", "OpticChiasm^1"]
    assert second.ROIContourSequence[0] == first.ROIContourSequence[0]
    assert (second.ApprovalStatus, second.get("ReviewerName")) == ("UNAPPROVED", None)
    assert (
        second.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID
        == first.SOPInstanceUID
        != second.SOPInstanceUID
    )
    assert (second.Manufacturer, second.ContributingEquipmentSequence[0].Manufacturer) == ("CTAssist", "Planner")
    assert validator(tmp_path / "second.dcm") == set()


def test_an_extended_set_gets_the_attributes_that_its_source_lacks(scan, tmp_path, validator):
    first = write(tmp_path / "first.dcm", scan, np.ones(scan.grid.shape), CHIASM)
    del first.StudyDate, first.OperatorsName, first.FrameOfReferenceUID, first.PositionReferenceIndicator
    del first.PatientSex, first.SeriesNumber, first.StudyInstanceUID, first.RTROIObservationsSequence[0].ROIInterpreter
    first.save_as(tmp_path / "lacking.dcm")
    second = write(tmp_path / "second.dcm", scan, np.eye(20)[None], LEFT, tmp_path / "lacking.dcm")
    assert len(validator(tmp_path / "lacking.dcm")) >= 6 and validator(tmp_path / "second.dcm") == set()
    assert (second.StudyInstanceUID, second.FrameOfReferenceUID) == ("1.2.3.4", "1.2.3.5")


def test_an_extended_set_keeps_names_in_an_undeclared_character_set(scan, tmp_path):
    first, name = write(tmp_path / "first.dcm", scan, np.ones(scan.grid.shape), CHIASM), "Хиазма".encode("cp1251")
    del first.SpecificCharacterSet
    first.PatientName = first.StructureSetLabel = first.StructureSetROISequence[0].ROIName = name
    first.save_as(tmp_path / "local.dcm")
    second = write(tmp_path / "second.dcm", scan, np.eye(20)[None], LEFT, tmp_path / "local.dcm")
    assert "SpecificCharacterSet" not in second and (tmp_path / "second.dcm").read_bytes().count(name) == 3


def test_clashing_names_stay_within_16_characters_and_keep_their_side():
    taken = []
    for _ in range(12):
        taken.append(rtstruct.unique_name("OpticNrv_PRV03_L", taken))
    assert taken[:2] == ["OpticNrv_PRV03_L", "OptNrv_PRV03_L^1"]
    assert len(set(taken)) == 12
    assert all(len(name) <= 16 and "_L" in name for name in taken)


def test_sets_that_cannot_be_extended(scan, tmp_path):
    mask, own = np.ones(scan.grid.shape), tmp_path / "own.dcm"
    write(own, scan, mask)
    write(tmp_path / "other.dcm", read_scan(write_series(tmp_path / "other", scan)), mask)
    (tmp_path / "cut.dcm").write_bytes(own.read_bytes()[:-900])
    (tmp_path / "notes.txt").write_text("hello")
    for output, add_to, kind in [
        ("new.dcm", "other.dcm", "other_ct"),
        ("new.dcm", "cut.dcm", "not_rtstruct"),
        ("new.dcm", "notes.txt", "not_rtstruct"),
        ("new.dcm", scan.dicom.files[0], "not_rtstruct"),
        ("new.dcm", "absent.dcm", "not_found"),
        ("own.dcm", "own.dcm", "overwrites_input"),
        (scan.dicom.files[0], "own.dcm", "overwrites_input"),
    ]:
        with pytest.raises(InputError) as refusal:
            write(tmp_path / output, scan, mask, add_to=tmp_path / add_to)
        assert refusal.value.kind == kind


def test_extending_pinnacles_set_adds_no_error(dicom_cases, tmp_path, validator):
    case = "rtstruct_pinnacle"
    scan = read_scan(dicom_cases / case)
    files = [file for file in (dicom_cases / case).rglob("*.dcm") if read_header(file).Modality == "RTSTRUCT"]
    extended = write(tmp_path / "rt.dcm", scan, np.eye(20)[None], add_to=files[0])
    assert list(extended.ROIContourSequence)[:-1] == list(pydicom.dcmread(files[0]).ROIContourSequence)
    assert validator(tmp_path / "rt.dcm") <= validator(files[0])
