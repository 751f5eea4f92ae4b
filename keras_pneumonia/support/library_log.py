"""What TensorFlow and LiteRT write to descriptor 2 from C++, whatever their log level is.

A small second process reads it. That keeps it off the terminal, saves it in the run folder, and
can still show its last lines after a crash has ended this process. Run as a script, this file is
that process, so it imports only what starts quickly.
"""

import collections
import contextlib
import os
import signal
import sys
from collections.abc import Iterator

FILE = "libraries.log"
_KEEP_IN, _ALL_IS_WELL = b"\0keep in ", b"\0all is well\n"
_LINES_KEPT, _LINES_SHOWN = 2000, 20

_is_diverted = False


@contextlib.contextmanager
def diverted() -> Iterator[None]:
    """Python's own ``sys.stderr`` still reaches the terminal."""
    import subprocess

    global _is_diverted
    with (
        open(os.dup(2), "w", buffering=1, errors="backslashreplace") as terminal,
        subprocess.Popen([sys.executable, "-I", "-S", __file__], stdin=subprocess.PIPE) as keeper,
        contextlib.redirect_stderr(terminal),
    ):
        assert keeper.stdin
        os.dup2(keeper.stdin.fileno(), 2)
        _is_diverted = True
        try:
            yield
            _tell(_ALL_IS_WELL)
        finally:
            _is_diverted = False
            os.dup2(terminal.fileno(), 2)


def keep_in(folder: os.PathLike[str]) -> None:
    """Save a command's log in ``folder``, from its start. Outside a command, do nothing."""
    if _is_diverted:
        _tell(_KEEP_IN + os.fsencode(os.path.abspath(folder)).hex().encode() + b"\n")


def _tell(message: bytes) -> None:
    with contextlib.suppress(OSError):  # a log is not worth a run
        os.write(2, b"\n" + message)


def _keep() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # it ends when the command does
        signal.signal(number, signal.SIG_IGN)
    recent: collections.deque[bytes] = collections.deque(maxlen=_LINES_KEPT)
    path = None
    for line in filter(bytes.strip, sys.stdin.buffer):
        if line == _ALL_IS_WELL:
            return
        if line.startswith(_KEEP_IN):
            folder = os.fsdecode(bytes.fromhex(line.removeprefix(_KEEP_IN).decode()))
            path, unsaved = os.path.join(folder, FILE), list(recent)
        else:
            recent.append(line)
            unsaved = [line]
        if path:
            with contextlib.suppress(OSError), open(path, "ab") as log:
                log.writelines(unsaved)
    if recent:
        heading = b"The command failed. These are the last messages of its libraries:\n"
        sys.stderr.buffer.writelines([heading, *list(recent)[-_LINES_SHOWN:]])


if __name__ == "__main__":
    _keep()
