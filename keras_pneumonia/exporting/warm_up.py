"""The requests that TensorFlow Serving replays before it takes traffic."""

from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf

from keras_pneumonia.runtime.lite import DEFAULT_SIGNATURE, PIXELS_SIGNATURE


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. Five of them do not justify depending on Serving's API."""
    length, prefix = len(content), [number << 3 | 2]
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length]) + content


def _prediction_log(signature: str, name: str, value: object) -> bytes:
    tensor = tf.make_tensor_proto(value).SerializeToString()
    model_spec = _field(1, _field(3, signature.encode()))
    inputs = _field(2, _field(1, name.encode()) + _field(2, tensor))
    return _field(6, _field(1, model_spec + inputs))


def write(folder: Path, size: int) -> None:
    """The pictures are blank: a model folder holds no patient image."""
    blank = np.zeros((1, size, size, 1), np.uint8)
    files = [cv2.imencode(suffix, blank[0])[1].tobytes() for suffix in (".jpg", ".png")]
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as log:
        log.write(_prediction_log(DEFAULT_SIGNATURE, "image_bytes", files))
        log.write(_prediction_log(PIXELS_SIGNATURE, "pixels", blank))
