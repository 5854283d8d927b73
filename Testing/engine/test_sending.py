"""What a listener and `ctassist send` send on, and what they hold back."""

import re
import shutil
import time
from dataclasses import replace

import pydicom
import pytest
from pydicom import uid
from pynetdicom import build_context

import ctassist
from ctassist import optic
from ctassist.batch import Worklist
from ctassist.batch.jobs import optic_case
from ctassist.batch.output.transfers import read_transfers
from ctassist.batch.settings import Settings
from ctassist.cli import main
from ctassist.optic.export.read_folder import results_folder
from ctassist.transfer import connections, outbox
from ctassist.transfer.peers import Destination, server_tls
from ctassist.transfer.sender import send_objects
from support.candidates import propose
from support.dicom import ct_images, write_images
from support.listener import alerts, deliver, due, outcomes, review
from support.optic import NAMES, drawn_contours
from support.peers import (
    HOST,
    associate,
    certificates,
    closed_port,
    destination,
    draw_boxes,
    head_images,
    listening,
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
