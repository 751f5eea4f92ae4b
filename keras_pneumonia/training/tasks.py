"""What the two networks of a model learn: the diagnosis, and which images to refuse."""

from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from chest_datasets.pixels import resize
from keras_pneumonia.models.answer import SCOPE
from keras_pneumonia.pipeline.borders import trimmed
from keras_pneumonia.pipeline.outliers import REASONS, make_outliers
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.pipeline.restyle import restyled
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.training.fit import Task, run_in_batches, weighted_loss

SCOPE_FILMS = 4000
_MIN_SCOPE_FILMS = 1500
_EPOCH_VALIDATION_LIMIT = 2000

Parts = list[tuple[np.ndarray, np.ndarray | int]]
"""Images with their labels, or with the one label that they share."""


@dataclass(frozen=True)
class Validation:
    images: np.ndarray
    hard_images: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray, labels: np.ndarray) -> "Validation":
        return cls(images, shifted(images), labels)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([self.images, self.hard_images]), np.tile(self.labels, 2)


def diagnosis_task(data: Prepared, validation: Validation) -> Task:
    counts = np.array(data.class_counts)
    weights = (counts.mean() / counts).tolist()
    labels = validation.labels[:_EPOCH_VALIDATION_LIMIT]
    sets = {"validation": validation.images, "hard": validation.hard_images}
    sets = {kind: trimmed(images[: len(labels)]) for kind, images in sets.items()}

    def validate(network: keras.Model) -> dict[str, float]:
        figures = {}
        for kind, images in sets.items():
            logits = run_in_batches(network, images)
            figures[f"{kind}_loss"] = weighted_loss(logits, labels, weights)
            health = np.nan_to_num(log_softmax(logits.astype(float), axis=1)[:, 0])
            figures[f"{kind}_auc"] = float(roc_auc_score(labels == 0, health))
        return figures

    return Task("network", data.stream("train"), int(counts.sum()), weights, validate)


def resized(images: np.ndarray, size: int) -> np.ndarray:
    return np.stack([resize(image, size) for image in images])


def scope_task(
    films: np.ndarray, refuse: np.ndarray | None, validation: Validation, size: int, seed: int
) -> Task:
    """Class 0 is in scope; then come ``REASONS``; then the images in ``refuse``, if any."""
    films = _repeated(films, at_least=_MIN_SCOPE_FILMS)
    held_out = validation.hard_images[:500]
    taught: Parts = [(films, 0)]
    checked: Parts = [(held_out, 0)]
    if refuse is not None:
        # The last files are held out: in name order, one patient's images lie together.
        cut = max(1, round(0.9 * len(refuse)))
        films, others = restyled(films, _repeated(refuse[:cut], at_least=len(films) // 2), seed)
        taught = [(films, 0), (others, 1 + len(REASONS))]
        checked.append((refuse[min(cut, len(refuse) - 1) :][:500], 1 + len(REASONS)))
    for turn, (parts, count) in enumerate([(taught, len(films)), (checked, len(held_out))]):
        outliers, reasons = make_outliers(
            np.concatenate([part for part, _ in parts]), count, seed + turn
        )
        parts.append((outliers, 1 + reasons))
    images, labels = _labelled(taught, size)
    check_images, check_labels = _labelled(checked, size)
    check_images = trimmed(check_images)
    order = np.random.default_rng(seed).permutation(len(labels))
    examples = tf.data.Dataset.from_tensor_slices((images[order, ..., None], labels[order]))
    weights = [1.0] * (labels.max() + 1)

    def validate(network: keras.Model) -> dict[str, float]:
        logits = run_in_batches(network, check_images)
        return {"hard_loss": weighted_loss(logits, check_labels, weights)}

    return Task(SCOPE, examples, len(labels), weights, validate)


def _repeated(images: np.ndarray, at_least: int) -> np.ndarray:
    return images[np.arange(max(len(images), at_least)) % len(images)]


def _labelled(parts: Parts, size: int) -> tuple[np.ndarray, np.ndarray]:
    images = np.concatenate([resized(images, size) for images, _ in parts])
    return images, np.concatenate([np.broadcast_to(label, len(part)) for part, label in parts])
