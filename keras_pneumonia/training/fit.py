"""Fit one network, keep its best epoch, and checkpoint on the way."""

import dataclasses
import functools
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from chest_datasets.errors import InputError
from keras_pneumonia.models import network as networks
from keras_pneumonia.models.network import CLASS_MAPS, STANDARDISE, TRUNK
from keras_pneumonia.models.running import batched, network_runner
from keras_pneumonia.pipeline.batches import training_batches
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.support.keras_internals import FusedAdamW
from keras_pneumonia.support.tensors import accelerators
from keras_pneumonia.training import adaptive_dropout, checkpoints, schedules, svr
from keras_pneumonia.training.checkpoints import History, Progress
from keras_pneumonia.training.cpu_gradients import use_faster_gradients
from keras_pneumonia.training.distillation import with_soft_labels
from keras_pneumonia.training.lesson import Fitted, Lesson
from keras_pneumonia.training.loss_scale import SharedLossScale
from keras_pneumonia.training.precision import layers_built_in
from keras_pneumonia.training.strategies import Cluster, Shard

_VALIDATION_LIMIT = 2000
_IMAGES_FOR_STATISTICS = 1000
_DETECTOR_GRADIENT_NORM = 10.0
_ONE_DEVICE = Cluster()


class Diverged(InputError):
    """The loss is not finite."""


