"""The worklist's own part, with callbacks that stand in for a panel."""

import shutil

import pytest
import slicer

import ctassist
from ctassist import InputError
from ctassist.batch import Outcome, WorklistCase, run
from ctassist.batch.output.case_ids import Link
from ctassist.batch.output.outcome import Status
from ctassist.batch.output.output_folder import holding
from ctassist.batch.output.transfers import Transfer, write_transfers
from ctassist.batch.patients import read_patients
from ctassist.cli import main
from host.application import answers, wait_until
from support.batches import CLICK, InProcess, erase_a_slice
from support.dicom import write_series
from support.scans import lung, solid
from support.tables import read_csv


@pytest.fixture
def batch(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "Caller", InProcess)
    for name, size_mm in (("a", 7), ("b", 9)):
        patient = {"PatientName": f"Müller^{name.upper()}<b>", "PatientID": f"MRN{size_mm}", "StudyDate": "20260131"}
        write_series(tmp_path / name, lung(24).scan(solid(size_mm)), **patient)
    (tmp_path / "cases.csv").write_text(f"id,path,R,A,S\na,a,{CLICK}\nb,b,{CLICK}\n")
    return ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out").folder


def cells(box):
    wait_until(lambda: not box.cases.is_reading)
    return [[box.table.item(row, column).text() for column in range(5)] for row in range(box.table.rowCount)]


