"""The optic module with its networks. The other test_optic_ files need none."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist.cli import main
from ctassist.metrics import dice
from ctassist.nodule import phantom
from ctassist.optic import Preferences
from ctassist.optic import phantom as head_phantom
from ctassist.optic.found import FoundOrgan, FoundOrgans
from ctassist.scan import Mask
from host.application import answers, wait_until
from support.desktop import fits_small_screen, press_key, screenshot
from support.dicom import write_series
from support.docs import run_python
from support.optic import NAMES, drawn_outlines, with_mask
from support.optic_panel import prv_node
from support.scene import load_dicom, load_volume, rigid_transform, save_and_reopen, segment_array, warp

MODULE = "OpticNerveSeg"


@pytest.fixture(scope="module")
def expected(data):
    return ctassist.contour_optic(data / "optic" / "0522c0659_ct.nrrd")


def centre_mm(contours, name):
    return contours.scan.grid.to_ras(contours[name].mask.indices.mean(0))


def press_contour(panel):
    panel.contour_button.click()
    wait_until(lambda: not panel.logic.pendingJobs)
    return panel.run


def test_from_the_button_to_a_valid_structure_set(
    widget, panel, view, head_series, head_labels, tmp_path, monkeypatch, validator, rasterise
):
    volume = load_dicom(head_series)
    panel.contour_button.click()
    assert panel.progress.visible and panel.cancel_button.visible and not panel.contour_button.enabled
    wait_until(lambda: not panel.logic.pendingJobs)
    node = panel.run
    assert panel.review.table.keys == [*NAMES, "Brainstem", "Cochlea_L", "Cochlea_R"] and not panel.alerts.visible
    for label, name in enumerate(NAMES[:3], start=1):
        assert dice(segment_array(node, name, volume), head_labels == label) > 0.6
    assert min(view.node.GetFieldOfView()[:2]) < 130
    assert node.GetSegmentation().ContainsRepresentation("Closed surface")
    panel.prvs.rows["pathway"].box.click()
    assert "plus 3 mm; in whole voxels 3.2 x 3.2 x 3.0 mm" in panel.prvs.achieved.text
    assert fits_small_screen(widget)
    screenshot(widget, view, "optic")

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "rt.dcm"), ""))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(head_series / "RTStructures.dcm"), ""))
    answers.extend([True, True])
    panel.exports.export_button.click()
    assert validator(tmp_path / "rt.dcm") == set()
    drawn = rasterise(tmp_path / "rt.dcm", ctassist.read_scan(head_series).to_sitk())
    for holder, name in ((node, "OpticNrv_L"), (prv_node(node), "OpticNrv_PRV03_L")):
        assert dice(drawn[name], segment_array(holder, name, volume)) > 0.99
    panel.exports.extend_button.click()
    panel.exports.sets_menu.close()
    panel.exports.sets_menu.actions()[-1].trigger()
    assert len(pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence) == 16 + len(drawn)


def test_slicer_and_the_command_line_write_the_same_results(logic, tmp_path):
    series, by_command, by_slicer = write_series(tmp_path / "ct", head_phantom.head()), tmp_path / "a", tmp_path / "b"
    site = tmp_path / "site.json"
    Preferences({"OpticNrv_L": "Optic Nerve L"}, {"OpticChiasm": (1, 0, 0)}, {"Lens_L": 2}).save(site)
    assert (
        main(["optic", str(series), f"--output={by_command}", "--organs=all", "--prv=2.5", f"--preferences={site}"])
        == 0
    )
    run = logic.contourOptic(load_dicom(series), organs="all", preferences=site)
    logic.setPrvMargin(run, 2.5)
    logic.saveResults(run, by_slicer)

    assert (by_slicer / "optic.csv").read_bytes() == (by_command / "optic.csv").read_bytes()
    assert len({sitk.Hash(sitk.ReadImage(folder / "optic.seg.nrrd")) for folder in (by_command, by_slicer)}) == 1
    one, other = (pydicom.dcmread(folder / "rtstruct.dcm") for folder in (by_command, by_slicer))
    assert one.StructureSetROISequence[0].ROIName == "Optic Nerve L"
    for sequence in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        assert len(one[sequence].value) >= 6 and one[sequence] == other[sequence]
    one, other = (pydicom.dcmread(folder / "optic-seg.dcm") for folder in (by_command, by_slicer))
    assert one.PixelData == other.PixelData


@pytest.mark.parametrize("transform", [rigid_transform, "warp"])
def test_a_parent_transform_hardly_changes_the_contours(logic, data, expected, transform):
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(data / "optic" / "0522c0659_ct.nrrd"), "CT", 0)
    centre = expected.scan.grid.to_ras(expected["OpticChiasm"].mask.indices.mean(0))
    volume.SetAndObserveTransformNodeID((warp(centre) if transform == "warp" else transform()).GetID())
    node, labels = logic.contourOptic(volume), sitk.GetArrayFromImage(expected.to_sitk())
    assert list(node.GetSegmentation().GetSegmentIDs()) == NAMES[:3]
    for label, name in enumerate(NAMES[:3], start=1):
        assert dice(segment_array(node, name, volume), labels == label) > 0.85
    assert not any(contour.edited for contour in logic.contours(node))
    assert np.min([prv.achieved_mm for prv in logic.setPrvMargin(node, 3)]) > 2.7


def test_one_click_places_the_chiasm_and_keeps_the_rest(widget, panel, logic, view, expected, tmp_path):
    from CTAssistLib import views
    from OpticNerveSegLib import store

    grid, nerve = expected.scan.grid, expected["OpticNrv_R"].mask
    volume, true_mm = load_volume(expected.scan, tmp_path / "CT.nrrd"), centre_mm(expected, "OpticChiasm")
    findings = FoundOrgans().add(drawn_outlines(grid, ["Brainstem"]), grid)
    findings.structures |= {c.name: FoundOrgan(expected.record.structures[c.name], c.mask) for c in expected.structures}
    findings.add_empty(["OpticChiasm"], "sellar_mass")
    edited = with_mask(
        findings.as_contours(expected.scan, Preferences()), "OpticNrv_R", nerve - Mask.at(nerve.indices[:3])
    )
    panel.present(store.add_run(volume, edited.with_prvs(2).with_combined().reviewed_by("Ann")))
    assert panel.alerts.text.startswith("OpticChiasm: NOT CONTOURED") and panel.review.table.selected == "OpticChiasm"
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.run is not None)

    def click(point_mm, *answered):
        answers.extend(answered)
        press_key(widget, "C")
        views.jump_to(point_mm)
        view.click(point_mm)
        wait_until(lambda: not panel.chiasm.button.checked and not logic.pendingJobs)
        return logic.structureSet(panel.run)

    assert click(np.add(true_mm, (0, -45, 0)), False).withheld and "too far" in panel.status.text
    placed = click(true_mm, False)
    assert centre_mm(placed, "OpticChiasm") == pytest.approx(true_mm, abs=2) and not panel.alerts.visible
    assert placed["OpticNrv_R"].edited and placed["OpticNrv_R"].review and placed["Brainstem"].review
    assert (placed["OpticChiasm"].state, placed["OpticChiasm"].drawn_from) == ("automatic", "click")

    higher = click(np.add(true_mm, (0, 0, 6)), True)
    assert centre_mm(higher, "OpticChiasm") == pytest.approx(np.add(true_mm, (0, 0, 6)), abs=2)
    assert [(each.edited, each.open_gaps_mm) for each in higher.structures[:3]] == [(False, ())] * 3
    assert higher["Brainstem"].review
    assert not (higher.combined.mask - higher.drawing.prvs["OpticPathway"].mask).count
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 2


def test_a_deleted_nerve_comes_back_only_if_the_planner_agrees(panel, expected):
    from OpticNerveSegLib.chiasm_tool import replaces_edits

    assert replaces_edits(with_mask(expected, "OpticChiasm", Mask.empty()), NAMES[:3])
    answers.append(False)
    assert not replaces_edits(with_mask(expected, "OpticNrv_L", Mask.empty()), NAMES[:3])


def test_a_refused_or_cancelled_run_adds_nothing(panel, tmp_path):
    load_volume(phantom.chest(), tmp_path / "chest.nrrd")
    assert press_contour(panel) is None
    assert "not of the head" in panel.status.text
    panel.contour_button.click()
    panel.cancel_button.click()
    assert (panel.status.text, panel.contour_button.enabled, panel.progress.visible) == ("Cancelled.", True, False)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_the_manuals_example(tmp_path, monkeypatch, validator):
    monkeypatch.chdir(tmp_path)
    volume = load_dicom(write_series(tmp_path / "ct", head_phantom.head()))
    run_python("docs/researcher/contours.md", "From Slicer's console", volumeNode=volume)
    assert len(pydicom.dcmread(tmp_path / "optic-seg.dcm").SegmentSequence) == 6
    assert validator(tmp_path / "optic-seg.dcm") == set()


def test_the_panel_contours_with_dsrf_and_the_u_net_or_with_dsrf_alone(panel, tmp_path):
    load_volume(head_phantom.head(), tmp_path / "head.nrrd")
    both = panel.logic.structureSet(press_contour(panel))
    assert "optic-dsrf" in both.weights and "optic-contours" in both.weights
    assert "The networks agree at Dice" in panel.review.details.text
    panel.organs.second_opinion_box.click()
    alone = panel.logic.structureSet(press_contour(panel))
    panel.organs.second_opinion_box.click()
    assert "optic-dsrf" in alone.weights and "optic-contours" not in alone.weights
    assert "agree" not in panel.review.details.text
