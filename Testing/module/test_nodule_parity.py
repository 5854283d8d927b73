"""Slicer and the command line give equal results, and each opens what the other saved."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist import InputError
from ctassist import nodule as nodule_job
from ctassist.cli import main
from ctassist.io.label_maps import read_segments
from host import application
from support.batches import InProcess
from support.dicom import write_series
from support.scans import CENTRE, lung, offset, solid, stored_as
from support.scene import load_dicom, load_volume, mask_of, set_mask
from support.stored import STORED, unpack
from support.tables import read_csv

NEIGHBOUR, FAR = offset(9.5, 0, 0), offset(-16, 8, 0)


def text(point):
    return ",".join(map(str, point))


def rows(path):
    """Tracking UIDs are random."""
    return [{name: value for name, value in row.items() if name != "tracking_uid"} for row in read_csv(path)]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def scan():
    return lung(56).scan(solid(10), solid(7, 9.5, 0, 0), solid(6, -16, 8, 0))


def test_adding_neighbours_comparing_and_exporting(logic, scan, tmp_path):
    """The prior is signed off and lacks a nodule that it seems to have, which is then measured in retrospect."""
    write_series(tmp_path / "now", scan, StudyDate="20260720")
    write_series(
        tmp_path / "then",
        lung(56).scan(solid(9), solid(7, 9.5, 0, 0), solid(6, -16, 8, 0), seed=1),
        StudyDate="20260101",
    )
    ends = offset(-19, 8, 0), offset(-13, 8, 0)
    asked = ["--click", text(CENTRE), "--looseness=0.5", "--click", text(NEIGHBOUR), "--looseness=1"]
    for command in (
        ["nodule", "then", "--click", text(CENTRE), "-o", "old"],
        ["report", "then", "old", "--reviewed-by=Ann"],
        ["nodule", "now", *asked, f"--diameter={text(ends[0])} {text(ends[1])}", "-o", "new"],
        ["report", "now", "new", "--prior=then", "--prior-results=old", "--nodule=1", "--type=solid"],
        ["report", "now", "new", "--nodule=1", "--spiculated", "--category=4X", "--age=60", "--significant=Aneurysm"],
        ["report", "now", "new", "--confirm", "--setting=screening", "--exam-category=0", "--reviewed-by=Ann"],
    ):
        assert main(command) == 0

    volume, prior = load_dicom(tmp_path / "now"), load_dicom(tmp_path / "then")
    logic.segmentNodule(prior, CENTRE)
    logic.markReviewed(prior, "Ann")
    first = logic.describe(
        logic.setLooseness(logic.segmentNodule(volume, CENTRE), 0.5), type="solid", spiculated=True, category="4X"
    )
    logic.describeExam(volume, age_years=60, significant_finding="Aneurysm", category="0")
    logic.setLooseness(logic.segmentNodule(volume, NEIGHBOUR), 1)
    logic.segmentNodule(volume, diameter=ends)
    for match in logic.compare(volume, prior).follow_up.links:
        logic.confirm(volume, match)
    logic.setSetting(volume, "screening")
    assessment = logic.markReviewed(volume, "Ann")
    logic.exportCsv(volume, "slicer.csv")

    assert [match.in_retrospect for match in assessment.follow_up.links if match.before][::2] == [False, True]
    assert rows(tmp_path / "slicer.csv") == rows(tmp_path / "new/nodules.csv")
    stored = nodule_job.read_results(tmp_path / "new", ctassist.read_scan("now")).assessment()
    assert (stored.inputs, stored.entries[0].annotations.inputs) == (
        assessment.inputs,
        assessment.entries[0].annotations.inputs,
    )
    assert stored.conclusions == assessment.conclusions and assessment.inputs.age_years == 60
    written = read_segments(tmp_path / "new/nodules.seg.nrrd", scan.grid)
    for nodule, segment in zip(logic.nodules(volume), written, strict=True):
        assert np.array_equal(np.argwhere(mask_of(nodule)), segment.mask.indices)

    with pytest.raises(InputError, match="another nodule"):
        logic.include(first, NEIGHBOUR)
    assert (
        main(
            [
                "nodule",
                "now",
                "--click",
                text(NEIGHBOUR),
                "--click",
                text(CENTRE),
                "--include",
                text(NEIGHBOUR),
                "-o",
                "x",
            ]
        )
        == 1
    )


@pytest.mark.parametrize("is_loaded", [False, True], ids=["not loaded", "loaded with reversed slices"])
def test_a_folder_is_opened_corrected_signed_and_saved_back(panel, logic, scan, tmp_path, monkeypatch, is_loaded):
    image = stored_as(scan.to_sitk(), (0, 1, 2), (False, False, True))
    sitk.WriteImage(image, "ct.nrrd")
    point = offset(0.1, 3, 2.4)
    assert main(["nodule", "ct.nrrd", "--click", text(CENTRE), "--exclude", text(point), "-o", "out"]) == 0
    if is_loaded:
        volume = logic.openResults("out", load_volume(image, tmp_path / "ct.nrrd"))
        assert not np.array_equal(slicer.util.arrayFromVolume(volume), sitk.GetArrayFromImage(image))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    panel.open_button.click()
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1

    panel.correct.slider.value = 6
    panel.sign_off.name.text = "Ann"
    logic._wait_until(lambda: not logic.pendingJobs)
    panel.sign_off.sign_button.click()
    panel.sign_off.save_button.click()
    assert panel.status.text.startswith("Saved")

    assert main(["report", "ct.nrrd", "out"]) == 0
    assert read_csv(tmp_path / "out/nodules.csv")[0]["status"] == "reviewed"
    expected = ctassist.segment_nodule("ct.nrrd", CENTRE, exclude=[point], looseness=0.3)
    (saved,) = read_segments(tmp_path / "out/nodules.seg.nrrd", expected.scan.grid)
    assert np.array_equal(saved.mask.indices, expected.mask.indices)
    assert main(["report", "ct.nrrd", "out", "--reviewed-by=Bo"]) == 0
    panel.sign_off.save_button.click()
    assert "was changed since" in panel.status.text


def test_a_signed_folder_of_an_earlier_release_opens_signed(logic, tmp_path):
    unpack("signed-results-0.2.0.zip", tmp_path)
    with pytest.raises(InputError, match="where their CT is"):
        logic.openResults("results")
    volume = logic.openResults("results", "ct")
    assessment = logic.study(volume)
    assert (assessment.signature.name, round(assessment.change(assessment.entries[0]).doubling_days)) == (
        "Ann Müller",
        138,
    )
    with pytest.raises(InputError, match="exists"):
        logic.saveResults(volume, unpack("results-0.1.0.zip", tmp_path / "other") / "results")


def test_reading_changes_nothing_in_the_scene(logic):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / "nodule-scene-0.2.0.mrb"), False)
    volume = slicer.util.getNode("CT")
    nodule = logic.nodules(slicer.util.getNode("Prior"))[0]
    set_mask(nodule, mask_of(nodule) | np.roll(mask_of(nodule), 1, 2))

    def state():
        nodes = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
        return [
            (node.GetID(), node.GetMTime(), list(map(node.GetAttribute, node.GetAttributeNames()))) for node in nodes
        ]

    before = state()
    assert logic.study(volume).grounds_changed
    logic.nodules(volume)
    logic.exportCsv(volume, "nodules.csv")
    logic.exportReport(volume, "report.html")
    assert state() == before


def test_a_batch_is_reviewed_case_by_case(panel, logic, scan, tmp_path, monkeypatch):
    sitk.WriteImage(scan.to_sitk(), "ct.nrrd")
    (tmp_path / "clicks.csv").write_text(
        f"id,path,R,A,S\nA,ct.nrrd,{text(CENTRE)}\nB,ct.nrrd,{text(offset(15, -18, 0))}\n"
    )
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    ctassist.run_batch("nodule", "clicks.csv", "batch")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "batch"))
    panel.open_button.click()
    panel.sign_off.name.text = "Ann"
    assert (panel.worklist.case_id, len(panel.table.nodules)) == ("A", 1)
    panel.sign_off.sign_button.click()
    panel.worklist.next_button.click()

    # Its click was refused.
    application.answers.append(True)
    panel.worklist.open_case("B")
    assert not panel.table.nodules
    logic.segmentNodule(panel.ct_selector.currentNode(), FAR)
    panel.sign_off.sign_button.click()
    panel.worklist.save_button.click()
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    assert "2 of 2 cases are signed off." in panel.worklist.summary.text
    assert read_csv(tmp_path / "batch/results.csv")[0]["status"] == "reviewed"
    panel.worklist.worklist = None


def test_a_folder_opens_again_after_its_segmentation_was_deleted(logic, tmp_path):
    unpack("signed-results-0.2.0.zip", tmp_path)
    volume = logic.openResults("results", "ct")
    slicer.mrmlScene.RemoveNode(logic.segmentationNode(volume))
    assert logic.study(logic.openResults("results")).signature.name == "Ann Müller"


def test_opening_a_folder_does_not_replace_a_sign_off(logic, tmp_path):
    unpack("signed-results-0.2.0.zip", tmp_path)
    volume = load_dicom(tmp_path / "ct")
    logic.markReviewed(volume, "Bo")
    with pytest.raises(InputError, match="has results already"):
        logic.openResults("results", volume)
