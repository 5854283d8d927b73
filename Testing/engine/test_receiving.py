"""What the listener lets in, and what it answers."""

import copy
import errno
import logging
import os
import re
import socket
import stat
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE
from pynetdicom.dsutils import encode
from pynetdicom.sop_class import Verification

from ctassist import InputError
from ctassist.cli import main
from ctassist.io.dicom.headers import quietly
from ctassist.transfer import connections, receiver
from ctassist.transfer.inbox import Inbox
from ctassist.transfer.log import silencing_libraries
from ctassist.transfer.peers import AllowedCaller, Destination, client_tls, server_tls
from ctassist.transfer.receiver import Access, receiving
from support.peers import HOST, NO_RESERVE, associate, certificates, head_images, send, statuses, wait_until


@contextmanager
def receiver_in(folder, access=None, **limits):
    inbox = Inbox(folder, replace(NO_RESERVE, **limits))
    inbox.log = []
    with silencing_libraries(inbox.log.append), receiving(access or Access(0), inbox, inbox.log.append) as place:
        inbox.address, inbox.port = place
        yield inbox


def stored(folder):
    return sorted(folder.rglob("*.dcm"))


def test_an_image_is_acknowledged_only_once_it_and_its_name_are_on_disk(tmp_path, monkeypatch):
    flushed, fsync = [], os.fsync

    def note(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, len(stored(tmp_path))))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    image = head_images()[0]
    with receiver_in(tmp_path) as inbox:
        assert inbox.address == HOST and statuses(send(inbox.port, [image])) == [0]
        (file,) = stored(tmp_path)
        assert pydicom.dcmread(file) == image
        meta = pydicom.dcmread(file).file_meta
        assert (meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID) == (
            image.SOPClassUID,
            image.SOPInstanceUID,
        )
        assert file.read_bytes()[144 + meta.FileMetaInformationGroupLength :] == encode(image, True, True)
        assert flushed[-2:] == [(file.stat().st_ino, 0), (file.parent.stat().st_ino, 1)]
        assert {folder.stat().st_ino for folder in (tmp_path, file.parents[1])} <= {node for node, _ in flushed}
        flushed.clear()
        assert statuses(send(inbox.port, [image])) == [0] and not flushed


def test_an_image_that_the_disk_does_not_take_is_refused_and_leaves_nothing(tmp_path, monkeypatch):
    def fail(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fail)
    with receiver_in(tmp_path) as inbox:
        (answer,) = send(inbox.port, head_images()[:1])
    assert (answer.Status, answer.ErrorComment) == (0xA700, "The image could not be written to disk")
    assert not any(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("limits", "kilobytes", "taken", "comment"),
    [
        ({"image_mb": 1}, [10, 5000, 10], [0, 2], "image is larger than the limit of 1 MB"),
        ({"series_mb": 1}, [600, 600, 10], [0, 2], "series is larger than the limit of 1 MB"),
        ({"images_per_minute": 1}, [10, 10], [0], "limit of 1 images a minute"),
        ({"free_mb": 10**9}, [10], [], "MB of disk would be free"),
    ],
)
def test_a_limit_gives_a_refusal_that_says_so(tmp_path, monkeypatch, limits, kilobytes, taken, comment):
    images, sizes, store = head_images()[: len(kilobytes)], [], Inbox.store
    monkeypatch.setattr(Inbox, "store", lambda *given: sizes.append(len(given[-1][1])) or store(*given))
    for image, size in zip(images, kilobytes, strict=True):
        image.PixelData = bytes(size * 1000)
    with receiver_in(tmp_path, **limits) as inbox:
        answers = send(inbox.port, images)
        assert wait_until(lambda: inbox.take(0)).refused_images == 1
    assert [k for k, answer in enumerate(answers) if answer.Status == 0] == taken and len(stored(tmp_path)) == len(
        taken
    )
    (refusal,) = (answer for answer in answers if answer.Status)
    assert refusal.Status == 0xA700 and comment in refusal.ErrorComment and len(refusal.ErrorComment) <= 64
    assert comment in inbox.log[-1] and max(sizes) < 2.2e6


