"""Run a Keras model on (count, size, size) grey images that are in memory."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia.pipeline.framing import without_frame

Run = Callable[[np.ndarray], Any]


def network_runner(network: keras.Model) -> Run:
    """For a bare network. It sees each picture without its frame, as it does in training."""
    return batched(network, before=lambda pixels: without_frame(pixels)[0])


@contextlib.contextmanager
def exact_float32() -> Iterator[None]:
    """Recent GPUs round float32 products to TF32, which no export does."""
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)


def batched(model: keras.Model, before: Callable[[Any], Any] = tf.identity) -> Run:
    """Traces once, and unlike ``predict`` runs on this worker alone under any strategy."""
    spec = tf.TensorSpec(model.input_shape, model.input.dtype)
    function = tf.function(lambda x: model(before(x)), input_signature=[spec], autograph=False)
    batch = max(4, min(32, 2**21 // model.input_shape[1] ** 2))

    @exact_float32()
    def run(images: np.ndarray) -> Any:
        parts = [
            function(tf.cast(images[start : start + batch, ..., None], spec.dtype))
            for start in range(0, len(images), batch)
        ]
        return keras.tree.map_structure(lambda *values: np.concatenate(values), *parts)

    return run
