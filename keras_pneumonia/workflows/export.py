"""The steps of ``export``. TensorFlow loads only if something has to be converted."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.examples import read_examples
from keras_pneumonia.runtime.lite import latency
from keras_pneumonia.store import folder as files
from keras_pneumonia.store.versions import Staging, check_destination, destination
from keras_pneumonia.support.console import say
from keras_pneumonia.workflows.sources import Data

_CHECK_IMAGES = 300


def run(
    format: str, out: str | Path, model: str | Path | None, precision: str | None, data: Data
) -> dict[str, Any]:
    folder = files.open_folder(model)
    card = folder.card
    # The folder's own TFLite file was checked on real validation images; a new one may not be.
    is_new_tflite = precision not in (None, card.agreement["tflite"].get("precision"))
    catalog = data.open(quiet=True) if format != "tflite" or is_new_tflite else None
    is_int8 = is_new_tflite and str(precision).startswith(("int8", "all"))
    if is_int8 and catalog and catalog.synthetic and not card.data.synthetic:
        raise InputError("int8 must be checked on real images; pass --data with some")
    check_destination(destination(out))
    with Staging(destination(out)) as staging:
        # With these, the new version is a whole model folder: it cannot break `--model OUT`.
        for name in (files.TFLITE, files.KERAS, files.SEEN):
            shutil.copyfile(folder.checked(name), staging.path / name)
        if catalog:
            result = _convert(folder, staging.path, format, precision, catalog)
        else:
            blank = np.zeros((card.input.size,) * 2, np.uint8)
            timed = latency(folder.checked(files.TFLITE).read_bytes(), blank)
            result = card.agreement["tflite"] | {"milliseconds": timed, "other_precisions": []}
        agreement = {"tflite": card.agreement["tflite"], format: result}
        is_measured = files.checksum(staging.path / files.TFLITE) == card.sha256[files.TFLITE]
        if not is_measured:
            say("The card's figures were for the old TFLite file and are left out. Run evaluate.")
        metrics = card.metrics if is_measured else {}
        files.write_card(
            staging.path, dataclasses.replace(card, agreement=agreement, metrics=metrics)
        )
        return {"folder": str(staging.publish()), "format": format, **result}


def _convert(
    folder: files.ModelFolder, path: Path, format: str, precision: str | None, catalog: Catalog
) -> dict[str, Any]:
    cases = [case for case in catalog.cases if case.split != "test"]
    if not cases:
        raise InputError(f"{catalog.source}: has only a test split, and nothing is fitted on one")
    some = cases[:: max(1, len(cases) // _CHECK_IMAGES)]
    images = read_examples(catalog, some, folder.card.input.size)[0].image

    from keras_pneumonia.exporting.exporter import Exporter
    from keras_pneumonia.models import answer

    exporter = Exporter(answer.load(path / files.KERAS), folder.card, images)
    if format == "tflite":
        precisions = files.PRECISIONS if precision == "all" else [str(precision)]
        result = exporter.tflite(path, precisions, try_all=True)
    else:
        result = (exporter.onnx if format == "onnx" else exporter.saved_model)(path)
    return result | {"synthetic_images": catalog.synthetic}
