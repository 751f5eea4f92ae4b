"""Answer for each image in some files or folders. Research software, not a medical device."""

import argparse
import contextlib
import json as json_module
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from keras_pneumonia import cli
from keras_pneumonia.console import printable, say
from keras_pneumonia.runtime.answers import EXTRA_FIELDS, Answer
from keras_pneumonia.spreadsheet import csv_rows

_CSV_COLUMNS = ["file", "frame", "model", "status", "label", "positive", "score", "reason"]


def predict(
    paths: str | Path | Iterable[str | Path],
    model: str | Path | None = None,
    heatmaps: str | Path | None = None,
    server: str | None = None,
    overlays: str | Path | None = None,
    min_score: float | None = None,
) -> Iterator[Answer]:
    """One answer for each image, in input order. An unreadable file gets an ``error`` answer.

    >>> [answer.status for answer in predict("missing.png")]
    ['error']
    """
    from keras_pneumonia.runtime.predictor import Predictor

    return Predictor(model, heatmaps, server, overlays, min_score).answer_paths(
        [paths] if isinstance(paths, str | Path) else paths
    )


def _table_row(status: str, label: str, score: str, file: str, label_width: int) -> str:
    return printable(f"{status:<13} {label:<{label_width}}  {score:>5}  {file}")


def _remarks(answer: Answer) -> str:
    boxes = [f"{b['label']} {b['score']:.2f} at {b['box']}" for b in answer.boxes or []]
    text = answer.reason or "; ".join(boxes or answer.findings or [])
    return f"  ({text})" if text else ""


def _cell(answer: Answer, column: str) -> object:
    value = getattr(answer, column)
    if value is None or column not in ("findings", "boxes"):
        return value
    return "|".join(value) if column == "findings" else json_module.dumps(value)


def _command(paths: list[str], json: bool = False, csv: Path | None = None, **options: Any) -> int:
    from keras_pneumonia.runtime.predictor import Predictor

    predictor = Predictor(**options)
    answers, classes = predictor.answer_paths(paths), predictor.model.contract["classes"]
    width = max(map(len, ["label", *classes]))
    columns = [*_CSV_COLUMNS, *EXTRA_FIELDS[predictor.task]]
    if predictor.model.contract["synthetic"]:
        columns = [*columns, "synthetic"]
        say("This model was trained on synthetic phantoms. It says nothing about real patients.")
    header = [*columns, *(f"p_{name}" for name in classes)]
    status = 0
    with csv_rows(csv, header) if csv else contextlib.nullcontext() as write:
        if not json:
            print(_table_row("status", "label", "score", "file", width))
        for answer in answers:
            if json:
                print(json_module.dumps(answer.to_json()))
            else:
                file = answer.file + ("" if answer.frame is None else f" [frame {answer.frame}]")
                file += _remarks(answer)
                score = "-" if answer.score is None else f"{answer.score:.3f}"
                print(_table_row(answer.status, answer.label or "-", score, file, width))
            if write:
                probabilities = map((answer.probabilities or {}).get, classes)
                write([*(_cell(answer, column) for column in columns), *probabilities])
            if answer.status == "error":
                status = cli.SOME_INPUTS_FAILED
    return status


def _csv_path(text: str) -> Path:
    # `predict --csv *.png` would otherwise overwrite the first image.
    if Path(text).is_file() and not text.casefold().endswith((".csv", ".txt")):
        raise argparse.ArgumentTypeError(f"{text} exists and is not a .csv file")
    return Path(text)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("predict", __doc__, "model")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="image files or folders")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--csv", type=_csv_path, metavar="FILE", help="also write a CSV file")
    parser.add_argument("--heatmaps", metavar="DIR", help="write Grad-CAM overlays here")
    parser.add_argument("--overlays", metavar="DIR", help="write a detector's boxes here")
    parser.add_argument("--min-score", type=float, help="for boxes (default: the model's own)")
    parser.add_argument(
        "--server", metavar="URL", help="ask TensorFlow Serving: http://HOST:PORT/v1/models/NAME"
    )
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
