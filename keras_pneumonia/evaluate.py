"""Measure a model on labelled images, and write the report."""

import sys
from pathlib import Path
from typing import Unpack

from chest_datasets.names import SPLITS
from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_shares
from keras_pneumonia.cli.options import READING
from keras_pneumonia.cli.results import show_outcome
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources


def evaluate(
    data: Sources,
    model: str | Path | None = None,
    *,
    against: str | Path | None = None,
    split: str | None = None,
    healthy: str | None = None,
    prevalence: float | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
    **reading: Unpack[ReadingOptions],
) -> Outcome:
    """Score a model's TFLite file on patients that it has not seen.

    Args:
        data: A source, or a list of sources to merge.
        model: A model folder, its parent, or a shipped model's name. By default, the children's.
        against: A second model, to compare with on the same images.
        split: ``train``, ``validation``, ``test`` or ``all``. By default ``test``, if there is one.
        healthy: The healthy class, if its name does not say so.
        prevalence: Report predictive values at this share of disease.
        run_dir: Where the report and the files that show patients go.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        evaluate("other_site.csv", "saved_models/clinic").metrics["auc"]
    """
    from keras_pneumonia.workflows.evaluate import run

    check_shares(prevalence=prevalence)
    return run(Data.of(data, **reading), model, against, split, healthy, prevalence, run_dir)


def main(argv: list[str] | None = None) -> int:
    shared = "data!", *READING, "model", "healthy", "prevalence", "run-dir", "json"
    parser = cli.parser_for("evaluate", __doc__, *shared)
    parser.add_argument("--against", metavar="DIR", help="say whether the model beats this one")
    parser.add_argument(
        "--split", choices=(*SPLITS, "all"), help="default: test if the source has one, else all"
    )
    return cli.run(
        parser, lambda json=False, **options: show_outcome(evaluate(**options), json), argv
    )


if __name__ == "__main__":
    sys.exit(main())
