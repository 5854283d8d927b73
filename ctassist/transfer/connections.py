"""Gives pynetdicom's connections the limits that they lack, and works round its faults.

By itself it shakes hands for TLS in the thread that accepts, waits for ever for the rest of a PDU, and gathers PDUs and
messages of any size in memory. Its own way round the last writes images to the system's temporary folder.
"""

import os
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from socketserver import TCPServer
from threading import Lock
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

CONNECT_S, ANSWER_S, IDLE_S = 10, 30, 60
MAX_PDU_BYTES = 2**20
MAX_CONNECTIONS_PER_ADDRESS = 32


class Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, *arguments: Any, tls: ssl.SSLContext | None, log: Callable[[str], None], **options: Any) -> None:
        self.tls, self.log = tls, log
        self._connections, self._counting = Counter[str](), Lock()
        options["request_handler"] = _Connection
        super().__init__(*arguments, **options)

    def server_bind(self) -> None:
        self.allow_reuse_address = os.name != "nt"  # On Windows it would let two programs share the port.
        TCPServer.server_bind(self)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._connections[client_address[0]] < MAX_CONNECTIONS_PER_ADDRESS

    def count(self, address: str, change: int) -> None:
        with self._counting:
            self._connections += Counter({address: change})

    def handle_error(self, request: Any, client_address: Any) -> None:
        self.log(f"A connection from {client_address[0]} failed{' in its TLS handshake' if self.tls else ''}.")

    def shutdown(self) -> None:
        """Stops accepting, and cuts the connections. A sender sends again what was not acknowledged."""
        TCPServer.shutdown(self)
        self.server_close()
        for association in self.active_associations:
            cut(association)


class _Connection(RequestHandler):
    server: Server

    def handle(self) -> None:
        self.server.count(self.client_address[0], 1)
        try:
            self.request.settimeout(ANSWER_S)
            if self.server.tls:
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            super().handle()
            for association in self.server.active_associations:
                if (association.requestor.address, association.requestor.port) == self.client_address[:2]:
                    association.join()
        finally:
            self.server.count(self.client_address[0], -1)
            self.request.close()


def prepare(event: evt.Event) -> None:
    """Readies a connection of either side, once it is open."""
    transport = event.assoc.dul.socket
    assert transport and transport.socket
    transport.socket.settimeout(IDLE_S)
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    transport.recv = partial(_receive, transport.socket)  # type: ignore[method-assign]


def keep_responses(association: Association) -> None:
    """Keeps a calling association's own thread from taking the response that `send_c_store` is waiting for.

    pynetdicom pauses that thread for each request, but can take it for paused when it has just been woken. On a busy
    computer the thread then drops the response, and the request times out. Only that thread reads without blocking.
    """
    get_message = association.dimse.get_msg

    def get_response(block: bool = False) -> Any:
        return get_message(block=True) if block else (None, None)

    association.dimse.get_msg = get_response  # type: ignore[method-assign]


def bound_message(event: evt.Event, limit_bytes: int) -> None:
    """Drops what comes of a data set once it is over the limit, so that it can still be answered with a refusal."""
    if not isinstance(event.pdu, P_DATA_TF):
        return
    message = event.assoc.dimse.message
    is_endless = message and message.encoded_command_set and message.encoded_command_set.tell() > MAX_PDU_BYTES
    if is_endless or event.assoc.dimse.msg_queue.qsize() > 1:  # A sender must wait for each answer.
        cut(event.assoc)
    if message and message.data_set and message.data_set.tell() > limit_bytes:
        for item in event.pdu.presentation_data_value_items:
            item.presentation_data_value = (item.presentation_data_value or b"")[:1]


def cut(association: Association) -> None:
    """Ends a connection from any thread, at once. The association's own threads then end as after an abort."""
    connection = association.dul.socket and association.dul.socket.socket
    if connection:
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # TLS's own would unwrap it under its reader.


def _receive(connection: socket.socket, count: int) -> bytearray:
    """Reads in place of pynetdicom, which takes 4 kB at a time. Returns less if the connection has ended."""
    if count > MAX_PDU_BYTES:
        raise ConnectionError("The PDU is longer than was agreed.")
    data, filled = bytearray(count), 0
    while filled < count:
        # Many senders wait for each TCP acknowledgement, which Linux would hold back for 40 ms.
        if hasattr(socket, "TCP_QUICKACK"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)
        received = connection.recv_into(memoryview(data)[filled:])
        if not received:
            return data[:filled]
        filled += received
    return data
