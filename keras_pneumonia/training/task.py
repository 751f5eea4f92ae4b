"""What a fit is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_pneumonia.models.answer import SCOPE
from keras_pneumonia.models.network import build_network
from keras_pneumonia.models.recipe import NetworkRecipe
from keras_pneumonia.pipeline.batches import Targets
from keras_pneumonia.training.checkpoints import History
from keras_pneumonia.training.precision import layers_built_in

Run = Callable[[np.ndarray], Any]
"""A model's outputs for (count, size, size) grey images."""


def cross_entropy(recipe: NetworkRecipe) -> Any:
    return keras.losses.CategoricalCrossentropy(True, recipe.label_smoothing)


@dataclass(frozen=True)
class Task:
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
    support: int = 0

    def network(self, precision: str = "float32") -> keras.Model:
        name = (
            SCOPE if self.name == SCOPE else "network"
        )  # a user's name may be no valid layer name
        with layers_built_in(precision):
            network = build_network(self.recipe, self.class_count, name, self.support)
        network.set_weights(self.weights)
        return network


def runner(model: keras.Model) -> Run:
    """Traces once, and unlike ``predict`` runs on this worker alone under any strategy."""
    spec = tf.TensorSpec(model.input_shape, model.input.dtype)
    function = tf.function(model, input_signature=[spec], autograph=False)
    batch = max(4, min(32, 2**21 // model.input_shape[1] ** 2))

    def run(images: np.ndarray) -> Any:
        parts = [
            function(tf.cast(images[start : start + batch, ..., None], spec.dtype))
            for start in range(0, len(images), batch)
        ]
        return keras.tree.map_structure(lambda *values: np.concatenate(values), *parts)

    return run


def run_in_batches(model: keras.Model, images: np.ndarray) -> Any:
    return runner(model)(images)
