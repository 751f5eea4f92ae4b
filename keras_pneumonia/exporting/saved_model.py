"""The SavedModel, for TensorFlow Serving."""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia import tasks
from keras_pneumonia.exporting import warm_up
from keras_pneumonia.exporting.decoding import decode_or_explain
from keras_pneumonia.exporting.graph import (
    Tensors,
    answer_function,
    default_outputs,
    pixels_spec,
    raw_outputs,
)
from keras_pneumonia.models.running import exact_float32
from keras_pneumonia.runtime.lite import (
    CONTRACT_SIGNATURE,
    DEFAULT_SIGNATURE,
    PIXELS_SIGNATURE,
    RAW_SIGNATURE,
    Outputs,
)
from keras_pneumonia.store.card import Contract
from keras_pneumonia.store.operating_point import BLANK, STATUSES

_AS_THEY_ARE = ("findings", "boxes", "box_scores", "count", "window")


def _blanked(outputs: Tensors, rows: tf.Tensor) -> Tensors:
    def blanked(name: str, value: tf.Tensor) -> tf.Tensor:
        mask = tf.reshape(rows, [-1] + [1] * (len(value.shape) - 1))
        return tf.where(mask, tf.cast(0 if name == "count" else BLANK, value.dtype), value)

    return {name: blanked(name, value) for name, value in outputs.items()}


def write(model: keras.Model, folder: Path, contract: Contract) -> None:
    size, spec = model.input_shape[1], [pixels_spec(model, None)]
    answer = tf.function(answer_function(model), spec, autograph=False)  # traced once for all

    def from_files(image_bytes: tf.Tensor) -> Tensors:
        pixels, problems = tf.map_fn(
            lambda file: decode_or_explain(file, size),
            image_bytes,
            fn_output_signature=(tf.TensorSpec((size, size, 1), tf.uint8), tf.string),
        )
        is_unread = tf.not_equal(problems, "")
        outputs = _blanked(default_outputs(answer(pixels)), is_unread)
        reasons = tf.gather(["", *contract.scope.reasons], outputs["reason"] + 1)
        names = ["", *contract.classes]
        more = {name: outputs[name] for name in _AS_THEY_ARE if name in outputs}
        if tasks.named(contract.task).has_boxes:  # padding is class 0, and blank is -1
            more["box_labels"] = tf.gather(["", "", *names[2:]], outputs["box_labels"] + 1)
        return more | {
            "probabilities": outputs["probabilities"],
            "score": outputs["score"],
            "label": tf.gather(names, outputs["label"] + 1),
            "status": tf.gather(["error", *STATUSES], outputs["status"] + 1),
            "reason": tf.where(is_unread, problems, reasons),
        }

    # tf.saved_model.save would write variables that the server's loader cannot find.
    archive = keras.export.ExportArchive()
    archive.track(model)
    files = [tf.TensorSpec([None], tf.string, name="image_bytes")]
    archive.add_endpoint(DEFAULT_SIGNATURE, from_files, files)
    archive.add_endpoint(PIXELS_SIGNATURE, lambda pixels: default_outputs(answer(pixels)), spec)
    archive.add_endpoint(RAW_SIGNATURE, lambda pixels: raw_outputs(answer(pixels)), spec)
    archive.add_endpoint(
        CONTRACT_SIGNATURE,
        lambda rows: {"contract": tf.fill(tf.shape(rows), json.dumps(contract.to_json()))},
        [tf.TensorSpec([None], tf.int32, name="rows")],
    )
    archive.write_out(str(folder), verbose=False)
    warm_up.write(folder, size)


def run(folder: Path, inputs: np.ndarray, signature: str) -> Outputs:
    """Through the session loader, as the server does it."""
    with exact_float32(), tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        definition = graph.signature_def[signature]
        (feed,) = definition.inputs.values()
        fetches = {name: tensor.name for name, tensor in definition.outputs.items()}
        parts = [
            session.run(fetches, {feed.name: inputs[start : start + 32]})
            for start in range(0, len(inputs), 32)
        ]
    return {name: np.concatenate([part[name] for part in parts]) for name in fetches}
