"""Exports from the panel."""

import numpy as np
import pydicom
import slicer
from PySide6.QtCore import Qt

from host import application
from host.application import answers
from host.pythonqt import unwrap
from support import optic_panel
from support.desktop import press_key, type_into
from support.optic import (
    NAMES,
    cut,
)
from support.optic_panel import SHAPE, cells, choose, paint, prv_node, roi_names
from support.scene import segment_array

MODULE = "OpticNerveSeg"
series, volume, run = optic_panel.series, optic_panel.volume, optic_panel.run


def scene_state():
    nodes = [node for node in slicer.mrmlScene.GetNodes() if node.IsA("vtkMRMLDisplayableNode")]
    segmentations = [node.GetSegmentation() for node in nodes if node.IsA("vtkMRMLSegmentationNode")]
    return [(node.GetID(), node.GetMTime()) for node in nodes], [each.GetMTime() for each in segmentations]


def test_segments_are_coded_in_a_terminology_that_slicer_knows(logic, run):
    logic.setPrvMargin(run, 3)
    terminologies, found = slicer.modules.terminologies.logic(), []
    for node, name in [*((run, name) for name in NAMES), (prv_node(run), "OpticNrv_PRV03_L")]:
        entry = slicer.vtkSlicerTerminologyEntry()
        assert terminologies.DeserializeTerminologyEntry(
            node.GetSegmentation().GetSegment(name).GetTerminology(), entry
        )
        assert terminologies.UpdateEntryFromLoadedTerminologies(entry, [], [])
        found.append((entry.GetTypeObject().GetCodeValue(), entry.GetTypeModifierObject().GetCodeMeaning()))
    assert found == [
        *(("18234004", "Left"), ("18234004", "Right"), ("244453006", None), ("79652003", "Left")),
        *(("79652003", "Right"), ("78076003", "Left"), ("78076003", "Right"), ("130057", None)),
    ]


def test_reading_and_exporting_change_nothing_and_keep_the_users_work(panel, logic, run, volume, tmp_path):
    logic.setPrvMargin(run, 3)
    prvs = prv_node(run)
    painted = segment_array(prvs, "OpticNrv_PRV03_L", volume)
    painted[7, 30:34, 44:52] = True
    paint(prvs, "OpticNrv_PRV03_L", volume, painted)
    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R").to_array(SHAPE))
    paint(run, run.GetSegmentation().AddEmptySegment("", "GTV"), volume, painted)
    before = scene_state()

    panel.refresh()
    logic.exportSeg(run, tmp_path / "seg.dcm")
    logic.saveSegmentation(run, tmp_path / "all.seg.nrrd")
    assert logic.exportRtstruct(run, tmp_path / "rt.dcm")[7:9] == ["GTV", "OpticNrv_PRV03_L"]
    assert scene_state() == before
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "all.seg.nrrd"))
    assert np.array_equal(segment_array(loaded, "OpticNrv_PRV03_L", volume), painted)
    assert np.array_equal(segment_array(loaded, "Eye_L", volume), segment_array(run, "Eye_L", volume))

    unwrap(panel.review.table.widget).item(7, 0).setCheckState(Qt.Unchecked)
    assert "GTV" not in logic.exportRtstruct(run, tmp_path / "rt.dcm")
    answers.append(False)
    panel.prvs.rows["pathway"].margin.value = 5
    assert logic.structureSet(run).margins_mm["OpticNrv_L"] == panel.prvs.rows["pathway"].margin.value == 3
    assert np.array_equal(segment_array(prvs, "OpticNrv_PRV03_L", volume), painted)


def test_export_asks_first_until_everything_is_reviewed(widget, panel, run, volume, tmp_path, monkeypatch):
    choose(monkeypatch, "getSaveFileName", tmp_path / "plan")
    answers.append(False)
    panel.exports.export_button.click()
    assert not answers and not list(tmp_path.iterdir())

    press_key(widget, "M")
    assert "reviewer's name" in panel.status.text and not panel.review.reviewed_button.checked
    type_into(panel.review.reviewer, "Mia")
    for _structure in NAMES:
        press_key(widget, "M")
    assert [cells(panel, row)[4] for row in range(7)] == ["Reviewed"] * 7
    panel.exports.export_button.click()
    assert roi_names(tmp_path / "plan.dcm") == NAMES
    assert pydicom.dcmread(tmp_path / "plan.dcm").SOPInstanceUID in application.indexed_files

    hu = slicer.util.arrayFromVolume(volume)
    hu[:] = np.roll(hu, 3, axis=2)
    choose(monkeypatch, "getSaveFileName", tmp_path / "seg.dcm")
    answers.append(True)
    panel.exports.seg_button.click()
    assert "no longer matches" in panel.status.text


def test_without_dicom_the_export_is_a_segmentation_file(panel, run, volume, tmp_path, monkeypatch):
    volume.RemoveAttribute("DICOM.instanceUIDs")
    (tmp_path / "theirs.seg.nrrd").write_text("NRRD0004")
    for name, message in (("theirs.seg.nrrd", "not written by CTAssist"), ("optic", "not loaded through the DICOM")):
        choose(monkeypatch, "getSaveFileName", tmp_path / name)
        answers.append(True)
        panel.exports.export_button.click()
        assert message in panel.status.text
    assert (tmp_path / "theirs.seg.nrrd").read_text() == "NRRD0004" and (tmp_path / "optic.seg.nrrd").exists()
