"""The one function that every format is traced from."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_pneumonia.models.answer import unblanked

RAW_PREFIX = "raw_"

Tensors = dict[str, tf.Tensor]


def pixels_spec(model: keras.Model, batch: int | None) -> tf.TensorSpec:
    return tf.TensorSpec((batch, *model.input_shape[1:]), tf.uint8, name="pixels")


def answer_function(model: keras.Model) -> Callable[[tf.Tensor], Tensors]:
    """The model's outputs, and under ``raw_`` names the same outputs before blanking."""
    raw_model, blank = unblanked(model), model.layers[-1]

    def answer(pixels: tf.Tensor) -> Tensors:
        raw = raw_model(pixels)
        return blank(raw) | {RAW_PREFIX + name: value for name, value in raw.items()}

    return answer


def default_outputs(outputs: Tensors) -> Tensors:
    return {name: value for name, value in outputs.items() if not name.startswith(RAW_PREFIX)}


def raw_outputs(outputs: Tensors) -> Tensors:
    return {name: outputs[RAW_PREFIX + name] for name in default_outputs(outputs)}
