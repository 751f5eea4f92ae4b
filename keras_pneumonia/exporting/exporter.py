"""Write each format, run it, and compare its answers with the Keras model's."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.exporting import onnx, saved_model, tflite
from keras_pneumonia.exporting.agreement import Agreement, compare
from keras_pneumonia.exporting.graph import raw_outputs
from keras_pneumonia.models.answer import unblanked
from keras_pneumonia.models.running import batched
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel, Outputs, latency
from keras_pneumonia.scope.outliers import make_outliers
from keras_pneumonia.store.card import Card
from keras_pneumonia.store.folder import ONNX, PRECISIONS, TFLITE, checksum
from keras_pneumonia.support.console import say

LEAST_AGREEMENT = 0.99
_LARGEST_FLOAT_GAP = 1e-3
_MOST_IMAGES = 1000
_MOST_PIXELS = _MOST_IMAGES * 256**2
_OUTLIERS = 15
_FOR_FLOATS = slice(-200 - _OUTLIERS, None)
"""A float export rounds nothing, so a fault in it shows on any image."""


class Exporter:
    """Exports of one model, each checked on ``images`` and on some that it must refuse."""

    def __init__(self, model: keras.Model, card: Card, images: np.ndarray) -> None:
        self._model, self._card, self._contract = model, card, card.contract()
        outliers = make_outliers(images, _OUTLIERS, seed=0)[0]
        self._images = np.concatenate(
            [images[: min(_MOST_IMAGES, _MOST_PIXELS // images[0].size)], outliers]
        )
        # Ranges come from altered images, so that agreement is not measured on its own samples.
        self._samples = shifted(images[:100])
        if card.scope.ages:  # the finder sees much that is no chest
            self._samples = np.concatenate([self._samples, make_outliers(images, 30, seed=1)[0]])
        self._expected = batched(unblanked(model))(self._images)

    def saved_model(self, folder: Path) -> Agreement:
        """``folder`` already holds the TFLite file, whose checksum names the model."""
        named = dataclasses.replace(self._contract, sha256=checksum(folder / TFLITE))
        saved_model.write(self._model, folder, named)
        found = saved_model.run(folder, self._images[_FOR_FLOATS, ..., None], RAW_SIGNATURE)
        files = [folder / "saved_model.pb", *folder.glob("variables/*")]
        return self._exact("the SavedModel", found, files)

    def onnx(self, folder: Path) -> Agreement:
        onnx.write(self._model, folder / ONNX)
        found = raw_outputs(onnx.run(folder / ONNX, self._images[_FOR_FLOATS]))
        return self._exact("the ONNX file", found, [folder / ONNX])

    def tflite(
        self, folder: Path, precisions: Sequence[str] = PRECISIONS, try_all: bool = False
    ) -> Agreement:
        """Keeps the first precision at which enough decisions agree."""
        converter, kept, others = tflite.Converter(self._model, self._contract.to_json()), None, []
        for precision in precisions:
            content = converter.convert(precision, self._samples)
            found = LiteModel(content, RAW_SIGNATURE).run_all(self._images)
            agreement: Agreement = compare(self._expected, found, self._card) | {
                "precision": precision,
                "bytes": len(content),
                "milliseconds": latency(content, self._images[0]),
            }
            if kept is None and agreement["decisions"] >= LEAST_AGREEMENT:
                (folder / TFLITE).write_bytes(content)
                kept = agreement
                if not try_all:
                    break
            else:
                others.append(agreement)
                say(f"TFLite {precision} agrees on {agreement['decisions']:.1%} of decisions.")
        if kept is None:
            raise InputError(
                f"no TFLite file agrees with Keras on {LEAST_AGREEMENT:.0%} of decisions"
            )
        return kept | {"other_precisions": others}

    def _exact(self, name: str, found: Outputs, files: list[Path]) -> Agreement:
        expected = {key: values[_FOR_FLOATS] for key, values in self._expected.items()}
        agreement = compare(expected, found, self._card)
        gap = agreement["largest_score_gap"]
        if agreement["decisions"] < LEAST_AGREEMENT or gap > _LARGEST_FLOAT_GAP:
            raise InputError(
                f"{name} disagrees with the Keras model, so it was dropped: {agreement}"
            )
        return agreement | {"bytes": sum(file.stat().st_size for file in files)}
