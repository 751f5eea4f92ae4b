"""The DICOM listener: C-ECHO, and C-STORE into the queue on disk."""

import hashlib
import io
import json
from collections.abc import Sequence

import pydicom
from pydicom import uid
from pynetdicom import ALL_TRANSFER_SYNTAXES, build_context, evt
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from keras_pneumonia.gateway import connections, uids
from keras_pneumonia.gateway.access import Archive, Caller
from keras_pneumonia.gateway.health import cause, tell
from keras_pneumonia.gateway.results import MANUFACTURER
from keras_pneumonia.gateway.spool import QueueFull, Spool

MAX_ASSOCIATIONS = 16
_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_CALLER_NOT_RECOGNISED = (1, 1, 3)
_IDENTITY = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# Uncompressed comes first, so that no sender loses detail by compressing for us. A deflated
# file is left out: its header cannot be read without inflating all of it.
_TRANSFER_SYNTAXES = [
    syntax
    for syntax in dict.fromkeys([uid.ExplicitVRLittleEndian, *ALL_TRANSFER_SYNTAXES])
    if not uid.UID(syntax).is_deflated
]


class Receiver:
    """With no ``callers``, anyone who can reach the port may send."""

    def __init__(
        self,
        title: str,
        callers: Sequence[Caller],
        archive: Archive | None,
        spool: Spool,
    ) -> None:
        self._callers, self._archive, self._spool = callers, archive, spool
        self._entity = connections.application_entity(title)
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.add_supported_context(Verification)

    def listen(self, host: str, port: int, max_bytes: int) -> int:
        """Start to serve on other threads, and return the port."""
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_CONN_OPEN, connections.limit, [max_bytes]),
            (evt.EVT_REQUESTED, self._negotiate),
            (evt.EVT_C_STORE, self._store),
        ]
        server = self._entity.start_server((host, port), block=False, evt_handlers=handlers)
        assert server is not None
        return int(server.server_address[1])

    def close(self) -> None:
        self._entity.shutdown()

    def _negotiate(self, event: evt.Event) -> None:
        """Storage is offered only here, so a fault in the check lets nobody store."""
        peer = event.assoc.requestor
        title, address = peer.primitive.calling_ae_title, peer.address  # type: ignore[union-attr]
        if self._callers and not any(c.title == title and c.is_at(address) for c in self._callers):
            tell(f"Refused {title}@{address}, which no --allow names.")
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            event.assoc.kill()
            return
        asked = {context.abstract_syntax or "" for context in peer.requested_contexts}
        event.assoc.acceptor.supported_contexts = [
            build_context(kind, _TRANSFER_SYNTAXES)
            for kind in asked
            if kind == Verification or uid_to_service_class(kind) is StorageServiceClass
        ]

    def _store(self, event: evt.Event) -> int:
        """What is no film is acknowledged and dropped, or its sender would retry for ever."""
        if "Image Storage" not in event.context.abstract_syntax.name:
            return _SUCCESS
        data, sender = event.encoded_dataset(), event.assoc.requestor.ae_title
        try:
            header = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
            identity = {keyword: str(header.get(keyword) or "") for keyword in _IDENTITY}
            manufacturer = header.get("Manufacturer")
        except Exception:  # pydicom raises many unrelated types on damaged data
            tell(f"Refused an image from {sender}: its header is damaged.")
            return _CANNOT_UNDERSTAND
        if missing := [keyword for keyword, value in identity.items() if not value]:
            tell(f"Refused an image from {sender}: it has no {missing[0]}.")
            return _CANNOT_UNDERSTAND
        # An anonymiser replaces UIDs, and a router may rewrite text.
        if manufacturer == MANUFACTURER or uids.is_ours(identity["SOPInstanceUID"]):
            return _SUCCESS
        named = [identity, self._archive and self._archive.title]
        key = hashlib.sha256(json.dumps(named).encode()).hexdigest()[:32]
        try:
            if not self._spool.receive(key, data):
                tell(f"Already received {identity['SOPInstanceUID']}; it is answered only once.")
        except (QueueFull, OSError) as error:
            problem = "the queue is full" if isinstance(error, QueueFull) else cause(error)
            tell(f"Refused an image from {sender}: {problem}.")
            return _OUT_OF_RESOURCES
        return _SUCCESS
