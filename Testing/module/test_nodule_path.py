"""From the first click to a signed-off report, through the panel, on the real chest and a prior made from it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QApplication, QFileDialog

import ctassist
from ctassist.datasets import samples
from ctassist.evaluation.nodule.follow_up import Deformation
from ctassist.metrics import dice
from host import application
from host.application import wait_until
from support.desktop import press_key, screenshot, type_into
from support.dicom import write_series
from support.docs import run_python
from support.nodule_panel import cells, choose, click
from support.scans import CENTRE, array_on, lung, solid
from support.scene import lines, load_dicom, load_volume, mask_of, save_and_reopen
from support.tables import read_csv


def test_the_whole_path(widget, panel, view, yellow_view, chest_series, data, tmp_path, monkeypatch, validator, dcmqi):
    scan, logic = ctassist.read_scan(chest_series), panel.logic
    volume = load_dicom(chest_series)
    layout = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    assert not panel.describe.widget.visible and not panel.table.widget.visible

    click(panel, view, samples.CHEST_CLICK_MM)
    wait_until(lines, 10)
    first = panel.table.selected
    assert dice(mask_of(first), array_on(sitk.ReadImage(data / samples.CHEST_MASK), scan.to_sitk())) >= 0.85
    screenshot(widget, view, "nodule")
    edge = first.measurements.long_axis.start_mm + 0.08 * np.subtract(
        first.measurements.long_axis.end_mm, first.measurements.long_axis.start_mm
    )
    click(panel, view, edge, panel.correct.exclude_button)
    assert not mask_of(first)[tuple(np.rint(scan.grid.to_index(edge)).astype(int))]
    click(panel, view, edge, panel.correct.include_button)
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

    panel.describe.widget.collapsed = False
    assert not panel.describe.proposal.visible and panel.describe.type.widget.currentText == "Solid? Confirm"
    choose(panel.advice.setting, "incidental")
    assert "type" in panel.describe.proposal.text and "Fleischner" not in panel.describe.proposal.text
    choose(panel.describe.type, "solid")
    assert panel.describe.lobe.values == [None, "LUL", "LLL"]
    choose(panel.describe.lobe, "LLL")
    panel.describe.spiculated.click()
    type_into(panel.describe.comment, "In <contact> with pleura")
    assert "Fleischner 2017" in panel.describe.proposal.text
    header = pydicom.dcmread(scan.dicom.files[round(scan.grid.to_index(axis.middle_mm)[0])])
    assert f"Series {header.SeriesNumber}, image {header.InstanceNumber}." in panel.table.details.text

    prior = load_dicom(
        write_series(tmp_path / "prior", Deformation(2.0).prior(scan), PatientID="X", StudyDate=header.StudyDate)
    )
    prior.SetName("Simulated prior")
    follow_up = panel.follow_up
    follow_up.widget.collapsed = False
    assert panel.describe.widget.collapsed
    follow_up.prior_selector.setCurrentNode(prior)
    application.answers.append(False)
    follow_up.compare_button.click()
    assert "different patient IDs" in panel.status.text and not logic.pendingJobs
    application.answers.extend([True, True])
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
    panel.sign_off.sign_button.click()
    assert "every proposed match" in panel.status.text
    follow_up.confirm_button.click()
    assessment = logic.study(volume)
    assert assessment.change(assessment.entries[0]).doubling_days == pytest.approx(200, rel=0.2)
    assert "Slices over 2 mm" in follow_up.text.text
    assert follow_up.plot.visible
    screenshot(widget, view, "nodule-follow-up", yellow_view)
    panel.advice.widget.collapsed = False
    choose(panel.advice.setting, "screening")
    panel.advice.age.value = 65
    for choice, value in (("sex", "female"), ("family_history", "no"), ("emphysema", "no")):
        choose(getattr(panel.advice, choice), value)
    assert "Lung-RADS 4B" in panel.advice.widget.text and "Brock" in panel.describe.proposal.text
    choose(panel.describe.category, "4X")
    assert cells(panel)["Cat."] == "4X"
    panel.sign_off.widget.collapsed = False
    panel.sign_off.sign_button.click()
    follow_up.show_button.click()
    assert layout.GetViewArrangement() == layout.SlicerLayoutFourUpView

    def shown():
        return panel.sign_off.state.text, follow_up.text.text, panel.describe.proposal.text, panel.describe.comment.text

    before, mask, old_uid = shown(), mask_of(first), logic.study(prior).entries[0].annotations.tracking_uid
    assert before[0].startswith("Reviewed by Example Reviewer")
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.table.nodules and panel.table.nodules[0].volumeNode.GetScene(), 20)
    panel.table.view.selectRow(0)
    assert shown() == before

    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _parent, _title, name, _filter: (str(tmp_path / Path(name).name), "")
    )
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))

    for button in (panel.sign_off.csv_button, panel.sign_off.report_button, panel.sign_off.dicom_button):
        button.click()
    folder = tmp_path / "nodules-LIDC-IDRI-0001-2000-01-01"
    (row,), report = read_csv(folder.with_suffix(".csv")), folder.with_suffix(".html")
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
    assert pydicom.dcmread(folder / "sr.dcm").SOPInstanceUID in application.indexed_files
    assert "In &lt;contact&gt; with" in report.read_text(encoding="utf-8")
    if os.environ.get("CTASSIST_SCREENSHOTS"):
        shutil.copy(report, os.environ["CTASSIST_SCREENSHOTS"])

    # An edit to the prior does not change the growth that was signed, until the reader amends the report.
    logic.setLooseness(logic.nodules(slicer.util.getNode("Simulated prior"))[0], 0.2)
    assert shown() == before and "prior's results have changed" in panel.sign_off.notices.text
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Simulated prior"))
    application.answers.append(True)
    panel.sign_off.amend_button.click()
    assert panel.sign_off.state.text.startswith("DRAFT") and cells(panel)["Prior"] == "Matched?"
    follow_up.confirm_button.click()
    assessment = logic.study(panel.ct_selector.currentNode())
    assert assessment.change(assessment.entries[0]).doubling_days > 200


def test_the_manuals_console_examples(module, chest_series, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prior = load_volume(Deformation(1.5).prior(ctassist.read_scan(chest_series)), tmp_path / "prior.nrrd")
    names = run_python(
        "docs/researcher/nodules.md", "From Slicer's console", volumeNode=load_dicom(chest_series), priorNode=prior
    )
    assert names["study"].signature and read_csv(tmp_path / "nodules.csv")[0]["comparison"] == "matched"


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


def test_the_tutorial(widget, panel, logic, view, yellow_view, tmp_path, monkeypatch):
    """Follows docs/tutorial.md, as a reader whose name the panel does not know yet."""
    panel.sign_off.name.text = ""
    layout = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    panel.sample_button.click()
    volume = panel.ct_selector.currentNode()
    panel.candidates.find_button.click()
    wait_until(lambda: not logic.pendingJobs)
    press_key(widget, "A")
    wait_until(lambda: not logic.pendingJobs and not logic.isLocating(volume))
    assert (cells(panel)["Prior"], panel.confirm.text.text) == ("Matched?", "Solid; matches prior Nodule 1?")
    assert float(cells(panel)["mm"]) == pytest.approx(12, abs=0.6)
    volume_mm3 = int(cells(panel)["mm³"])
    press_key(widget, "-")
    wait_until(lambda: int(cells(panel)["mm³"]) < volume_mm3 and not logic.pendingJobs)
    press_key(widget, "Ctrl+Z")
    wait_until(lambda: int(cells(panel)["mm³"]) == volume_mm3 and panel.confirm.button.enabled)
    press_key(widget, "Space")
    assessment = logic.study(volume)
    assert assessment.change(assessment.entries[0]).doubling_days == pytest.approx(180, rel=0.2)
    assert not panel.advice.widget.collapsed
    choose(panel.advice.setting, "screening")
    assert (cells(panel)["Cat."], logic.study(volume).conclusions.category) == ("4B", "0")

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    assert panel.finishing.button.text == "Sign, export, next"
    panel.finishing.button.click()
    assert not panel.sign_off.widget.collapsed and "name" in panel.status.text
    panel.sign_off.name.text = "Your Name"
    panel.finishing.button.click()
    assert read_csv(tmp_path / "nodules-CTAssist-sample-2025-07-05/nodules.csv")[0]["status"] == "reviewed"
    panel.sign_off.copy_button.click()
    assert "Lung-RADS" in QApplication.clipboard().text() and "DRAFT" not in QApplication.clipboard().text()
