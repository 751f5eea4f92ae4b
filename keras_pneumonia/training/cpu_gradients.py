"""The same gradients of convolutions, by routes that are faster on a processor."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from keras_pneumonia.support.keras_internals import all_layers

_SMALL_MAP = 8

Gradients = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def use_faster_gradients(network: keras.Model) -> None:
    """Only this copy of the network changes, so nothing of it reaches a stored model."""
    for layer in all_layers(network):
        if type(layer) is keras.layers.Conv2D and layer.trainable and _keeps_its_size(layer):
            layer.convolution_op = functools.partial(_convolve, layer.convolution_op)


def _keeps_its_size(layer: Any) -> bool:
    is_plain = layer.strides == layer.dilation_rate == (1, 1) and layer.groups == 1
    return bool(is_plain and layer.padding == "same" and layer.kernel_size == (3, 3))


def _convolve(usual: Callable[..., tf.Tensor], x: tf.Tensor, kernel: Any) -> tf.Tensor:
    if x.dtype != tf.bfloat16 or x.shape[1] > _SMALL_MAP:
        return usual(x, kernel)
    return convolve_small_map(x, tf.convert_to_tensor(kernel))


@tf.custom_gradient
def convolve_small_map(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Gradients]:
    """In bfloat16, oneDNN is slower at the kernel's gradient than one matrix product."""

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        _, rows, columns, channels = x.shape
        padded = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
        shifts = [padded[:, i : i + rows, j : j + columns] for i in range(3) for j in range(3)]
        patches = tf.reshape(tf.concat(shifts, 3), [-1, 9 * channels])
        of_kernel = tf.matmul(patches, tf.reshape(upstream, [-1, kernel.shape[3]]), True)
        of_x = tf.nn.conv2d_transpose(upstream, kernel, tf.shape(x), 1)
        return of_x, tf.reshape(of_kernel, kernel.shape)

    return tf.nn.conv2d(x, kernel, 1, "SAME"), gradients
