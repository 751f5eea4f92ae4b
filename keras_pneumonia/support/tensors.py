"""TensorFlow helpers that packages share. Each tensor form here survives all three exports."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

register = keras.saving.register_keras_serializable("keras_pneumonia")


def take_rows(values: Any, positions: Any) -> Any:
    """From each image's (count, ...) values, those at its positions. ONNX has no batched gather."""
    first = ops.arange(ops.shape(values)[0], dtype="int32") * values.shape[1]
    flat = ops.reshape(values, (-1, *values.shape[2:]))
    return ops.take(flat, positions + first[:, None], axis=0)


def argmax(rows: Any) -> Any:
    """``ops.argmax`` uses bitwise operators, which TFLite lacks."""
    count = rows.shape[1]
    is_largest = rows >= ops.max(rows, axis=1, keepdims=True)
    positions = ops.where(is_largest, ops.arange(count, dtype="float32"), float(count - 1))
    return ops.cast(ops.min(positions, axis=1), "int32")


def resample(x: Any, weights: Any) -> Any:
    """(batch, size, size) through a (target, size) matrix on each axis; resize operators fail."""
    for _ in range(2):
        x = ops.transpose(ops.matmul(x, ops.convert_to_tensor(weights.T)), (0, 2, 1))
    return x


def accelerators() -> list[str]:
    """The kinds that TensorFlow can use here, the preferred one first."""
    return [kind for kind in ("TPU", "GPU") if tf.config.list_logical_devices(kind)]
