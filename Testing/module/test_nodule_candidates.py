"""Searching from the panel and the console, and going through the candidates. The search gives fixed places."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import ctassist
from ctassist import InputError
from ctassist import nodule as nodule_job
from ctassist.cli import main
from ctassist.nodule.detection import SearchCaution
from host import application
from host.application import wait_until
from support.batches import InProcess
from support.candidates import NOTHING, PLACES, SECOND, propose, states, two_nodules
from support.desktop import fits_small_screen, press_key
from support.dicom import write_series
from support.docs import run_python
from support.nodule_panel import click
from support.scans import CENTRE, stored_as
from support.scene import load_dicom, load_volume, rigid_transform, save_and_reopen, to_world
from support.tables import read_csv


@pytest.fixture(autouse=True)
def searches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return propose(monkeypatch)


def find(panel):
    panel.candidates.find_button.click()
    wait_until(lambda: not panel.logic.pendingJobs)


def press(widget, *keys):
    for key in keys:
        press_key(widget, key)
        wait_until(lambda: not widget.logic.pendingJobs)


def decisions(panel):
    table = panel.candidates.table
    return [table.item(row, 4).text() for row in range(table.rowCount)]


def view_centre(view):
    return slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]


def ring_radii_mm(view):
    red, _, blue = np.moveaxis(view.render().astype(int), 2, 0)
    pixels = np.argwhere(blue - red > 100) - view.size / 2
    return np.linalg.norm(pixels, axis=1) * view.node.GetFieldOfView()[0] / view.size


def test_going_through_the_candidates_by_key(widget, panel, logic, view, volume, monkeypatch):
    from CTAssistLib.volumes import index_at

    propose(monkeypatch, [*PLACES, (np.add(NOTHING, (0, -30, 0)), 0.55, 4)], [SearchCaution.PARTIAL_CHEST])
    view.look_at(NOTHING, 300)
    find(panel)
    assert decisions(panel) == ["Unreviewed"] * 4 and not logic.nodules(volume)
    slice_index = index_at(volume, view_centre(view))[0]
    assert slice_index == pytest.approx(round(slice_index), abs=1e-3)
    assert view_centre(view) == pytest.approx(CENTRE, abs=1.3) and view.node.GetFieldOfView()[0] == pytest.approx(80)
    radii_mm = ring_radii_mm(view)
    assert len(radii_mm) > 300 and radii_mm.min() > 9
    press(widget, "H")
    assert not len(ring_radii_mm(view))
    press(widget, "C")
    assert view_centre(view) == pytest.approx(SECOND, abs=1.3) and len(ring_radii_mm(view))

    press(widget, "A", "D")
    assert decisions(panel) == ["Unreviewed", "Accepted: Nodule 1", "Unreviewed", "Unreviewed"]
    assert not panel.sign_off.sign_button.enabled
    press(widget, "C", "D")
    assert decisions(panel)[2] == "Rejected" and panel.candidates.selected.number == 4
    assert fits_small_screen(widget)
    press(widget, "Ctrl+Z", "Ctrl+Z")
    assert decisions(panel) == ["Unreviewed"] * 4 and not logic.nodules(volume)
    assert view_centre(view) == pytest.approx(SECOND, abs=1.3)

    press(widget, "A", "C", "D", "D")
    click(panel, view, CENTRE)
    assert decisions(panel) == ["Already listed: Nodule 3", "Accepted: Nodule 2", "Rejected", "Rejected"]
    assert panel.sign_off.sign_button.enabled and panel.candidates.widget.text == "Candidates: 0 to review"
    assert panel.candidates.widget.collapsed and panel.describe.widget.visible
    panel.describe.widget.collapsed = False
    assert fits_small_screen(widget)
    panel.correct.delete_button.click()
    assert decisions(panel)[0] == "Unreviewed"


def test_the_keys_act_only_on_the_candidate_in_view(widget, panel, logic, view, volume):
    find(panel)
    press(widget, "A", "C")
    panel.table.chosen.emit()
    press(widget, "D", "A")
    assert decisions(panel) == ["Accepted: Nodule 1", "Unreviewed", "Unreviewed"]
    assert "Candidate" not in [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLModelNode")]

    logic.describe(panel.table.selected, comment="Keep me")
    press(widget, "Ctrl+Z")
    panel.candidates.table.selectRow(0)
    panel.candidates.reopen_button.click()
    assert not logic.nodules(volume)
    press(widget, "Ctrl+Z")
    assert (decisions(panel)[0], panel.table.selected.entry.annotations.comment) == ("Accepted: Nodule 1", "Keep me")


def test_a_search_shows_progress_can_be_cancelled_and_may_find_nothing(widget, panel, logic, volume, monkeypatch):
    propose(monkeypatch, (), pause_s=0.2)
    panel.candidates.find_button.click()
    wait_until(lambda: panel.progress.value == 1)
    assert panel.progress.visible
    panel.cancel_button.click()
    assert (panel.status.text, logic.study(volume).candidates, panel.progress.visible) == ("Cancelled.", None, False)
    propose(monkeypatch, ())
    logic.markReviewed(volume, "Ann")
    application.answers.append(False)
    find(panel)
    assert logic.study(volume).signature
    application.answers.append(True)
    find(panel)
    assert "can miss a nodule" in panel.candidates.limits.text and panel.candidates.limits.visible


def test_a_follow_up_searches_both_and_goes_through_both(widget, panel, logic, view, volume, tmp_path, searches):
    prior = load_volume(two_nodules(seed=1), tmp_path / "Prior.nrrd")
    panel.ct_selector.setCurrentNode(volume)
    panel.follow_up.prior_selector.setCurrentNode(prior)
    find(panel)
    assert panel.candidates.other_button.text == "Go to the prior: 3 to review"
    press(widget, "A", "C", "D", "D", "C")
    assert panel.ct_selector.currentNode() is prior is view.logic.GetBackgroundLayer().GetVolumeNode()
    assert panel.candidates.widget.text == "Prior's candidates: 3 to review"
    press(widget, "D", "A")
    assert fits_small_screen(widget)
    press(widget, "C", "D", "C")
    assert (panel.ct_selector.currentNode(), panel.follow_up.prior_selector.currentNode()) == (volume, prior)
    assert list(states(logic.study(volume)).values()) == ["accepted", "rejected", "rejected"]
    assert list(states(logic.study(prior)).values()) == ["rejected", "accepted", "rejected"]
    assert not logic.segmentationNode(prior).GetDisplayVisibility()

    logic.markReviewed(prior, "Ann")
    find(panel)
    assert len(searches) == 3 and "signed off" in panel.status.text and logic.study(prior).signature


def test_decisions_are_saved_with_the_scene_and_follow_the_ct(panel, logic, tmp_path):
    volume = load_volume(stored_as(two_nodules().to_sitk(), (0, 1, 2), (False, False, True)), tmp_path / "CT.nrrd")
    find(panel)
    logic.acceptCandidate(volume, 1)
    logic.rejectCandidate(volume, 3)
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    moved_mm = to_world(volume, SECOND)
    save_and_reopen(tmp_path / "scene.mrb")
    (volume,) = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert states(logic.study(volume)) == {1: "accepted", 2: "unreviewed", 3: "rejected"}
    assert logic.candidates(volume)[1].centre_mm == pytest.approx(moved_mm, abs=0.01)
    assert logic.acceptCandidate(volume, 2).measurements.centre_mm == pytest.approx(moved_mm, abs=0.5)


def test_slicer_and_the_command_line_give_equal_results(logic, tmp_path):
    def rows(path):
        return [{name: value for name, value in row.items() if name != "tracking_uid"} for row in read_csv(path)]

    write_series(tmp_path / "ct", two_nodules())
    assert main(["nodule", "ct", "--find", "-o", "out"]) == 0
    assert main(["report", "ct", "out", "--accept=1", "--reject=2"]) == 0
    names = run_python("docs/researcher/nodules.md", "Searching in Slicer", volumeNode=load_dicom(tmp_path / "ct"))
    logic.exportCsv(names["volumeNode"], "slicer.csv")
    assert rows(tmp_path / "slicer.csv") == rows(tmp_path / "out/nodules.csv")
    assert [row["name"] for row in rows(tmp_path / "slicer.csv")] == ["Nodule 1", "Candidate 3"]
    with pytest.raises(InputError, match="Still unreviewed: 3"):
        logic.markReviewed(names["volumeNode"], "Ann")


def test_a_folder_opens_on_reversed_slices_and_takes_the_decisions_back(logic, tmp_path):
    image = stored_as(two_nodules().to_sitk(), (0, 1, 2), (False, False, True))
    sitk.WriteImage(image, "ct.nrrd")
    assert main(["nodule", "ct.nrrd", "--find", "-o", "out"]) == 0
    volume = logic.openResults("out", load_volume(image, tmp_path / "ct.nrrd"))
    assert logic.candidates(volume)[2].centre_mm == pytest.approx(NOTHING)
    logic.acceptCandidate(volume, 1)
    for number in (2, 3):
        logic.rejectCandidate(volume, number)
    logic.markReviewed(volume, "Ann")
    logic.saveResults(volume)
    assessment = nodule_job.read_results(tmp_path / "out", ctassist.read_scan("ct.nrrd")).assessment()
    assert assessment.signature and assessment.candidates.candidate(3).centre_mm == pytest.approx(NOTHING)


def test_the_worklist_opens_a_case_on_its_candidates(widget, panel, tmp_path, monkeypatch):
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    (tmp_path / "cohort").mkdir()
    sitk.WriteImage(two_nodules().to_sitk(), "cohort/a.nrrd")
    panel.worklist.open_batch(ctassist.run_batch("nodule", "cohort", "out", find=True).folder)
    assert panel.worklist.table.item(0, 4).text() == "Candidates to review: 3"
    press(widget, "C", "A", "C", "D")
    panel.worklist.save()
    assert [row["name"] for row in read_csv(tmp_path / "out/results.csv")] == ["Nodule 1", "Candidate 3"]
    assert panel.worklist.table.item(0, 2).text() == "Edited"
    panel.worklist.worklist = None
