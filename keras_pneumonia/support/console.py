"""Progress messages. They go to standard error, which leaves standard output to results."""

import os
import sys
from collections.abc import Mapping


def printable(text: str) -> str:
    """Control characters in a file name must not move the cursor or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say_unreadable(causes: Mapping[str, str]) -> None:
    for file, cause in causes.items():
        say(f"Left out {file}: {cause}")


def discard_output() -> None:
    """Once the reader of standard output has gone, every later write to it would fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
