"""What is wrong at the moment, for the operator and for ``GET /health``."""

import contextlib
import threading

from chest_datasets.errors import InputError
from keras_pneumonia.support.console import say


class Health:
    """One problem for each part. It is printed when it begins and when it ends."""

    def __init__(self) -> None:
        self._problems: dict[str, str] = {}
        self._lock = threading.Lock()

    @property
    def problems(self) -> dict[str, str]:
        with self._lock:
            return dict(self._problems)

    def fails(self, part: str, problem: str) -> None:
        with self._lock:
            if self._problems.get(part) != problem:
                self._problems[part] = problem
                tell(f"{part}: {problem}")

    def works(self, part: str) -> None:
        with self._lock:
            if self._problems.pop(part, None):
                tell(f"{part}: working again")


def tell(message: str) -> None:
    """Print a line for the operator. A terminal that has closed must not stop the work."""
    with contextlib.suppress(OSError):
        say(message)


def cause(error: Exception) -> str:
    """An error as text that is safe to log. A library's own message may quote a DICOM header."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) if isinstance(error, InputError) else f"unexpected {type(error).__name__}"
