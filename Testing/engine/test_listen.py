"""A received series becomes a case of a batch, and its results go on."""

import json
import os
import re
import shutil
import time
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import build_context

import ctassist
from ctassist import InputError, optic
from ctassist.batch import Worklist, run
from ctassist.batch.jobs import optic_case
from ctassist.batch.output import summary
from ctassist.batch.output.case_folder import digests
from ctassist.batch.output.transfers import read_transfers, transfer_alerts
from ctassist.batch.settings import Settings
from ctassist.cli import main
from ctassist.optic.export.read_folder import results_folder
from ctassist.scan import Grid, Scan
from ctassist.transfer import connections, outbox
from ctassist.transfer import listener as listener_module
from ctassist.transfer.peers import Destination, server_tls
from ctassist.transfer.sender import send_objects
from ctassist.worker.child import WorkerDiedError
from support.batches import InProcess, erase_a_slice
from support.candidates import propose
from support.dicom import ct_images, write_enhanced, write_images
from support.optic import NAMES, drawn_contours, small_head
from support.peers import (
    HOST,
    associate,
    certificates,
    closed_port,
    destination,
    draw_boxes,
    head_images,
    listening,
    send,
    wait_until,
)
from support.scans import CENTRE, lung, solid
from support.tables import read_csv


@pytest.fixture(autouse=True)
def scans(monkeypatch):
    return draw_boxes(monkeypatch)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def deliver(listener, images, **options):
    assert {answer.Status for answer in send(listener.port, images, **options)} == {0}
    listener.work()


def alerts(out, case_id="case-0001"):
    return " ".join(transfer_alerts(out, [case.outcome for case in Worklist(out).cases]).get(case_id, ()))


def outcomes(out):
    return {row["case"]: row["outcome"] for row in read_csv(out / "results.csv")}


def review(out, case_id="case-0001"):
    """As a panel does."""
    worklist = Worklist(out)
    case = worklist.case(case_id)
    key, found = results_folder(case.folder).key(), optic.read_contours(case.folder, case.read_scan())
    optic.write_contours(case.folder, found.reviewed_by("Ann"), opened_key=key)
    worklist.write_back()


def due(out, to):
    """Lets a listener's outbox look once."""
    outbox.Outbox(out, Settings("optic").job, to, lambda series: False, lambda: None, print).send_due(0)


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


def test_late_slices_redo_a_draft_and_say_that_the_one_sent_is_outdated_but_a_resend_does_nothing(out, scans):
    images = head_images()
    with destination() as peer, listening(out, destination=peer.to) as listener:
        deliver(listener, images[:12])
        wait_until(lambda: read_transfers(out)["case-0001"].sent)
        (sent,) = peer.objects
        assert (sent.ApprovalStatus, sent.PatientID) == ("UNAPPROVED", "MRN-4711")
        assert all("CTAssist.Unreviewed" in roi.ROIDescription for roi in sent.StructureSetROISequence)
        assert "automatic, unapproved" in sent.SeriesDescription and not alerts(out)

        deliver(listener, images[12:])
        wait_until(lambda: len(read_transfers(out)["case-0001"].sent) == 2)
        assert [len(scan.hu) for scan in scans] == [12, 16] and peer.objects[1].SOPInstanceUID != sent.SOPInstanceUID
        assert f"An earlier draft went to {peer.to}" in alerts(out)

        files = {path: path.stat().st_mtime_ns for path in out.rglob("*.dcm")}
        deliver(listener, images)
        assert {path: path.stat().st_mtime_ns for path in out.rglob("*.dcm")} == files
        assert len(list(out.glob("confidential-received/*/*/*.dcm"))) == 16
        due(out, peer.to)
        assert (len(scans), len(peer.objects), list(outcomes(out))) == (2, 2, ["case-0001"])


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


@pytest.mark.parametrize(
    ("kept", "end", "cause"),
    [
        (range(12), "abort", "broke off"),
        ([*range(3), *range(5, 16)], "release", "gaps between"),
        (range(9), "release", "ends at a structure"),
    ],
)
def test_a_series_that_may_be_incomplete_says_so_and_stays_here_until_it_is_whole(out, capsys, kept, end, cause):
    images = head_images()
    with destination() as peer, listening(out, destination=peer.to) as listener:
        deliver(listener, [images[k] for k in kept], end=end)
        assert outcomes(out) == {"case-0001": "incomplete"} and cause in alerts(out)
        due(out, peer.to)
        assert main(["send", str(out), "--to", str(peer.to)]) == 0 and "may be incomplete" in capsys.readouterr().err
        assert main(["send", str(out / "cases/case-0001"), "--to", str(peer.to)]) == 1
        assert "may be incomplete" in capsys.readouterr().err and not peer.tries
        deliver(listener, images)
        wait_until(lambda: peer.objects)
    assert outcomes(out) == {"case-0001": "done"} and not alerts(out)


