"""One class for each image, of which the first is healthy."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.evaluation import metrics
from keras_pneumonia.evaluation.intervals import Measure, share
from keras_pneumonia.evaluation.scored import UNKNOWN_DISEASE, Scored, label_indices
from keras_pneumonia.tasks.base import Mistakes, Task

if TYPE_CHECKING:
    from chest_datasets.catalog import Catalog
    from chest_datasets.examples import Examples
    from keras_pneumonia.models.decisions import Decision
    from keras_pneumonia.pipeline.prepared import Prepared
    from keras_pneumonia.recipes.schema import NetworkRecipe
    from keras_pneumonia.store.card import Card
    from keras_pneumonia.store.operating_point import OperatingPoint
    from keras_pneumonia.training.lesson import Lesson
    from keras_pneumonia.training.validation import Validation


class Multiclass(Task):
    name = "multiclass"
    report_sections: ClassVar[tuple[str, ...]] = ("disease", "clinic", "classes", "thresholds")

    def cases_to_learn(self, catalog: Catalog) -> Catalog:
        if catalog.findings and not self.merges_diseases:
            raise InputError(f"{catalog.source}: has several findings an image; try --task binary")
        return catalog

    def targets(self, examples: Examples, classes: list[str], first: str) -> np.ndarray:
        return label_indices(examples.label, first, classes)

    def membership(self, targets: np.ndarray, class_count: int) -> np.ndarray:
        return targets[:, None] == np.arange(class_count)

    def lesson(self, data: Prepared, validation: Validation, recipe: NetworkRecipe) -> Lesson:
        from keras_pneumonia.training.class_lesson import class_lesson

        ranked = [0] if self.has_healthy else range(len(data.classes))
        examples = data.stream("train")
        return class_lesson(examples, data.class_counts, validation, recipe.balance, ranked)

    def decision(self) -> type[Decision]:
        from keras_pneumonia.models.decisions import Decision

        return Decision

    def calibrate(
        self, logits: np.ndarray, targets: np.ndarray, sensitivity: float | None
    ) -> OperatingPoint:
        from keras_pneumonia.evaluation.calibration import fit_classes

        return fit_classes(logits, targets, sensitivity)

    def main_measures(self, scored: Scored) -> dict[str, Measure]:
        measures = super().main_measures(scored)
        if UNKNOWN_DISEASE not in scored.truth:
            measures["class_accuracy"] = share(scored.label == scored.truth)
        return measures

    def measure(self, scored: Scored, card: Card, prevalence: float | None) -> metrics.Figures:
        figures, count = super().measure(scored, card, prevalence), len(scored.classes)
        if UNKNOWN_DISEASE in scored.truth:
            return figures
        truth, called = (self.membership(labels, count) for labels in (scored.truth, scored.label))
        known = np.ones_like(truth)
        return figures | {
            "per_class": metrics.against_the_rest(scored, truth, called, known, [*range(count)]),
            "confusion": metrics.confusion(scored.classes, scored.truth, scored.label),
        }

    def mistakes(self, scored: Scored) -> dict[str, Mistakes]:
        wrong = scored.positive & (scored.truth > 0) & (scored.label != scored.truth)
        sureness = scored.outputs["probabilities"].max(axis=1)
        return super().mistakes(scored) | {"Wrong disease": Mistakes(wrong, sureness)}

    def title(self, classes: list[str]) -> str:
        return f"tells {classes[0]} from {' or '.join(classes[1:])}"


class Binary(Multiclass):
    """Healthy against all diseases, merged into one class."""

    name = "binary"
    merges_diseases = True
