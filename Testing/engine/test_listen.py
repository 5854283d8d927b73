"""A received series becomes a case of a batch."""

import json
import os
import re
import shutil
import time

import numpy as np
import pydicom
import pytest

import ctassist
from ctassist import InputError, optic
from ctassist.batch import Worklist, run
from ctassist.batch.jobs import optic_case
from ctassist.batch.output import summary
from ctassist.batch.output.case_folder import digests
from ctassist.batch.output.transfers import read_transfers
from ctassist.batch.settings import Settings
from ctassist.scan import Grid, Scan
from ctassist.transfer import listener as listener_module
from ctassist.worker.child import WorkerDiedError
from support.batches import InProcess, erase_a_slice
from support.dicom import ct_images, write_enhanced, write_images
from support.listener import alerts, deliver, outcomes, review
from support.optic import NAMES, drawn_contours, small_head
from support.peers import (
    draw_boxes,
    head_images,
    listening,
)
from support.tables import read_csv


@pytest.fixture(autouse=True)
def scans(monkeypatch):
    return draw_boxes(monkeypatch)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_interleaved_series_become_cases_and_the_rest_is_skipped_with_a_reason(out, tmp_path, scans):
    first, second, head = head_images(1), head_images(2), small_head()
    coronal = Scan(head.hu, Grid(head.hu.shape, head.grid.origin_mm, head.grid.steps_mm[:, [0, 2, 1]]))
    unsuited = {
        "scouts or dose pages": head_images(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1],
        "fewer than 5": head_images()[:3],
        "Both orbits": head_images()[:6],
        "reformat": ct_images(coronal, range(5), ImageType=["DERIVED", "SECONDARY", "REFORMATTED"]),
        "a projection": head_images(ImageType=["DERIVED", "SECONDARY", "MIP"])[:5],
    }
    write_enhanced(tmp_path / "enhanced", small_head(3), range(16))
    with listening(out) as listener:
        assert Worklist(out).cases == []
        deliver(listener, [image for pair in zip(first, reversed(second), strict=True) for image in pair])
        deliver(listener, [pydicom.dcmread(tmp_path / "enhanced")])
        for reason, images in unsuited.items():
            deliver(listener, images)
            row = read_csv(out / "results.csv")[-1]
            assert row["outcome"] == "skipped" and reason in row["message"] and reason in listener.log[-1]
        deliver(listener, list(map(pydicom.dcmread, out.glob("cases/case-0001/*.dcm"))))
    assert read_csv(out / "results.csv")[-1]["message"] == "CTAssist made this series itself."
    cases = Worklist(out).cases
    assert [(case.id, case.state) for case in cases] == [(f"case-000{n}", "draft") for n in (1, 2, 3)]
    for seed, case in enumerate(cases, start=1):
        assert np.array_equal(case.read_scan().hu, small_head(seed).hu)
    assert not any(transfer.sent or transfer.failure for transfer in read_transfers(out).values())

    names = ("results.csv", "contact-sheet.html", "batch.json", "transfers.json")
    texts = [*listener.log, *((out / name).read_text(encoding="utf-8") for name in names)]
    assert not re.search("Müller|Zoë|MRN-4711", " ".join(texts)) and "1.2." not in " ".join(listener.log)
    assert not (out.stat().st_mode | (out / "confidential-received").stat().st_mode) & 0o007
    ctassist.share_results(out, tmp_path / "copy")
    assert {path.suffix for path in (tmp_path / "copy").rglob("*.*")} == {".txt", ".csv", ".nrrd"}


@pytest.mark.parametrize("during_the_run", [False, True])
def test_a_reviewed_case_keeps_its_results_and_its_ct_and_tells_of_late_slices(out, monkeypatch, during_the_run):
    images, folder, signed = head_images(), out / "cases/case-0001", {}

    def sign():
        review(out)
        signed.update({name: key for name, key in digests(folder).items() if name != "overlay.png"})

    with listening(out) as listener:
        deliver(listener, images[:12])
        with monkeypatch.context() as patch:
            if during_the_run:
                patch.setattr(optic_case, "contour_optic", lambda scan, **_: sign() or drawn_contours(scan, NAMES[:3]))
            else:
                sign()
            deliver(listener, images[12:])
        (case,) = Worklist(out).cases
        assert (case.state, len(case.read_scan().hu), digests(folder)) == ("reviewed", 12, signed)
        for text in (listener.log[-1], (out / "contact-sheet.html").read_text(), (out / "results.csv").read_text()):
            assert "are NOT part of it" in text
        assert not (out / "replaced").exists()

        shutil.move(folder, out.parent / "aside")
        deliver(listener, images[:1])
    (case,) = Worklist(out).cases
    assert (case.state, len(case.read_scan().hu), alerts(out)) == ("draft", 16, "")


def test_the_contact_sheet_pictures_only_the_latest_drafts(out, monkeypatch):
    monkeypatch.setattr(summary, "MAX_RECEIVED_PICTURES", 2)
    with listening(out) as listener:
        for seed in range(3):
            deliver(listener, head_images(seed))
    head, *sections = (out / "contact-sheet.html").read_text(encoding="utf-8").split("<section>")
    assert "2 latest drafts" in head and ["<img" in section for section in sections] == [False, True, True]


def test_a_folder_opens_under_another_path_and_a_reviewed_case_keeps_its_ct_there(out, tmp_path):
    images = head_images()
    with listening(out) as listener:
        deliver(listener, images[:12])
    moved = out.rename(tmp_path / "share")
    review(moved)
    with listening(moved) as listener:
        deliver(listener, images[12:])
    (case,) = Worklist(moved).cases
    assert (case.state, len(case.read_scan().hu)) == ("reviewed", 12) and "NOT part of it" in alerts(moved)