def test_a_sender_that_pauses_gets_a_draft_which_is_sent_only_once_it_has_ended(out, scans):
    images = head_images()
    with destination() as peer, listening(out, destination=peer.to) as listener:
        association = associate(listener.port, images)
        for part in (images[:12], images[12:]):
            for image in part:
                association.send_c_store(image)
            wait_until(listener.step)
            due(out, peer.to)
            assert outcomes(out) == {"case-0001": "incomplete"} and "not ended" in alerts(out) and not peer.tries
        association.release()
        listener.work()
        wait_until(lambda: read_transfers(out)["case-0001"].sent)
    assert [len(scan.hu) for scan in scans] == [12, 16] and len(peer.objects) == 1
    assert outcomes(out) == {"case-0001": "done"} and not alerts(out)


@pytest.mark.parametrize("end", ["release", "abort"])
def test_a_sender_that_turns_to_another_series_has_not_finished_the_first(out, end):
    images, other = head_images(), head_images(1)
    with destination() as peer, listening(out, destination=peer.to) as listener:
        association = associate(listener.port, images)
        for part in (images[:12], other):
            for image in part:
                association.send_c_store(image)
            wait_until(listener.step)
        while listener.step():
            pass
        due(out, peer.to)
        assert outcomes(out) == {"case-0001": "incomplete", "case-0002": "incomplete"} and not peer.tries
        if end == "abort":
            association.abort()
            listener.work()
            due(out, peer.to)
            assert "broke off" in alerts(out) and not peer.tries
            return
        for image in images[12:]:
            association.send_c_store(image)
        association.release()
        listener.work()
        wait_until(lambda: all(transfer.sent for transfer in read_transfers(out).values()))
    assert len(peer.objects) == 2 and not alerts(out)


def test_a_series_that_is_being_sent_again_is_not_sent_on_by_hand_meanwhile(out):
    images = head_images()
    with destination() as peer, listening(out) as listener:
        deliver(listener, images[:12])
        association = associate(listener.port, images)
        association.send_c_store(images[0])
        wait_until(listener.step)
        assert main(["send", str(out), "--to", str(peer.to)]) == 0 and not peer.tries
        association.release()


def test_a_series_that_stops_short_of_an_organ_that_was_asked_for_is_not_sent(out, monkeypatch):
    rows = [{"name": "Cochlea_L", "doubts": "outside_scan"}]
    monkeypatch.setattr(optic_case, "optic_rows", lambda found: rows * len(found.with_union))
    with destination() as peer, listening(out, destination=peer.to) as listener:
        deliver(listener, head_images())
        due(out, peer.to)
    assert "short of one" in alerts(out) and not peer.tries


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


def test_a_send_gets_its_response_although_pynetdicom_s_thread_runs_on(monkeypatch):
    """On a busy computer that thread wakes late, and reads on while a request is under way. Here it always does."""
    monkeypatch.setattr(connections, "IDLE_S", 5)

    def run_on(association):
        association._reactor_checkpoint.clear = lambda: None
        send_message = association.dimse.send_msg

        def send_and_fall_behind(*arguments):
            send_message(*arguments)
            wait_until(lambda: peer.tries)
            time.sleep(0.1)

        association.dimse.send_msg = send_and_fall_behind
        monkeypatch.setattr(type(association), "_is_paused", property(lambda _: True, lambda *_: None), raising=False)

    with destination() as peer:
        assert send_objects(head_images()[:2], peer.to, run_on) == ""
    assert len(peer.objects) == 2


def test_a_failed_send_is_shown_and_retried_also_after_a_restart_and_a_review_follows_it(out):
    with closed_port() as port, listening(out, destination=Destination("TPS", HOST, port)) as listener:
        deliver(listener, head_images())
        wait_until(lambda: listener.step() or "cannot be reached" in read_csv(out / "results.csv")[0]["transfer"])
    assert alerts(out).startswith("NOT SENT.") and "NOT SENT." in (out / "contact-sheet.html").read_text()
    with destination() as peer:
        peer.status = 0xA700
        with listening(out, destination=peer.to) as listener:
            wait_until(lambda: peer.tries > 1)
            assert "status A700" in alerts(out)
            peer.status = 0xB000
            wait_until(lambda: listener.step() or read_csv(out / "results.csv")[0]["transfer"].startswith("Sent to"))
            assert "with the warning B000" in read_csv(out / "results.csv")[0]["transfer"]
            wait_until(lambda: not read_transfers(out)["case-0001"].failure)
            peer.status = 0x0111
            review(out)
            wait_until(lambda: len(read_transfers(out)["case-0001"].sent) == 2)
        due(out, peer.to)
    assert [each.SeriesDescription.split(": ")[1] for each in peer.objects] == [
        "automatic, unapproved",
        "reviewed, unapproved",
    ]
    assert not alerts(out)


