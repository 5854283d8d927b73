"""The panel finds the prior, opens it with its results, compares, and moves the two views together."""

from itertools import product

import numpy as np
import pytest
import slicer
import vtk

from ctassist import nodule, read_scan
from ctassist.io.source_file import Source
from ctassist.nodule.review.comparing import confirm_all
from ctassist.scan import Mask
from ctassist.scan.phantom import Phantom, ball, centred_grid
from ctassist.worker.job import run_job
from host import dicom_database
from host.application import wait_until
from host.pythonqt import unwrap
from support.candidates import PLACES, SECOND, propose
from support.dicom import write_series
from support.nodule_panel import choose
from support.priors import NOW, PATIENT, SHIFT_MM, THEN, index, shifted, write_pair
from support.scans import CENTRE, lung, offset, solid
from support.scene import load_dicom, load_volume, save_and_reopen


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return write_pair(tmp_path_factory.mktemp("pair"))


@pytest.fixture
def volume(pair, panel):
    return chosen(panel, load_dicom(pair[0]))


@pytest.fixture
def layout(view, yellow_view):
    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    node = node or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    node.SetViewArrangement(node.SlicerLayoutOneUpRedSliceView)
    return node


def chosen(panel, volume):
    panel.ct_selector.setCurrentNode(volume)
    panel.show_ct(volume)
    panel.refresh()
    return volume


def offered(panel):
    panel.refresh()
    panel.follow_up.prior_selector.finish()
    box = unwrap(panel.follow_up.prior_selector.widget)
    return [box.itemText(row) for row in range(box.count())]


def small(folder, scan=None, **header):
    return index(write_series(folder, scan or lung(32, (2, 2, 2)).scan(), **PATIENT | THEN | header))


def head():
    return Phantom(centred_grid(CENTRE, (200,) * 3, (10, 4, 4))).scan(
        (ball(CENTRE, 900), -1000), (ball(CENTRE, 170), 30)
    )


def archived(monkeypatch, folder, to, is_signed=True):
    """Last year's reader listed the first nodule, and rejected the second."""
    worksheet = nodule.ScanWorksheet(read_scan(folder))
    key = nodule.adopt(worksheet, Mask.of(lung(64).mask(solid(8)[0])))
    nodule.describe(worksheet, key, type="solid", lobe="LLL")
    nodule.set_setting(worksheet, "incidental")
    propose(monkeypatch, [(np.add(centre, SHIFT_MM), *rest) for centre, *rest in PLACES[:2]])
    run_job(nodule.find(worksheet))
    nodule.reject(worksheet, 2)
    if is_signed:
        nodule.sign(worksheet, "Ann")
    nodule.write_results(to, worksheet)
    from CTAssistLib.database import add_to_database

    add_to_database([to / "seg.dcm", to / "sr.dcm"])
    index(folder)


def idle(logic):
    wait_until(lambda: not logic.pendingJobs, 120)


def test_only_this_patients_earlier_chests_are_offered_and_the_latest_is_chosen(panel, logic, volume, tmp_path):
    assert offered(panel) == ["No prior was found"]
    small(tmp_path / "thick", lung(80, (5, 2, 2)).scan(), SeriesNumber=2)
    small(tmp_path / "thin", SeriesNumber=3)
    small(tmp_path / "older", StudyDate="20230101", StudyInstanceUID="1.1", PatientName="DOE^JANE", BodyPartExamined="")
    small(tmp_path / "head", head(), StudyDate="20260101", StudyInstanceUID="1.2", BodyPartExamined="")
    small(tmp_path / "later", StudyDate="20270101", StudyInstanceUID="1.3")
    small(tmp_path / "same ID", StudyDate="20260202", StudyInstanceUID="1.4", PatientBirthDate="19710101")
    namesake = small(tmp_path / "namesake", StudyDate="20260303", StudyInstanceUID="1.5", PatientID="P-29")
    load_dicom(namesake).SetName("Namesake")
    load_volume(lung(16).scan(), tmp_path / "file.nrrd")
    titles = ["2025-07-20 · no results · 2 mm · series 3", "2023-01-01 · no results · 2 mm · series 1"]
    assert offered(panel) == [*titles, "file", "Other loaded volumes...", "No prior"]
    assert [prior.date for prior in logic.priors(volume)] == ["2025-07-20", "2023-01-01"]
    choice = panel.follow_up.prior_selector
    assert (choice.widget.currentText, choice.currentNode()) == (titles[0], None)
    assert panel.follow_up.widget.text == "Compare with the CT of 2025-07-20 (no results)"
    assert "with this ID is left out" in choice.note.text


