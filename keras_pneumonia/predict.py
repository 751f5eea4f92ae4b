"""Answer for each image in some files or folders. Research software, not a medical device."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_pneumonia import cli
from keras_pneumonia.runtime.prediction import Answer


def predict(
    paths: Any,
    model: str | Path | None = None,
    heatmaps: str | Path | None = None,
    server: str | None = None,
    overlays: str | Path | None = None,
    min_score: float | None = None,
) -> Iterator[Answer]:
    """One answer for each image, in input order. An unreadable one gets an ``error`` answer.

    Args:
        paths: A file, a folder, a NumPy array, a Pillow image or a pydicom data set; or a list
            of these.
        model: A model folder, its parent, or a shipped model's name. By default each image goes
            to the shipped model that suits the patient's age.
        heatmaps: A folder to write each answered image to, with its heat map.
        server: The URL of a model on TensorFlow Serving, in place of ``model``.
        overlays: The same as ``heatmaps``, for a detector's boxes.
        min_score: Show boxes from this score, in place of the model's own threshold.

    >>> [answer.status for answer in predict("missing.png")]
    ['error']
    """
    from keras_pneumonia.runtime.inputs import as_inputs
    from keras_pneumonia.runtime.predictor import Predictor

    return Predictor(model, heatmaps, server, overlays, min_score).answer_all(as_inputs(paths))


def _command(**options: Any) -> int:
    from keras_pneumonia.cli.answer_lines import print_answers

    return print_answers(**options)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("predict", __doc__, "model", "server", "json")
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="image files or folders")
    add("--csv", type=Path, metavar="FILE", help="also write a CSV file")
    add("--heatmaps", metavar="DIR", help="write Grad-CAM overlays here")
    add("--overlays", metavar="DIR", help="write a detector's boxes here")
    add("--min-score", type=float, help="for boxes (default: the model's own)")
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
