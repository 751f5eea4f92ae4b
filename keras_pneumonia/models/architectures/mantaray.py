"""The hybrid multiscale Mantaray network: parallel kernels, then convolutions with attention."""

import math
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from keras_pneumonia.models.layers import conv, conv_and_pool, pool
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.models.spaces import Changes, one_of, real
from keras_pneumonia.recipes.papers import as_published, from_scratch
from keras_pneumonia.recipes.schema import Head, Recipe
from keras_pneumonia.support.tensors import register

_LARGEST_KEY_MAP = 14


@register
class AddAttention(keras.layers.Layer):
    """Adds attention through a learned scalar that starts at 0, so a new layer changes nothing."""

    def build(self, shapes: Any) -> None:
        self.gamma = self.add_weight((), "zeros", name="gamma")

    def call(self, inputs: list[Any]) -> Any:
        x, *maps = inputs
        query, key, value = (ops.reshape(m, (-1, m.shape[1] ** 2, m.shape[3])) for m in maps)
        match = ops.matmul(query * query.shape[2] ** -0.5, ops.transpose(key, (0, 2, 1)))
        attended = ops.matmul(ops.softmax(match), value)
        return x + self.gamma * ops.reshape(attended, (-1, *x.shape[1:]))


def _attend(x: KerasTensor) -> KerasTensor:
    channels, side = x.shape[3], math.ceil(x.shape[1] / _LARGEST_KEY_MAP)
    query, key, value = (layers.Conv2D(n, 1)(x) for n in (channels // 8, channels // 8, channels))
    return AddAttention()([x, query, pool(key, side), pool(value, side)])


def build(x: KerasTensor, width: int = 32) -> KerasTensor:
    # Pooling each scale before joining them gives the same map, and copies a sixteenth as much.
    x = layers.Concatenate()([conv_and_pool(x, 16, kernel, 4) for kernel in (3, 5, 7)])
    for stage in range(3):
        x = pool(_attend(conv(width * 2**stage)(x)))
    return x


def space(hp: Any, recipe: Recipe) -> Changes:
    return {
        "learning_rate": real(hp, "learning_rate", 1e-5, 1e-2, recipe.learning_rate, log=True),
        "options": {"width": one_of(hp, "width", [16, 32, 64], recipe.options.get("width", 32))},
        "head": {
            "dropout": real(hp, "dropout", 0, 0.6, recipe.head.dropout),
            "hidden": one_of(hp, "features", [32, 64, 128], recipe.head.hidden),
        },
        "batch_size": one_of(hp, "batch_size", [16, 32, 64], recipe.batch_size),
    }


ENTRY = Entry(
    build,
    from_scratch(
        "mantaray",
        preprocess=["fuzzy"],
        head=Head(hidden=64, dropout=0.03, svr=True),
        learning_rate=1.7e-3,
    ),
    paper=as_published(
        preprocess=["fuzzy"], head={"dropout": 0.3, "svr_gamma": 1}, epochs=25, learning_rate=1e-3
    ),
    space=space,
    oracle="amrfo",
)
