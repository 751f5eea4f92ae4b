"""The TFLite file: builtin operators, a batch of one, two signatures, and its own metadata."""

import copy
import json
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from keras_pneumonia.exporting.graph import (
    answer_function,
    default_outputs,
    pixels_spec,
    raw_outputs,
)
from keras_pneumonia.models.network import TRUNK
from keras_pneumonia.runtime.lite import DEFAULT_SIGNATURE, RAW_SIGNATURE
from keras_pneumonia.support.keras_internals import with_constant_weights

METADATA_NAME = "keras_pneumonia"


class Converter:
    """Traces a model once, and converts it to any precision."""

    def __init__(self, model: keras.Model, metadata: dict[str, Any]) -> None:
        function = tf.function(answer_function(model), autograph=False)
        traced = function.get_concrete_function(pixels_spec(model, 1))
        self._output_names = sorted(traced.structured_outputs)
        self._frozen = with_constant_weights(traced)
        self._metadata = metadata

    def convert(self, precision: str, samples: np.ndarray) -> bytes:
        """``samples`` set the ranges of int8 activations."""
        converter = tf.lite.TFLiteConverter.from_concrete_functions([self._frozen])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if precision == "int8":
            return self._signed(_int8_trunks(converter, samples))
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        return self._signed(converter.convert())

    def _signed(self, content: bytes) -> bytes:
        """Give each signature its own view of the graph. The weights are stored once."""
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
        (graph,) = model.subgraphs
        outputs = dict(zip(self._output_names, graph.outputs, strict=True))
        views = {DEFAULT_SIGNATURE: default_outputs(outputs), RAW_SIGNATURE: raw_outputs(outputs)}
        model.subgraphs, model.signatureDefs = [], []
        for index, (key, named) in enumerate(views.items()):
            view = copy.copy(graph)
            view.name, view.outputs = key, list(named.values())
            model.subgraphs.append(view)
            model.signatureDefs.append(
                schema.SignatureDefT(
                    inputs=[schema.TensorMapT("pixels", graph.inputs[0])],
                    outputs=[schema.TensorMapT(name, tensor) for name, tensor in named.items()],
                    signatureKey=key,
                    subgraphIndex=index,
                )
            )
        text = np.frombuffer(json.dumps(self._metadata).encode(), np.uint8)
        model.metadata.append(schema.MetadataT(METADATA_NAME, len(model.buffers)))
        model.buffers.append(schema.BufferT(text))
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _int8_trunks(converter: tf.lite.TFLiteConverter, samples: np.ndarray) -> bytes:
    """Quantising the rest would distort the calibration, and divide by zero on a blank image."""
    (graph,) = flatbuffer_utils.read_model_from_bytearray(bytearray(converter.convert())).subgraphs
    kept_in_float = []
    for operator in graph.operators:
        source, result = graph.tensors[operator.inputs[0]], graph.tensors[operator.outputs[0]]
        # A trunk's first convolution too: that halves the error, and is no slower.
        if f"/{TRUNK}".encode() not in result.name or list(source.shape[3:]) == [1]:
            kept_in_float.append(result.name.decode())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None, ..., None]] for image in samples)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter,
        debug_dataset=converter.representative_dataset,
        debug_options=tf.lite.experimental.QuantizationDebugOptions(
            denylisted_nodes=kept_in_float, denylisted_ops=["MAX_POOL_2D"]
        ),
    )
    return bytes(debugger.get_nondebug_quantized_model())
