"""The private log of answers: one JSON object a line, with UIDs and the time but no names."""

import json
import os
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from keras_pneumonia.runtime.prediction import Answer

_TAIL_BYTES = 2**20


def log_lines(answers: Iterable[Answer], via: str) -> bytes:
    stamp = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "via": via}
    lines = []
    for answer in answers:
        fields = answer.to_json()
        del fields["file"]  # files are often named after the patient
        if answer.status == "error":
            del fields["reason"]  # a decoder may quote what it could not read
        lines.append(json.dumps(stamp | fields) + "\n")
    return "".join(lines).encode()


def private(path: str, flags: int) -> int:
    """An ``opener`` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


class AnswerLog:
    """The file is opened for each write, so that it can be rotated while the gateway runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self.append(b"")

    def append(self, lines: bytes, durably: bool = False) -> None:
        with open(self.path, "ab", opener=private) as file:
            with self._lock:
                file.write(lines)
                file.flush()
            if durably:
                os.fsync(file.fileno())

    def has_recently(self, lines: bytes) -> bool:
        with open(self.path, "ab+", opener=private) as file:
            file.seek(max(0, file.tell() - len(lines) - _TAIL_BYTES))
            return lines in file.read()
