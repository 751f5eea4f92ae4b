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
_LARGE_KERNEL = 200_000
"""Smaller ones cost few bytes, and rounding them moves the answers most."""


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
        if precision in ("int8-storage", "float16"):
            converter.target_spec.supported_types = [tf.float16]
        content = converter.convert()
        return self._signed(_with_int8_kernels(content) if precision == "int8-storage" else content)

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


def _with_int8_kernels(float16_model: bytes) -> bytes:
    """Store the large kernels in 8 bits. They become floats again when the model loads."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(float16_model))
    for tensor in model.subgraphs[0].tensors:
        is_kernel = tensor.type == schema.TensorType.FLOAT16 and len(tensor.shape) == 4
        if is_kernel and tensor.shape[0] > 1 and np.prod(tensor.shape) >= _LARGE_KERNEL:
            buffer = model.buffers[tensor.buffer]
            filters = buffer.data.view(np.float16).reshape(tensor.shape[0], -1).astype(np.float32)
            scales = np.maximum(np.abs(filters).max(axis=1), 1e-8) / 127
            buffer.data = np.round(filters / scales[:, None]).astype(np.int8).ravel().view(np.uint8)
            tensor.type, tensor.quantization = (
                schema.TensorType.INT8,
                schema.QuantizationParametersT(),
            )
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, [0] * len(scales)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _int8_trunks(converter: tf.lite.TFLiteConverter, samples: np.ndarray) -> bytes:
    """Quantising the rest would distort the calibration, and divide by zero on a blank image."""
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None, ..., None]] for image in samples)
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_ops=["MAX_POOL_2D"])
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    )
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(debugger.calibrated_model))
    (graph,) = model.subgraphs
    in_int8 = _operators_for_int8(graph)
    options.denylisted_nodes = [
        graph.tensors[op.outputs[0]].name.decode() for op in graph.operators if op not in in_int8
    ]
    codes = {model.operatorCodes[op.opcodeIndex].builtinCode for op in in_int8}
    if schema.BuiltinOperator.LOGISTIC not in codes:  # or box scores are rounded to 256 steps
        options.denylisted_ops = [*options.denylisted_ops, "LOGISTIC"]
    # The list of names is not enough: a tensor with a measured range may be rounded all the same.
    needed = {int(i) for op in in_int8 for i in (*op.inputs, *op.outputs)}
    for index, tensor in enumerate(graph.tensors):
        if index not in needed:
            tensor.quantization = None
    debugger.calibrated_model = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    return bytes(debugger.get_nondebug_quantized_model())


def _operators_for_int8(graph: schema.SubGraphT) -> list[schema.OperatorT]:
    def rank(tensor: int) -> int:
        return len(graph.tensors[tensor].shape)

    by_anchor = {op.inputs[0] for op in graph.operators if rank(op.outputs[0]) == 3}
    return [
        op
        for op in graph.operators
        if f"/{TRUNK}".encode() in graph.tensors[op.outputs[0]].name
        # Not a trunk's first convolution: that halves the error, and is no slower.
        and list(graph.tensors[op.inputs[0]].shape[3:]) != [1]
        # Nor a detector's outputs, whose offsets and logits no one scale suits.
        and rank(op.outputs[0]) == 4
        and op.outputs[0] not in by_anchor
    ]
