"""Write each format, run it, and compare its answers with the Keras model's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.console import say
from keras_pneumonia.evaluation.boxes import iou
from keras_pneumonia.exporting import onnx, saved_model, tflite
from keras_pneumonia.exporting.graph import raw_outputs
from keras_pneumonia.models.answer import unblanked
from keras_pneumonia.pipeline.outliers import make_outliers
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.runtime.folder import ONNX, PRECISIONS, TFLITE, checksum, contract
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel, Outputs, latency
from keras_pneumonia.training.task import run_in_batches

LEAST_AGREEMENT = 0.99
_LARGEST_FLOAT_GAP = 1e-3
_SAME_BOX_IOU, _SAME_SCORE = 0.8, 0.05
_MOST_IMAGES = 1000
_MOST_PIXELS = 25_000_000
_OUTLIERS = 15

Agreement = dict[str, Any]


def compare(expected: Outputs, found: Outputs) -> Agreement:
    """A decision is the label and whether the image is refused, and a detector's boxes."""
    same = (expected["label"] == found["label"]) & (
        (expected["reason"] < 0) == (found["reason"] < 0)
    )
    if "boxes" in expected:
        is_refused = expected["reason"] >= 0  # on a blank image every anchor ties
        same &= is_refused | (_has_partners(expected, found) & _has_partners(found, expected))
    gap = np.nan_to_num(np.abs(expected["score"] - found["score"]), nan=1.0)
    return {
        "images": len(same),
        "decisions": float(same.mean()),
        "largest_score_gap": float(gap.max()),
    }


def _has_partners(one: Outputs, other: Outputs) -> np.ndarray:
    """For each image: does every box shown have one in ``other`` of nearly its place and score?"""
    is_shown = np.arange(one["box_scores"].shape[1]) < one["count"][:, None]
    is_partner = (
        (iou(one["boxes"], other["boxes"]) >= _SAME_BOX_IOU)
        & (one["box_labels"][:, :, None] == other["box_labels"][:, None])
        & (np.abs(one["box_scores"][:, :, None] - other["box_scores"][:, None]) <= _SAME_SCORE)
    )
    has_no_area = (one["boxes"][..., 2:] <= one["boxes"][..., :2]).any(axis=2)
    return (is_partner.any(axis=2) | ~is_shown | has_no_area).all(axis=1)


class Exporter:
    """Exports of one model, each checked on ``images`` and on some that it must refuse."""

    def __init__(self, model: keras.Model, card: dict[str, Any], images: np.ndarray) -> None:
        self._model, self._contract = model, contract(card)
        outliers = make_outliers(images, _OUTLIERS, seed=0)[0]
        self._images = np.concatenate(
            [images[: min(_MOST_IMAGES, _MOST_PIXELS // images[0].size)], outliers]
        )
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

    def tflite(
        self, folder: Path, precisions: Sequence[str] = PRECISIONS, try_all: bool = False
    ) -> Agreement:
        """Keeps the first precision at which enough decisions agree."""
        converter, kept, others = tflite.Converter(self._model, self._contract), None, []
        for precision in precisions:
            content = converter.convert(precision, self._samples)
            found = LiteModel(content, RAW_SIGNATURE).run_all(self._images)
            agreement: Agreement = compare(self._expected, found) | {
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
        agreement = compare(self._expected, found)
        gap = agreement["largest_score_gap"]
        if agreement["decisions"] < LEAST_AGREEMENT or gap > _LARGEST_FLOAT_GAP:
            raise InputError(
                f"{name} disagrees with the Keras model, so it was dropped: {agreement}"
            )
        return agreement | {"bytes": sum(file.stat().st_size for file in files)}
