"""The default: the first stages of a pretrained ResNet."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_pneumonia.models import resnet, scopes, spaces
from keras_pneumonia.models.recipe import Recipe
from keras_pneumonia.models.registry import Entry


def build(
    x: keras.KerasTensor, blocks: Sequence[int] = (2, 2, 2), frozen_stages: int = 1
) -> keras.KerasTensor:
    return resnet.stages(x, blocks, frozen_stages)[-1]


def space(hp: Any) -> spaces.Changes:
    stages, depth = hp.Int("stages", 2, 4), hp.Int("blocks", 1, 2)
    return spaces.optimiser(hp) | {
        "options": {"blocks": [depth] * stages, "frozen_stages": hp.Int("frozen_stages", 0, 1)},
        "label_smoothing": hp.Float("label_smoothing", 0, 0.15),
        "augmentation": {
            "sharpness": hp.Float("sharpness", 0, 1.5),
            "local_contrast": hp.Float("local_contrast", 0, 1),
        },
    }


ENTRY = Entry(
    build,
    Recipe(
        model="swift",
        weights=resnet.WEIGHTS,
        image_size=128,
        epochs=7,
        learning_rate=3e-4,
        scope=scopes.PRETRAINED,
    ),
    resnet.load_weights,
    space=space,
)
