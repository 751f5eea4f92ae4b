"""Labelled images beside a model's answers for them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from chest_datasets.catalog import findings_of, tidy
from chest_datasets.examples import Examples
from keras_pneumonia.evaluation.calibration import UNKNOWN_DISEASE
from keras_pneumonia.operating_point import STATUSES
from keras_pneumonia.runtime.lite import RAW_SIGNATURE, LiteModel, Outputs


def label_indices(names: np.ndarray, healthy: str, classes: list[str]) -> np.ndarray:
    """The data's labels as the model's: the two may call the healthy class differently."""
    index = {tidy(name): i for i, name in enumerate(classes) if i} | {tidy(healthy): 0}
    return np.array([index.get(tidy(name), UNKNOWN_DISEASE) for name in names.tolist()])


def targets_of(names: np.ndarray, healthy: str, classes: list[str], findings: bool) -> np.ndarray:
    """Class numbers or, for ``findings``, a 0-or-1 row for each image."""
    if not findings:
        return label_indices(names, healthy, classes)
    wanted = list(map(tidy, [healthy, *classes[1:]]))
    kinds, which = np.unique(names, return_inverse=True)
    return np.array([np.isin(wanted, findings_of(tidy(kind))) for kind in kinds], float)[which]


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
        return "findings" not in self.outputs and UNKNOWN_DISEASE not in self.truth

    @cached_property
    def has_finding(self) -> np.ndarray:
        """(image, class), for a model whose findings may come together."""
        listed = targets_of(self.examples.label, "", self.classes, findings=True) > 0
        return np.column_stack([~self.diseased, listed[:, 1:]])

    @cached_property
    def box_truth(self) -> np.ndarray:
        """The true boxes' class numbers; 0 for padding, and for findings that the model lacks."""
        names = self.examples.box_label
        return label_indices(names.ravel(), "", self.classes).clip(min=0).reshape(names.shape)

    @property
    def is_boxed(self) -> np.ndarray:
        return self.box_truth.sum(axis=1) > 0

    @property
    def has_boxes(self) -> bool:
        return "boxes" in self.outputs and bool(self.box_truth.any())

    def with_status(self, status: str) -> np.ndarray:
        return self.outputs["status"] == STATUSES.index(status)

    def __getitem__(self, which: np.ndarray) -> "Scored":
        outputs = {name: values[which] for name, values in self.outputs.items()}
        return Scored(self.examples[which], self.classes, self.truth[which], outputs)


def scored_by(outputs: Outputs, classes: list[str], examples: Examples, healthy: str) -> Scored:
    return Scored(examples, classes, label_indices(examples.label, healthy, classes), outputs)


def score_examples(
    tflite: Path,
    classes: list[str],
    examples: Examples,
    healthy: str,
    refused_by_header: np.ndarray | None = None,
) -> Scored:
    """Figures always come from the TFLite file, because that is what ``predict`` runs."""
    outputs = LiteModel(tflite.read_bytes(), RAW_SIGNATURE).run_all(examples.image)
    if refused_by_header is not None:
        outputs["status"][refused_by_header] = STATUSES.index("out_of_scope")
    return scored_by(outputs, classes, examples, healthy)
