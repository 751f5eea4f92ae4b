"""Labelled images beside a model's answers for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chest_datasets.examples import Examples
from keras_pneumonia.evaluation.calibration import UNKNOWN_DISEASE
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel


def label_indices(names: np.ndarray, healthy: str, classes: list[str]) -> np.ndarray:
    """The data's labels as the model's: the two may call the healthy class differently."""
    index = {name: i for i, name in enumerate(classes) if i} | {healthy: 0}
    return np.array([index.get(name, UNKNOWN_DISEASE) for name in names])


@dataclass(frozen=True)
class Scored:
    examples: Examples
    classes: list[str]
    truth: np.ndarray
    outputs: dict[str, np.ndarray]
    """From the ``raw`` signature, so refused images have a score too."""

    @property
    def diseased(self) -> np.ndarray:
        return self.truth != 0

    @property
    def score(self) -> np.ndarray:
        return self.outputs["score"].astype(float)

    @property
    def label(self) -> np.ndarray:
        return self.outputs["label"]

    @property
    def positive(self) -> np.ndarray:
        return self.label != 0

    @property
    def right(self) -> np.ndarray:
        return self.positive == self.diseased

    @property
    def has_model_classes(self) -> bool:
        return UNKNOWN_DISEASE not in self.truth

    def with_status(self, status: str) -> np.ndarray:
        return self.outputs["status"] == STATUSES.index(status)

    def __getitem__(self, which: np.ndarray) -> "Scored":
        outputs = {name: values[which] for name, values in self.outputs.items()}
        return Scored(self.examples[which], self.classes, self.truth[which], outputs)


def score_examples(tflite: Path, classes: list[str], examples: Examples, healthy: str) -> Scored:
    """Figures always come from the TFLite file, because that is what ``predict`` runs."""
    outputs = LiteModel(tflite.read_bytes(), RAW_SIGNATURE).run_all(examples.image)
    return Scored(examples, classes, label_indices(examples.label, healthy, classes), outputs)