def test_no_name_comes_from_a_sender_and_no_log_holds_what_it_sent(tmp_path, caplog, capfd):
    (tmp_path / "in").mkdir()
    images = head_images()[:7]
    with quietly():
        images[0].SeriesInstanceUID = "../../Müller"
        images[1].SOPInstanceUID = "../../../x"
        images[2].SeriesInstanceUID = "1." * 40
        del images[3].SeriesInstanceUID
        images[4].SeriesInstanceUID = ".."
        images[5].PatientID, images[5].StudyInstanceUID = "../CON\\:", "/etc"
    with caplog.at_level(logging.DEBUG), receiver_in(tmp_path / "in") as inbox:
        assert statuses(send(inbox.port, images, title="../%s{0}")) == [0xA900] * 4 + [0] * 3
        assert wait_until(lambda: inbox.take(0)).was_broken_off
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    assert all(re.fullmatch(r"[0-9a-f]{24}(\.dcm)?|arriving|unreleased|\d+", p.name) for p in tmp_path.glob("in/**/*"))
    said = " ".join([*inbox.log, caplog.text, *capfd.readouterr()])
    assert "malformed" in said and not re.search(r"ller|4711|1\.2\.", said)


def test_a_data_set_that_is_not_what_its_request_says_is_refused(tmp_path, monkeypatch):
    image, other = head_images()[:2]
    syntax = struct.pack("<HHI", 2, 0x10, 22) + uid.DeflatedExplicitVRLittleEndian.encode()
    contents = [encode(other, True, True), b"\x08\x00" + b"\xff" * 30, syntax + encode(image, True, True)]
    monkeypatch.setattr("pynetdicom.association.encode", lambda *_: contents.pop(0))
    with receiver_in(tmp_path) as inbox:
        assert statuses(send(inbox.port, [image] * 3)) == [0xA900, 0xA900, 0xC000]
    assert not stored(tmp_path)


def test_patients_with_the_same_uids_are_kept_apart_but_two_spellings_of_one_are_not(tmp_path):
    images = [head_images()[0]]
    for patient in (("", "Roe^Al", ""), ("", "Doe^Jo", ""), ("", "DOE^JO^^", ""), ("", "Doe^Jo", "19500101")):
        images.append(other := copy.deepcopy(images[0]))
        other.PatientID, other.PatientName, other.PatientBirthDate = patient
    images.append(copy.deepcopy(images[0]))
    images[-1].PatientID = "another"
    with receiver_in(tmp_path) as inbox:
        assert statuses(send(inbox.port, images)) == [0] * 6
    assert len({file.parent for file in stored(tmp_path)}) == 5


def rejection(association):
    answer = association.acceptor.primitive
    return association.is_rejected and (answer.result, answer.result_source, answer.diagnostic)


def test_a_caller_needs_its_title_and_its_address(tmp_path):
    images, callers = head_images()[:1], ("SCANNER@127.0.0.2", "PACS 1@127.0.0.0/30")
    with receiver_in(tmp_path, Access(0, "127.0.0.3", tuple(map(AllowedCaller.parse, callers)))) as inbox:

        def call(title, address, **options):
            return associate(inbox.port, images, title, host="127.0.0.3", bind_address=(address, 0), **options)

        for title, address in (("SCANNER", "127.0.0.1"), ("scanner", "127.0.0.2"), ("PACS 1", "127.0.0.4")):
            assert rejection(call(title, address)) == (1, 1, 3)
        assert inbox.log[0] == "Rejected 'SCANNER' at 127.0.0.1: it is not among the allowed callers."
        assert rejection(call("SCANNER", "127.0.0.2", called="OTHER")) == (1, 1, 7)
        for title in ("SCANNER", "PACS 1"):
            association = call(title, "127.0.0.2")
            assert association.send_c_store(images[0]).Status == 0
            association.release()


