"""From the first click to a signed-off report, through the panel, on the real chest and a prior made from it."""

import os
import shutil

import numpy as np
import pydicom
import pytest
import slicer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist.datasets import samples
from ctassist.evaluation.nodule.follow_up import Deformation
from host.application import wait_until
from host.pythonqt import unwrap
from support.dicom import write_series
from support.docs import run_python
from support.scans import CENTRE, lung, solid
from support.scene import lines, load_dicom, load_volume, mask_of, save_and_reopen, screenshot
from support.tables import read_csv


def press_and_click(panel, button, view, point):
    button.click()
    view.look_at(np.add(point, (9, -6, 0)), 100)
    view.click(point)
    wait_until(lambda: not button.checked and not panel.logic.pendingJobs)


def choose(choice, value):
    unwrap(choice.widget).activated.emit(choice.values.index(value))


def test_the_whole_path(widget, panel, view, yellow_view, chest_series, tmp_path, monkeypatch, validator, dcmqi):
    scan, logic = ctassist.read_scan(chest_series), panel.logic
    volume = load_dicom(chest_series)
    layout = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    folds = [panel.describe.fold, panel.follow_up.fold, panel.sign_off.fold]
    assert not any(fold.heading.visible for fold in folds) and not panel.table.widget.visible

    press_and_click(panel, panel.add_button, view, samples.CHEST_CLICK_MM)
    first = panel.table.selected
    edge = first.measurements.long_axis.start_mm + 0.08 * np.subtract(
        first.measurements.long_axis.end_mm, first.measurements.long_axis.start_mm
    )
    press_and_click(panel, panel.correct.exclude_button, view, edge)
    assert not mask_of(first)[tuple(np.rint(scan.grid.to_index(edge)).astype(int))]
    press_and_click(panel, panel.correct.include_button, view, edge)
    panel.correct.undo_button.click()
    panel.correct.undo_button.click()
    assert not panel.table.selected.edited
    panel.correct.slider.value = 1

    axis = panel.table.selected.measurements.long_axis
    outwards = np.subtract(axis.end_mm, axis.start_mm) / axis.length_mm
    view.look_at(axis.middle_mm, 100)
    view.drag(axis.end_mm, axis.end_mm + 2 * outwards)
    moved_mm = lines()["Nodule 1 long axis"].GetLineLengthWorld() - axis.length_mm
    assert moved_mm == pytest.approx(2, abs=0.3)

    for fold in folds:
        fold.heading.click()
    assert panel.describe.band.text == "" and "suggested: Solid" in panel.describe.type.widget.currentText
    choose(panel.describe.setting, "incidental")
    assert "until the nodule's type is confirmed" in panel.describe.band.text
    choose(panel.describe.type, "solid")
    choose(panel.describe.lobe, "LLL")
    QTest.keyClicks(unwrap(panel.describe.comment), "Spiculated, in <contact> with pleura")
    assert "Fleischner 2017: solid, over 8 mm" in panel.describe.band.text
    header = pydicom.dcmread(scan.dicom.files[round(scan.grid.to_index(axis.middle_mm)[0])])
    assert f"Series {header.SeriesNumber}, image {header.InstanceNumber}." in panel.details.text

    prior = load_dicom(
        write_series(tmp_path / "prior", Deformation(2.0).prior(scan), PatientID="X", StudyDate=header.StudyDate)
    )
    prior.SetName("Simulated prior")
    follow_up = panel.follow_up
    follow_up.prior_selector.setCurrentNode(prior)
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: False)
    follow_up.compare_button.click()
    assert "different patient IDs" in panel.status.text and not logic.pendingJobs
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: True)
    follow_up.compare_button.click()
    assert "Give the interval" in panel.status.text and follow_up.interval.visible
    follow_up.interval.value = 200
    follow_up.compare_button.click()
    wait_until(lambda: not logic.pendingJobs)
    assert follow_up.text.text == "Proposed, not confirmed: matched."
    assert [v.logic.GetSliceCompositeNode().GetBackgroundVolumeID() for v in (view, yellow_view)] == [
        volume.GetID(),
        prior.GetID(),
    ]
    assert layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView

    panel.sign_off.name.text = "Example Reviewer"
    panel.sign_off.review_button.click()
    assert "every proposed counterpart" in panel.status.text
    follow_up.confirm_button.click()
    study = logic.study(volume)
    assert study.change(study.entries[0]).doubling_days == pytest.approx(200, rel=0.2)
    assert "Slices over 2 mm" in follow_up.text.text
    panel.sign_off.review_button.click()
    screenshot(widget, view, "nodule-follow-up", yellow_view)
    panel.jump_button.click()
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView

    def shown():
        return panel.sign_off.state.text, follow_up.text.text, panel.describe.band.text, panel.describe.comment.text

    before, mask, old_uid = shown(), mask_of(first), logic.study(prior).entries[0].notes.tracking_uid
    assert before[0].startswith("Reviewed by Example Reviewer")
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.table.nodules and panel.table.nodules[0].volumeNode.GetScene(), 20)
    panel.table.widget.selectRow(0)
    assert shown() == before

    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _parent, _title, name, _filter: (str(tmp_path / name), "")
    )
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))

    for button in (panel.sign_off.csv_button, panel.sign_off.report_button, panel.sign_off.dicom_button):
        button.click()
    (row,), (folder,) = read_csv(tmp_path / "nodules.csv"), tmp_path.glob("nodules-*")
    (group,) = dcmqi.groups(folder / "sr.dcm")
    assert (row["status"], row["tracking_uid"], group["TrackingUniqueIdentifier"]) == ("reviewed", old_uid, old_uid)
    assert (
        float(group["measurementItems"][1]["value"])
        == float(row["long_axis_mm"])
        == round(axis.length_mm + moved_mm, 1)
    )
    assert np.array_equal(dcmqi.masks(folder / "seg.dcm", scan.to_sitk())[0], mask)
    assert validator(folder / "seg.dcm") == validator(folder / "sr.dcm") == set()
    assert pydicom.dcmread(folder / "sr.dcm").VerificationFlag == "VERIFIED"
    assert "in &lt;contact&gt; with" in (tmp_path / "report.html").read_text(encoding="utf-8")
    if os.environ.get("CTASSIST_SCREENSHOTS"):
        shutil.copy(tmp_path / "report.html", os.environ["CTASSIST_SCREENSHOTS"])

    # An edit to the prior changes the growth that was signed.
    logic.setLooseness(logic.nodules(slicer.util.getNode("Simulated prior"))[0], 0.2)
    assert panel.sign_off.state.text.startswith("DRAFT")
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Simulated prior"))
    study = logic.study(panel.ct_selector.currentNode())
    assert study.change(study.entries[0]).doubling_days > 200
    for fold in folds:
        fold.heading.click()


