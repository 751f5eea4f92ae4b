"""Shuffled, augmented batches with their targets. No step calls back into Python."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from keras_pneumonia.pipeline.augment import augment
from keras_pneumonia.pipeline.boxes import moved
from keras_pneumonia.pipeline.framing import trim_boxes, without_frame
from keras_pneumonia.recipes.augmentation import Augmentation
from keras_pneumonia.support.tensors import accelerators

_SHUFFLE_BUFFER = 4096

MoveBoxes = Callable[[tf.Tensor], tf.Tensor]
Targets = Callable[[tf.Tensor, MoveBoxes], tuple[tf.Tensor, ...]]
"""A batch's labels, and how its pixels moved, to the loss's targets and perhaps weights."""


def class_targets(class_weights: Sequence[float]) -> Targets:
    def targets(labels: tf.Tensor, move: MoveBoxes) -> tuple[tf.Tensor, ...]:
        weights = tf.constant(class_weights, tf.float32)
        return tf.one_hot(labels, len(class_weights)), tf.gather(weights, labels)

    return targets


def finding_targets(labels: tf.Tensor, move: MoveBoxes) -> tuple[tf.Tensor, ...]:
    return (labels,)


def box_targets(rows: tf.Tensor, move: MoveBoxes) -> tuple[tf.Tensor, ...]:
    return (tf.concat([move(rows[..., :4]), rows[..., 4:]], axis=-1),)


def rows_inside_frame(images: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Box rows where a network sees them, for images that are not augmented."""
    return box_targets(rows, lambda boxes: trim_boxes(boxes, without_frame(images)[1]))[0]


def training_batches(
    examples: tf.data.Dataset,
    *,
    targets: Targets,
    augmentation: Augmentation,
    batch_size: int,
    steps: int,
    seeds: Sequence[int],
    shard: tuple[int, int] = (0, 1),
) -> tf.data.Dataset:
    """``steps`` batches for each seed. They depend on it alone, so a run can resume.

    ``shard`` is (this worker, all workers). Each augments only its own rows of every batch, just
    as one worker would have.
    """
    rows = slice(*(batch_size * worker // shard[1] for worker in (shard[0], shard[0] + 1)))

    def epoch(seed: int) -> tf.data.Dataset:
        shuffled = examples.shuffle(_SHUFFLE_BUFFER, seed=seed).repeat()
        batches = shuffled.batch(batch_size, drop_remainder=True).take(steps)
        step_seeds = np.column_stack([np.full(steps, seed), np.arange(steps)])
        return tf.data.Dataset.zip(tf.data.Dataset.from_tensor_slices(step_seeds), batches)

    @tf.autograph.experimental.do_not_convert  # it has no tensor branches, and converting is slow
    def finish(seed: tf.Tensor, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, ...]:
        (images, width), labels = without_frame(batch[0][rows]), batch[1]
        images, windows = augment(images, seed, augmentation, rows, batch_size)
        return images, *targets(
            labels[rows], lambda boxes: moved(trim_boxes(boxes, width), windows)
        )

    batches = tf.data.Dataset.from_tensor_slices(list(map(epoch, seeds))).flat_map(lambda one: one)
    if accelerators():
        return batches.map(finish, tf.data.AUTOTUNE, deterministic=True).prefetch(tf.data.AUTOTUNE)
    # With these on, about every second epoch on a CPU ran the whole training step on one core.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return batches.map(finish).prefetch(2).with_options(options)
