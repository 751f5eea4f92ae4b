"""Labelled images beside a model's answers for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from chest_datasets.names import findings_of, tidy
from keras_pneumonia.store.operating_point import STATUSES

if TYPE_CHECKING:  # it imports SciPy, which predict does without
    from chest_datasets.examples import Examples

UNKNOWN_DISEASE = -1
"""The class number of a diseased image whose disease is none of the model's classes."""
OTHER = "Other Finding"
"""The class of a detector that stands for every finding that it does not name."""


def label_indices(names: np.ndarray, healthy: str, classes: list[str]) -> np.ndarray:
    """The data's labels as the model's: the two may call the healthy class differently."""
    index = {tidy(name): i for i, name in enumerate(classes) if i} | {tidy(healthy): 0}
    return np.array([index.get(tidy(name), UNKNOWN_DISEASE) for name in names.tolist()])


def finding_labels(examples: "Examples", healthy: str, classes: list[str]) -> np.ndarray:
    """(image, class): 1 for present, 0 for absent and -1 for unknown. Column 0 is health."""
    wanted = list(map(tidy, [healthy, *classes[1:]]))

    def listed(joined: np.ndarray) -> np.ndarray:
        kinds, which = np.unique(joined, return_inverse=True)
        names = [set(findings_of(tidy(kind))) - {""} for kind in kinds]
        rows = [[name in some for name in wanted] for some in names]
        if classes[-1] == OTHER:
            rows = [
                [*row[:-1], bool(some - {*wanted[:-1]})]
                for row, some in zip(rows, names, strict=True)
            ]
        return np.array(rows)[which]

    return np.where(listed(examples.label), 1.0, -1.0 * listed(examples.unknown))


@dataclass(frozen=True)
class Scored:
    examples: "Examples"
    classes: list[str]
    healthy: str
    """What the data calls the model's first class."""
    outputs: dict[str, np.ndarray]
    """From the ``raw`` signature, so refused images have a score too."""

    @cached_property
    def truth(self) -> np.ndarray:
        return label_indices(self.examples.label, self.healthy, self.classes)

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

    @cached_property
    def findings(self) -> np.ndarray:
        """``finding_labels``, for a model whose findings may come together."""
        return finding_labels(self.examples, self.healthy, self.classes)

    @cached_property
    def box_truth(self) -> np.ndarray:
        """The true boxes' class numbers; 0 for padding, and for findings that the model lacks."""
        names = self.examples.box_label
        return label_indices(names.ravel(), "", self.classes).clip(min=0).reshape(names.shape)

    def with_status(self, status: str) -> np.ndarray:
        return self.outputs["status"] == STATUSES.index(status)

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, which: np.ndarray) -> "Scored":
        outputs = {name: values[which] for name, values in self.outputs.items()}
        return Scored(self.examples[which], self.classes, self.healthy, outputs)