def test_the_manuals_console_examples(module, chest_series, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prior = load_volume(Deformation(1.5).prior(ctassist.read_scan(chest_series)), tmp_path / "prior.nrrd")
    names = run_python("docs/nodules.md", "From Slicer's console", volumeNode=load_dicom(chest_series), priorNode=prior)
    assert names["study"].review and read_csv(tmp_path / "nodules.csv")[0]["comparison"] == "matched"


def test_other_weights_are_checked_remembered_and_recorded(panel, logic, tmp_path, monkeypatch):
    from ctassist.inference.weights import SHIPPED
    from CTAssistLib.weights_box import WeightsBox

    volume, own = (
        load_volume(lung().scan(solid(8)), tmp_path / "ct.nrrd"),
        shutil.copy(SHIPPED / "nodule.safetensors", tmp_path / "own"),
    )
    for path in (SHIPPED / "upscale-x2.safetensors", own):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, path=path: (str(path), ""))
        panel.weights_box.choose_button.click()
        wait_until(lambda: not logic.pendingJobs)
    assert "it is for 'upscale-x2'" in panel.status.text and "Not the shipped" in panel.weights_box.label.text
    assert logic.segmentNodule(volume, CENTRE).weights.startswith("own ")
    logic.weights = None
    WeightsBox(logic, print)
    assert logic.weights == own
    panel.weights_box.reset_button.click()
    assert logic.weights is None


def test_the_sample_has_a_nodule_to_click(panel, logic, view):
    panel.sample_button.click()
    centre = slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]
    assert logic.segmentNodule(panel.ct_selector.currentNode(), centre).measurements.side == "left"
