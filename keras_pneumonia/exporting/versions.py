"""A version folder appears whole or not at all, and never replaces another."""

import shutil
import uuid
from pathlib import Path
from types import TracebackType

from chest_datasets.errors import InputError
from keras_pneumonia.runtime.folder import CARD, versions


def check_destination(parent: Path) -> None:
    """Fail before the long work rather than after it."""
    if (parent / CARD).exists():
        raise InputError(f"{parent}: is a version folder; pass its parent as --out")
    with Staging(parent):
        pass


class Staging:
    """A hidden folder beside the versions, which a model server ignores."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self.path = parent / f".partial-{uuid.uuid4().hex}"

    def __enter__(self) -> "Staging":
        self.path.mkdir(parents=True)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def publish(self) -> Path:
        while True:
            taken = versions(self._parent)
            target = self._parent / str(int(taken[-1].name) + 1 if taken else 1)
            try:
                return self.path.rename(target)
            except OSError:
                if not target.exists():  # otherwise another run took the number first
                    raise