def test_a_large_database_is_gone_through_in_steps_and_once(panel, volume, pair, monkeypatch):
    from LungNoduleSegLib.prior_search import search

    index(pair[1])
    real, rows = dicom_database.Database, [f"other {number}" for number in range(2000)]
    patients, field = real.patients, real.fieldForPatient
    monkeypatch.setattr(real, "patients", lambda self: (*rows, *patients(self)))
    monkeypatch.setattr(real, "fieldForPatient", lambda self, name, row: row if " " in row else field(self, name, row))
    assert len(list(search(volume))) > 2000 and len(list(search(volume))) < 10


def test_a_head_that_is_labelled_a_chest_is_dropped_when_it_is_loaded(panel, logic, volume, tmp_path):
    small(tmp_path / "head", head())
    assert offered(panel)[0].startswith("2025-07-20")
    panel.follow_up.compare_button.click()
    idle(logic)
    assert "does not show the chest" in panel.status.text and offered(panel) == ["No prior was found"]
    assert slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") == [volume]


def test_a_draft_is_called_so(panel, volume, pair, tmp_path, monkeypatch):
    archived(monkeypatch, pair[1], tmp_path / "results", is_signed=False)
    assert "· draft ·" in offered(panel)[0] and "only a draft" in panel.follow_up.prior_selector.note.text


def test_a_search_ends_in_a_comparison_with_last_years_results(
    panel, logic, volume, pair, layout, tmp_path, monkeypatch
):
    archived(monkeypatch, pair[1], tmp_path / "results")
    assert "· signed ·" in offered(panel)[0]
    propose(monkeypatch, PLACES[:2])
    panel.candidates.find_button.click()
    idle(logic)
    assessment, prior = logic.study(volume), logic.priorNode(volume)
    assert panel.ct_selector.currentNode() is volume and logic.study(prior).signature.name == "Ann"
    assert [(match.status, match.prior) for match in assessment.follow_up.links] == [("matched", "Nodule_1")]
    assert (assessment.setting, assessment.follow_up.interval_days, len(assessment.unreviewed)) == (
        "incidental",
        365,
        1,
    )
    assert panel.candidates.table.item(1, 4).text() == "Unreviewed (rejected on 2025-07-20)"
    panel.candidates.reject_button.click()
    assert layout.GetViewArrangement() == layout.SlicerLayoutSideBySideView

    panel.pointer.added.emit(logic.segmentNodule(volume, SECOND))
    idle(logic)
    assert logic.study(volume).follow_up.links[1].in_retrospect and logic.study(prior).signature

    panel.follow_up.remove_button.click()
    assert not panel.follow_up.compare_if_due(print) and panel.follow_up.is_prior_waiting


def test_no_prior_can_be_chosen_and_then_none_is_compared(panel, logic, volume, pair):
    index(pair[1])
    offered(panel)
    choose(panel.follow_up.prior_selector._choice, "none")
    assert not panel.follow_up.compare_if_due(print) and not panel.follow_up.is_prior_waiting


def titles(*views):
    annotations = [slicer.app.layoutManager().sliceWidget(each.node.GetLayoutName()) for each in views]
    return [each.cornerAnnotation().GetText(vtk.vtkCornerAnnotation.UpperEdge) for each in annotations]


def wait_for_link():
    from LungNoduleSegLib import side_by_side

    wait_until(lambda: side_by_side.resume() and side_by_side.resume().registered, 120)


def assert_move_together(view, yellow_view, slice_mm):
    from LungNoduleSegLib.view_link import middle_of

    def miss_mm():
        return np.abs(middle_of(yellow_view.node) - middle_of(view.node) - SHIFT_MM)

    # The view that follows goes to its nearest slice.
    view.node.SetSliceOffset(CENTRE[2] + 10)
    assert (miss_mm() < (1.5, 1.5, 1 + slice_mm)).all()
    yellow_view.node.SetSliceOffset(CENTRE[2] + SHIFT_MM[2] - 8)
    yellow_view.node.SetSliceOrigin(7, -4, 0)
    assert (miss_mm() < (2, 2, 1 + slice_mm)).all()
    assert middle_of(view.node) == pytest.approx(offset(-7, -4, -8), abs=1 + slice_mm)
    yellow_view.node.SetFieldOfView(50, 50, 1)
    assert view.node.GetFieldOfView()[1] == pytest.approx(50)
    now, then = (each.logic.GetBackgroundLayer().GetVolumeNode().GetDisplayNode() for each in (view, yellow_view))
    then.SetWindowLevel(then.GetWindow() / 2, 40)
    assert (now.GetWindow(), now.GetLevel()) == (then.GetWindow(), 40)
    assert titles(view, yellow_view) == ["Now  2026-07-20", "Prior  2025-07-20"]
    view.node.JumpSliceByCentering(*CENTRE)


