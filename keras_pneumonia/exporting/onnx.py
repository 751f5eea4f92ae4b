"""The ONNX file. ONNX has no signatures, so the outputs before blanking are named ``raw_...``."""

import functools
import os
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx

from keras_pneumonia.exporting.graph import answer_function, pixels_spec
from keras_pneumonia.runtime.lite import Outputs

_OPSET = 17


def write(model: keras.Model, path: Path) -> None:
    function, spec = tf.function(answer_function(model), autograph=False), pixels_spec(model, None)
    convert = functools.partial(
        tf2onnx.convert.from_function, function, input_signature=[spec], opset=_OPSET
    )
    # tf2onnx copies the whole graph before each optimiser in case it fails, which is most of its
    # time. This switch turns that off, and only the few graphs that then fail pay for it.
    try:
        with mock.patch.dict(os.environ, {tf2onnx.constants.ENV_TF2ONNX_CATCH_ERRORS: "false"}):
            proto, _ = convert()
    except Exception:
        proto, _ = convert()
    path.write_bytes(proto.SerializeToString())


def run(path: Path, images: np.ndarray) -> Outputs:
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    parts = [
        session.run(None, {"pixels": images[start : start + 16, ..., None]})
        for start in range(0, len(images), 16)
    ]
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
