"""Export a model again, in one format, and check it against the Keras model."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.console import printable
from keras_pneumonia.exporting.versions import Staging, check_destination, destination
from keras_pneumonia.runtime import folder as files
from keras_pneumonia.runtime.folder import PRECISIONS

if TYPE_CHECKING:
    import numpy as np

FORMATS = ("savedmodel", "tflite", "onnx")
_CHOICES = (*PRECISIONS, "all")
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
    if precision and (format != "tflite" or precision not in _CHOICES):
        raise InputError(f"--precision is for --format tflite, and one of {', '.join(_CHOICES)}")
    folder = files.open_folder(model)
    card = folder.card
    # The folder's own TFLite file was checked on real validation images; a new one may not be.
    reuse = format != "tflite" or precision in (None, card["agreement"]["tflite"]["precision"])
    if not reuse and not data and str(precision).startswith(("int8", "all")):
        raise InputError("int8 must be checked on real images; pass --data")
    check_destination(destination(out))
    with Staging(destination(out)) as staging:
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
                precisions = PRECISIONS if precision == "all" else [str(precision)]
                agreement[format] = exporter.tflite(staging.path, precisions, try_all=True)
            else:
                write = exporter.onnx if format == "onnx" else exporter.saved_model
                agreement[format] = write(staging.path)
            agreement[format]["synthetic_images"] = not data
        else:
            agreement[format] = agreement[format] | _timed(staging.path, folder.image_size)
        files.write_card(staging.path, card | {"agreement": agreement})
        return {"folder": str(staging.publish()), "format": format, **agreement[format]}


def _timed(folder: Path, size: int) -> dict[str, Any]:
    import numpy as np

    from keras_pneumonia.runtime.lite import latency

    content, blank = (folder / files.TFLITE).read_bytes(), np.zeros((size, size), np.uint8)
    return {"milliseconds": latency(content, blank), "other_precisions": []}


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
    for row in [result, *result.get("other_precisions", [])]:
        speed = f", {row['milliseconds']:.2f} ms an image" if "milliseconds" in row else ""
        print(
            f"{result['format']} {row.get('precision', 'float32')}: {row['bytes'] / 1e6:.1f} MB"
            f"{speed}; {row['decisions']:.1%} of decisions agree with Keras on {row['images']:,} "
            f"{kind}; largest score gap {row['largest_score_gap']:.4f}"
            f"{'' if row is result else ' (not kept)'}"
        )
    print(printable(f"Wrote {result['folder']}"))
    return 0


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("export", __doc__, "model")
    add = parser.add_argument
    add("--format", required=True, choices=FORMATS)
    add("--out", required=True, metavar="DIR", help="parent of the new version folder")
    add("--precision", choices=_CHOICES, help="for tflite; all compares them (default: as trained)")
    add("--data", metavar="SOURCE", help="images to check on (default: synthetic); int8 needs them")
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
