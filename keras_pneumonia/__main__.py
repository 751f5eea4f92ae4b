"""``keras-pneumonia NAME`` runs ``python -m keras_pneumonia.NAME``."""

import argparse
import importlib
import sys

from keras_pneumonia import __doc__ as about
from keras_pneumonia import __version__

COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "calibrate",
    "export",
    "tune",
    "compare",
    "audit",
    "app",
    "serve",
)


def main() -> int:
    parser = argparse.ArgumentParser("keras-pneumonia", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, help="each has its own --help")
    command = parser.parse_args(sys.argv[1:2]).command
    return int(importlib.import_module(f"keras_pneumonia.{command}").main(sys.argv[2:]))


if __name__ == "__main__":
    sys.exit(main())