def volumes():
    return [volume.GetName() for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")]


def test_each_case_is_opened_with_its_ct_saved_and_written_back(batch, tmp_path):
    from CTAssistLib.sources import dicom_files
    from CTAssistLib.worklist import WorklistBox

    opened, errors = [], []

    def open_results(folder, volume):
        opened.append((folder.name, dicom_files(volume)[0].parent.name))

    def sign(folder, _volume):
        assert main(["report", str(tmp_path / folder.name), str(folder), "--type=solid", "--reviewed-by=Ann"]) == 0

    box = WorklistBox("nodule", open_results, sign, errors.append)
    box.open_batch(batch)
    box.next_button.click()
    assert (opened, volumes(), errors) == ([("a", "a"), ("b", "b")], ["b"], [])
    assert [box.table.item(row, 2).text() for row in range(2)] == ["Signed off", "To review"]
    assert [row["status"] for row in read_csv(batch / "results.csv")] == ["reviewed", "draft"]
    box.next_button.click()
    assert box.summary.text == "b is open. 2 of 2 cases are signed off. There is no next case."
    slicer.mrmlScene.Clear(False)
    box.refresh()
    assert "is open" not in box.summary.text


def test_the_last_unsigned_case_opens_again_after_the_scene_was_closed(batch, tmp_path):
    from CTAssistLib.worklist import WorklistBox

    assert main(["report", str(tmp_path / "a"), str(batch / "cases/a"), "--type=solid", "--reviewed-by=Ann"]) == 0
    box = WorklistBox("nodule", lambda *_: None, pytest.fail, pytest.fail)
    box.open_batch(batch)
    slicer.mrmlScene.Clear(False)
    box.refresh()
    assert "no next case" not in box.summary.text
    box.next_button.click()
    assert volumes() == ["b"]


def test_a_case_keeps_its_dicom_files_where_slicer_has_no_database_yet(batch, tmp_path, monkeypatch):
    from CTAssistLib.sources import dicom_files
    from CTAssistLib.worklist import WorklistBox

    monkeypatch.setattr(slicer, "dicomDatabase", None)
    box = WorklistBox("nodule", lambda *_: None, pytest.fail, pytest.fail)
    box.open_batch(batch)
    assert sorted(file.name for file in dicom_files(box.volume)) == sorted(f.name for f in (tmp_path / "a").iterdir())


def test_a_case_that_does_not_open_cannot_be_saved_over(batch):
    from CTAssistLib.worklist import WorklistBox

    def refuse(folder, _volume):
        raise InputError("damaged_record", path=str(folder))

    saved, errors = [], []
    box = WorklistBox("nodule", refuse, lambda *case: saved.append(case), errors.append)
    box.open_batch(batch / "cases/b")
    assert box.case_id == "b" and not box.save_button.enabled
    box.next_button.click()
    assert (box.case_id, saved, volumes(), len(errors)) == ("a", [], [], 2)

    WorklistBox("optic", refuse, refuse, errors.append).open_batch(batch)
    assert errors[-1].kind == "batch_of_other_module"


def test_a_batch_is_brought_up_to_date_when_it_is_opened_and_can_be_shared(batch, tmp_path, monkeypatch):
    from CTAssistLib import dialogs
    from CTAssistLib.worklist import WorklistBox

    before = read_csv(batch / "results.csv")[1]["volume_mm3"]
    erase_a_slice(batch / "cases/b/nodules.seg.nrrd")
    errors = []
    box = WorklistBox("nodule", lambda *_: None, lambda *_: None, errors.append)
    assert not box.share_button.enabled
    box.open_batch(batch)
    after = read_csv(batch / "results.csv")[1]["volume_mm3"]
    assert before != after == read_csv(batch / "cases/b/nodules.csv")[0]["volume_mm3"]
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    box.share_button.click()
    assert not errors and "shared-results-1" in box.summary.text
    assert after in {row["volume_mm3"] for row in read_csv(tmp_path / "shared-results-1/results.csv")}


def test_the_screen_shows_patient_and_category_and_no_table_or_record_does(batch, tmp_path):
    from CTAssistLib.worklist import WorklistBox

    options = ["--type=solid", "--setting=screening", "--reviewed-by=Ann"]
    assert main(["report", str(tmp_path / "b"), str(batch / "cases/b"), *options]) == 0
    box = WorklistBox("nodule", lambda *_: None, lambda *_: None, pytest.fail)
    box.open_batch(batch)
    assert cells(box) == [
        ["Müller A<b> · MRN7", "2026-01-31", "To review", "", ""],
        ["Müller B<b> · MRN9", "2026-01-31", "Signed off", "0, nodule 4A", ""],
    ]
    assert "Müller A&lt;b&gt;" in box.table.item(0, 0).toolTip()
    box.cases.filter.text = "4a müller"
    assert [box.table.isRowHidden(row) for row in range(2)] == [True, False]
    assert box.save_and_next()
    assert not [file for file in batch.iterdir() if file.is_file() and b"MRN" in file.read_bytes()]

    # Another patient's scan has taken its place.
    shutil.rmtree(tmp_path / "b")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    other = WorklistBox("nodule", lambda *_: None, lambda *_: None, pytest.fail)
    other.open_batch(batch)
    assert cells(other)[1][:2] == ["b", ""]


def test_patients_who_share_a_folder_are_told_apart_or_not_named(tmp_path):
    scan, cases = lung(8).scan(), []
    for number, uid in enumerate(["1.2.1", "1.2.2", "1.2.3", "1.2.3"]):
        write_series(tmp_path, scan, range(2), SeriesInstanceUID=uid, PatientID=f"P{number}")
        outcome = Outcome(str(number), Status.DONE, series_uid=uid)
        cases.append(WorklistCase(outcome, tmp_path, Link(outcome.id, str(tmp_path), "", "")))
    found = {case: patient.id for patients in read_patients(cases) for case, patient in patients.items()}
    assert found == {"0": "P0", "1": "P1"}


def test_cases_that_another_program_adds_appear_and_its_lock_stops_no_reader(batch, tmp_path):
    from CTAssistLib.worklist import WorklistBox

    def sign(folder, _volume):
        assert main(["report", str(tmp_path / folder.name), str(folder), "--type=solid", "--reviewed-by=Ann"]) == 0

    box = WorklistBox("nodule", lambda *_: None, sign, pytest.fail)
    box.open_batch(batch)
    opened = box.volume
    with (tmp_path / "cases.csv").open("a") as table:
        table.write(f"c,a,{CLICK}\n")
    ctassist.run_batch("nodule", tmp_path / "cases.csv", batch)
    box.watch()
    assert [row[0] for row in cells(box)][2:] == ["Müller A<b> · MRN7"] and box.holds(opened)

    with holding(batch):
        assert box.save_and_next() and box.case_id == "b"
        assert cells(box)[0][2] == "Signed off" and read_csv(batch / "results.csv")[0]["status"] == "draft"
    box.watch()
    assert read_csv(batch / "results.csv")[0]["status"] == "reviewed"


def test_the_reader_is_told_when_the_open_case_gets_another_ct(batch, tmp_path):
    from CTAssistLib.worklist import WorklistBox

    saved, errors = [], []
    box = WorklistBox("nodule", lambda *_: None, lambda *case: saved.append(case), errors.append)
    box.open_batch(batch)
    shutil.rmtree(tmp_path / "a")
    write_series(tmp_path / "a", lung(28).scan(solid(7)))
    ctassist.run_batch("nodule", tmp_path / "cases.csv", batch)
    box.watch()
    assert not box.save_and_next() and box.case_id == "a"
    assert ([error.kind for error in errors], saved) == (["case_has_new_ct"] * 2, [])
    answers.append(True)
    box.open_case("a")
    assert box.save_and_next() and len(errors) == 2
    box.close()


def test_a_failed_send_shows_and_goes_once_it_is_sent(batch):
    from CTAssistLib.worklist import WorklistBox

    box = WorklistBox("nodule", lambda *_: None, lambda *_: None, pytest.fail)
    box.open_batch(batch)
    write_transfers(batch, {"b": Transfer(failure="NOT SENT to PACS.")})
    box.watch()
    assert cells(box)[1][4] == "NOT SENT to PACS." and "transfer problems, 1" in box.widget.text
    box.save_and_next()
    assert box.alerts.text == "NOT SENT to PACS."
    write_transfers(batch, {"b": Transfer()})
    box.watch()
    assert (cells(box)[1][4], box.alerts.text, box.widget.text) == ("", "", "Batches and worklist")
