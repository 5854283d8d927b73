"""The storage SCP: it admits callers, checks each image, and answers once the inbox has it."""

import hashlib
import re
import ssl
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO

from pydicom import Dataset, uid
from pydicom.filereader import read_dataset
from pydicom.tag import Tag
from pynetdicom import AE, PYNETDICOM_IMPLEMENTATION_UID, evt
from pynetdicom.association import Association
from pynetdicom.pdu import A_RELEASE_RP, A_RELEASE_RQ
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from ctassist.errors import InputError
from ctassist.io.dicom.headers import text_of
from ctassist.io.dicom.image import CT_CLASSES
from ctassist.io.dicom.patient import Patient
from ctassist.transfer import connections
from ctassist.transfer.inbox import MB, Delivery, Inbox, LimitError
from ctassist.transfer.log import Log
from ctassist.transfer.peers import TITLE, AllowedCaller

LOOPBACK = "127.0.0.1"
MAX_ASSOCIATIONS = 8
COMPANIONS = (
    *(uid.SecondaryCaptureImageStorage, uid.XRayRadiationDoseSRStorage, uid.EnhancedSRStorage),
    *(uid.ComprehensiveSRStorage, uid.SegmentationStorage, uid.RTStructureSetStorage),
)
"""What a CT's study also holds, and our own results. They are taken and skipped, so that a whole study can be sent."""
SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.RLELossless),
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless),
)
"""In order of preference. None is lossy, or a sender might compress for us; none is deflated, which hides the size."""
SUCCESS, OUT_OF_RESOURCES, DOES_NOT_MATCH, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xA900, 0xC000
UNKNOWN_CALLER, UNKNOWN_TITLE, TOO_MANY = (1, 1, 3), (1, 1, 7), (2, 3, 2)
"""An A-ASSOCIATE-RJ's result, source and reason."""
IDENTITY = ("SOPClassUID", "SOPInstanceUID", "PatientID", "StudyInstanceUID", "SeriesInstanceUID")
READ_TAGS = [Tag(keyword) for keyword in (*IDENTITY, "PatientName", "PatientBirthDate")]
LAST_TAG = int(max(READ_TAGS))


@dataclass(frozen=True)
class Access:
    """Where the listener can be reached, and by whom."""

    port: int
    address: str | None = None
    """Loopback, unless it is given."""
    callers: tuple[AllowedCaller, ...] = ()
    title: str = TITLE
    tls: ssl.SSLContext | None = None

    def __post_init__(self) -> None:
        if self.address is not None and not self.callers:
            raise InputError("no_callers")


class _BadImageError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


@contextmanager
def receiving(access: Access, inbox: Inbox, log: Log) -> Iterator[tuple[str, int]]:
    """Fills the inbox, in other threads. Yields the address and port.

    Call it within `silencing_libraries`.
    """
    entity = AE(access.title)
    entity.acse_timeout, entity.network_timeout = connections.ANSWER_S, connections.IDLE_S
    entity.maximum_pdu_size = connections.MAX_PDU_BYTES
    entity.maximum_associations = 2**16  # It counts connections that have said nothing, and could keep callers out.
    entity.add_supported_context(Verification)
    for sop_class in (*CT_CLASSES, *COMPANIONS):
        entity.add_supported_context(sop_class, list(SYNTAXES))
    receiver, address = _Receiver(access, inbox, log), access.address or LOOPBACK
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_CONN_OPEN, connections.prepare),
        (evt.EVT_PDU_RECV, connections.bound_message, [inbox.limits.image_mb * MB]),
        (evt.EVT_REQUESTED, receiver.admit),
    ]
    try:
        server = entity.make_server(
            (address, access.port), evt_handlers=handlers, server_class=connections.Server, tls=access.tls, log=log
        )
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", None) or "That is no address"
        raise InputError("cannot_listen", address=address, port=access.port, problem=problem) from error
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield server.server_address[:2]
    finally:
        server.shutdown()


