"""A few small convolutions, trained from scratch. For ``demo`` and tests; it downloads nothing."""

from collections.abc import Sequence

import keras
from keras import layers

from keras_pneumonia.models.recipe import NetworkRecipe, Recipe
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.pipeline.augment import Augmentation


def build(x: keras.KerasTensor, widths: Sequence[int] = (16, 32, 48, 48)) -> keras.KerasTensor:
    for depth, width in enumerate(widths):
        x = layers.Conv2D(
            width,
            3 if depth else 5,
            strides=2 if depth < 3 else 1,
            padding="same",
            activation="relu",
            kernel_initializer="he_normal",
        )(x)
    return x


_MILD = Augmentation(field_of_view=(0.85, 1.15), stretch=0.1, sharpness=0.5, local_contrast=0.3)

ENTRY = Entry(
    build,
    Recipe(
        model="tiny",
        image_size=64,
        epochs=6,
        min_epoch_steps=100,
        learning_rate=2e-3,
        augmentation=_MILD,
        scope=NetworkRecipe(
            model="tiny",
            image_size=32,
            epochs=2,
            min_epoch_steps=400,
            learning_rate=3e-3,
            augmentation=_MILD,
        ),
    ),
)
