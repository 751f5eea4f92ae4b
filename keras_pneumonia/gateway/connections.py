"""Limits on a DICOM connection, which pynetdicom by itself lets hang or grow without end."""

import socket

from pynetdicom import AE, evt

from keras_pneumonia.gateway.health import tell

TIMEOUT_SECONDS = 30.0
_MAX_PDU_BYTES = 2**20
_PROTOCOL_BYTES = 2**17
"""Allowed beyond the file itself and a hundredth of it, for commands and packet headers."""


def application_entity(title: str) -> AE:
    entity = AE(title)
    entity.maximum_pdu_size = _MAX_PDU_BYTES
    entity.acse_timeout = entity.dimse_timeout = entity.connection_timeout = TIMEOUT_SECONDS
    return entity


def limit(event: evt.Event, max_bytes: int = 0) -> None:
    """Handle ``EVT_CONN_OPEN``: time out, and drop a peer whose message is too large.

    ``max_bytes`` is the largest file. A peer may send none until its call has been accepted.
    """
    transport = event.assoc.dul.socket
    assert transport is not None and transport.socket is not None
    connection, address = transport.socket, event.assoc.remote["address"]
    connection.settimeout(TIMEOUT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    received = 0

    def receive(nr_bytes: int) -> bytearray:
        nonlocal received
        received += nr_bytes
        reply = event.assoc.acceptor.primitive
        allowed = max_bytes if reply is not None and reply.result == 0 else 0
        if received > allowed * 1.01 + _PROTOCOL_BYTES:
            most = f"--max-megabytes, {allowed:,} bytes" if allowed else "a DICOM greeting needs"
            tell(f"Dropped {address}: it sent more than {most}.")
            connection.shutdown(socket.SHUT_RDWR)
            raise ConnectionAbortedError
        data = bytearray()
        while len(data) < nr_bytes and (part := connection.recv(nr_bytes - len(data))):
            data += part
        return data

    def start_counting_again(_: evt.Event) -> None:
        nonlocal received
        received = 0

    # No event fires until a whole packet is in memory, and a packet may claim 4 GB.
    transport.recv = receive  # type: ignore[method-assign]
    event.assoc.bind(evt.EVT_DIMSE_SENT, start_counting_again)
