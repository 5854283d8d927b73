"""Structure sets in the panel: ours opens again, and the study's own are offered."""

import sys
import types
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer

from ctassist import read_scan
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.optic import read_contours
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, Segment
from host.acquisition import regularise
from support import optic_panel
from support.dicom import ct_images, sheared, write_images, write_series
from support.optic import NAMES, box_mask, cut, drawn_contours, small_head, with_mask, without_chiasm
from support.optic_panel import choose
from support.scene import load_dicom, save_and_reopen

MODULE = "OpticNerveSeg"
series = optic_panel.series


@pytest.fixture(autouse=True)
def without_main_window(monkeypatch):
    monkeypatch.setattr(slicer.util, "setSliceViewerLayers", lambda **_layers: None)
    monkeypatch.setattr(slicer.util, "selectedModule", lambda: "Data")
    monkeypatch.setattr(slicer.util, "warningDisplay", lambda text, **_options: pytest.fail(text))


def index(*paths):
    from CTAssistLib.database import add_to_database

    add_to_database(paths)


def clinics_set(path, scan):
    ptv = Segment("PTV", (1, 0, 0), Terminology(), box_mask(np.s_[2:6, 20:40, 20:36]), Algorithm.MANUAL)
    write_structure_set(path, scan, [ptv], "Plan", label="Head & neck")
    data = pydicom.dcmread(path)
    data.Manufacturer = "Planner"
    data.save_as(path)
    return path


def volumes():
    return slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


@pytest.mark.parametrize("made_by", ["Slicer", "the command line"])
def test_a_run_on_a_tilted_and_uneven_series_comes_back_through_the_dicom_module(logic, tmp_path, made_by):
    from OpticNerveSegLib import store
    from OpticNerveSegLib.dicom_plugin import OpticPlugin

    head, path = small_head(), tmp_path / "rtstruct.dcm"
    images = ct_images(replace(head, grid=sheared(head.grid, np.zeros(3))))
    for k, image in enumerate(images):
        image.ImagePositionPatient[2] += 0.75 * max(k - 9, 0)
    series = write_images(tmp_path / "ct", images)
    if made_by == "Slicer":
        run = store.add_run(regularise(load_dicom(series)), without_chiasm(head))
        logic.setPrvMargin(run, (2, 2, 1))
        logic.markReviewed(run, "Ann")
        logic.exportRtstruct(run, path)
        made = store.read_run(run)
    else:
        made = without_chiasm(read_scan(series)).with_prvs((2, 2, 1)).reviewed_by("Ann")
        made.write_rtstruct(path)
    expected = store.fingerprint(made), made.shortfalls(), made["OpticNrv_L"].modelled.count
    slicer.mrmlScene.Clear(False)
    regularise(load_dicom(series))
    index(path)

    plugin = OpticPlugin()
    (loadable,) = plugin.examineForImport([[str(file) for file in series.iterdir()], [str(path)]])
    assert plugin.load(loadable) and plugin.load(loadable)
    (run,) = store.all_runs()
    again = store.read_run(run)
    assert (store.fingerprint(again), again.shortfalls(), again["OpticNrv_L"].modelled.count) == expected
    assert again.state == "reviewed" and len(volumes()) == (1 if made_by == "Slicer" else 2)


def test_a_clinics_set_is_left_to_slicer_rt_too_and_its_own_is_not_claimed(series, tmp_path, monkeypatch):
    from OpticNerveSegLib import store
    from OpticNerveSegLib.dicom_plugin import OpticPlugin

    scan, files = read_scan(series), [tmp_path / name for name in ("clinic.dcm", "ours.dcm", "both.dcm")]
    drawn_contours(scan, NAMES[:2]).write_rtstruct(files[1])
    drawn_contours(scan, NAMES[:3]).write_rtstruct(files[2], add_to=clinics_set(files[0], scan))
    load_dicom(series)
    index(*files)
    for plugins, confidences in (({}, [1.1, 1.1]), ({"DicomRtImportExportPlugin": None}, [1.1, 1.0])):
        monkeypatch.setattr(slicer.modules, "dicomPlugins", plugins, raising=False)
        plugin = OpticPlugin()
        loadables = plugin.examineForImport([[str(file)] for file in files])
        assert [each.confidence for each in loadables] == confidences and all(map(plugin.load, loadables))
        (run,) = store.all_runs()
        assert len(store.read_run(run).structures) == 3 and bool(run.GetNodeReference(store.OTHERS_ROLE)) != bool(
            plugins
        )
        slicer.mrmlScene.RemoveNode(run)


