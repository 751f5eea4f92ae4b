"""What a fit is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia.models.answer import SCOPE
from keras_pneumonia.models.network import build_network
from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.batches import Targets
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.training.checkpoints import History
from keras_pneumonia.training.precision import layers_built_in


def cross_entropy(recipe: NetworkRecipe) -> Any:
    return keras.losses.CategoricalCrossentropy(True, recipe.label_smoothing)


@dataclass(frozen=True)
class Lesson:
    """What one network learns from, and how its epochs are judged."""

    name: str
    examples: tf.data.Dataset
    count: int
    class_count: int
    targets: Targets
    validate: Callable[[Run, int], dict[str, float]]
    """Figures for the learning curves, on at most so many images."""
    loss: Callable[[NetworkRecipe], Any] = cross_entropy
    criterion: str = "hard_loss"
    """The figure that is lowest for the best epoch."""
    balanced_counts: list[int] | None = None
    """Images of each class after resampling, if there was any."""


@dataclass(frozen=True)
class Fitted:
    name: str
    recipe: NetworkRecipe
    class_count: int
    weights: list[np.ndarray]
    history: History
    balanced_counts: list[int] | None = None
    support: int = 0

    def network(self, precision: str = "float32") -> keras.Model:
        # A user's name may be no valid layer name.
        name = SCOPE if self.name == SCOPE else "network"
        with layers_built_in(precision):
            network = build_network(self.recipe, self.class_count, name, self.support)
        network.set_weights(self.weights)
        return network
