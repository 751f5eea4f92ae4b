"""Write each format, run it, and compare its answers with the Keras model's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.console import say
from keras_pneumonia.exporting import onnx, saved_model, tflite
from keras_pneumonia.exporting.graph import raw_outputs
from keras_pneumonia.models.answer import unblanked
from keras_pneumonia.pipeline.outliers import make_outliers
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.runtime.folder import ONNX, PRECISIONS, TFLITE, checksum, contract
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel, Outputs
from keras_pneumonia.training.fit import run_in_batches

LEAST_AGREEMENT = 0.99
_LARGEST_FLOAT_GAP = 1e-3
_MOST_IMAGES = 1000
_OUTLIERS = 15

Agreement = dict[str, Any]


def compare(expected: Outputs, found: Outputs) -> Agreement:
    """A decision is the label and whether the image is refused."""
    same = (expected["label"] == found["label"]) & (
        (expected["reason"] < 0) == (found["reason"] < 0)
    )
    gap = np.nan_to_num(np.abs(expected["score"] - found["score"]), nan=1.0)
    return {
        "images": len(same),
        "decisions": float(same.mean()),
        "largest_score_gap": float(gap.max()),
    }


class Exporter:
    """Exports of one model, each checked on ``images`` and on some that it must refuse."""

    def __init__(self, model: keras.Model, card: dict[str, Any], images: np.ndarray) -> None:
        self._model, self._contract = model, contract(card)
        outliers = make_outliers(images, _OUTLIERS, seed=0)[0]
        self._images = np.concatenate([images[:_MOST_IMAGES], outliers])
        # Ranges come from altered images, so that agreement is not measured on its own samples.
        self._samples = shifted(images[:100])
        self._expected = run_in_batches(unblanked(model), self._images)

    def saved_model(self, folder: Path) -> Agreement:
        """``folder`` already holds the TFLite file, whose checksum names the model."""
        named = self._contract | {"sha256": checksum(folder / TFLITE)}
        saved_model.write(self._model, folder, named)
        found = saved_model.run(folder, self._images[..., None], RAW_SIGNATURE)
        files = [folder / "saved_model.pb", *folder.glob("variables/*")]
        return self._exact("the SavedModel", found, files)

    def onnx(self, folder: Path) -> Agreement:
        onnx.write(self._model, folder / ONNX)
        found = raw_outputs(onnx.run(folder / ONNX, self._images))
        return self._exact("the ONNX file", found, [folder / ONNX])

    def tflite(self, folder: Path, precisions: Sequence[str] = PRECISIONS) -> Agreement:
        """Keeps the first precision at which enough decisions agree."""
        converter = tflite.Converter(self._model, self._contract)
        for precision in precisions:
            content = converter.convert(precision, self._samples)
            lite = LiteModel(content, RAW_SIGNATURE)
            agreement = compare(self._expected, lite.run_all(self._images))
            if agreement["decisions"] >= LEAST_AGREEMENT:
                (folder / TFLITE).write_bytes(content)
                return agreement | {"precision": precision, "bytes": len(content)}
            say(f"TFLite {precision} agrees on only {agreement['decisions']:.1%} of decisions.")
        raise InputError(f"no TFLite file agrees with Keras on {LEAST_AGREEMENT:.0%} of decisions")

    def _exact(self, name: str, found: Outputs, files: list[Path]) -> Agreement:
        agreement = compare(self._expected, found)
        gap = agreement["largest_score_gap"]
        if agreement["decisions"] < LEAST_AGREEMENT or gap > _LARGEST_FLOAT_GAP:
            raise InputError(
                f"{name} disagrees with the Keras model, so it was dropped: {agreement}"
            )
        return agreement | {"bytes": sum(file.stat().st_size for file in files)}