def test_a_copy_sent_elsewhere_by_hand_does_not_replace_the_listener_s_but_an_earlier_destination_s_does(out):
    with listening(out) as listener:
        deliver(listener, head_images())
    review(out)
    with destination() as colleague, destination() as planning, destination() as successor:
        assert main(["send", str(out), "--to", str(colleague.to)]) == 0
        for peer in (colleague, planning, successor):
            due(out, peer.to)
    assert [len(peer.objects) for peer in (colleague, planning, successor)] == [1, 1, 0]


def test_results_that_cannot_be_read_are_shown_as_not_sent_and_hold_up_no_others(out):
    with listening(out) as listener:
        for seed in range(2):
            deliver(listener, head_images(seed))
            review(out, f"case-000{seed + 1}")
    damaged = results_folder(out / "cases/case-0001")
    (damaged.path / damaged.layout.record).write_text("{")
    with destination() as peer:
        box = outbox.Outbox(out, Settings("optic").job, peer.to, lambda series: False, lambda: None, print)
        for now in (0, 1000):
            box.send_due(now)
    assert len(peer.objects) == 1 and read_transfers(out)["case-0001"].failure == f"NOT SENT. {outbox.SEE_LOG}"


def test_drafts_from_before_there_was_a_destination_go_only_when_asked(out, capsys):
    with listening(out) as listener:
        deliver(listener, head_images())
    with destination() as peer:
        due(out, peer.to)
        assert not peer.tries
        for folder, count in ((out, 1), (out, 1), (out / "cases/case-0001", 2)):
            assert main(["send", str(folder), "--to", str(peer.to)]) == 0 and len(peer.objects) == count
        assert read_csv(out / "results.csv")[0]["transfer"].startswith(f"Sent to {peer.to}")
        assert main(["send", str(out), "--to", str(replace(peer.to, title="OTHER"))]) == 3
    assert "called ae title not recognised" in capsys.readouterr().err and "NOT SENT" in alerts(out)


def test_nodule_results_go_only_once_signed_and_so_does_an_amendment(out, monkeypatch, whole_lungs, capsys):
    propose(monkeypatch, [(CENTRE, 0.97, 10)])
    folder = out / "cases/case-0001"

    def report(*options):
        ct = Worklist(out).cases[0].scan_path
        assert main(["report", str(ct), str(folder), *options]) == 0

    with destination() as peer, listening(out, Settings("nodule", find=True), destination=peer.to) as listener:
        deliver(listener, ct_images(lung(30).scan(solid(10))))
        report("--accept=1", "--type=solid")
        assert (
            main(["send", str(folder), "--to", str(peer.to)]) == 1 and "once they are signed" in capsys.readouterr().err
        )
        assert main(["send", str(out), "--to", str(peer.to)]) == 0 and not peer.tries and not alerts(out)
        for count, name in enumerate(("Ann", "Bo"), start=1):
            report(f"--reviewed-by={name}", f"--comment=1=Seen by {name}")
            wait_until(lambda: len(read_transfers(out)["case-0001"].sent) == count)  # noqa: B023
    assert [each.Modality for each in peer.objects][:3] == ["SEG", "SR", "OT"]
    assert all(re.search("reviewed$|amended", each.SeriesDescription) for each in peer.objects)

    alone = shutil.copytree(folder, out.parent / "alone")
    with destination([build_context(uid.EnhancedSRStorage)]) as peer:
        assert main(["send", str(alone), "--to", str(peer.to)]) == 1 and "does not accept" in capsys.readouterr().err
        (alone / "seg.dcm").unlink()
        assert main(["send", str(alone), "--to", str(peer.to)]) == 1 and "were changed" in capsys.readouterr().err
    assert not peer.tries


def test_send_checks_the_destination_s_certificate_and_shows_its_own(tmp_path, capsys):
    ours, theirs, stranger = certificates(tmp_path, "ours", "theirs", "stranger")
    scan = ctassist.read_scan(write_images(tmp_path / "CT", head_images()))
    optic.write_contours(tmp_path / "results", drawn_contours(scan, NAMES[:3]))
    with destination(ssl_context=server_tls(theirs, None, ours)) as peer:
        command = ["send", str(tmp_path / "results"), "--to", str(peer.to)]
        for options in ([], [f"--send-tls-ca={theirs}"], [f"--send-tls-ca={stranger}", f"--send-tls-cert={ours}"]):
            assert main([*command, *options]) == 1 and "certificate" in capsys.readouterr().err
        assert not peer.tries
        assert main([*command, f"--send-tls-ca={theirs}", f"--send-tls-cert={ours}"]) == 0
        assert main(["send", str(tmp_path / "CT"), "--to", str(peer.to)]) == 1
    assert peer.objects == [pydicom.dcmread(tmp_path / "results/rtstruct.dcm")]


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