def test_a_series_that_comes_again_under_another_patient_marks_both_cases(out):
    images = head_images()
    with listening(out) as listener:
        deliver(listener, images)
        assert not alerts(out)
        for image in images:
            image.PatientID = "corrected"
        deliver(listener, images)
    assert all("under another patient" in alerts(out, case_id) for case_id in ("case-0001", "case-0002"))


def test_the_start_of_a_head_that_broke_off_is_refused_and_not_skipped(out):
    with listening(out) as listener:
        for count in (2, 6):
            deliver(listener, head_images()[:count], end="abort")
    assert outcomes(out) == {"case-0001": "refused", "case-0002": "refused"}
    assert "broke off" in alerts(out) and "broke off" in alerts(out, "case-0002")


def test_a_series_that_grows_from_a_skipped_start_into_two_phases(out):
    images = head_images(AcquisitionNumber=1)
    later = head_images(1, AcquisitionNumber=2, SeriesInstanceUID=images[0].SeriesInstanceUID)
    with listening(out) as listener:
        deliver(listener, images[:2])
        assert outcomes(out) == {"skipped-0001": "skipped"}
        deliver(listener, images[2:] + later)
    assert outcomes(out) == {"case-0001": "done", "case-0002": "done"}
    read = {case.read_scan().hu.tobytes() for case in Worklist(out).cases}
    assert read == {small_head(seed).hu.tobytes() for seed in (0, 1)}


def test_a_bad_case_or_a_table_held_open_stops_no_other_and_a_restart_tries_the_failed_again(out, monkeypatch):
    damaged = head_images()
    damaged[3].PixelData = damaged[3].PixelData[:100]

    def fail(error):
        def failing(*arguments, **options):
            raise error

        return failing

    monkeypatch.setattr(listener_module, "RETRY_S", 0)
    with listening(out) as listener:
        deliver(listener, damaged)
        with monkeypatch.context() as patch:
            patch.setattr("ctassist.batch.steps.run_case", fail(WorkerDiedError("It ended.")))
            deliver(listener, head_images(1))
        with monkeypatch.context() as patch:
            patch.setattr(summary, "_replace_table", fail(InputError("in_use", path="results.csv")))
            deliver(listener, head_images(2))
        assert [case.state for case in Worklist(out).cases] == [None, None, "draft"]
        listener.step()
        assert list(outcomes(out).values()) == ["refused", "failed", "done"]
    with listening(out) as listener:
        listener.work()
    assert list(outcomes(out).values()) == ["refused", "done", "done"] and len(listener.log) == 2


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    "step",
    [
        "batch.output.case_folder.commit",
        "batch.received.write_transfers",
        "batch.received.write_record",
        "transfer.inbox.Inbox.finish",
        "batch.received.write_summary",
    ],
)
def test_a_restart_finishes_a_redo_that_was_killed_at_any_step(out, monkeypatch, step):
    def die(*arguments):
        raise Killed

    images = head_images()
    with pytest.raises(Killed), monkeypatch.context() as patch, listening(out) as listener:
        deliver(listener, images[:15])
        patch.setattr(f"ctassist.{step}", die)
        deliver(listener, images[15:])
    with listening(out) as listener:
        listener.work()
    (case,) = Worklist(out).cases
    assert len(optic.read_contours(case.folder, case.read_scan()).scan.hu) == 16
    assert outcomes(out) == {"case-0001": "done"} and not list(out.rglob(".partial-*"))


def test_a_folder_has_one_listener_one_job_and_no_batch(out, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "Caller", InProcess)
    cohort = write_images(tmp_path / "cohort/a", head_images()).parent
    assert ctassist.run_batch("optic", cohort, tmp_path / "batch").ok
    with listening(out):
        for folder, job, message in (
            (out, "optic", "Another listener"),
            (out, "upscale", "job"),
            (tmp_path / "batch", "optic", "a folder of its own"),
        ):
            with pytest.raises(InputError) as refusal:
                listening(folder, Settings(job, slice_mm=1)).__enter__()
            assert message in str(refusal.value)
        with pytest.raises(InputError) as refusal:
            ctassist.run_batch("optic", cohort, out)
    assert refusal.value.kind == "folder_of_listener"


def test_old_images_are_deleted_only_when_asked_and_not_during_a_review(out):
    with listening(out) as listener:
        for seed in range(3):
            deliver(listener, head_images(seed))
    old, edited, _ = cases = Worklist(out).cases
    erase_a_slice(edited.folder / "optic.seg.nrrd")
    for case in (old, edited):
        os.utime(case.scan_path.parent, (0, time.time() - 8 * 86_400))
    for days, left in ((None, [True] * 3), (7, [False, True, True])):
        with listening(out, keep_days=days) as listener:
            listener.work()
        assert [case.scan_path.exists() for case in cases] == left
    assert (old.folder / "rtstruct.dcm").exists() and len(outcomes(out)) == 3


def test_transfers_of_the_first_format_open_and_those_of_a_later_one_are_refused(out):
    sent = {"to": "TPS@127.0.0.1:104", "time": "2027-01-02 09:00:00+00:00", "objects": "ab", "draft": "cd"}
    case = {"series": "ef", "shortfall": "", "has_late_images": True, "forwards_draft": True, "failure": ""}
    stored = {"format_version": 1, "cases": {"case-0001": case | {"sent": [sent]}}}
    out.mkdir()
    (out / "transfers.json").write_text(json.dumps(stored))
    assert read_transfers(out)["case-0001"].sent[0].to == sent["to"]
    (out / "transfers.json").write_text(json.dumps(stored | {"format_version": 3}))
    with pytest.raises(InputError) as refusal:
        read_transfers(out)
    assert refusal.value.kind == "newer_format"
