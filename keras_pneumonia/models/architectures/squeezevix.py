"""SqueezeViX-Net (Kavitha and Anand): fire modules, a small transformer, separable blocks."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from keras_pneumonia.models.layers import AdaptableDropout, conv, pool
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.models.spaces import Changes, real
from keras_pneumonia.recipes.papers import as_published, from_scratch
from keras_pneumonia.recipes.schema import Head, Recipe
from keras_pneumonia.support.tensors import register

_WIDTH, _HEADS = 128, 4


@register
class AddPositions(keras.layers.Layer):
    def build(self, shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(0, 0.02)
        self.positions = self.add_weight(shape[1:], start, name="positions")

    def call(self, x: Any) -> Any:
        return x + self.positions


@register
class TanhGelu(keras.layers.Layer):
    """The exact GELU has no ONNX form."""

    def call(self, x: Any) -> Any:
        return ops.gelu(x, approximate=True)


def _fire(x: KerasTensor, squeeze: int, expand: int) -> KerasTensor:
    x = conv(squeeze, 1)(x)
    return layers.Concatenate()([conv(expand, 1)(x), conv(expand, 3)(x)])


def _squeeze_and_excite(x: KerasTensor) -> KerasTensor:
    summary = conv(16, 1)(layers.GlobalAveragePooling2D(keepdims=True)(x))
    return layers.Multiply()([x, layers.Conv2D(x.shape[3], 1, activation="sigmoid")(summary)])


def _transformer(tokens: KerasTensor, dropout: layers.Layer) -> KerasTensor:
    x = layers.LayerNormalization()(tokens)
    tokens = tokens + dropout(layers.MultiHeadAttention(_HEADS, _WIDTH // _HEADS)(x, x))
    x = TanhGelu()(layers.Dense(2 * _WIDTH)(layers.LayerNormalization()(tokens)))
    return tokens + dropout(layers.Dense(_WIDTH)(x))


def _separable_block(start: KerasTensor) -> KerasTensor:
    x = start
    for _ in range(2):
        x = layers.SeparableConv2D(_WIDTH, 3, padding="same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return start + x


def build(x: KerasTensor, rates: Sequence[float]) -> KerasTensor:
    if len(rates) != 5 or not all(0 <= rate < 1 for rate in rates):
        raise ValueError("expected five dropout rates from 0 to under 1")
    dropouts = [AdaptableDropout(r, i == 5, name=f"rate_{i}") for i, r in enumerate(rates, 1)]
    x = pool(conv(64, 3, 2)(x))
    x = pool(_fire(_fire(x, 16, 64), 16, 64))
    x = dropouts[0](_squeeze_and_excite(_fire(_fire(x, 32, 128), 32, 128)))
    patches = layers.Conv2D(_WIDTH, 2, 2)(x)
    x = dropouts[1](AddPositions()(layers.Reshape((-1, _WIDTH))(patches)))
    x = _transformer(_transformer(x, dropouts[2]), dropouts[2])
    x = layers.Reshape(patches.shape[1:])(layers.LayerNormalization()(x))
    return dropouts[4](dropouts[3](_separable_block(_separable_block(x))))


def space(hp: Any, recipe: Recipe) -> Changes:
    rates = [
        real(hp, f"rate_{i}", 0.1, 0.6, own) for i, own in enumerate(recipe.options["rates"], 1)
    ]
    return {"options": {"rates": rates}, "adaptive_dropout": False}


ENTRY = Entry(
    build,
    from_scratch("squeezevix", options={"rates": [0.1] * 5}, head=Head(bias=True, gain=1)),
    paper=as_published(
        {"degrees": 10, "field_of_view": (0.9, 1.1), "flip": True},
        options={"rates": [0.3] * 5},
        preprocess=["equalise"],
        standardise="data",
        adaptive_dropout=True,
        epochs=100,
        patience=10,
        schedule="plateau",
        learning_rate=1e-4,
    ),
    space=space,
    oracle="soae",
)
