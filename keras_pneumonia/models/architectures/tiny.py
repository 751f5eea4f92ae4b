"""A few small convolutions, trained from scratch. For ``demo`` and tests; it downloads nothing."""

import functools
from typing import Any

import keras
from keras import layers

from keras_pneumonia.models import spaces
from keras_pneumonia.models.layers import pad_last_stride
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.schema import Recipe


def build(x: keras.KerasTensor, width: int = 16, last_kernel: int = 1) -> keras.KerasTensor:
    """A wider ``last_kernel`` sees more of the image at once, and blurs the heat map."""
    conv = functools.partial(layers.Conv2D, activation="relu", kernel_initializer="he_normal")
    x = conv(width, 5, 2, "same")(x)
    x = conv(2 * width, 3, 2, "same")(x)
    x = conv(3 * width, 3, 2, "valid")(pad_last_stride(x))
    return conv(3 * width, last_kernel, 1, "same")(x)


def space(hp: Any, recipe: Recipe) -> spaces.Changes:
    width = spaces.whole(hp, "width", 4, 32, recipe.options.get("width", 16), step=4)
    return spaces.optimiser(hp, recipe) | {"options": {"width": width}}


ENTRY = Entry(
    build,
    Recipe(
        model="tiny",
        image_size=64,
        epochs=6,
        min_epoch_steps=300,
        learning_rate=3e-3,
        augmentation=scopes.MILD,
        scope=scopes.FROM_SCRATCH,
    ),
    space=space,
)
