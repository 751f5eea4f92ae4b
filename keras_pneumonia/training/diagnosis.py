"""What a model's main network learns: one class of several, a set of findings, or boxes."""

import dataclasses
import functools
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from scipy.special import log_expit, log_softmax
from sklearn.metrics import roc_auc_score

from chest_datasets.errors import InputError
from keras_pneumonia.models.recipe import NetworkRecipe
from keras_pneumonia.pipeline import batches
from keras_pneumonia.pipeline.adasyn import adasyn
from keras_pneumonia.pipeline.borders import frame_width, trim_boxes, trimmed
from keras_pneumonia.pipeline.boxes import area
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.pipeline.shifts import shifted
from keras_pneumonia.training.task import Run, Task


@dataclass(frozen=True)
class Validation:
    images: np.ndarray
    hard_images: np.ndarray
    labels: np.ndarray
    """Class numbers, or a multi-hot row for each image."""

    @classmethod
    def of(cls, images: np.ndarray, labels: np.ndarray) -> "Validation":
        return cls(images, shifted(images), labels)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        images = np.concatenate([self.images, self.hard_images])
        return images, np.concatenate([self.labels, self.labels])

    @functools.cached_property
    def for_networks(self) -> dict[str, np.ndarray]:
        return {"validation": trimmed(self.images), "hard": trimmed(self.hard_images)}


def weighted_loss(logits: np.ndarray, labels: np.ndarray, class_weights: np.ndarray) -> float:
    losses = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=class_weights[labels]))


def _auc(is_healthy: np.ndarray, health: np.ndarray) -> float:
    if is_healthy.all() or not is_healthy.any():
        return 0.5
    return float(roc_auc_score(is_healthy, np.nan_to_num(health)))


def diagnosis_task(data: Prepared, validation: Validation, recipe: NetworkRecipe) -> Task:
    if not data.has_findings:
        return class_task(data.stream("train"), data.class_counts, validation, recipe.balance)
    if recipe.balance == "adasyn":
        raise InputError("ADASYN needs one class for each image, and these have several findings")
    return _box_task(data, recipe) if recipe.detection else _findings_task(data, validation)


def in_memory(images: np.ndarray, labels: np.ndarray) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices((images[..., None], labels))


def class_task(
    examples: tf.data.Dataset, class_counts: list[int], validation: Validation, balance: str
) -> Task:
    counts = np.array(class_counts)
    even = counts.mean() / np.maximum(counts, 1)
    if balance == "adasyn":
        images, labels = next(examples.batch(counts.sum()).as_numpy_iterator())
        images, labels = adasyn(images[..., 0], labels)
        examples, counts = in_memory(images, labels), np.bincount(labels, minlength=len(counts))

    def validate(run: Run, limit: int) -> dict[str, float]:
        figures, labels = {}, validation.labels[:limit]
        for kind, images in validation.for_networks.items():
            logits = run(images[:limit]).astype(float)
            figures[f"{kind}_loss"] = weighted_loss(logits, labels, even)
            figures[f"{kind}_auc"] = _auc(labels == 0, log_softmax(logits, axis=1)[:, 0])
            figures[f"{kind}_accuracy"] = float(np.mean(logits.argmax(axis=1) == labels))
        return figures

    targets = batches.class_targets(even.tolist() if balance == "weights" else [1.0] * len(counts))
    task = Task("network", examples, int(counts.sum()), len(counts), targets, validate)
    return dataclasses.replace(
        task, balanced_counts=counts.tolist() if balance == "adasyn" else None
    )


def _findings_task(data: Prepared, validation: Validation) -> Task:
    """Logits are learned relative to each finding's odds, which calibration puts back.

    Otherwise the first epochs would spend the network's features on saying that all are rare.
    """
    counts = np.array(data.class_counts)
    prior = np.log((counts + 1) / (data.sizes["train"] - counts + 1)).astype(np.float32)

    def loss(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return keras.losses.binary_crossentropy(labels, logits + prior, from_logits=True)

    def validate(run: Run, limit: int) -> dict[str, float]:
        figures, labels = {}, validation.labels[:limit]
        for kind, images in validation.for_networks.items():
            logits = run(images[:limit]).astype(float) + prior
            figures[f"{kind}_loss"] = float(-log_expit(logits * (2 * labels - 1)).mean())
            figures[f"{kind}_auc"] = _auc(labels[:, 0] > 0, logits[:, 0])
        return figures

    return Task(
        "network",
        data.stream("train"),
        data.sizes["train"],
        len(data.classes),
        batches.finding_targets,
        validate,
        lambda recipe: loss,
    )


def _box_task(data: Prepared, recipe: NetworkRecipe) -> Task:
    from keras_pneumonia.detection.loss import detection_loss  # keras-cv takes seconds to import

    def loss_of(how: NetworkRecipe) -> keras.losses.Loss:
        assert how.detection
        return detection_loss(how.detection, how.image_size * 2 ** how.preprocess.count("bicubic"))

    assert recipe.detection
    share, boxed = recipe.detection.boxed_share, int(data.column("train", "box_label").any(1).sum())
    unboxed = data.sizes["train"] - boxed
    repeats = max(1, round(share / (1 - share) * unboxed / boxed))

    def repeated(image: tf.Tensor, rows: tf.Tensor) -> tf.data.Dataset:
        count = tf.where(tf.reduce_any(area(rows) > 0), repeats, 1)
        return tf.data.Dataset.from_tensors((image, rows)).repeat(tf.cast(count, tf.int64))

    held_out = data.stream("validation", boxes=True).batch(data.sizes["validation"])
    images, rows = next(held_out.as_numpy_iterator())
    boxes = trim_boxes(rows[..., :4], frame_width(images.astype(np.float32)))
    rows = np.concatenate([boxes, rows[..., 4:]], axis=-1)
    images, loss = trimmed(images[..., 0]), tf.function(loss_of(recipe))

    def validate(run: Run, limit: int) -> dict[str, float]:
        parts = [slice(start, start + 128) for start in range(0, min(len(images), limit), 128)]
        losses, strongest = [], []
        for part in parts:
            outputs = run(images[part])
            losses.append(loss(rows[part], outputs))
            strongest.append(outputs[..., 4:].max(axis=(1, 2)))
        health = -np.concatenate(strongest)
        return {
            "validation_loss": float(np.concatenate(losses).mean()),
            "validation_auc": _auc(rows[: len(health), :, 4:].sum(axis=(1, 2)) == 0, health),
        }

    return Task(
        "network",
        data.stream("train", boxes=True).flat_map(repeated),
        boxed * repeats + unboxed,
        len(data.classes),
        batches.box_targets,
        validate,
        loss_of,
        criterion="validation_loss",
    )
