"""The queue on disk. A kill at any moment leaves each film in exactly one state.

::

    inbox/KEY.dcm   a film that was acknowledged and is not yet answered
    outbox/KEY/     its results, each until the archive has taken it
    done/KEY        an empty file, so that a film which is sent again is not answered again

Everything is written under ``partial/``, flushed to the disk, and then renamed into place.
"""

import contextlib
import os
import queue
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_pneumonia.gateway.answer_log import AnswerLog, private

_LOG_LINES = "answers.jsonl"
_FINAL = "final"


class QueueFull(Exception):
    pass


class Spool:
    """``to_answer`` and ``to_send`` hold keys, oldest first. Only one process may open a folder."""

    def __init__(self, folder: Path, log: AnswerLog, limit: int) -> None:
        self.limit, self._log = limit, log
        self._inbox, self._outbox = folder / "inbox", folder / "outbox"
        self._done, self._partial = folder / "done", folder / "partial"
        shutil.rmtree(self._partial, ignore_errors=True)
        for part in (self._inbox, self._outbox, self._done, self._partial):
            part.mkdir(mode=0o700, exist_ok=True)
        _flush_folder(folder)
        self._lock = threading.Lock()
        self.to_answer: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.to_send: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._keys: set[str] = set()
        for results in _oldest_first(self._outbox, "[!.]*"):
            self._keys.add(results.name)
            self.hand_over(results.name)
        for film in _oldest_first(self._inbox, "*.dcm"):
            self._keys.add(film.stem)
            self.to_answer.put(film.stem)

    def __len__(self) -> int:
        """How many films wait for an answer or for the archive."""
        return len(self._keys)

    def receive(self, key: str, data: bytes) -> bool:
        """Put a film safely on disk. Returns False for one that is already here or answered."""
        with self._lock:
            if key in self._keys or (self._done / key).exists():
                return False
            if len(self._keys) >= self.limit:
                raise QueueFull
            with self._appearing(self.film(key)) as path:
                _write(path, data)
            self._keys.add(key)
        self.to_answer.put(key)
        return True

    def film(self, key: str) -> Path:
        return self._inbox / f"{key}.dcm"

    @contextlib.contextmanager
    def attempt(self, key: str) -> Iterator[int]:
        """Yield how often the process has already died while it answered this film."""
        marks = self._attempts(key)
        with open(marks, "ab", opener=private) as file:
            deaths = file.tell()
            file.write(b".")
        try:
            yield deaths
        finally:
            marks.unlink()

    def has_results(self, key: str) -> bool:
        return (self._outbox / key).exists()

    def put_results(self, key: str, files: Sequence[bytes], log_lines: bytes, final: bool) -> None:
        """Store all of a film's results or none. Unless ``final``, it may be sent again."""
        with self._appearing(self._outbox / key) as folder:
            folder.mkdir()
            for number, data in enumerate(files):
                _write(folder / f"{number:05}.dcm", data)
            _write(folder / _LOG_LINES, log_lines)
            if final:
                _write(folder / _FINAL, b"")
            _flush_folder(folder)

    def hand_over(self, key: str) -> None:
        """Log stored results, drop their film and queue them. Each step is safe to repeat."""
        lines, final = self._outbox / key / _LOG_LINES, self._outbox / key / _FINAL
        if lines.exists():
            if not self._log.has_recently(lines.read_bytes()):
                self._log.append(lines.read_bytes(), durably=True)
            lines.unlink()
        if final.exists():
            final.replace(self._done / key)
            _flush_folder(self._done)
        self._attempts(key).unlink(missing_ok=True)
        self.film(key).unlink(missing_ok=True)
        _flush_folder(self._inbox)
        if self.results(key):
            self.to_send.put(key)
        else:
            self.finish(key)

    def results(self, key: str) -> list[Path]:
        """The files still to be sent. Delete each once the archive has taken it."""
        return sorted((self._outbox / key).glob("*.dcm"))

    def finish(self, key: str) -> None:
        with self._lock:
            shutil.rmtree(self._outbox / key)
            self._keys.remove(key)

    def _attempts(self, key: str) -> Path:
        return self.film(key).with_suffix(".attempts")

    @contextlib.contextmanager
    def _appearing(self, target: Path) -> Iterator[Path]:
        folder = self._partial / uuid.uuid4().hex
        folder.mkdir()
        try:
            yield folder / target.name
            (folder / target.name).replace(target)
            _flush_folder(target.parent)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _oldest_first(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda path: path.stat().st_mtime_ns)


def _write(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=private) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _flush_folder(folder: Path) -> None:
    """Make a new name outlast a power cut. Windows cannot open a folder to do so."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
