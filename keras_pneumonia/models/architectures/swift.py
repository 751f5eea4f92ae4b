"""The default: the first stages of a pretrained ResNet."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_pneumonia.models import resnet, spaces
from keras_pneumonia.models.registry import Entry
from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.schema import RESNET_18, Recipe

BLOCKS = (2, 2, 2)


def build(
    x: keras.KerasTensor, blocks: Sequence[int] = BLOCKS, frozen_stages: int = 1
) -> keras.KerasTensor:
    return resnet.stages(x, blocks, frozen_stages)[-1]


def space(hp: Any, recipe: Recipe) -> spaces.Changes:
    blocks, look = recipe.options.get("blocks", BLOCKS), recipe.augmentation
    stages = spaces.whole(hp, "stages", 2, 4, len(blocks))
    return spaces.optimiser(hp, recipe) | {
        "options": {
            "blocks": [spaces.whole(hp, "blocks", 1, 2, blocks[0])] * stages,
            "frozen_stages": spaces.whole(
                hp, "frozen", 0, 1, recipe.options.get("frozen_stages", 1)
            ),
        },
        "label_smoothing": spaces.real(hp, "label_smoothing", 0, 0.15, recipe.label_smoothing),
        "augmentation": {
            "sharpness": spaces.real(hp, "sharpness", 0, 1.5, look.sharpness),
            "local_contrast": spaces.real(hp, "local_contrast", 0, 1, look.local_contrast),
        },
    }


ENTRY = Entry(
    build,
    Recipe(
        model="swift",
        weights=RESNET_18,
        image_size=128,
        epochs=7,
        learning_rate=3e-4,
        scope=scopes.PRETRAINED,
    ),
    resnet.load_weights,
    # Rare labels give mostly noise, which at the usual rate wears the features away.
    for_few_findings={"learning_rate": 5e-5, "head": {"gain": 150}},
    space=space,
)
