"""Refit a model's threshold and calibration to a site's labelled images. No training."""

import sys
from pathlib import Path
from typing import Unpack

from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_shares
from keras_pneumonia.cli.options import READING
from keras_pneumonia.cli.results import show_outcome
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources


def calibrate(
    data: Sources,
    out: str | Path,
    model: str | Path | None = None,
    *,
    healthy: str | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
    **reading: Unpack[ReadingOptions],
) -> Outcome:
    """Write a version of a model that is calibrated for a site, and compare it with the original.

    Args:
        data: The site's labelled images. A test split is kept out of the fit, for the report.
        out: The parent of the new version folder.
        model: A model folder, its parent, or a shipped model's name. By default, the children's.
        healthy: The healthy class, if its name does not say so.
        sensitivity: Set the threshold to catch this share of disease.
        prevalence: Report predictive values at this share of disease.
        run_dir: Where the files that show patients go.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        calibrate("our_films", "saved_models/ours", sensitivity=0.95).metrics["against"]["verdict"]
    """
    from keras_pneumonia.workflows.calibrate import run

    check_shares(sensitivity=sensitivity, prevalence=prevalence)
    return run(Data.of(data, **reading), out, model, healthy, sensitivity, prevalence, run_dir)


def main(argv: list[str] | None = None) -> int:
    shared = "data!", *READING, "model", "healthy", "sensitivity", "prevalence", "run-dir"
    parser = cli.parser_for("calibrate", __doc__, *shared)
    parser.add_argument("--out", required=True, metavar="DIR", help="parent of the new version")
    return cli.run(parser, lambda **options: show_outcome(calibrate(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
