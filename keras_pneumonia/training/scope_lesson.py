"""What a model's scope network learns: which images to refuse, and why."""

import numpy as np

from keras_pneumonia.models.answer import SCOPE
from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.batches import class_targets
from keras_pneumonia.scope.outliers import REASONS, make_outliers
from keras_pneumonia.scope.restyle import restyled
from keras_pneumonia.support.pictures import resized
from keras_pneumonia.training.class_lesson import in_memory, weighted_loss
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import Validation

SCOPE_FILMS = 4000
_MIN_SCOPE_FILMS = 1500
_LARGEST_SIDE = 128
"""Outliers are drawn at no more than this, or twice the scope network's side."""

Parts = list[tuple[np.ndarray, np.ndarray | int]]
"""Images with their labels, or with the one label that they share."""


def scope_lesson(
    films: np.ndarray, refuse: np.ndarray | None, validation: Validation, size: int, seed: int
) -> Lesson:
    """Class 0 is in scope; then come ``REASONS``; then the images in ``refuse``, if any."""
    side = min(films.shape[1], max(_LARGEST_SIDE, 2 * size))
    films = _repeated(resized(films, side), at_least=_MIN_SCOPE_FILMS)
    held_out = resized(validation.hard_images[:500], side)
    taught: Parts = [(films, 0)]
    checked: Parts = [(held_out, 0)]
    if refuse is not None:
        # The last files are held out: in name order, one patient's images lie together.
        refuse, cut = resized(refuse, side), max(1, round(0.9 * len(refuse)))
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
    order = np.random.default_rng(seed).permutation(len(labels))
    weights = np.ones(labels.max() + 1)

    def validate(run: Run, limit: int) -> dict[str, float]:
        return {"hard_loss": weighted_loss(run(check_images), check_labels, weights)}

    examples = in_memory(images[order], labels[order])
    return Lesson(
        SCOPE, examples, len(labels), len(weights), class_targets(weights.tolist()), validate
    )


def _repeated(images: np.ndarray, at_least: int) -> np.ndarray:
    return images[np.arange(max(len(images), at_least)) % len(images)]


def _labelled(parts: Parts, size: int) -> tuple[np.ndarray, np.ndarray]:
    images = np.concatenate([resized(images, size) for images, _ in parts])
    return images, np.concatenate([np.broadcast_to(label, len(part)) for part, label in parts])
