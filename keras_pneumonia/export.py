"""Export a model again, in one format, and check it against the Keras model."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.console import printable
from keras_pneumonia.exporting.versions import Staging, check_destination
from keras_pneumonia.runtime import folder as files
from keras_pneumonia.runtime.folder import PRECISIONS

if TYPE_CHECKING:
    import numpy as np

FORMATS = ("savedmodel", "tflite", "onnx")
_CHECK_IMAGES = 300


def export(
    format: str,
    out: str | Path,
    model: str | Path | None = None,
    *,
    precision: str | None = None,
    data: str | Path | None = None,
) -> dict[str, Any]:
    """Write the next version folder in ``out``; return its path, size and agreement."""
    if format not in FORMATS:
        raise InputError(f"the format is {format!r}; expected one of {', '.join(FORMATS)}")
    if precision and (format != "tflite" or precision not in PRECISIONS):
        raise InputError(f"--precision is for --format tflite, and one of {', '.join(PRECISIONS)}")
    folder = files.open_folder(model)
    card = folder.card
    # The folder's own TFLite file was checked on real validation images; a new one may not be.
    reuse = format != "tflite" or precision in (None, card["agreement"]["tflite"]["precision"])
    if not reuse and not data and str(precision).startswith("int8"):
        raise InputError(f"{precision} must be checked on real images; pass --data")
    check_destination(Path(out))
    with Staging(Path(out)) as staging:
        # With these, the new version is a whole model folder: it cannot break `--model OUT`.
        for name in (files.TFLITE, files.KERAS, files.SEEN):
            shutil.copyfile(folder.checked(name), staging.path / name)
        agreement = {"tflite": card["agreement"]["tflite"]}
        if format != "tflite" or not reuse:
            from keras_pneumonia.exporting.verified import Exporter
            from keras_pneumonia.models import answer

            images = _check_images(data or "demo", folder.image_size)
            exporter = Exporter(answer.load(staging.path / files.KERAS), card, images)
            if format == "tflite":
                agreement[format] = exporter.tflite(staging.path, [str(precision)])
            else:
                write = exporter.onnx if format == "onnx" else exporter.saved_model
                agreement[format] = write(staging.path)
            agreement[format]["synthetic_images"] = not data
        files.write_card(staging.path, card | {"agreement": agreement})
        return {"folder": str(staging.publish()), "format": format, **agreement[format]}


def _check_images(data: str | Path, size: int) -> "np.ndarray":
    from chest_datasets.examples import read_examples
    from chest_datasets.sources import open_source

    catalog = open_source(data)
    cases = [case for case in catalog.cases if case.split != "test"]
    if not cases:
        raise InputError(f"{catalog.source}: has only a test split, and nothing is fitted on one")
    return read_examples(catalog, cases[:: max(1, len(cases) // _CHECK_IMAGES)], size)[0].image


def _command(**options: Any) -> int:
    result = export(**options)
    kind = "synthetic images" if result.get("synthetic_images") else "images"
    print(
        f"{result['format']} {result.get('precision', 'float32')}: {result['bytes'] / 1e6:.1f} MB; "
        f"{result['decisions']:.1%} of decisions agree with Keras on {result['images']:,} {kind}; "
        f"largest score gap {result['largest_score_gap']:.4f}"
    )
    print(printable(f"Wrote {result['folder']}"))
    return 0


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("export", __doc__, "model")
    add = parser.add_argument
    add("--format", required=True, choices=FORMATS)
    add("--out", required=True, metavar="DIR", help="parent of the new version folder")
    add("--precision", choices=PRECISIONS, help="for tflite (default: the one that train chose)")
    add("--data", metavar="SOURCE", help="images to check on (default: synthetic); int8 needs them")
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
