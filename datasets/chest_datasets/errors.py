"""The one error that is the input's fault rather than the program's."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Unusable input. The message names the file or option, and the cause."""


class UnreadableImage(InputError):
    """A file that holds no picture. The message is the cause; the caller knows the name."""


class NotAnImage(UnreadableImage):
    """A sound DICOM object that is not a picture, such as a report. In a folder it is skipped."""


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Put a file's name, and perhaps a line, before the cause of an error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
