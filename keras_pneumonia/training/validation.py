"""The images that choose the epoch and the operating point."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from keras_pneumonia.models.running import Run
from keras_pneumonia.pipeline.shifts import shifted


@dataclass(frozen=True)
class Validation:
    images: np.ndarray
    hard_images: np.ndarray
    labels: np.ndarray
    """The task's targets."""

    @classmethod
    def of(cls, images: np.ndarray, labels: np.ndarray) -> "Validation":
        return cls(images, shifted(images), labels)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        images = np.concatenate([self.images, self.hard_images])
        return images, np.concatenate([self.labels, self.labels])

    def logits(self, run: Run, limit: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For the ordinary and the harder set: its name, a network's logits, and the labels."""
        for kind, images in (("validation", self.images), ("hard", self.hard_images)):
            yield kind, run(images[:limit]).astype(float), self.labels[:limit]


def auc_or_chance(truth: np.ndarray, score: np.ndarray) -> float:
    """A learning curve needs a value even where a side is empty or the network has diverged."""
    if truth.all() or not truth.any():
        return 0.5
    return float(roc_auc_score(truth, np.nan_to_num(score)))
