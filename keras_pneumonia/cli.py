"""What every command shares: its parser, a quiet terminal, and its exit status."""

import argparse
import contextlib
import errno
import io
import json
import logging
import math
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from chest_datasets.errors import InputError
from keras_pneumonia.console import say

if TYPE_CHECKING:
    from keras_pneumonia.runs import Outcome

SOME_INPUTS_FAILED = 1
UNUSABLE_INPUT = 2
_INTERRUPTED = 130
_DISK_FULL = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))

_SHARED_OPTIONS: dict[str, dict[str, str]] = {
    "data": {
        "metavar": "SOURCE",
        "help": "kermany, nih, demo, or a path: class folders, a CSV, or images with boxes",
    },
    "model": {"metavar": "DIR", "help": "a model folder or its parent (default: the shipped one)"},
    "healthy": {"metavar": "CLASS", "help": "the healthy class, if its name does not say so"},
    "data-dir": {
        "metavar": "DIR",
        "help": "where prepared data is kept; may be a URL such as gs://... (default: the cache)",
    },
    "run-dir": {
        "metavar": "DIR",
        "help": "where pages with images, per-image results and checkpoints go (default: runs)",
    },
}


def check_shares(**shares: float | None) -> None:
    for name, value in shares.items():
        if value is not None and not 0 < value < 1:
            raise InputError(f"the {name} is {value:g}; expected a share between 0 and 1")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed is {seed}; expected 0 to {2**31 - 1}")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"the {name} is {value!r}; expected one of {', '.join(choices)}")


def check_positive(**amounts: float | None) -> None:
    for name, value in amounts.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} is {value:g}; expected a number above 0")


def comma_list(text: str) -> list[str]:
    names = [name.strip().casefold() for name in text.split(",")]
    return [name for name in names if name not in ("", "none")]


def show(outcome: "Outcome", as_json: bool = False) -> int:
    """Print a command's figures, and return its exit status."""
    from keras_pneumonia.evaluation.report import summary

    if outcome.metrics:  # of several workers, only the chief has any
        print(json.dumps(outcome.metrics) if as_json else summary(outcome.metrics, outcome.files))
    return SOME_INPUTS_FAILED if outcome.unreadable else 0


def parser_for(command: str, about: str | None, *shared: str) -> argparse.ArgumentParser:
    """Options left out stay unset, so the command's function holds the only defaults.

    A shared option whose name ends in ``!`` is required.
    """
    parser = argparse.ArgumentParser(
        f"keras-pneumonia {command}", description=about, argument_default=argparse.SUPPRESS
    )
    for option in shared:
        name = option.rstrip("!")
        text = _SHARED_OPTIONS[name]
        parser.add_argument(
            f"--{name}", required=name != option, metavar=text["metavar"], help=text["help"]
        )
    return parser


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recipe", choices=("default", "paper"), help="paper: as the model's paper trained it")
    add("--config", metavar="FILE", help="JSON changes to the recipe")
    add("--task", choices=("binary", "multiclass", "multilabel"), help="default: as labelled")
    add("--epochs", type=int)
    add("--image-size", type=int, metavar="PIXELS")
    add("--seed", type=int, help="default: 0")
    add("--resume", action="store_true", help="continue an unfinished run with these options")


def add_sensitivity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity", type=float, help="set the threshold to catch this share of disease"
    )


def add_prevalence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prevalence", type=float, help="report predictive values at this share of disease"
    )


@contextlib.contextmanager
def _libraries_silenced() -> Iterator[None]:
    """TensorFlow and LiteRT write to descriptor 2 from C++, whatever their log level is."""
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    with (
        open(os.dup(2), "w", buffering=1, errors="backslashreplace") as terminal,
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stderr(terminal),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)


def run(
    parser: argparse.ArgumentParser, command: Callable[..., int | None], argv: list[str] | None
) -> int:
    options = vars(parser.parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get("KERAS_PNEUMONIA_DEBUG"):
        return command(**options) or 0
    with _libraries_silenced():
        try:
            return command(**options) or 0
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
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
