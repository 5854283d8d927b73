"""From a loaded CT to a signed and exported one, counting every click and key, and what happens if a step fails."""

import pydicom
import pytest
import slicer
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

import ctassist
from ctassist import nodule as job
from ctassist.nodule.measurement.hints import Location
from ctassist.nodule.review.finding import Lobe
from host import application
from host.application import wait_until
from host.pythonqt import unwrap
from support import priors, rounds
from support.batches import InProcess
from support.candidates import propose
from support.desktop import activate, press_key, settle
from support.dicom import write_series
from support.nodule_panel import cells
from support.rounds import PLACES, scan_with
from support.scans import lung
from support.scene import load_dicom, load_volume
from support.tables import read_csv

VESSEL = (PLACES["C"], 0.6, 4)


class Reader:
    """Uses only controls that are on the screen and enabled, by mouse events, and counts."""

    def __init__(self, panel):
        self.panel, self.clicks, self.keys = panel, 0, 0

    def click(self, control, at=None):
        control = unwrap(control)
        assert control.isVisible() and control.isEnabled(), control
        QTest.mouseClick(control, Qt.LeftButton, pos=at or control.rect().center())
        self.clicks += 1
        self.wait()

    def open(self, section):
        if section.collapsed:
            self.click(section, QPoint(40, 10))

    def choose(self, choice, value):
        box = unwrap(choice.widget)
        self.click(box)
        box.hidePopup()
        box.activated.emit(choice.values.index(value))
        self.clicks += 1

    def type(self, field, text):
        self.click(field)
        QTest.keyClicks(unwrap(field), text)
        self.keys += len(text)

    def press(self, key):
        press_key(None, key)
        self.keys += 1
        self.wait()

    def wait(self):
        logic = self.panel.logic
        wait_until(lambda: not logic.pendingJobs and not logic.isLocating(self.panel.ct_selector.currentNode()))


