"""Findings that may come together. An image with none is healthy."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.evaluation import metrics
from keras_pneumonia.evaluation.intervals import Measure
from keras_pneumonia.evaluation.scored import OTHER, Scored, finding_labels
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


class Multilabel(Task):
    name = "multilabel"
    one_class_each = False
    answer_fields: ClassVar[tuple[str, ...]] = ("findings",)
    unused_settings = ("label_smoothing",)
    report_sections: ClassVar[tuple[str, ...]] = ("findings", "disease", "clinic", "thresholds")

    def cases_to_learn(self, catalog: Catalog) -> Catalog:
        if not catalog.findings:
            raise InputError(
                f"{catalog.source}: has one class an image; findings are written as a|b"
            )
        return catalog

    def targets(self, examples: Examples, classes: list[str], first: str) -> np.ndarray:
        return finding_labels(examples, first, classes)

    def membership(self, targets: np.ndarray, class_count: int) -> np.ndarray:
        return targets > 0

    def lesson(self, data: Prepared, validation: Validation, recipe: NetworkRecipe) -> Lesson:
        from keras_pneumonia.training.finding_lesson import finding_lesson

        return finding_lesson(data, validation)

    def decision(self) -> type[Decision]:
        from keras_pneumonia.models.decisions import FindingsDecision

        return FindingsDecision

    def calibrate(
        self, logits: np.ndarray, targets: np.ndarray, sensitivity: float | None
    ) -> OperatingPoint:
        from keras_pneumonia.evaluation.calibration import fit_findings

        return fit_findings(logits, targets, sensitivity)

    def main_measures(self, scored: Scored) -> dict[str, Measure]:
        truth, _, known, labelled = _findings(scored)
        mean = {"mean_auc": metrics.mean_auc(scored, truth, known, labelled)} if labelled else {}
        return mean | super().main_measures(scored)

    def measure(self, scored: Scored, card: Card, prevalence: float | None) -> metrics.Figures:
        per_class = metrics.against_the_rest(scored, *_findings(scored))
        return super().measure(scored, card, prevalence) | {"per_class": per_class}

    def mistakes(self, scored: Scored) -> dict[str, Mistakes]:
        truth, called, known, labelled = _findings(scored)
        chances = scored.outputs["probabilities"][:, labelled]
        missed, false = (truth & ~called)[:, labelled], (called & known & ~truth)[:, labelled]
        return {
            "Missed findings": Mistakes(missed.sum(1), (missed * (1 - chances)).max(1, initial=0)),
            "False findings": Mistakes(false.sum(1), (false * chances).max(1, initial=0)),
        } | super().mistakes(scored)

    def title(self, classes: list[str]) -> str:
        named = [name for name in classes[1:] if name != OTHER]
        return f"finds {', '.join(named) if len(named) < 4 else f'{len(named)} findings'}"


def _findings(scored: Scored) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]:
    """(image, class) truth, calls and whether the truth is known; then the classes to measure.

    A finding that no image has may simply not be labelled in this data, so it is left out.
    So is the class for unnamed findings, which the figures of any disease cover.
    """
    truth = scored.findings > 0
    called = np.column_stack([~scored.positive, scored.outputs["findings"] > 0])
    labelled = [
        i for i, name in enumerate(scored.classes) if i and name != OTHER and truth[:, i].any()
    ]
    return truth, called, scored.findings >= 0, labelled
