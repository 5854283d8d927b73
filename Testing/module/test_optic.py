import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist.metrics import dice
from ctassist.nodule import phantom
from host.application import wait_until
from support.docs import run_python
from support.scene import (
    load_dicom,
    load_volume,
    rigid_transform,
    save_and_reopen,
    screenshot,
    segment_array,
    to_world,
    warp,
)

MODULE = "OpticNerveSeg"
NAMES = ["OpticNrv_L", "OpticNrv_R", "OpticChiasm"]


@pytest.fixture
def volume(data):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(data / "optic" / "0522c0659_ct.nrrd"), "CT", 0)


@pytest.fixture(scope="module")
def expected(data):
    return ctassist.contour_optic(data / "optic" / "0522c0659_ct.nrrd")


@pytest.fixture(autouse=True)
def default_margin(panel):
    panel.margin.value = 3.0


def press_contour(panel):
    panel.contour_button.click()
    wait_until(lambda: not panel.logic.pendingJobs)
    return panel.run


def cut_gap(node, volume):
    mask = segment_array(node, "OpticNrv_L", volume)
    row = round(np.argwhere(mask)[:, 1].mean())
    mask[:, row : row + 3] = False
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, "OpticNrv_L", volume)
    return mask


def answer(monkeypatch, dialog, path):
    monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))


def test_from_the_button_to_a_valid_structure_set(
    widget, panel, view, head_series, head_labels, tmp_path, monkeypatch, validator, rasterise
):
    volume = load_dicom(head_series)
    panel.contour_button.click()
    assert panel.progress.visible and panel.cancel_button.visible and not panel.contour_button.enabled
    wait_until(lambda: not panel.logic.pendingJobs)
    node = panel.run
    for label, name in enumerate(NAMES, start=1):
        assert dice(segment_array(node, name, volume), head_labels == label) > 0.6
    assert "OpticChiasm: The chiasm is barely visible on CT" in panel.reasons.text
    panel.prv_box.click()
    assert "3.2 x 3.2 x 3.0 mm" in panel.achieved.text
    view.look_at(ctassist.read_scan(head_series).grid.to_ras(np.array([96, 178, 256])), 115)
    screenshot(widget, view, "optic")

    edited = cut_gap(node, volume)
    answer(monkeypatch, "getSaveFileName", tmp_path / "rt.dcm")
    panel.export_button.click()
    assert "OpticNrv_PRV03_L" in panel.status.text
    assert validator(tmp_path / "rt.dcm") == set()
    drawn = rasterise(tmp_path / "rt.dcm", ctassist.read_scan(head_series).to_sitk())
    assert np.array_equal(drawn["OpticNrv_L"], edited)
    assert np.array_equal(
        drawn["OpticNrv_PRV03_L"], segment_array(panel.logic.prvNode(node), "OpticNrv_PRV03_L", volume)
    )
    algorithms = [roi.ROIGenerationAlgorithm for roi in pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence]
    assert algorithms[:2] == ["SEMIAUTOMATIC", "AUTOMATIC"]

    answer(monkeypatch, "getOpenFileName", head_series / "RTStructures.dcm")
    panel.extend_button.click()
    assert len(pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence) == 16 + 6

    for name, message in (("Sehnerv_links", "Wrote Sehnerv_links,"), ("OpticNrv_R", "name of another structure")):
        node.GetSegmentation().GetSegment("OpticNrv_L").SetName(name)
        panel.export_button.click()
        assert message in panel.status.text

    hu = slicer.util.arrayFromVolume(volume)
    hu[:] = np.roll(hu, 3, axis=2)
    panel.export_button.click()
    assert "no longer matches its DICOM files" in panel.status.text


@pytest.mark.parametrize("transform", [None, rigid_transform, "warp"])
def test_console_gives_what_the_engine_gives(logic, volume, expected, transform):
    if transform:
        centre = expected.structures[2].least_certain_mm[0]
        volume.SetAndObserveTransformNodeID((warp(centre) if transform == "warp" else transform()).GetID())
    node, labels = logic.contourOptic(volume), sitk.GetArrayFromImage(expected.to_sitk())
    for label, name in enumerate(NAMES, start=1):
        assert dice(segment_array(node, name, volume), labels == label) > (0.9 if transform else 0.999)


