"""EfficientDet's weighted BiFPN and shared heads, on any backbone's strides 8, 16 and 32."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.support.tensors import register

RARE_AT_FIRST = -math.log(99)
_GAIN = 4.0
"""Under Adam, a new output layer learns this much faster than the pretrained backbone."""


@register
class Fuse(keras.layers.Layer):
    """A weighted mean of feature maps, with learned weights, at the size of the first."""

    def build(self, shapes: Sequence[Any]) -> None:
        self.shares = self.add_weight((len(shapes),), "ones", name="shares")

    def call(self, maps: Sequence[Any]) -> Any:
        shares = ops.relu(self.shares)
        shares = shares / (ops.sum(shares) + 1e-4)
        side = maps[0].shape[1]
        maps = [x if x.shape[1] == side else _doubled(x)[:, :side, :side] for x in maps]
        return sum(shares[i] * x for i, x in enumerate(maps))


def _doubled(x: Any) -> Any:
    """Nearest-neighbour upsampling. XLA has no gradient for the resize operator."""
    _, side, _, channels = x.shape
    x = ops.reshape(ops.concatenate([x, x], axis=3), (-1, side, 2 * side, channels))
    return ops.reshape(ops.concatenate([x, x], axis=2), (-1, 2 * side, 2 * side, channels))


@dataclass(frozen=True)
class Blocks:
    width: int
    separable: bool
    """As published. Otherwise ordinary convolutions, ReLU and no batch norm: faster on a CPU."""

    def conv(self, filters: int = 0, bias: float | None = None) -> layers.Layer:
        """With ``bias``, it is a head's last layer."""
        start: dict[str, Any] = {"bias_initializer": keras.initializers.Constant(bias or 0.0)}
        if self.separable:
            start |= {f"{part}wise_initializer": "lecun_normal" for part in ("depth", "point")}
            return layers.SeparableConv2D(filters or self.width, 3, padding="same", **start)
        kernel = "he_normal" if bias is None else keras.initializers.RandomNormal(0, 0.002)
        start["kernel_initializer"] = kernel
        return layers.Conv2D(filters or self.width, 3, padding="same", **start)

    def norm(self, x: KerasTensor) -> KerasTensor:
        return layers.BatchNormalization(momentum=0.9)(x) if self.separable else x

    def activate(self, x: KerasTensor) -> KerasTensor:
        return layers.Activation("swish" if self.separable else "relu")(x)

    def project(self, x: KerasTensor) -> KerasTensor:
        return self.norm(layers.Conv2D(self.width, 1)(x))

    def node(self, *maps: KerasTensor) -> KerasTensor:
        return self.norm(self.conv()(self.activate(Fuse()(list(maps)))))


def _halved(x: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D(3, 2, "same")(x)


def bifpn(
    backbone: Sequence[KerasTensor], levels: int, cells: int, blocks: Blocks
) -> list[KerasTensor]:
    inputs = [blocks.project(x) for x in backbone]
    # In the first cell, a backbone level has a projection for each node that reads it.
    again = [inputs[0], *(blocks.project(x) for x in backbone[1:])]
    while len(inputs) < levels:
        is_first = len(inputs) == len(backbone)
        inputs.append(_halved(blocks.project(backbone[-1]) if is_first else inputs[-1]))
        again.append(inputs[-1])
    for _ in range(cells):
        down = inputs[-1:]
        for x in reversed(inputs[:-1]):
            down.insert(0, blocks.node(x, down[0]))
        up = down[:1]
        for level in range(1, levels):
            middle = [down[level]] if level < levels - 1 else []
            up.append(blocks.node(again[level], *middle, _halved(up[-1])))
        inputs = again = up
    return inputs


def heads(
    pyramid: Sequence[KerasTensor],
    findings: int,
    settings: Detection,
    depth: int,
    blocks: Blocks,
    context: KerasTensor | None = None,
) -> KerasTensor:
    """``context`` is a feature map whose average shifts every anchor's logits."""

    def head(columns: int, bias: float) -> list[KerasTensor]:
        """The levels share its convolutions, but not its batch norms."""
        maps = list(pyramid)
        for _ in range(depth):
            conv = blocks.conv()
            maps = [blocks.activate(blocks.norm(conv(x))) for x in maps]
        if bias and not blocks.separable:
            maps = [layers.Rescaling(_GAIN)(x) for x in maps]
        return list(map(blocks.conv(settings.anchors_per_cell * columns, bias), maps))

    outputs = by_anchor(head(4, 0.0), head(findings, RARE_AT_FIRST), settings)
    if context is None:
        return outputs
    pooled = layers.Rescaling(_GAIN)(layers.GlobalAveragePooling2D()(context))
    shift = layers.Dense(findings, kernel_initializer="zeros", dtype="float32")(pooled)
    return outputs + ops.expand_dims(ops.pad(shift, ((0, 0), (4, 0))), 1)


def by_anchor(
    offsets: Sequence[KerasTensor], logits: Sequence[KerasTensor], settings: Detection
) -> KerasTensor:
    def joined(maps: Sequence[KerasTensor]) -> KerasTensor:
        shape = (-1, maps[0].shape[-1] // settings.anchors_per_cell)
        return layers.Concatenate(1)([layers.Reshape(shape)(x) for x in maps])

    return layers.Concatenate(dtype="float32")([joined(offsets), joined(logits)])
