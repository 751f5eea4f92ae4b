"""Layers that several architectures share. Those that prepare pixels compute in float32."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from chest_datasets.pixels import area_weights
from keras_pneumonia.pipeline.enhance import STEPS
from keras_pneumonia.support.tensors import register, resample


@register
class Enhance(keras.layers.Layer):
    def __init__(self, step: str, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.step = step

    def call(self, pixels: Any) -> Any:
        return STEPS[self.step](pixels[..., 0])[..., None]


@register
class StandardiseByData(keras.layers.Layer):
    """By the training images' mean and deviation. Until they are set, it scales to 0-1."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.mean = self.add_weight((), "zeros", trainable=False, name="mean")
        self.deviation = self.add_weight(
            (), keras.initializers.Constant(255), trainable=False, name="deviation"
        )

    def call(self, pixels: Any) -> Any:
        return (pixels - self.mean) / self.deviation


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
        return resample(pixels[..., 0], area_weights(pixels.shape[1], self.size))[..., None]


@register
class AdaptableDropout(keras.layers.Layer):
    """Its rate is a variable. That of Keras's own is frozen into the compiled training step.

    ``whole_channels`` before average pooling is the same as ordinary dropout after it.
    """

    def __init__(self, start: float, whole_channels: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.whole_channels = whole_channels
        self.seeds = keras.random.SeedGenerator()
        self.rate = self.add_weight(
            (), keras.initializers.Constant(start), trainable=False, autocast=False, name="rate"
        )

    def call(self, x: Any, training: bool = False) -> Any:
        if not training:
            return x
        shape = (ops.shape(x)[0], 1, 1, x.shape[3]) if self.whole_channels else ops.shape(x)
        kept = keras.random.uniform(shape, dtype="float32", seed=self.seeds) >= self.rate
        return x * ops.cast(ops.cast(kept, "float32") / (1 - self.rate), x.dtype)


def conv(filters: int, kernel: int = 3, stride: int = 1) -> keras.layers.Layer:
    return keras.layers.Conv2D(
        filters, kernel, stride, "same", activation="relu", kernel_initializer="he_normal"
    )


def pool(x: keras.KerasTensor, side: int = 2) -> keras.KerasTensor:
    """A map that is too small for it stays as it is, so any depth fits any input size."""
    return keras.layers.MaxPooling2D(side)(x) if x.shape[1] >= side > 1 else x


def conv_and_pool(
    x: keras.KerasTensor, filters: int, kernel: int = 3, side: int = 2
) -> keras.KerasTensor:
    """The same as ``pool(conv(x))``. ReLU commutes with a maximum, and costs less after it."""
    linear = keras.layers.Conv2D(filters, kernel, padding="same", kernel_initializer="he_normal")
    return keras.layers.ReLU()(pool(linear(x), side))


def conv_stack(
    x: keras.KerasTensor, filters: Sequence[int], kernels: int | Sequence[int] = 3
) -> keras.KerasTensor:
    """Convolutions, each followed by pooling."""
    sides = [kernels] * len(filters) if isinstance(kernels, int) else kernels
    for width, side in zip(filters, sides, strict=True):
        x = conv_and_pool(x, width, side)
    return x


def pad_last_stride(x: keras.KerasTensor) -> keras.KerasTensor:
    """Padding for a trunk's last 3 x 3 convolution of stride 2, to use with ``valid``.

    ``same`` pads only below and to the right. Doing the opposite once, at the coarsest step,
    centres each cell on its share of the image; otherwise heat maps sit half a cell off.
    """
    return keras.layers.ZeroPadding2D(1)(x)
