"""Distillation: train on what teachers make of each augmented image, as well as on its label.

Where a label is wrong, or a crop has cut the disease out, the teachers soften it.
"""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

_TEACHER_SHARE = 0.75


def with_soft_labels(teachers: Sequence[keras.Model]) -> Callable[..., tuple[tf.Tensor, ...]]:
    def relabel(images: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, ...]:
        logits = tf.add_n([teacher(images) for teacher in teachers]) / len(teachers)
        # The teachers trained with the class weights, so their share needs none.
        mass = (
            _TEACHER_SHARE * tf.nn.softmax(logits)
            + (1 - _TEACHER_SHARE) * labels * weights[:, None]
        )
        total = tf.reduce_sum(mass, axis=1)
        return images, mass / total[:, None], total

    return relabel