@pytest.fixture
def reader(panel, view, yellow_view, monkeypatch):
    """The generated lung has no lobes, so one is given. No file dialog may open."""
    from LungNoduleSegLib import usual

    for name in ("getExistingDirectory", "getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: pytest.fail("a file dialog opened"))
    monkeypatch.setattr(
        "ctassist.nodule.review.locating.location_of",
        lambda _ct, mask, _lobes: Location((Lobe.LLL,), False, mask.shape_key),
    )
    monkeypatch.setattr("LungNoduleSegLib.finish_box.REST_MS", 100)
    layout = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    usual.remember_guideline("screening")
    panel.sign_off.name.text = "Ann"
    for box in (panel.describe, panel.follow_up, panel.advice, panel.sign_off):
        box.widget.collapsed = True
    activate()
    # The button may still rest after the last test's case.
    wait_until(lambda: not panel.finishing._resting.active, 10)
    return Reader(panel)


def load(panel, folder, scan, **details):
    volume = load_dicom(write_series(folder, scan, **priors.PATIENT | priors.NOW | details))
    panel.ct_selector.setCurrentNode(volume)
    settle()
    return volume


def archived(modality, study_uid=priors.NOW["StudyInstanceUID"]):
    headers = (pydicom.dcmread(file, stop_before_pixels=True) for file in application.indexed_files.values())
    return [each for each in headers if (each.Modality, each.StudyInstanceUID) == (modality, study_uid)]


@pytest.fixture(scope="module")
def last_year(tmp_path_factory):
    """A folder as an archive returns it: the CT, with the SEG and the report of its signed exam."""
    folder = tmp_path_factory.mktemp("archive")
    scan = ctassist.read_scan(write_series(folder / "ct", scan_with(A=8), **priors.PATIENT, **priors.THEN))
    job.write_results(folder / "results", rounds.exam(scan))
    for file in (folder / "results").iterdir():
        if file.name not in ("seg.dcm", "sr.dcm"):
            file.unlink()
    return folder


@pytest.mark.parametrize(("by_key", "clicks", "keys"), [(False, 4, 0), (True, 1, 3)])
def test_a_nodule_with_a_prior_takes_at_most_12_clicks(
    reader, panel, last_year, tmp_path, monkeypatch, by_key, clicks, keys
):
    """The search also proposes one thing that is no nodule. The reader's usual guideline gives way to the prior's."""
    from LungNoduleSegLib import usual

    usual.remember_guideline("incidental" if by_key else "screening")
    priors.index(last_year)
    volume = load(panel, tmp_path / "now", scan_with(1, A=11))
    propose(monkeypatch, [(PLACES["A"], 0.97, 11), VESSEL])
    reader.click(panel.candidates.find_button)
    steps = {"D": panel.candidates.reject_button, "Space": panel.confirm.button, "Ctrl+Return": panel.finishing.button}
    for key, button in steps.items():
        if key == "Space":
            assert panel.confirm.text.text == "Solid; left lower lobe; matches prior Nodule 1?"
        reader.press(key) if by_key else reader.click(button)
    assessment = panel.logic.study(volume)
    assert (assessment.signature.name, assessment.conclusions.category, assessment.follow_up.prior_date) == (
        "Ann",
        "4B",
        "2025-07-20",
    )
    assert [each.VerificationFlag for each in archived("SR")] == ["VERIFIED"] and len(archived("SEG")) == 1
    assert cells(panel)["Prior"].startswith(("+2.", "+3.")) and "signed as Lung-RADS 4B" in panel.status.text
    assert (reader.clicks, reader.keys) == (clicks, keys)


def test_a_first_case_with_a_prior_and_the_brock_risk_takes_at_most_12(reader, panel, last_year, tmp_path, monkeypatch):
    """Nothing is remembered yet, so the name is typed. The guideline comes from the prior."""
    from LungNoduleSegLib import usual

    usual.remember_guideline(None)
    panel.sign_off.name.text = ""
    priors.index(last_year)
    volume = load(panel, tmp_path / "now", scan_with(1, A=11))
    propose(monkeypatch, [(PLACES["A"], 0.97, 11), VESSEL])
    for button in (panel.candidates.find_button, panel.candidates.reject_button, panel.confirm.button):
        reader.click(button)
    reader.choose(panel.advice.family_history, "no")
    reader.choose(panel.advice.emphysema, "no")
    reader.open(panel.sign_off.widget)
    reader.type(panel.sign_off.name, "Ann")
    reader.click(panel.finishing.button)
    (own,) = panel.logic.study(volume).signature.conclusions.nodules.values()
    assert own.brock_percent and archived("SR") and (reader.clicks, reader.keys) == (10, 3)
    assert usual.guideline() == "screening"


def test_a_normal_study_takes_at_most_4_and_leads_to_the_next_patient(reader, panel, tmp_path, monkeypatch):
    other = {"PatientID": "P-29", "PatientName": "Roe^Rita"}
    load(panel, tmp_path / "its prior", scan_with(3), **other, StudyDate="20200101", StudyInstanceUID="1.2.29.1")
    following = load(panel, tmp_path / "next", scan_with(2), **other, StudyInstanceUID="1.2.29.2")
    volume = load(panel, tmp_path / "now", scan_with(1))
    propose(monkeypatch, [VESSEL])
    for button in (panel.candidates.find_button, panel.candidates.reject_button, panel.finishing.button):
        reader.click(button)
    assert panel.logic.study(volume).conclusions.category == "1" and len(archived("SR")) == 1
    assert (reader.clicks, reader.keys) == (3, 0)
    # The second half of a double click.
    panel.finishing.button.click()
    assert panel.ct_selector.currentNode() is following and not panel.logic.study(following).signature
    wait_until(lambda: panel.finishing.button.enabled, 10)


def test_next_is_the_patients_own_exam_in_its_fullest_series_and_never_a_prior(reader, panel, last_year, tmp_path):
    priors.index(last_year / "ct")
    other = {"PatientID": "P-29", "PatientName": "Roe^Rita"}
    gone = load(panel, tmp_path / "gone", scan_with(1))
    panel.logic.openPrior(panel.logic.priors(gone)[0])
    slicer.mrmlScene.RemoveNode(gone)
    load(panel, tmp_path / "thick", lung(64, (8, 2, 2)).scan(), **other, StudyInstanceUID="1.2.29.2")
    thin = load(panel, tmp_path / "thin", scan_with(2), **other, StudyInstanceUID="1.2.29.2")
    earlier = load(panel, tmp_path / "then", scan_with(3), **other, StudyDate="20200101", StudyInstanceUID="1.2.29.1")
    assert next_after(panel, earlier) is thin
    panel.logic.markReviewed(thin, "Ann")
    assert next_after(panel, thin) is None


def next_after(panel, volume):
    from LungNoduleSegLib.finish_box import next_unread

    return next_unread(panel.logic, volume)


def test_a_cases_prior_leaves_with_it_however_it_came(reader, panel, last_year, tmp_path, monkeypatch):
    """First it is found, then it comes with the saved case, and at last its comparison is removed."""
    priors.index(last_year / "ct")
    write_series(tmp_path / "cohort/1", scan_with(1), **priors.PATIENT | priors.NOW)
    write_series(tmp_path / "cohort/2", scan_with(2), PatientID="P-29", StudyInstanceUID="1.2.29.2")
    propose(monkeypatch, [(PLACES["A"], 0.97, 11)])
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    panel.worklist.open_batch(ctassist.run_batch("nodule", tmp_path / "cohort", tmp_path / "out", find=True).folder)
    first = panel.worklist.case_id
    panel.follow_up.compare_if_due(lambda: None)
    reader.wait()
    assert "Neither" not in panel.status.text and "candidate" in panel.status.text
    for is_removed in (False, False, True):
        assert panel.logic.priorNode(panel.worklist.volume)
        if is_removed:
            panel.follow_up.remove_button.click()
        panel.worklist.save_and_next()
        assert slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") == [panel.worklist.volume]
        assert panel.logic.study(panel.worklist.volume).inputs.age_years is None
        if not is_removed:
            application.answers.append(True)
            panel.worklist.open_case(first)
    panel.worklist.worklist = None


def test_last_years_nodule_is_not_signed_away_unasked(reader, panel, last_year, tmp_path):
    priors.index(last_year)
    volume = load(panel, tmp_path / "now", scan_with(1, A=11))
    application.answers.append(False)
    reader.click(panel.finishing.button)
    assert not (application.answers or panel.logic.study(volume).signature or panel.follow_up.widget.collapsed)


def test_a_ct_that_is_signed_in_the_archive_is_not_signed_again_unasked(reader, panel, last_year):
    volume = load_dicom(priors.index(last_year) / "ct")
    application.answers.append(False)
    reader.click(panel.finishing.button)
    assert not (application.answers or panel.logic.study(volume).signature)


def test_a_failed_export_stays_on_the_case_and_can_be_repeated(reader, panel, tmp_path, monkeypatch):
    def fail(*_arguments):
        raise OSError(28, "No space left on device")

    following = load(panel, tmp_path / "next", scan_with(2), PatientID="P-29", StudyInstanceUID="1.2.29.2")
    volume = load(panel, tmp_path / "now", scan_with(1))
    with monkeypatch.context() as patch:
        patch.setattr("ctassist.nodule.export.dicom.write_dicom", fail)
        reader.click(panel.finishing.button)
    assert panel.ct_selector.currentNode() is volume and not archived("SR")
    assert panel.status.styleSheet and "NOT exported" in panel.status.text
    signature = panel.logic.study(volume).signature
    reader.click(panel.finishing.button)
    assert panel.ct_selector.currentNode() is following and archived("SR")
    assert panel.logic.study(volume).signature == signature


def test_a_ct_from_a_file_asks_once_where_results_go(reader, panel, tmp_path, monkeypatch):
    chosen = ["", str(tmp_path)]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: chosen.pop(0))
    panel.ct_selector.setCurrentNode(load_volume(scan_with(1), tmp_path / "a.b c.nrrd"))
    reader.click(panel.finishing.button)
    assert "NOT exported" in panel.status.text
    reader.click(panel.finishing.button)
    panel.ct_selector.setCurrentNode(load_volume(scan_with(2), tmp_path / "a-b-c.nrrd"))
    reader.click(panel.finishing.button)
    saved = sorted(path.parent.name for path in tmp_path.glob("*/report.html"))
    assert saved == ["nodules-a-b-c", "nodules-a-b-c (2)"]


