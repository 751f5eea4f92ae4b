"""Results in the queue to the archive. A file is deleted only once the archive has taken it."""

import queue
import threading
from pathlib import Path

from pydicom import uid
from pynetdicom import Association, evt
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from chest_datasets.errors import InputError
from keras_pneumonia.gateway import connections
from keras_pneumonia.gateway.access import Archive
from keras_pneumonia.gateway.health import Health, cause
from keras_pneumonia.gateway.spool import Spool

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
_IDLE_SECONDS = 0.5
_ALREADY_STORED = 0x0111


class Sender:
    def __init__(self, title: str, archive: Archive, spool: Spool, health: Health) -> None:
        self._archive, self._spool, self._health = archive, spool, health
        self._association: Association | None = None
        self._entity = connections.application_entity(title)
        for kind in (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage):
            syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            self._entity.add_requested_context(kind, syntaxes)

    def run(self, stop: threading.Event) -> None:
        pause = FIRST_PAUSE
        failed: set[str] = set()  # since the last pause
        while not stop.is_set():
            try:
                key = self._spool.to_send.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                self._hang_up()
                continue
            try:
                self._deliver(key)
            except Exception as error:
                self._health.fails("archive", f"{self._archive}: {cause(error)}; results wait")
                self._spool.to_send.put(key)  # at the back, so that it holds up no other film
                if key in failed or not self._is_connected():
                    self._hang_up()
                    stop.wait(pause)
                    pause = min(2 * pause, LONGEST_PAUSE)
                    failed.clear()
                failed.add(key)
            else:
                failed.discard(key)
                if not failed:
                    pause = FIRST_PAUSE
                    self._health.works("archive")
        self._hang_up()

    def _deliver(self, key: str) -> None:
        """An archive that refuses the report still gets the picture, and the other way round."""
        refusals = [problem for file in self._spool.results(key) if (problem := self._send(file))]
        if refusals:
            raise InputError(refusals[0])
        self._spool.finish(key)

    def _send(self, file: Path) -> str | None:
        association = self._connected()
        try:
            status = association.send_c_store(file).get("Status")
        except ValueError:
            return "it does not accept both Comprehensive SR and Secondary Capture"
        if status is None:
            association.abort()
            raise InputError("it did not reply")
        is_stored = code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING)
        if not is_stored and status != _ALREADY_STORED:
            return f"it refused a result with status 0x{status:04X}"
        file.unlink()
        return None

    def _is_connected(self) -> bool:
        return self._association is not None and self._association.is_established

    def _connected(self) -> Association:
        if self._association is None or not self._is_connected():
            self._association = self._entity.associate(
                self._archive.host,
                self._archive.port,
                ae_title=self._archive.title,
                evt_handlers=[(evt.EVT_CONN_OPEN, connections.limit)],
            )
        if self._association.is_rejected:
            raise InputError(f"it rejects calls from {self._entity.ae_title} to that title")
        if not self._is_connected():
            raise InputError("it cannot be reached, or accepts neither kind of result")
        return self._association

    def _hang_up(self) -> None:
        if self._association is not None:
            self._association.release()
            self._association = None
