"""Export a model again, in one format, and check it against the Keras model."""

import sys
from pathlib import Path
from typing import Any, Unpack

from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_choice
from keras_pneumonia.cli.options import READING
from keras_pneumonia.cli.results import show_export
from keras_pneumonia.store.folder import PRECISIONS
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources

FORMATS = ("savedmodel", "tflite", "onnx")
_CHOICES = (*PRECISIONS, "all")


def export(
    format: str,
    out: str | Path,
    model: str | Path | None = None,
    *,
    precision: str | None = None,
    data: Sources | None = None,
    **reading: Unpack[ReadingOptions],
) -> dict[str, Any]:
    """Write the next version folder in ``out``; return its path, size and agreement with Keras.

    Args:
        format: ``savedmodel``, ``tflite`` or ``onnx``.
        out: The parent of the new version folder.
        model: A model folder, its parent, or a shipped model's name. By default, the children's.
        precision: Of a TFLite file. ``all`` compares them. By default, as trained.
        data: Images to check the export on. By default phantoms, which will not do for int8.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        export("savedmodel", "served", "saved_models/clinic")["folder"]
    """
    from keras_pneumonia.workflows.export import run

    check_choice("format", format, FORMATS)
    if precision and (format != "tflite" or precision not in _CHOICES):
        raise InputError(f"--precision is for --format tflite, and one of {', '.join(_CHOICES)}")
    return run(format, out, model, precision, Data.of(data or "demo", **reading))


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("export", __doc__, "model", "data", *READING)
    add = parser.add_argument
    add("--format", required=True, choices=FORMATS)
    add("--out", required=True, metavar="DIR", help="parent of the new version folder")
    add("--precision", choices=_CHOICES, help="for tflite; all compares them (default: as trained)")
    return cli.run(parser, lambda **options: show_export(export(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