def test_a_worklist_goes_on_only_once_the_case_is_saved(reader, panel, tmp_path, monkeypatch):
    for seed in (1, 2):
        write_series(tmp_path / f"cohort/{seed}", scan_with(seed), PatientID=f"P{seed}", StudyInstanceUID=f"1.{seed}")
    propose(monkeypatch, [])
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    batch = ctassist.run_batch("nodule", tmp_path / "cohort", tmp_path / "out", find=True).folder
    panel.worklist.open_batch(batch)
    first = panel.worklist.case_id
    reader.open(panel.advice.widget)
    reader.click(panel.advice.usual_button)
    with monkeypatch.context() as patch:
        patch.setattr(panel.worklist.worklist, "scan_key", lambda _case: "of the CT with its late slices")
        reader.click(panel.finishing.button)
    assert "CT has changed" in panel.status.text and not panel.logic.study(panel.worklist.volume).signature
    with monkeypatch.context() as patch:
        patch.setattr("ctassist.nodule.write_results", lambda *_, **__: tmp_path.read_text())
        reader.click(panel.finishing.button)
    assert panel.worklist.case_id == first and panel.status.styleSheet
    reader.click(panel.finishing.button)
    assert panel.worklist.case_id != first and len(archived("SR", "1.1")) == 1
    assert "1 of 2 cases are signed off" in panel.worklist.summary.text and read_csv(batch / "results.csv")
    panel.worklist.worklist = None
