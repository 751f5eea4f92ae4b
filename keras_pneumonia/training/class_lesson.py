"""The lesson of a network that picks one class of several."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.special import log_softmax

from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.adasyn import adasyn
from keras_pneumonia.pipeline.batches import class_targets
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import Validation, auc_or_chance


def weighted_loss(logits: np.ndarray, labels: np.ndarray, class_weights: np.ndarray) -> float:
    losses = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=class_weights[labels]))


def in_memory(images: np.ndarray, labels: np.ndarray) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices((images[..., None], labels))


def class_lesson(
    examples: tf.data.Dataset,
    class_counts: list[int],
    validation: Validation,
    balance: str,
    auc_of: Sequence[int] = (0,),
) -> Lesson:
    """The learning curve's AUC is the mean over ``auc_of``, each class against the rest."""
    counts = np.array(class_counts)
    even = counts.mean() / np.maximum(counts, 1)
    if balance == "adasyn":
        images, labels = next(examples.batch(counts.sum()).as_numpy_iterator())
        images, labels = adasyn(images[..., 0], labels)
        examples, counts = in_memory(images, labels), np.bincount(labels, minlength=len(counts))

    def validate(run: Run, limit: int) -> dict[str, float]:
        figures = {}
        for kind, logits, labels in validation.logits(run, limit):
            chances = log_softmax(logits, axis=1)
            aucs = [auc_or_chance(labels == label, chances[:, label]) for label in auc_of]
            figures[f"{kind}_loss"] = weighted_loss(logits, labels, even)
            figures[f"{kind}_auc"] = float(np.mean(aucs))
            figures[f"{kind}_accuracy"] = float(np.mean(logits.argmax(axis=1) == labels))
        return figures

    return Lesson(
        "network",
        examples,
        int(counts.sum()),
        len(counts),
        class_targets(even.tolist() if balance == "weights" else [1.0] * len(counts)),
        validate,
        balanced_counts=counts.tolist() if balance == "adasyn" else None,
    )
