"""timm's basic ResNets, with batch norm folded into the convolutions, which trains faster."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers
from safetensors.numpy import load_file

from keras_pneumonia.models.layers import pad_last_stride
from keras_pneumonia.models.pretrained import checkpoint_file

_BATCH_NORM_EPSILON = 1e-5


def stages(
    x: keras.KerasTensor, blocks: Sequence[int], frozen_stages: int
) -> list[keras.KerasTensor]:
    """The output of the stem and of each stage. Layer names are timm's, with ``-`` for ``.``."""

    def conv(
        name: str, stage: int, kernel: int, stride: int = 1, relu: bool = False, pad: bool = True
    ) -> layers.Layer:
        return layers.Conv2D(
            64 * 2 ** max(stage - 1, 0),
            kernel,
            stride,
            padding="same" if pad else "valid",
            activation="relu" if relu else None,
            trainable=stage > frozen_stages,
            name=name,
        )

    x = layers.MaxPooling2D(3, 2, padding="same")(conv("conv1", 0, 7, 2, relu=True)(x))
    outputs = [x]
    for stage, count in enumerate(blocks, start=1):
        for block in range(count):
            name = f"layer{stage}-{block}"
            stride = 2 if block == 0 and stage > 1 else 1
            is_last_stride = stride > 1 and stage == len(blocks)
            residual = pad_last_stride(x) if is_last_stride else x
            residual = conv(f"{name}-conv1", stage, 3, stride, True, not is_last_stride)(residual)
            residual = conv(f"{name}-conv2", stage, 3)(residual)
            if stride > 1:
                x = conv(f"{name}-downsample-0", stage, 1, stride)(x)
            x = layers.ReLU()(layers.Add()([x, residual]))
        outputs.append(x)
    return outputs


def convolutions(trunk: keras.Model) -> dict[str, layers.Layer]:
    """The layers that ``stages`` made, by name."""
    return {
        one.name: one for one in trunk.layers if one.name == "conv1" or one.name.startswith("layer")
    }


def load_weights(trunk: keras.Model, source: str) -> None:
    checkpoint = load_file(checkpoint_file(source))
    for layer in convolutions(trunk).values():
        conv = layer.name.replace("-", ".")
        norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
        deviation = np.sqrt(checkpoint[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        gain = checkpoint[f"{norm}.weight"] / deviation
        kernel = checkpoint[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain
        if conv == "conv1":
            kernel = kernel.sum(axis=2, keepdims=True)  # grey is three equal channels
        bias = checkpoint[f"{norm}.bias"] - gain * checkpoint[f"{norm}.running_mean"]
        layer.set_weights([kernel, bias])
