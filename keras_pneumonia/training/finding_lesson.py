"""The lesson of a network whose findings may come together. A label of -1 is unknown."""

import keras
import numpy as np
import tensorflow as tf
from scipy.special import log_expit

from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.batches import finding_targets
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import Validation, auc_or_chance


def finding_lesson(data: Prepared, validation: Validation) -> Lesson:
    """Logits are learned relative to each finding's odds, which calibration puts back.

    Otherwise the first epochs would spend the network's features on saying that all are rare.
    """
    labels = data.column("train", "label")
    prior = np.log(((labels > 0).sum(0) + 1) / ((labels == 0).sum(0) + 1)).astype(np.float32)

    def loss(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        is_known = tf.cast(labels >= 0, tf.float32)
        errors = keras.ops.binary_crossentropy(labels * is_known, logits + prior, from_logits=True)
        return tf.reduce_mean(errors * is_known, axis=-1)

    def validate(run: Run, limit: int) -> dict[str, float]:
        figures = {}
        for kind, logits, labels in validation.logits(run, limit):
            errors = -log_expit((logits + prior) * (2 * labels - 1))
            figures[f"{kind}_loss"] = float(errors[labels >= 0].mean())
            figures[f"{kind}_auc"] = auc_or_chance(labels[:, 0] > 0, logits[:, 0])
        return figures

    return Lesson(
        "network",
        data.stream("train"),
        data.sizes["train"],
        len(data.classes),
        finding_targets,
        validate,
        lambda recipe: loss,
    )
