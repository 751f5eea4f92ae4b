"""The SavedModel, for TensorFlow Serving."""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia import tasks
from keras_pneumonia.exporting import warm_up
from keras_pneumonia.exporting.graph import (
    Tensors,
    answer_function,
    default_outputs,
    pixels_spec,
    raw_outputs,
)
from keras_pneumonia.runtime.lite import (
    CONTRACT_SIGNATURE,
    DEFAULT_SIGNATURE,
    PIXELS_SIGNATURE,
    RAW_SIGNATURE,
    Outputs,
)
from keras_pneumonia.store.card import Contract
from keras_pneumonia.store.operating_point import STATUSES

_AS_THEY_ARE = ("findings", "boxes", "box_scores", "count")


def decode(encoded: tf.Tensor, size: int) -> tf.Tensor:
    """The reader's rule for one JPEG or PNG file, in operators that a server has."""

    def png() -> tf.Tensor:
        # Left to itself the decoder keeps the high byte, which turns 12-bit data black.
        samples = tf.cast(tf.io.decode_png(encoded, channels=1, dtype=tf.uint16), tf.float32)
        whites = tf.constant([2.0**bits - 1 for bits in range(8, 17)])
        white = tf.reduce_min(tf.where(whites >= tf.reduce_max(samples), whites, whites[-1]))
        return tf.round(samples * 255 / white)

    def eight_bits() -> tf.Tensor:
        grey = tf.io.decode_jpeg(encoded, channels=1, dct_method="INTEGER_ACCURATE")
        return tf.cast(grey, tf.float32)

    # Byte 24 of a PNG is its bit depth. decode_jpeg takes the other PNGs as well.
    start = tf.strings.substr(tf.strings.join([encoded, " " * 25]), [1, 24], [3, 1])
    grey = tf.cond(tf.reduce_all(start == [b"PNG", b"\x10"]), png, eight_bits)
    return tf.cast(tf.round(tf.image.resize(grey, (size, size), "area")), tf.uint8)


def write(model: keras.Model, folder: Path, contract: Contract) -> None:
    answer = answer_function(model)
    size = model.input_shape[1]

    def from_files(image_bytes: tf.Tensor) -> Tensors:
        image = tf.TensorSpec((size, size, 1), tf.uint8)
        pixels = tf.map_fn(lambda file: decode(file, size), image_bytes, fn_output_signature=image)
        outputs = answer(pixels)
        names = ["", *contract.classes]
        more = {name: outputs[name] for name in _AS_THEY_ARE if name in outputs}
        if tasks.named(contract.task).has_boxes:  # padding is class 0, and blank is -1
            more["box_labels"] = tf.gather(["", "", *names[2:]], outputs["box_labels"] + 1)
        return more | {
            "probabilities": outputs["probabilities"],
            "score": outputs["score"],
            "label": tf.gather(names, outputs["label"] + 1),
            "status": tf.gather(STATUSES, outputs["status"]),
            "reason": tf.gather(["", *contract.scope.reasons], outputs["reason"] + 1),
        }

    # tf.saved_model.save would write variables that the server's loader cannot find.
    archive = keras.export.ExportArchive()
    archive.track(model)
    spec = [pixels_spec(model, None)]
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
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        definition = graph.signature_def[signature]
        (feed,) = definition.inputs.values()
        fetches = {name: tensor.name for name, tensor in definition.outputs.items()}
        parts = [
            session.run(fetches, {feed.name: inputs[start : start + 32]})
            for start in range(0, len(inputs), 32)
        ]
    return {name: np.concatenate([part[name] for part in parts]) for name in fetches}