def test_segments_are_coded_in_a_terminology_that_slicer_knows(logic, volume):
    segmentation, terminologies = logic.contourOptic(volume).GetSegmentation(), slicer.modules.terminologies.logic()
    found = []
    for name in NAMES:
        entry = slicer.vtkSlicerTerminologyEntry()
        assert terminologies.DeserializeTerminologyEntry(segmentation.GetSegment(name).GetTerminology(), entry)
        assert terminologies.UpdateEntryFromLoadedTerminologies(entry, [], [])
        found.append((entry.GetTypeObject().GetCodeValue(), entry.GetTypeModifierObject().GetCodeMeaning()))
    assert found == [("18234004", "Left"), ("18234004", "Right"), ("244453006", None)]


def test_an_edit_is_checked_kept_and_never_overwritten(panel, logic, volume, tmp_path):
    first = press_contour(panel)
    panel.prv_box.click()
    before = segment_array(logic.prvNode(first), "OpticNrv_PRV03_L", volume)
    cut_gap(first, volume)
    wait_until(lambda: "As edited, it has a gap" in panel.reasons.text, 10)
    logic.setPrvMargin(first, 1)
    assert segment_array(logic.prvNode(first), "OpticNrv_PRV01_L", volume).sum() < before.sum()
    assert press_contour(panel) is not first
    assert [node.GetDisplayVisibility() for node in logic.segmentationNodes(volume)] == [0, 1]

    def state():
        runs = logic.segmentationNodes(slicer.util.getNode("CT"))
        return [
            (logic.prvMargin(run), [(c.name, round(c.volume_mm3), c.doubts, c.edited) for c in logic.contours(run)])
            for run in runs
        ]

    saved = state()
    assert [[edited for *_, edited in contours] for _, contours in saved] == [[True, False, False], [False] * 3]
    save_and_reopen(tmp_path / "scene.mrb")
    assert state() == saved


def test_jump_overlay_and_editor(panel, view, volume):
    node = press_contour(panel)
    panel.table.widget.selectRow(2)
    heights = set()
    for _ in range(3):
        panel.jump_button.click()
        heights.add(round(view.node.GetSliceToRAS().GetElement(2, 3), 2))
    assert heights == {round(point[2], 2) for point in panel.table.contours[2].least_certain_mm}

    view.look_at(panel.table.contours[2].least_certain_mm[0], 100)
    plain = view.render()
    panel.uncertainty_box.click()
    assert 0.002 < (view.render() != plain).any(2).mean() < 0.2
    panel.uncertainty_box.click()
    assert np.array_equal(view.render(), plain)

    point = panel.table.contours[2].least_certain_mm[0]
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    moved = to_world(volume, point)
    assert to_world(node.GetNodeReference("CTAssist.Uncertainty"), point) == pytest.approx(moved)
    volume.HardenTransform()
    assert panel.logic.contours(node)[2].least_certain_mm[0] == pytest.approx(moved, abs=0.01)

    node.GetSegmentation().ClearSegment("OpticNrv_L")
    assert "asymmetric" in panel.logic.contours(node)[1].doubts
    panel.edit_button.click()
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert (editor.GetSegmentationNode(), editor.GetSelectedSegmentID()) == (node, "OpticChiasm")
    node.GetSegmentation().RemoveSegment("OpticChiasm")
    wait_until(lambda: "not found" in panel.reasons.text, 10)


def test_without_dicom_the_export_is_a_segmentation_file(panel, volume, tmp_path, monkeypatch):
    run = press_contour(panel)
    panel.prv_box.click()
    answer(monkeypatch, "getSaveFileName", tmp_path / "optic.seg.nrrd")
    panel.export_button.click()
    assert "not loaded through the DICOM module" in panel.status.text
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "optic.seg.nrrd"))
    assert list(loaded.GetSegmentation().GetSegmentIDs())[:4] == [*NAMES, "OpticNrv_PRV03_L"]
    for node, name in ((run, NAMES[0]), (panel.logic.prvNode(run), "OpticNrv_PRV03_L")):
        assert np.array_equal(segment_array(loaded, name, volume), segment_array(node, name, volume))


def test_a_refused_or_cancelled_run_adds_nothing(panel, tmp_path):
    load_volume(phantom.chest(), tmp_path / "chest.nrrd")
    assert press_contour(panel) is None
    assert "not of the head" in panel.status.text
    panel.contour_button.click()
    panel.cancel_button.click()
    assert (panel.status.text, panel.contour_button.enabled, panel.progress.visible) == ("Cancelled.", True, False)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_the_manuals_example(head_series, tmp_path, monkeypatch, validator):
    monkeypatch.chdir(tmp_path)
    run_python("docs/optic.md", "From Slicer's console", volumeNode=load_dicom(head_series))
    assert len(pydicom.dcmread(tmp_path / "optic-seg.dcm").SegmentSequence) == 6
    assert validator(tmp_path / "optic-seg.dcm") == set()