def test_silent_and_malformed_connections_keep_no_caller_out_but_too_many_callers_do(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(receiver, "MAX_ASSOCIATIONS", 1)
    images = head_images()[:1]
    with receiver_in(tmp_path) as inbox, socket.create_connection((HOST, inbox.port)):
        title = struct.pack(">BBIHH16s16s32x", 1, 0, 68, 1, 0, b"CTASSIST".ljust(16), b"\x1b[2J\nM\xfcller".ljust(16))
        for request in (struct.pack(">BBI", 1, 0, 2**32 - 1), b"GET / HTTP/1.0\r\n\r\n", title):
            with socket.create_connection((HOST, inbox.port), timeout=20) as connection, suppress(ConnectionError):
                connection.sendall(request)
                assert connection.recv(1) in (b"", b"\x07")  # It is closed, or aborted.
        first = associate(inbox.port, images)
        assert first.is_established and rejection(associate(inbox.port, images)) == (2, 3, 2)
        first.release()
        wait_until(lambda: (second := associate(inbox.port, images)).is_established and not second.release())
    assert "ller" not in " ".join([*inbox.log, *capfd.readouterr()])


@pytest.mark.parametrize(
    ("sop_class", "syntax"),
    [
        (uid.MRImageStorage, uid.ExplicitVRLittleEndian),
        (uid.CTImageStorage, uid.JPEGExtended12Bit),
        (uid.CTImageStorage, uid.HTJ2KLossless),
        (uid.CTImageStorage, uid.DeflatedExplicitVRLittleEndian),
    ],
)
def test_what_cannot_be_used_is_declined_before_it_is_sent(tmp_path, sop_class, syntax):
    image = head_images(SOPClassUID=sop_class)[0]
    image.file_meta.TransferSyntaxUID = syntax
    with receiver_in(tmp_path) as inbox:
        assert len(associate(inbox.port, [image]).rejected_contexts) == 1
        assert "no CT in a lossless transfer syntax" in wait_until(lambda: inbox.log)[0]


def test_with_tls_only_a_caller_with_a_trusted_certificate_gets_in(tmp_path):
    ours, scanner, stranger = certificates(tmp_path, "ours", "scanner", "stranger")
    images, access = head_images()[:1], Access(0, tls=server_tls(ours, None, scanner))
    with receiver_in(tmp_path, access) as inbox, socket.create_connection((HOST, inbox.port)):
        for tls in (None, (client_tls(stranger, None, ours), HOST), (client_tls(None, None, ours), HOST)):
            assert not associate(inbox.port, images, tls_args=tls).is_established
        assert not stored(tmp_path)
        assert statuses(send(inbox.port, images, tls_args=(client_tls(scanner, None, ours), HOST))) == [0]
    assert "failed in its TLS handshake" in inbox.log[0] and len(stored(tmp_path)) == 1


def test_an_idle_association_is_released_and_its_series_counts_as_whole(tmp_path):
    images = head_images()[:1]
    with receiver_in(tmp_path) as inbox:
        association = associate(inbox.port, images)
        assert association.send_c_store(images[0]).Status == 0 and inbox.take(1e-6).is_paused
        (ours,) = (each for each in threading.enumerate() if each.name.startswith("Acceptor") and each.is_established)
        ours.network_timeout = 0.01
        assert not wait_until(lambda: inbox.take(1e-6)).was_broken_off and association.is_released


def test_echoes_do_not_keep_a_series_open_for_ever(tmp_path, monkeypatch):
    images, entity = head_images()[:1], AE()
    entity.add_requested_context(Verification)
    entity.add_requested_context(uid.CTImageStorage)
    with receiver_in(tmp_path) as inbox:
        association = entity.associate(HOST, inbox.port, ae_title="CTASSIST")
        connections.keep_responses(association)
        association.send_c_store(images[0])
        assert association.send_c_echo().Status == 0 and inbox.take(1e-6).is_paused
        monkeypatch.setattr(connections, "IDLE_S", 0)
        assert association.send_c_echo().Status == 0
        arrival = wait_until(lambda: inbox.take(1e-6))
        wait_until(lambda: association.is_released)
    assert not arrival.is_paused and not arrival.was_broken_off


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("optic --bind 127.0.0.2", "name each caller"),
        ("optic --allow SCANNER", "not TITLE@ADDRESS"),
        ("optic --allow SCANNER@localhost", "not TITLE@ADDRESS"),
        ("optic --allow @127.0.0.1", "no AE title"),
        ("optic --title A\\B", "no AE title"),
        ("optic --send-to TPS@127.0.0.1", "not TITLE@HOST:PORT"),
        ("optic --send-to TPS@127.0.0.1:70000", "not TITLE@HOST:PORT"),
        ("optic --send-to SEVENTEEN_LETTERS@127.0.0.1:104", "no AE title"),
        ("optic --tls-ca ca.pem", "--tls-ca needs --tls-cert"),
        ("optic --tls-cert missing.pem", "cannot be used for TLS"),
        ("optic --send-to TPS@127.0.0.1:104 --send-tls-cert a.pem", "--send-tls-cert needs --send-tls-ca"),
        ("nodule", "Add --find"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_made(tmp_path, capsys, options, message):
    assert main(["listen", *options.split(), "--port", "0", "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_peers_as_they_are_typed(tmp_path):
    assert Destination.parse(" A@B @[::1]:104 ") == Destination("A@B", "::1", 104)
    assert str(Destination.parse("TPS@[::1]:104")) == "TPS@[::1]:104"
    assert AllowedCaller.parse("CT@127.0.0.1").matches("CT", "::ffff:127.0.0.1")
    assert not AllowedCaller.parse("CT@[::1]").matches("CT", "127.0.0.1")
    with receiver_in(tmp_path) as inbox, pytest.raises(InputError, match="Cannot listen on"):
        receiver_in(tmp_path, Access(inbox.port)).__enter__()
