"""Batches from the panels. Their work is done in this process."""

import json
from collections import deque
from dataclasses import replace
from pathlib import Path

import pytest
import slicer

from ctassist import read_scan
from ctassist.batch.jobs.catalogue import JOBS
from ctassist.worker.child import CancelledError
from host import application
from support.dicom import write_series
from support.optic import NAMES, drawn_contours, small_head
from support.scans import lung, solid
from support.scene import load_dicom
from support.tables import read_csv

MODULE = "OpticNerveSeg"


@pytest.fixture(autouse=True)
def work(monkeypatch):
    """Gives a function that does the batch's calls, until there are none or a condition holds."""
    from CTAssistLib.batch import Batch
    from CTAssistLib.worker import Worker

    calls, submit = deque(), Worker.submit

    def queue(worker, call, reply, owner=None):
        if isinstance(owner, Batch):
            calls.append((call, reply))
        else:
            submit(worker, call, reply, owner)

    def stop(batch):
        while calls:
            calls.pop()[1](None, CancelledError("Cancelled."))

    def run(until=lambda: False):
        while calls and not until():
            call, reply = calls.popleft()
            try:
                answer = call(), None
            except ValueError as error:
                answer = None, error
            reply(*answer)

    monkeypatch.setattr(Worker, "submit", queue)
    monkeypatch.setattr(Batch, "prepare", lambda batch: None)
    monkeypatch.setattr(Batch, "cancel", stop)
    return run


def start(batches, output, folder=None):
    if folder:
        batches.new_button.click()
        batches.dialog.tabs.currentIndex, batches.dialog.folder.text = 1, f'"{folder}"'
    batches.dialog.output.text = str(output)
    batches.dialog.start_button.click()


def names(cases):
    application.wait_until(lambda: not cases.is_reading)
    return [cases.table.item(row, 0).text() for row in range(cases.table.rowCount)]


def test_series_of_the_database_run_with_the_panels_options_and_resume_after_a_restart(
    fresh_widget, work, tmp_path, monkeypatch
):
    from CTAssistLib.database import add_to_database
    from CTAssistLib.worklist import WorklistBox
    from OpticNerveSegLib import store

    panel, asked = fresh_widget.panel, []
    for number, name in enumerate(["Ash^Al", "Birch^Bo", "Cedar^Cy"]):
        patient = {"PatientName": name, "PatientID": f"P{number}", "StudyInstanceUID": f"1.2.9.{number}"}
        series = write_series(tmp_path / str(number), small_head(number), StudyDate=f"2026010{3 - number}", **patient)
        add_to_database(series.iterdir())
    add_to_database(write_series(tmp_path / "scout", small_head(), [0], **patient).iterdir())
    panel.present(store.add_run(load_dicom(series), drawn_contours(read_scan(series), NAMES[:3]).with_prvs(2.5)))
    panel.organs.boxes["lenses"].checked = panel.organs.boxes["cochleae"].checked = False

    def contour(scan, **options):
        asked.append((options["organs"], options["prv_mm"]))
        return drawn_contours(scan, NAMES[:3])

    monkeypatch.setattr("ctassist.batch.jobs.optic_case.contour_optic", contour)
    monkeypatch.setattr("ctassist.batch.run_case.JOBS", with_named_weights("optic"))
    batches = panel.worklist.batches
    batches.new_button.click()
    dialog = batches.dialog
    assert dialog.table.rowCount == 3 and not dialog.start_button.enabled
    for typed in ("birch", "2026-01-03"):
        dialog.filter.text = typed
        dialog.all_button.click()
    assert dialog.start_button.text == "Start on 2 series"
    start(batches, tmp_path)
    work(until=lambda: batches.progress.value == 1)
    assert batches.progress.format == "1 of 2 cases" and not batches.new_button.enabled
    batches.cancel_button.click()
    assert "was stopped" in batches.status.text and not batches.resume_button.isHidden()

    (output,) = tmp_path.glob("optic-batch-*")
    box = WorklistBox("optic", pytest.fail, pytest.fail, pytest.fail)
    box.open_batch(output)
    box.batches.resume_button.click()
    work()
    assert asked == [("OpticNrv_L,OpticNrv_R,OpticChiasm,Eye_L,Eye_R,Brainstem", 2.5)] * 2
    assert "2 of 2 cases are done" in box.batches.status.text and names(box.cases) == ["Ash Al · P0", "Birch Bo · P1"]
    assert box.volume is None and box.next_button.text == "Open next"  # Another patient is in the views.
    box.close()


def with_named_weights(job):
    return {**JOBS, job: replace(JOBS[job], weights_name=lambda settings: "weights")}


def test_a_folders_first_case_opens_and_a_later_batch_waits_for_the_reader(fresh_widget, work, tmp_path, monkeypatch):
    panel = fresh_widget.panel
    box, cohort = panel.worklist, write_series(tmp_path / "cohort", small_head(), PatientID="P7")
    monkeypatch.setattr(
        "ctassist.batch.jobs.optic_case.contour_optic", lambda scan, **_: drawn_contours(scan, NAMES[:3])
    )
    monkeypatch.setattr("ctassist.batch.run_case.JOBS", with_named_weights("optic"))
    box.widget.collapsed = False
    start(box.batches, tmp_path / "first", tmp_path / "absent")
    work()
    assert "absent" in box.batches.status.text and not box.batches.resume_button.visible
    start(box.batches, tmp_path / "first", cohort)
    work()
    assert "P7" in panel.ct_box.patient.text and box.holds(panel.ct_selector.currentNode()) and panel.run
    assert not panel.status.text and box.table.currentRow() == 0
    assert json.loads((tmp_path / "first/batch.json").read_text())["settings"]["organs"] == "all"

    start(box.batches, tmp_path / "second", cohort)
    work()
    assert box.worklist.folder.name == "first" and box.finished_button.visible
    application.answers.append(True)
    box.finished_button.click()
    assert box.worklist.folder.name == "second" and len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1


def test_an_upscaled_case_opens_beside_its_original(work, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "CTSuperRes")
    from CTSuperResLib.logic import CTSuperResLogic
    from CTSuperResLib.panel import UpscalingPanel

    panel = UpscalingPanel(CTSuperResLogic())
    cohort = write_series(tmp_path / "cohort", lung(12, (2, 1, 1)).scan(solid(6)), PatientID="P8")
    start(panel.batch_list.batches, tmp_path / "out", cohort)
    work()
    assert names(panel.batch_list.cases) == ["Müller Zoë · P8"] and len(read_csv(tmp_path / "out/results.csv")) == 1
    for _ in range(2):
        panel.batch_list.open_case("case-0001")
    (result,) = panel.logic.results(panel.ct_selector.currentNode())
    assert (
        result.GetSpacing() == pytest.approx((1, 1, 1))
        and len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 2
    )
    panel.close()