class _Receiver:
    def __init__(self, access: Access, inbox: Inbox, log: Log) -> None:
        self._access, self._inbox, self._log = access, inbox, log
        self._admitted: list[Association] = []
        self._lock = threading.Lock()

    def admit(self, event: evt.Event) -> None:
        """Only an association that is admitted here gets a handler that stores."""
        association, request = event.assoc, event.assoc.requestor.primitive
        assert request
        title, address = request.calling_ae_title.strip(), association.requestor.address
        caller = f"{title!a} at {address}"
        with self._lock:
            self._admitted = [each for each in self._admitted if each.is_alive() and not each.is_released]
            if self._access.callers and not any(each.matches(title, address) for each in self._access.callers):
                rejection, cause = UNKNOWN_CALLER, "it is not among the allowed callers"
            elif request.called_ae_title.strip() != self._access.title:
                rejection, cause = UNKNOWN_TITLE, f"it called {request.called_ae_title!a}, not {self._access.title}"
            elif len(self._admitted) >= MAX_ASSOCIATIONS:
                rejection, cause = TOO_MANY, f"{MAX_ASSOCIATIONS} associations are open already"
            else:
                self._admitted.append(association)
                rejection = None
        if rejection:
            self._log(f"Rejected {caller}: {cause}.")
            association.acse.send_reject(*rejection)
            association.kill()
            return
        delivery = self._inbox.begin(association.is_alive)
        association.network_timeout_response = "A-RELEASE"  # Only a sender that is still there will answer.
        association.bind(evt.EVT_ACCEPTED, self._check_contexts, [caller])
        association.bind(evt.EVT_C_STORE, self._store, [delivery, caller, set()])
        association.bind(evt.EVT_C_ECHO, self._echo, [delivery])
        association.bind(evt.EVT_PDU_RECV, self._note_release, [delivery])

    def _check_contexts(self, event: evt.Event, caller: str) -> None:
        if not event.assoc.accepted_contexts:
            self._log(f"Rejected {caller}: it offers no CT in a lossless transfer syntax.")

    def _note_release(self, event: evt.Event, delivery: Delivery) -> None:
        """Runs before the release is answered, so a kill after the answer cannot make the series look broken off."""
        if isinstance(event.pdu, A_RELEASE_RQ | A_RELEASE_RP):
            dimse = event.assoc.dimse
            has_unstored_image = dimse.message is not None or not dimse.msg_queue.empty()
            if not has_unstored_image:
                self._inbox.release(delivery)

    def _echo(self, event: evt.Event, delivery: Delivery) -> int:
        """Ends an association that only echoes keep open, as an idle one is ended. Its series wait for that."""
        if delivery.started and time.monotonic() - delivery.last >= connections.IDLE_S:
            event.assoc.network_timeout = 0
        return SUCCESS

    def _store(self, event: evt.Event, delivery: Delivery, caller: str, logged: set[str]) -> Dataset:
        answer = Dataset()
        try:
            stream = event.request.DataSet  # type: ignore[union-attr]
            assert stream is not None
            series, image = _identify(event, stream)
            with stream.getbuffer() as content:
                self._inbox.store(delivery, series, image, (_file_header(event), content))
            answer.Status = SUCCESS
            return answer
        except _BadImageError as error:
            answer.Status, answer.ErrorComment = error.status, str(error)
            delivery.has_lost_image = True
        except LimitError as error:
            answer.Status, answer.ErrorComment = OUT_OF_RESOURCES, str(error)
        except (OSError, InputError):
            answer.Status, answer.ErrorComment = OUT_OF_RESOURCES, "The image could not be written to disk"
        if answer.ErrorComment not in logged:
            logged.add(answer.ErrorComment)
            self._log(f"Refused an image from {caller}: {answer.ErrorComment}.")
        return answer


def _identify(event: evt.Event, stream: BytesIO) -> tuple[str, str]:
    """Returns the names of an image's series and of the image. Two patients never share one, whatever their UIDs."""
    syntax, request = event.context.transfer_syntax, event.request
    try:
        stream.seek(0)
        # A file meta group would join ours in the file, and could name another transfer syntax.
        if int.from_bytes(stream.read(2), "little" if syntax.is_little_endian else "big") < 8:
            raise ValueError
        stream.seek(0)
        header = read_dataset(
            stream,
            syntax.is_implicit_VR,
            syntax.is_little_endian,
            stop_when=lambda tag, vr, length: int(tag) > LAST_TAG,
            specific_tags=[*READ_TAGS],
        )
        sop_class, image, patient_id, study, series = (text_of(header, keyword) for keyword in IDENTITY)
        patient = Patient.read(partial(text_of, header))
    except Exception:  # pydicom has no one error for a damaged data set, and its text can quote a value.
        raise _BadImageError(CANNOT_UNDERSTAND, "The data set cannot be read") from None
    if not all(re.fullmatch(r"[0-9.]{1,64}", text) for text in (image, series)):
        raise _BadImageError(DOES_NOT_MATCH, "The SOP or Series Instance UID is missing or malformed")
    named = request.AffectedSOPClassUID, request.AffectedSOPInstanceUID  # type: ignore[union-attr]
    if (sop_class, image) != named or sop_class != event.context.abstract_syntax:
        raise _BadImageError(DOES_NOT_MATCH, "The data set is not the object that the request names")
    return _hashed(patient_id, sorted(patient.names), str(patient.birth_date), study, series), _hashed(image)


def _hashed(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _file_header(event: evt.Event) -> bytes:
    """Makes the preamble and the file meta, which through pydicom would take a sixth of the time of receiving."""
    image = event.request.AffectedSOPInstanceUID  # type: ignore[union-attr]
    uids = {2: event.context.abstract_syntax, 3: image, 0x10: event.context.transfer_syntax}
    group = struct.pack("<HH2s2xI2s", 2, 1, b"OB", 2, b"\0\1")
    for element, text in (uids | {0x12: PYNETDICOM_IMPLEMENTATION_UID}).items():
        value = str(text).encode() + bytes(len(str(text)) % 2)
        group += struct.pack("<HH2sH", 2, element, b"UI", len(value)) + value
    return bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(group)) + group
