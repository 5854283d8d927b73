"""Contours keep their place and volume on whichever slices they were drawn, and a whole set is told from a cut one."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from ctassist import InputError, read_scan
from ctassist.batch.jobs.scores import nodule_references, nodule_truth
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.identity import item
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.codes import Terminology
from ctassist.scan.grid import PATIENT_AXES, ras_to_lps
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import ct_images, write_series

GRID = Grid((21, 41, 41), np.array([20.0, 20.0, -25.0]), PATIENT_AXES * [[2.5], [1], [1]])
RADIUS_MM = 14.0
OTHER_SLICES = [(0.625, 0), (1.0, 0.3), (1.25, 0), (2.0, 0), (2.5, 1.25), (2.5, 0.6), (3.0, 0), (5.0, 0), (5.0, 1.25)]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return read_scan(write_series(tmp_path_factory.mktemp("ct"), Scan(np.full(GRID.shape, -800, np.int16), GRID)))


def ring(radius_mm, height_mm):
    angles = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    points = ras_to_lps(np.c_[radius_mm * np.cos(angles), radius_mm * np.sin(angles), np.full(50, height_mm)])
    return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points.round(3).ravel().tolist())


def write_set(path, rings, syntax=uid.ExplicitVRLittleEndian, undefined_lengths=False, **changes):
    """None leaves an attribute out. It has no list of frames."""
    attributes = {
        "SOPClassUID": uid.RTStructureSetStorage,
        "SOPInstanceUID": "1.2.9",
        "Modality": "RTSTRUCT",
        "StructureSetROISequence": [item(ROINumber=1, ROIName="Ball", ReferencedFrameOfReferenceUID="1.2.3.5")],
        "ROIContourSequence": [item(ReferencedROINumber=1, ContourSequence=rings)],
        "RTROIObservationsSequence": [item(ObservationNumber=1, ReferencedROINumber=1)],
    } | changes
    data = item(**{keyword: value for keyword, value in attributes.items() if value is not None})
    for element in data.iterall():
        element.is_undefined_length = undefined_lengths and element.VR == "SQ"
    data.file_meta = pydicom.dataset.FileMetaDataset(item(TransferSyntaxUID=syntax))
    data.save_as(path, enforce_file_format=True)
    return path


def read_mask(path, scan):
    (drawn,) = ContourFile.open(path).read(scan, bool)
    return drawn.mask


def distances_mm(grid):
    return np.linalg.norm(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), axis=-1)


def assert_is(mask, truth):
    found = mask.to_array(GRID.shape)
    assert found.sum() == pytest.approx(truth.sum(), rel=0.06)
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.88
    assert GRID.to_ras(mask.indices.mean(0)) == pytest.approx([0, 0, 0], abs=0.5)


@pytest.mark.parametrize("hole_mm", [0, 7])
@pytest.mark.parametrize(("step_mm", "shift_mm"), OTHER_SLICES)
def test_contours_of_other_slices_are_the_same_ball(scan, tmp_path, step_mm, shift_mm, hole_mm):
    heights = np.arange(-40, 40) * step_mm + shift_mm
    rings = [ring(np.sqrt(r**2 - z**2), z) for z in heights for r in (RADIUS_MM, hole_mm) if abs(z) < r]
    truth = (distances_mm(GRID) <= RADIUS_MM) & (distances_mm(GRID) >= hole_mm)
    assert_is(read_mask(write_set(tmp_path / "set.dcm", rings), scan), truth)


@pytest.mark.parametrize("states_step", [True, False])
@pytest.mark.parametrize(("step_mm", "shift_mm"), OTHER_SLICES[::2])
def test_a_segmentation_of_other_slices_is_the_same_ball(scan, tmp_path, step_mm, shift_mm, states_step):
    import highdicom

    count = round(15 / step_mm)
    steps_mm = PATIENT_AXES * [[step_mm], [0.8], [0.8]]
    grid = Grid((2 * count + 1, 44, 44), np.array([17.2, 17.2, shift_mm - count * step_mm]), steps_mm)
    blank = dict.fromkeys(("PatientID", "PatientBirthDate", "PatientSex", "StudyID", "AccessionNumber"), "")
    source = ct_images(Scan(np.zeros(grid.shape), grid), StudyDate="20200101", StudyTime="120000", **blank)
    code = pydicom.sr.codedict.codes.SCT.Lung
    data = highdicom.seg.Segmentation(
        source,
        distances_mm(grid) <= RADIUS_MM,
        "BINARY",
        [highdicom.seg.SegmentDescription(1, "Ball", code, code, "MANUAL")],
        *(uid.generate_uid(), 9, uid.generate_uid(), 1, "Test", "Test", "1", "1"),
    )
    data.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices = states_step * step_mm
    data.save_as(tmp_path / "seg.dcm")
    assert_is(read_mask(tmp_path / "seg.dcm", scan), distances_mm(GRID) <= RADIUS_MM)


def test_slices_that_were_left_empty_stay_empty(scan, tmp_path):
    apart = write_set(tmp_path / "apart.dcm", [ring(5, z) for z in (-20, -17.5, -15, 0, 10, 12.5)])
    assert np.unique(read_mask(apart, scan).indices[:, 0]).tolist() == [2, 3, 4, 10, 14, 15]
    series = item(SeriesInstanceUID=pydicom.dcmread(scan.dicom.files[0]).SeriesInstanceUID)
    frame = item(FrameOfReferenceUID="1.2.3.5", RTReferencedStudySequence=[item(RTReferencedSeriesSequence=[series])])
    rings = [ring(5, z) for z in (-5, 0, 5)]
    own = write_set(tmp_path / "own.dcm", rings, ReferencedFrameOfReferenceSequence=[frame])
    assert np.unique(read_mask(own, scan).indices[:, 0]).tolist() == [8, 10, 12]


def extended(path, scan):
    segment = Segment("New", (1, 0, 0), Terminology(), Mask.of(np.ones((2, 3, 3))), Algorithm.AUTOMATIC)
    write_structure_set(path.with_name("new.dcm"), scan, [segment], "Test", path)
    return path.with_name("new.dcm")


ROIS = [item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID="1.2.3.5") for n, name in ((1, "Ball"), (7, ""))]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"ReferencedFrameOfReferenceSequence": []},
        {"ReferencedFrameOfReferenceSequence": [item(FrameOfReferenceUID="1.9")]},
        {"StructureSetROISequence": [item(ROINumber=1, ROIName="Ball")], "FrameOfReferenceUID": "1.2.3.5"},
        {"StructureSetROISequence": ROIS},
        {"RTROIObservationsSequence": []},
        {"RTROIObservationsSequence": None, "ApprovalStatus": "UNAPPROVED"},
    ],
)
def test_a_set_without_its_optional_parts_is_read_and_extended(scan, tmp_path, changes):
    path = write_set(tmp_path / "set.dcm", [ring(5, 0)], **changes)
    new = extended(path, scan)
    ball, added = ContourFile.open(new).read(scan, bool)
    assert ball.mask.count == read_mask(path, scan).count > 60 and added.mask.count == 18
    assert "1.2.3.5" in [frame.FrameOfReferenceUID for frame in pydicom.dcmread(new).ReferencedFrameOfReferenceSequence]


def test_a_set_whose_structures_lie_in_another_frame_is_refused(scan, tmp_path):
    rois = [item(ROINumber=1, ROIName="Ball", ReferencedFrameOfReferenceUID="1.9")]
    for use in (read_mask, extended):
        with pytest.raises(InputError, match="another CT"):
            use(write_set(tmp_path / "set.dcm", [ring(5, 0)], StructureSetROISequence=rois), scan)


@pytest.mark.parametrize("undefined_lengths", [False, True])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_set_that_is_cut_anywhere_is_refused(scan, tmp_path, syntax, undefined_lengths):
    path = write_set(tmp_path / "set.dcm", [ring(5, 0), ring(5, 2.5)], syntax, undefined_lengths)
    whole = path.read_bytes()
    for length in (*range(0, len(whole), 97), *range(len(whole) - 90, len(whole))):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="not a complete"):
            extended(path, scan)


@pytest.mark.parametrize(
    ("outer", "inner", "is_scored"),
    [
        ("Lung", "Nodule", True),
        ("Segment_1", "nodule 2", True),
        ("left upper lobe", "Segment_2", True),
        ("PTV", "GTV", True),
        ("Nodule+5mm", "RUL tumour", True),
        ("Nodule_dilated", "Nodule", True),
        ("reader 1 nodule", "reader 2 nodule", False),
        ("Segment_1", "Segment_2", False),
        ("Lung", "Vessel", False),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_click_is_scored_against_the_nodule_and_not_what_surrounds_it(scan, tmp_path, outer, inner, is_scored, order):
    masks = {name: Mask.of(distances_mm(GRID) <= radius_mm) for name, radius_mm in ((outer, 18), (inner, 6))[::order]}
    segments = [Segment(name, (1, 0, 0), Terminology(), mask, Algorithm.MANUAL) for name, mask in masks.items()]
    write_seg_nrrd(tmp_path / "reference.seg.nrrd", GRID, dict(enumerate(segments, start=1)))
    truth, reason = nodule_truth(nodule_references(tmp_path / "reference.seg.nrrd", scan), (0, 0, 0), scan)
    assert (truth and truth.count, bool(reason)) == ((masks[inner].count, False) if is_scored else (None, True))


@pytest.mark.parametrize(
    ("name", "is_scored"), [("GTV-1", True), ("RUL tumour", True), ("PTV", False), ("ROI_1", False)]
)
def test_a_structure_set_may_name_its_nodule_as_a_segmentation_does(scan, tmp_path, name, is_scored):
    rois = [item(ROINumber=1, ROIName=name, ReferencedFrameOfReferenceUID="1.2.3.5")]
    path = write_set(tmp_path / "set.dcm", [ring(5, 0)], StructureSetROISequence=rois)
    truth, reason = nodule_truth(nodule_references(path, scan), (0, 0, 0), scan)
    assert (bool(truth and truth.count > 60), not reason) == (is_scored, is_scored)
