"""Dense heads that give class maps: each cell's share of each logit.

The maps' mean is the logits. A cell's value is its features times the logit's gradient, which is
the element-wise form of Grad-CAM (HiResCAM), so the heat map stays an output of the graph.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_pneumonia.support.tensors import register

_SVR_GAIN = 4.0
"""Regression on 0 and 1, to about the scale of logits. Calibration does the rest."""


@register
class DenseHead(keras.layers.Layer):
    """Flatten, a hidden layer with ReLU, dropout, and a linear layer.

    With ``sigmoid``, two classes have one output unit: the healthy logit is fixed at 0.
    """

    def __init__(
        self, classes: int, hidden: int, dropout: float, sigmoid: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.classes, self.hidden = classes, hidden
        self.fixed_logits = int(sigmoid and classes == 2)
        self.dropout = keras.layers.Dropout(dropout, dtype="float32")

    def build(self, shape: tuple[int, ...]) -> None:
        outputs = self.classes - self.fixed_logits
        self.kernel = self.add_weight((int(np.prod(shape[1:])), self.hidden), name="kernel")
        self.bias = self.add_weight((self.hidden,), "zeros", name="bias")
        self.output_kernel = self.add_weight((self.hidden, outputs), name="output_kernel")
        self.output_bias = self.add_weight((outputs,), "zeros", name="output_bias")

    def features(self, maps: Any) -> Any:
        flat = ops.reshape(ops.cast(maps, "float32"), (-1, self.kernel.shape[0]))
        return ops.relu(ops.matmul(flat, self.kernel) + self.bias)

    def readout(self, features: Any) -> tuple[Any, Any]:
        """The logits, and their (batch, hidden, classes) gradient."""
        kernel = ops.pad(self.output_kernel, ((0, 0), (self.fixed_logits, 0)))
        bias = ops.pad(self.output_bias, ((self.fixed_logits, 0),))
        return ops.matmul(features, kernel) + bias, kernel[None]

    def call(self, maps: Any, training: bool = False) -> Any:
        _, rows, columns, channels = maps.shape
        cells = rows * columns
        if training:  # the maps would be thrown away
            logits, _ = self.readout(self.dropout(self.features(maps), training=True))
            return ops.tile(logits[:, None, None], (1, rows, columns, 1))
        by_cell = ops.transpose(ops.reshape(maps, (-1, cells, channels)), (1, 0, 2))
        by_cell = ops.matmul(by_cell, ops.reshape(self.kernel, (cells, channels, self.hidden)))
        by_cell = ops.transpose(by_cell, (1, 0, 2))
        features = ops.relu(ops.sum(by_cell, axis=1) + self.bias)
        logits, gradient = self.readout(features)
        shares = cells * ops.matmul(
            by_cell, gradient * ops.cast(features > 0, "float32")[..., None]
        )
        shares += logits[:, None] - ops.mean(shares, axis=1, keepdims=True)
        return ops.reshape(shares, (-1, rows, columns, self.classes))


@register
class SVRHead(DenseHead):
    """The hidden features go to one RBF support vector regressor for each class."""

    def __init__(self, support: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.support = support

    def build(self, shape: tuple[int, ...]) -> None:
        super().build(shape)

        def fitted(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(shape, "zeros", trainable=False, name=name)

        # The scale holds the standardisation and the root of the kernel's gamma.
        self.centre, self.scale = fitted("centre", self.hidden), fitted("scale", self.hidden)
        self.vectors = fitted("vectors", self.support, self.hidden)
        self.coefficients = fitted("coefficients", self.support, self.classes)
        self.intercepts = fitted("intercepts", self.classes)

    def readout(self, features: Any) -> tuple[Any, Any]:
        gaps = ((features - self.centre) * self.scale)[:, None] - self.vectors
        terms = ops.exp(-ops.sum(ops.square(gaps), axis=2, keepdims=True)) * self.coefficients
        gradient = -2 * ops.matmul(ops.transpose(gaps, (0, 2, 1)), terms) * self.scale[:, None]
        return _SVR_GAIN * (ops.sum(terms, axis=1) + self.intercepts), _SVR_GAIN * gradient
