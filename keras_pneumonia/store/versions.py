"""A version folder appears whole or not at all, and never replaces another."""

import contextlib
import shutil
import tempfile
import uuid
from pathlib import Path
from types import TracebackType

from filelock import FileLock, Timeout

from chest_datasets.errors import InputError
from keras_pneumonia.store.folder import CARD, versions
from keras_pneumonia.support import remote_files

Destination = Path | str
"""A local folder, or the URL of one that ``tf.io.gfile`` reaches."""

_PARTIAL = ".partial-"


def destination(out: str | Path) -> Destination:
    return str(out) if remote_files.is_remote(out) else Path(out).expanduser()


def check_destination(parent: Destination) -> None:
    """Fail before the long work rather than after it."""
    if isinstance(parent, str):
        return remote_files.check_writable(parent)
    if (parent / CARD).exists():
        raise InputError(f"{parent}: is a version folder; pass its parent as --out")
    with Staging(parent):
        return None


def _remove_abandoned(parent: Path) -> None:
    """A run holds its lock from before its folder exists, and a killed one holds none."""
    for folder in filter(Path.is_dir, parent.glob(f"{_PARTIAL}*")):
        with contextlib.suppress(Timeout, OSError), FileLock(f"{folder}.lock", timeout=0):
            shutil.rmtree(folder, ignore_errors=True)  # it may have been published just now
            Path(f"{folder}.lock").unlink()


class Staging:
    """A hidden folder beside the versions, which a model server ignores."""

    def __init__(self, parent: Destination) -> None:
        self._parent = parent
        self._local = Path(tempfile.gettempdir()) if isinstance(parent, str) else parent
        self.path = self._local / f"{_PARTIAL}{uuid.uuid4().hex}"
        self._lock = FileLock(f"{self.path}.lock")

    def __enter__(self) -> "Staging":
        self._local.mkdir(parents=True, exist_ok=True)
        if self._local is self._parent:
            _remove_abandoned(self._local)
        self._lock.acquire()
        self.path.mkdir()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def publish(self) -> Destination:
        if isinstance(self._parent, str):
            return remote_files.publish(self.path, self._parent, CARD)
        while True:
            taken = versions(self._parent)
            target = self._parent / str(int(taken[-1].name) + 1 if taken else 1)
            try:
                return self.path.rename(target).resolve()
            except OSError:
                if not target.exists():  # otherwise another run took the number first
                    raise
