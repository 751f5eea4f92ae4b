"""Fit one network, keep its best epoch, and checkpoint on the way."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import log_softmax
from tqdm import tqdm

from chest_datasets.errors import InputError
from keras_pneumonia.models.network import TRUNK, build_network, load_pretrained
from keras_pneumonia.models.recipe import NetworkRecipe
from keras_pneumonia.pipeline.batches import epoch_batches
from keras_pneumonia.training import checkpoints
from keras_pneumonia.training.distillation import with_soft_labels
from keras_pneumonia.training.precision import layers_built_in

_WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Task:
    name: str
    examples: tf.data.Dataset
    count: int
    class_weights: Sequence[float]
    validate: Callable[[keras.Model], dict[str, float]]
    """Figures for the learning curves. The epoch with the lowest ``hard_loss`` is kept."""


@dataclass(frozen=True)
class Fitted:
    name: str
    recipe: NetworkRecipe
    class_count: int
    weights: list[np.ndarray]
    history: list[dict[str, float]]

    def network(self, precision: str = "float32") -> keras.Model:
        with layers_built_in(precision):
            network = build_network(self.recipe, self.class_count, self.name)
        network.set_weights(self.weights)
        return network


def run_in_batches(model: keras.Model, images: np.ndarray) -> Any:
    """Outputs for (count, size, size) grey images."""
    parts = [
        model.predict_on_batch(images[start : start + 32, ..., None])
        for start in range(0, len(images), 32)
    ]
    return keras.tree.map_structure(lambda *values: np.concatenate(values), *parts)


def weighted_loss(logits: np.ndarray, labels: np.ndarray, class_weights: Sequence[float]) -> float:
    losses = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=np.take(class_weights, labels)))


def fit(
    recipe: NetworkRecipe, task: Task, seed: int, folder: Path, teachers: Sequence[Fitted] = ()
) -> Fitted:
    """Continues from the task's checkpoint in ``folder``, if there is one."""
    keras.utils.set_random_seed(seed)
    steps = max(task.count // recipe.batch_size, recipe.min_epoch_steps)
    network = _compiled(recipe, len(task.class_weights), steps * recipe.epochs)
    checkpoint = folder / f"{task.name}.npz"
    progress = checkpoints.restore(checkpoint, network)
    mentors = [teacher.network(recipe.precision) for teacher in teachers]
    done = len(progress.history)
    with _progress_bar(task.name, done * steps, recipe.epochs * steps) as bar:
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        for epoch in range(done, recipe.epochs):
            started = time.perf_counter()
            batches = epoch_batches(
                task.examples,
                class_weights=task.class_weights,
                augmentation=recipe.augmentation,
                batch_size=recipe.batch_size,
                steps=steps,
                seed=int(np.random.default_rng([seed, epoch]).integers(2**31)),
            )
            if mentors:
                batches = batches.map(with_soft_labels(mentors)).prefetch(1)
            logs = network.fit(batches, shuffle=False, verbose=0, callbacks=[tick]).history
            figures = {"loss": logs["loss"][0], **task.validate(network)}
            if not np.isfinite(list(figures.values())).all():
                raise InputError(
                    f"the loss of {task.name} is not finite in epoch {epoch + 1}, so nothing was "
                    f"exported; try a learning_rate below {recipe.learning_rate:g}"
                )
            if all(figures["hard_loss"] < past["hard_loss"] for past in progress.history):
                progress.best_weights = network.get_weights()
            progress.history.append(figures | {"seconds": time.perf_counter() - started})
            checkpoints.save(checkpoint, network, progress)
            bar.set_postfix_str(f"epoch {epoch + 1}, hard loss {figures['hard_loss']:.3f}")
    # The network only ever computed with rounded weights. Keeping those halves the saved file.
    computed_in = network.get_layer(TRUNK).compute_dtype
    weights = [array.astype(computed_in) for array in progress.best_weights]
    return Fitted(task.name, recipe, len(task.class_weights), weights, progress.history)


def _compiled(recipe: NetworkRecipe, class_count: int, steps: int) -> keras.Model:
    with layers_built_in(recipe.precision):
        network = build_network(recipe, class_count)
    load_pretrained(network, recipe)
    warm_up = max(1, round(_WARM_UP_SHARE * steps))
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warm_up), warmup_target=recipe.learning_rate, warmup_steps=warm_up
    )
    network.compile(
        keras.optimizers.AdamW(schedule, weight_decay=recipe.weight_decay),
        keras.losses.CategoricalCrossentropy(True, recipe.label_smoothing),
    )
    network.optimizer.build(network.trainable_variables)
    return network


def _progress_bar(name: str, done: int, total: int) -> tqdm:
    return tqdm(
        desc=f"Training {name}",
        initial=done,
        total=total,
        smoothing=0.02,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| {elapsed}, ETA {remaining}{postfix}",
    )
