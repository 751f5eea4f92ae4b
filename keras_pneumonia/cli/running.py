"""Run a command: one clear line for a user's mistake, and the right exit status."""

import argparse
import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable

from chest_datasets.errors import InputError
from keras_pneumonia.support import library_log
from keras_pneumonia.support.console import discard_output, say

SOME_INPUTS_FAILED = 1
UNUSABLE_INPUT = 2
_INTERRUPTED = 130
_DISK_FULL = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


def collect_garbage_less_often() -> None:
    """Loading TensorFlow and tracing make millions of objects that Python would search again."""
    gc.set_threshold(50_000)


def run(
    parser: argparse.ArgumentParser, command: Callable[..., int | None], argv: list[str] | None
) -> int:
    options = vars(parser.parse_args(argv))
    collect_garbage_less_often()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get("KERAS_PNEUMONIA_DEBUG"):
        return command(**options) or 0
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    with library_log.diverted():
        try:
            return command(**options) or 0
        except BrokenPipeError:  # the reader, such as head, has had enough
            discard_output()
            return 0
        except (InputError, OSError) as error:
            say(f"error: {error}")
            return UNUSABLE_INPUT
        except Exception as error:  # TensorFlow and HDF5 have their own types for a full disk
            causes = [cause for cause in _DISK_FULL if cause in f"{error} {error.__context__}"]
            if not causes:
                raise
            say(f"error: {causes[0]}; make room, and run it again")
            return UNUSABLE_INPUT
        except KeyboardInterrupt:
            say("Interrupted.")
            return _INTERRUPTED