def test_the_views_move_together_with_a_tilted_prior_and_in_a_reopened_scene(
    panel, logic, layout, view, yellow_view, tmp_path
):
    places = np.random.default_rng(0).uniform(14, 26, (8, 3)) * list(product((-1, 1), repeat=3))
    landmarks = [solid(12, *place) for place in places]
    now = write_series(tmp_path / "now", lung(72, (1.5, 1, 1)).scan(solid(10), *landmarks), **PATIENT, **NOW)
    chosen(panel, volume := load_dicom(now))
    small(tmp_path / "prior", shifted(lung(72, (2.5, 1.2, 1.2), (12, 0, 0)).scan(solid(8), *landmarks, seed=1)))
    logic.segmentNodule(volume, CENTRE)
    panel.follow_up.compare_button.click()
    idle(logic)
    assert "no signed results" in panel.status.text
    wait_for_link()
    assert_move_together(view, yellow_view, 2.5)

    save_and_reopen(tmp_path / "scene.mrb")
    wait_for_link()
    assert_move_together(view, yellow_view, 2.5)

    layers = yellow_view.logic.GetSliceCompositeNode()
    prior_id = layers.GetBackgroundVolumeID()
    layers.SetBackgroundVolumeID(view.logic.GetSliceCompositeNode().GetBackgroundVolumeID())
    assert titles(view, yellow_view) == ["", ""]
    layers.SetBackgroundVolumeID(prior_id)
    assert yellow_view.node.GetLayoutLabel() == "Prior"

    panel.follow_up.show_button.click()
    assert layout.GetViewArrangement() == layout.SlicerLayoutOneUpRedSliceView
    assert (titles(view, yellow_view), yellow_view.node.GetViewGroup()) == (["", ""], view.node.GetViewGroup())
    before = yellow_view.node.GetSliceOffset()
    view.node.SetSliceOffset(CENTRE[2] + 15)
    assert yellow_view.node.GetSliceOffset() == before


def test_side_by_side_fetches_the_prior_of_reopened_results_and_changes_nothing(
    panel, logic, pair, layout, view, yellow_view, tmp_path
):
    worksheet, prior = (nodule.ScanWorksheet(read_scan(folder)) for folder in pair)
    nodule.adopt(worksheet, Mask.of(lung(64).mask(solid(10)[0])))
    run_job(nodule.compare(worksheet, prior, nodule.Outliner(), read_only=True))
    confirm_all(worksheet)
    nodule.sign(worksheet, "Ann")
    nodule.write_results(tmp_path / "results", worksheet)
    index(pair[1])
    small(tmp_path / "between", StudyDate="20260101", StudyInstanceUID="1.1")
    volume = chosen(panel, logic.openResults(tmp_path / "results", pair[0]))
    offered(panel)
    panel.refresh()
    panel.follow_up.show_button.click()
    wait_for_link()
    assert_move_together(view, yellow_view, 1.25)
    assert logic.study(volume).signature and not logic.study(volume).grounds_changed


def test_a_folders_results_can_follow_a_comparison_that_was_made_without_them(
    panel, logic, volume, pair, tmp_path, monkeypatch
):
    worksheet = nodule.ScanWorksheet(read_scan(index(pair[1])))
    nodule.adopt(worksheet, Mask.of(lung(64).mask(solid(8)[0])))
    nodule.sign(worksheet, "Ann")
    nodule.write_results(tmp_path / "results", worksheet, source=Source(pair[1]))
    panel.pointer.added.emit(logic.segmentNodule(volume, CENTRE))
    idle(logic)
    assert "no signed results" in panel.status.text and not unwrap(panel.follow_up.results_button).isHidden()
    monkeypatch.setattr("LungNoduleSegLib.follow_up_box.choose_folder", lambda *_: tmp_path / "results")
    panel.follow_up.results_button.click()
    panel.follow_up.compare_button.click()
    idle(logic)
    assert logic.study(logic.priorNode(volume)).signature.name == "Ann"
    assert [match.status for match in logic.study(volume).follow_up.links] == ["matched"]
