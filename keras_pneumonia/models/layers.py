"""Layers that prepare pixels. They are part of every export, so they compute in float32."""

from typing import Any

import keras
from keras import ops

from chest_datasets.pixels import area_weights

register = keras.saving.register_keras_serializable("keras_pneumonia")


@register
class Standardise(keras.layers.Layer):
    """Each image by its own mean and deviation, which removes exposure and gain."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, pixels: Any) -> Any:
        centred = pixels - ops.mean(pixels, axis=(1, 2, 3), keepdims=True)
        deviation = ops.sqrt(ops.mean(ops.square(centred), axis=(1, 2, 3), keepdims=True))
        return centred / (deviation + 1)  # one grey level keeps a blank image finite


@register
class AreaResize(keras.layers.Layer):
    """Area averaging as two matrix products; the resize operators do not survive export."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.size = size

    def call(self, pixels: Any) -> Any:
        weights = ops.convert_to_tensor(area_weights(pixels.shape[1], self.size).T)
        x = ops.squeeze(pixels, 3)
        for _ in range(2):
            x = ops.transpose(ops.matmul(x, weights), (0, 2, 1))
        return ops.expand_dims(x, 3)


def pad_last_stride(x: keras.KerasTensor) -> keras.KerasTensor:
    """Padding for a trunk's last 3 x 3 convolution of stride 2, to use with ``valid``.

    ``same`` pads only below and to the right. Doing the opposite once, at the coarsest step,
    centres each cell on its share of the image; otherwise heat maps sit half a cell off.
    """
    return keras.layers.ZeroPadding2D(1)(x)
