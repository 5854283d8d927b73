"""DICOM peers on loopback: a sender, a destination, and a listener whose steps the test takes."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from ctassist.batch.jobs import optic_case
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.optic import OpticContours, Preferences
from ctassist.optic.found import FoundOrgans
from ctassist.transfer import connections, listener, outbox
from ctassist.transfer.inbox import Limits
from ctassist.transfer.peers import Destination
from ctassist.transfer.receiver import Access
from support.batches import InProcess
from support.dicom import ct_images
from support.optic import NAMES, drawn_outlines, small_head

HOST = "127.0.0.1"
BLANK = np.zeros((8, 8, 3), np.uint8)
NO_RESERVE = Limits(free_mb=0)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.02)
    return result


def head_images(seed=0, **attributes):
    return ct_images(small_head(seed), PatientID="MRN-4711", **attributes)


def associate(port, images, title="SCANNER", called="CTASSIST", host=HOST, **options):
    entity = AE(title)
    for pair in dict.fromkeys((image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images):
        entity.add_requested_context(*pair)
    association = entity.associate(host, port, ae_title=called, **options)
    connections.keep_responses(association)
    return association


def send(port, images, end="release", **options):
    """Returns each image's answer."""
    association = associate(port, images, **options)
    answers = [association.send_c_store(image) for image in images]
    getattr(association, end)()
    return answers


def statuses(answers):
    return [answer.Status for answer in answers]


@contextmanager
def destination(contexts=AllStoragePresentationContexts, **options):
    """A planning system or archive. It answers with its `status`, and keeps what it has acknowledged."""
    peer = SimpleNamespace(objects=[], status=0, tries=0)

    def store(event):
        peer.tries += 1
        if peer.status != 0xA700:
            peer.objects.append(event.dataset)
        return peer.status

    entity = AE("TPS")
    entity.require_called_aet, entity.supported_contexts = True, contexts
    server = entity.make_server((HOST, 0), evt_handlers=[(evt.EVT_C_STORE, store)], **options)
    peer.to = Destination("TPS", HOST, server.server_address[1])
    entity._servers.append(server)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield peer
    finally:
        entity.shutdown()


@contextmanager
def closed_port():
    """A port of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


def draw_boxes(monkeypatch):
    """Puts boxes in the networks' place, and the child process in this one. Returns the scans that were contoured."""
    scans = []

    def contour(scan, **options):
        scans.append(scan)
        if len(scan.hu) < 9:
            raise InputError("no_orbits")
        outlines = drawn_outlines(scan.grid, NAMES[:3])
        if len(scan.hu) == 9:  # The boxes reach its last slice.
            outlines = replace(
                outlines, structures=[replace(one, doubts=("scan_ends",)) for one in outlines.structures]
            )
        return FoundOrgans().add(outlines, scan.grid).as_contours(scan, Preferences())

    monkeypatch.setattr(optic_case, "contour_optic", contour)
    monkeypatch.setattr("ctassist.optic.contouring.model.load_model", lambda *_: SimpleNamespace(name="boxes"))
    # The SEG and the pictures would take most of the time.
    monkeypatch.setattr(OpticContours, "write_seg", lambda *_: None)
    monkeypatch.setattr(optic_case, "optic_tiles", lambda *_: BLANK)
    monkeypatch.setattr("ctassist.optic.export.folder.optic_picture", lambda *_: BLANK)
    monkeypatch.setattr(listener, "Caller", InProcess)
    monkeypatch.setattr(outbox, "POLL_S", 0.05)
    monkeypatch.setattr(outbox, "FIRST_RETRY_S", 0.05)
    return scans


@contextmanager
def listening(output, settings=None, **options):
    """A listener with its `log`. `work()` returns once all that was received is a case."""
    log, options = [], {"access": Access(0), "quiet_s": 0.01, "limits": NO_RESERVE} | options
    with listener.listening(output, settings or Settings("optic"), listener.Options(**options), log.append) as running:

        def is_idle():
            running.step()
            return not any(running.inbox.is_busy(path.name) for path in running.inbox.folder.iterdir())

        running.log, running.work = log, lambda: wait_until(is_idle)
        yield running


def certificates(folder, *names):
    """Makes a self-signed certificate for loopback under each name. Returns the files, which hold their keys too."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, from Debian's package openssl")
    for name in names:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
        subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
        made = subprocess.run(["openssl", "req", "-x509", *key, *subject], check=True, capture_output=True)
        (folder / f"{name}.pem").write_bytes(made.stdout)
    return [folder / f"{name}.pem" for name in names]