def fit(
    recipe: NetworkRecipe,
    lesson: Lesson,
    seed: int,
    folder: Path | None = None,
    *,
    teachers: Sequence[Fitted] = (),
    start: Callable[[keras.Model], None] | None = None,
    cluster: Cluster = _ONE_DEVICE,
    give_up: Callable[[History], bool] = lambda history: False,
    quiet: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Fitted:
    """Continues from the lesson's checkpoint in ``folder``, if there is one.

    ``start`` sets the first weights, in place of the recipe's pretrained ones. ``callbacks`` get
    the validation figures in their logs.
    """
    keras.utils.set_random_seed(seed)
    steps = max(lesson.count // recipe.batch_size, recipe.min_epoch_steps)
    network = compiled(recipe, lesson, steps * recipe.epochs, cluster, start)
    run, state = network_runner(network), checkpoints.state_of(network)
    mentors = [teacher.network(recipe.precision) for teacher in teachers]

    def batches(epochs: Sequence[int], steps: int, shard: Shard) -> tf.data.Dataset:
        made = training_batches(
            lesson.examples,
            targets=lesson.targets,
            augmentation=recipe.augmentation,
            batch_size=recipe.batch_size,
            steps=steps,
            seeds=[int(np.random.default_rng([seed, epoch]).integers(2**31)) for epoch in epochs],
            shard=shard,
        )
        return made.map(with_soft_labels(mentors)).prefetch(1) if mentors else made

    def distributed(epochs: Sequence[int], steps: int) -> Any:
        return cluster.distribute(functools.partial(batches, epochs, steps), recipe.batch_size)

    first = []
    if recipe.adaptive_dropout:
        adaptive = adaptive_dropout.AdaptiveDropout(
            network,
            distributed([recipe.epochs], adaptive_dropout.PROBE_STEPS),
            lambda: lesson.validate(run, adaptive_dropout.PROBE_IMAGES // 2)[lesson.criterion],
            seed,
        )
        state["survivors"], first = [adaptive.survivors], [adaptive]
    checkpoint = folder and folder / f"{lesson.name}.npz"
    progress = checkpoints.restore(checkpoint, state, cluster) if checkpoint else Progress()
    history, started = progress.history, time.perf_counter()

    def criteria() -> list[float]:
        return [epoch[lesson.criterion] for epoch in history]

    def is_over() -> bool:
        return bool(history) and (schedules.is_stale(recipe, criteria()) or give_up(history))

    def begin_epoch(epoch: int, logs: dict[str, float]) -> None:
        if recipe.schedule == "plateau":
            network.optimizer.learning_rate = schedules.after_plateaus(recipe, criteria())

    def end_epoch(epoch: int, logs: dict[str, float]) -> None:
        nonlocal started
        figures = {name: float(value) for name, value in logs.items()}
        figures |= lesson.validate(run, _VALIDATION_LIMIT)
        if not np.isfinite(list(figures.values())).all():
            raise Diverged(
                f"the loss of {lesson.name} is not finite in epoch {epoch + 1}, so nothing was "
                f"exported; try a learning_rate below {recipe.learning_rate:g}"
            )
        logs |= figures
        if recipe.keep == "last" or all(figures[lesson.criterion] < past for past in criteria()):
            progress.best_weights = network.get_weights()
        history.append(figures | {"seconds": time.perf_counter() - started})
        if checkpoint:
            checkpoints.save(checkpoint, state, progress, cluster)
        name = lesson.criterion.replace("_", " ")
        bar.set_postfix_str(f"epoch {epoch + 1}, {name} {figures[lesson.criterion]:.3f}")
        network.stop_training, started = is_over(), time.perf_counter()

    done = len(history)
    with _progress_bar(lesson.name, done * steps, recipe.epochs * steps, quiet) as bar:
        if done < recipe.epochs and not is_over():
            keeper = keras.callbacks.LambdaCallback(
                begin_epoch, end_epoch, on_train_batch_end=lambda batch, logs: bar.update()
            )
            network.fit(
                distributed(range(done, recipe.epochs), steps),
                initial_epoch=done,
                epochs=recipe.epochs,
                steps_per_epoch=steps,
                shuffle=False,
                verbose=0,
                callbacks=[*first, keeper, *callbacks],
            )
    # Convolutions only ever computed with rounded weights. Keeping those halves the saved file.
    computed_in = network.get_layer(TRUNK).compute_dtype
    weights = [
        array.astype(computed_in) if variable.name in ("kernel", "bias") else array
        for variable, array in zip(network.weights, progress.best_weights, strict=True)
    ]
    fitted = Fitted(
        lesson.name, recipe, lesson.class_count, weights, history, lesson.balanced_counts
    )
    return with_svr(fitted, lesson) if recipe.head.svr and not give_up(history) else fitted


def compiled(
    recipe: NetworkRecipe,
    lesson: Lesson,
    steps: int,
    cluster: Cluster = _ONE_DEVICE,
    start: Callable[[keras.Model], None] | None = None,
) -> keras.Model:
    with layers_built_in(recipe.precision), cluster.scope():
        network = networks.build_network(recipe, lesson.class_count)
    # Outside the scope, the pretrained original is not copied to every device.
    start(network) if start else networks.load_pretrained(network, recipe)
    if recipe.frozen:
        network.get_layer(TRUNK).trainable = False
    if recipe.standardise == "data":
        images = next(lesson.examples.batch(_IMAGES_FOR_STATISTICS).as_numpy_iterator())[0]
        grey = network_runner(networks.up_to(network, STANDARDISE))(images[..., 0])
        network.get_layer(STANDARDISE).set_weights([grey.mean(), grey.std() + 1e-3])
    if not accelerators():
        use_faster_gradients(network)
    loss = lesson.loss(recipe)
    with cluster.scope():
        optimiser = FusedAdamW(
            schedules.learning_rate(recipe, steps),
            weight_decay=recipe.weight_decay,
            global_clipnorm=_DETECTOR_GRADIENT_NORM if recipe.detection else None,
        )
        is_float16 = network.get_layer(TRUNK).compute_dtype == "float16"
        network.compile(SharedLossScale(optimiser) if is_float16 else optimiser, loss)
        network.optimizer.build(network.trainable_variables)
    cluster.adapt(network)
    return network


def with_svr(fitted: Fitted, lesson: Lesson) -> Fitted:
    """It learns from augmented images, as the output layer that it replaces did."""
    network, recipe = fitted.network(), fitted.recipe
    features = network.get_layer(CLASS_MAPS).features
    run = batched(keras.Model(network.input, features(networks.up_to(network, CLASS_MAPS).output)))
    batches = training_batches(
        lesson.examples,
        targets=lesson.targets,
        augmentation=recipe.augmentation,
        batch_size=recipe.batch_size,
        steps=max(1, min(lesson.count, svr.MOST_IMAGES) // recipe.batch_size),
        seeds=[0],
    )
    pairs = [(run(batch[0][..., 0]), batch[1]) for batch in batches]
    hidden, targets = map(np.concatenate, zip(*pairs, strict=True))
    arrays = svr.fit_svr(hidden, targets, recipe.head.svr_gamma)
    return dataclasses.replace(fitted, weights=fitted.weights + arrays, support=len(arrays[2]))


def _progress_bar(name: str, done: int, total: int, quiet: bool) -> tqdm:
    return tqdm(
        desc=f"Training {name}",
        initial=done,
        total=total,
        disable=quiet,
        smoothing=0.02,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| {elapsed}, ETA {remaining}{postfix}",
    )
