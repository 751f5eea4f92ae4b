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
_SMALL_KERNEL = 20_000
"""Smaller ones cost little, and rounding them moves the answers most: they see the pixels."""
_WITH_KERNELS = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.FULLY_CONNECTED)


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
        converter = self._to_builtins()
        if precision == "int8":
            return self._signed(_int8_trunks(converter, samples))
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        content = converter.convert()
        if precision == "int8-weights":
            content = _with_exact_small_kernels(content, self._to_builtins().convert())
        return self._signed(content)

    def _to_builtins(self) -> tf.lite.TFLiteConverter:
        converter = tf.lite.TFLiteConverter.from_concrete_functions([self._frozen])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return converter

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


def _with_exact_small_kernels(rounded: bytes, exact: bytes) -> bytes:
    """Put the small kernels of the float32 file back into the one with 8-bit weights."""

    def kernels(model: schema.ModelT) -> dict[bytes, schema.TensorT]:
        (graph,) = model.subgraphs
        return {
            graph.tensors[op.outputs[0]].name: graph.tensors[op.inputs[1]]
            for op in graph.operators
            if model.operatorCodes[op.opcodeIndex].builtinCode in _WITH_KERNELS
        }

    model, source = (
        flatbuffer_utils.read_model_from_bytearray(bytearray(one)) for one in (rounded, exact)
    )
    originals = kernels(source)
    for name, kernel in kernels(model).items():
        if kernel.type == schema.TensorType.INT8 and np.prod(kernel.shape) < _SMALL_KERNEL:
            model.buffers[kernel.buffer] = source.buffers[originals[name].buffer]
            kernel.type, kernel.quantization = schema.TensorType.FLOAT32, None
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
