"""One epoch of shuffled, augmented, weighted batches."""

from collections.abc import Sequence

import tensorflow as tf

from keras_pneumonia.pipeline.augment import Augmentation, augment
from keras_pneumonia.pipeline.borders import frame_width, trim

_SHUFFLE_BUFFER = 4096


def epoch_batches(
    examples: tf.data.Dataset,
    *,
    class_weights: Sequence[float],
    augmentation: Augmentation,
    batch_size: int,
    steps: int,
    seed: int,
) -> tf.data.Dataset:
    """(images, one-hot labels, weights). They depend on ``seed`` alone, so a run can resume."""
    weights = tf.constant(class_weights, tf.float32)

    def finish(step: tf.Tensor, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, ...]:
        images, labels = tf.cast(batch[0], tf.float32), batch[1]
        images = trim(images, frame_width(images))
        return (
            augment(images, tf.stack([tf.constant(seed, tf.int64), step]), augmentation),
            tf.one_hot(labels, len(class_weights)),
            tf.gather(weights, labels),
        )

    shuffled = examples.shuffle(_SHUFFLE_BUFFER, seed=seed).repeat()
    batches = shuffled.batch(batch_size, drop_remainder=True).take(steps)
    # With these on, about every second epoch on a CPU ran the whole training step on one core.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return batches.enumerate().map(finish).prefetch(2).with_options(options)
