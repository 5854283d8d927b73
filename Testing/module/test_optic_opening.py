"""Opening results folders, batches and scenes in the panel."""

import numpy as np
import pytest
import slicer

from ctassist import read_scan, run_batch
from ctassist.io.source_file import Source
from ctassist.optic import read_contours, write_contours
from ctassist.optic.export.read_folder import results_folder
from ctassist.scan import Scan
from host.application import answers
from support import optic_panel
from support.batches import InProcess
from support.desktop import type_into
from support.dicom import sheared, write_series
from support.optic import (
    NAMES,
    cut,
    drawn_contours,
    small_head,
)
from support.optic_panel import choose, paint, roi_names
from support.scene import load_volume, rigid_transform
from support.stored import STORED, assert_optic_0_4_0, assert_optic_0_5_0, unpack
from support.tables import read_csv

MODULE = "OpticNerveSeg"
series, volume, run = optic_panel.series, optic_panel.volume, optic_panel.run


@pytest.mark.parametrize("is_tilted", [False, True])
def test_one_action_opens_a_folder_with_its_ct_to_correct_and_save_back(panel, logic, tmp_path, monkeypatch, is_tilted):
    head = small_head()
    if is_tilted:
        head = Scan(head.hu, sheared(head.grid, np.zeros(3)))
    scan, folder = read_scan(write_series(tmp_path / "ct", head, PatientID="B4")), tmp_path / "results"
    write_contours(folder, drawn_contours(scan).with_prvs(2), source=Source(tmp_path / "ct"))
    choose(monkeypatch, "getExistingDirectory", folder)
    panel.open_button.click()
    run, volume = panel.run, panel.ct_selector.currentNode()
    assert "B4" in panel.ct_box.patient.text and logic.structureSet(run).state == "automatic"

    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R").to_array(scan.grid.shape))
    logic.markReviewed(run, "Ann")
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    panel.prvs.widget.collapsed = False
    type_into(panel.prvs.rows["pathway"].margin, "3.5", enter=False)
    panel.exports.save_button.click()
    panel.prvs.widget.collapsed = True
    saved = read_contours(folder, scan)
    assert set(saved.margins_mm.values()) == {3.5}
    assert results_folder(folder).state() == saved.state == "reviewed" and saved["OpticNrv_R"].open_gaps_mm
    assert len(roi_names(folder / "rtstruct.dcm")) == 10

    panel.open_button.click()
    assert panel.ct_selector.currentNode() is volume and panel.run is not run
    logic.markReviewed(panel.run, "Bo")
    panel.exports.save_button.click()
    with pytest.raises(ValueError, match="edited or reviewed"):
        logic.saveResults(run)


def test_a_batch_is_reviewed_case_by_case(panel, logic, tmp_path, monkeypatch):
    for seed in (0, 1):
        write_series(tmp_path / "cohort" / str(seed), small_head(seed), PatientID=f"P{seed}")
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    monkeypatch.setattr(
        "ctassist.batch.jobs.optic_case.contour_optic", lambda scan, **_: drawn_contours(scan, NAMES[:3])
    )
    run_batch("optic", tmp_path / "cohort", tmp_path / "batch")
    choose(monkeypatch, "getExistingDirectory", tmp_path / "batch" / "cases" / "case-0002")
    panel.open_button.click()
    assert "P1" in panel.ct_box.patient.text and not panel.exports.save_button.visible

    logic.markReviewed(panel.run, "Ann")
    panel.worklist.next_button.click()
    assert "P0" in panel.ct_box.patient.text and logic.structureSet(panel.run).state == "automatic"
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2
    assert [row["status"] for row in read_csv(tmp_path / "batch" / "results.csv")] == ["draft"] * 3 + ["reviewed"] * 3
    assert [case.state for case in panel.worklist.worklist.cases] == ["draft", "reviewed"]
    panel.worklist.widget.collapsed = True


def test_a_folder_of_release_0_2_0_opens_on_the_ct_that_the_user_confirms(panel, tmp_path, monkeypatch):
    stored = unpack("optic-results-0.2.0.zip", tmp_path)
    choose(monkeypatch, "getExistingDirectory", stored / "results")
    panel.open_button.click()
    assert "Load it" in panel.status.text
    load_volume(read_scan(stored / "ct.nrrd"), tmp_path / "CT.nrrd")
    answers.append(True)
    panel.open_button.click()
    assert panel.review.table.keys == NAMES[:3] and panel.logic.structureSet(panel.run).margins_mm["OpticNrv_L"] == 3


def test_a_folder_that_slicer_saved_opens_with_its_ct(logic, run, tmp_path):
    logic.markReviewed(run, "Ann")
    logic.saveResults(run, tmp_path / "results")
    slicer.mrmlScene.Clear(False)
    assert logic.structureSet(logic.openResults(tmp_path / "results")).state == "reviewed"


@pytest.mark.parametrize(("release", "check"), [("0.4.0", assert_optic_0_4_0), ("0.5.0", assert_optic_0_5_0)])
def test_a_stored_scene_opens_whole(logic, release, check):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / f"optic-scene-{release}.mrb"), False)
    check(logic.structureSet(logic.segmentationNodes(slicer.util.getNode("CT"))[0]))
