"""The program of each process that ``tune --workers`` starts."""

import sys

from keras_pneumonia import cli
from keras_pneumonia.workflows import tune
from keras_pneumonia.workflows.tuning.workers import request_from_chief


def _work() -> None:
    tune.run(request_from_chief())


if __name__ == "__main__":
    sys.exit(cli.run(cli.parser_for("tune", __doc__), _work, []))
