"""Sends DICOM objects to a destination by C-STORE, in one association."""

from collections.abc import Callable, Sequence

from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from ctassist.errors import InputError
from ctassist.transfer import connections
from ctassist.transfer.peers import Destination

DUPLICATE = 0x0111
"""The status that some destinations give for an object that they already have. It counts as sent."""


def send_objects(
    objects: Sequence[Dataset], to: Destination, on_connect: Callable[[Association], None] = lambda association: None
) -> str:
    """Returns the destination's warning statuses, once it has acknowledged every object.

    Call it within `silencing_libraries`. Error comments are dropped, since they may name the patient.
    """
    entity = AE(to.calling_title)
    entity.connection_timeout, entity.acse_timeout = connections.CONNECT_S, connections.ANSWER_S
    entity.dimse_timeout = entity.network_timeout = connections.IDLE_S
    syntaxes = [(data.SOPClassUID, data.file_meta.TransferSyntaxUID) for data in objects]
    # With a context for each syntax, the file's own is used wherever it is accepted.
    for sop_class, syntax in dict.fromkeys([*syntaxes, *((each, ImplicitVRLittleEndian) for each, _ in syntaxes)]):
        entity.add_requested_context(sop_class, syntax)
    opened: list[Association] = []

    def note_connection(event: evt.Event) -> None:
        connections.prepare(event)
        connections.keep_responses(event.assoc)
        opened.append(event.assoc)
        on_connect(event.assoc)

    try:
        association = entity.associate(
            to.host,
            to.port,
            ae_title=to.title,
            tls_args=(to.tls, to.host) if to.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, note_connection)],
        )
        if not opened:
            raise InputError("no_tls_connection" if to.tls else "no_connection", to=str(to))
        _require_accepted(association, objects, to)
        statuses = {_store(association, data, to) for data in objects}
        association.release()
        return ", ".join(f"{status:04X}" for status in sorted(statuses) if status)
    except (OSError, UnicodeError) as error:  # The host's name is unknown.
        raise InputError("no_connection", to=str(to)) from error
    finally:
        for association in opened:
            connections.cut(association)


def _require_accepted(association: Association, objects: Sequence[Dataset], to: Destination) -> None:
    """Nothing is sent unless all can be: a report without its segmentation would pass for the whole result."""
    answer = association.acceptor.primitive
    if association.is_rejected and answer:
        raise InputError("association_rejected", to=str(to), cause=answer.reason_str.lower())
    if not association.is_established and not association.rejected_contexts:
        raise InputError("no_answer", to=str(to))
    accepted = {context.abstract_syntax for context in association.accepted_contexts}
    for data in objects:
        if data.SOPClassUID not in accepted:
            association.release()
            raise InputError("class_not_accepted", to=str(to), name=data.SOPClassUID.name)


def _store(association: Association, data: Dataset, to: Destination) -> int:
    try:
        status = association.send_c_store(data).get("Status")
    except RuntimeError:  # The association has ended.
        status = None
    if status is None:
        raise InputError("no_answer", to=str(to))
    if code_to_category(status) not in ("Success", "Warning") and status != DUPLICATE:
        association.release()
        raise InputError("store_refused", to=str(to), status=f"{status:04X}")
    return int(status)