def test_open_finds_the_ct_beside_the_set_and_says_what_was_changed(panel, logic, tmp_path, monkeypatch):
    from OpticNerveSegLib import store

    scan = read_scan(write_series(tmp_path / "disc" / "ct", small_head(), PatientID="B4"))
    path, clinics = tmp_path / "disc" / "RS1", clinics_set(tmp_path / "clinic.dcm", scan)
    drawn_contours(scan, NAMES[:3]).reviewed_by("Ann").write_rtstruct(path, add_to=clinics)
    data = pydicom.dcmread(path)
    data.ROIContourSequence[1].ContourSequence.pop()
    data.save_as(path)
    choose(monkeypatch, "getExistingDirectory", path.parent)
    panel.open_button.click()
    assert "B4" in panel.ct_box.patient.text and "changed or deleted OpticNrv_L" in panel.status.text
    assert [each.state for each in logic.contours(panel.run)] == ["edited", "reviewed", "reviewed"]
    assert logic.exportRtstruct(panel.run, tmp_path / "again.dcm") == NAMES[:3]
    save_and_reopen(tmp_path / "scene.mrb")
    (run,) = store.all_runs()
    assert run.GetNodeReference(store.OTHERS_ROLE).GetSegmentation().GetNthSegment(0).GetName() == "PTV"


def test_a_set_of_another_series_is_refused_by_name(panel, logic, series, tmp_path, monkeypatch):
    other = read_scan(write_series(tmp_path / "other", small_head()))
    (tmp_path / "sets").mkdir()
    drawn_contours(other, NAMES[:3]).write_rtstruct(tmp_path / "sets" / "theirs.dcm")
    volume = load_dicom(series)
    with pytest.raises(ValueError, match=r"theirs\.dcm was drawn on another CT series"):
        logic.openResults(tmp_path / "sets" / "theirs.dcm", volume)
    choose(monkeypatch, "getExistingDirectory", tmp_path / "sets")
    panel.open_button.click()
    assert "theirs.dcm was not found" in panel.status.text and panel.run is None


def test_a_fresh_run_is_added_to_the_studys_set_sent_and_saved(panel, logic, series, tmp_path, monkeypatch):
    from OpticNerveSegLib import store

    scan, sent = read_scan(series), []
    found = drawn_contours(scan, NAMES[:3]).reviewed_by("Ann")
    of_another_series = read_scan(write_series(tmp_path / "other", small_head()))
    index(clinics_set(tmp_path / "clinic.dcm", scan), clinics_set(tmp_path / "other.dcm", of_another_series))
    panel.present(run := store.add_run(load_dicom(series), found))
    assert not panel.exports.send.widget.visible

    choose(monkeypatch, "getSaveFileName", tmp_path / "both.dcm")
    panel.exports.extend_button.click()
    offered, _, from_file = panel.exports.sets_menu.actions()
    panel.exports.sets_menu.close()
    assert offered.text.startswith("Head && neck, 20") and from_file.text == "From a file..."
    offered.trigger()
    assert [roi.ROIName for roi in pydicom.dcmread(tmp_path / "both.dcm").StructureSetROISequence] == [
        "PTV",
        *NAMES[:3],
    ]
    panel.exports.extend_button.click()
    panel.exports.sets_menu.close()
    assert ["already" in action.text for action in panel.exports.sets_menu.actions()[:2]] == [False, True]

    monkeypatch.setitem(sys.modules, "DICOMLib", types.SimpleNamespace(DICOMSendDialog=sent.append))
    panel.exports.send.widget.click()
    assert sent == [[str(tmp_path / "both.dcm")]]
    store.write_redrawn(run, with_mask(found, "OpticNrv_L", cut()))
    panel.refresh()
    assert not panel.exports.send.widget.visible

    choose(monkeypatch, "getExistingDirectory", tmp_path)
    panel.exports.save_button.click()
    panel.exports.save_button.click()
    (folder,) = tmp_path.glob("optic-*")
    assert read_contours(folder, scan)["OpticNrv_L"].mask.count == cut().count
