"""Findings, with a box around each."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from chest_datasets.catalog import Catalog, NoBoxes
from keras_pneumonia.evaluation import boxes, metrics
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.tasks.base import Mistakes
from keras_pneumonia.tasks.multilabel import Multilabel

if TYPE_CHECKING:
    from chest_datasets.examples import Examples
    from keras_pneumonia.models.decisions import Decision
    from keras_pneumonia.pipeline.prepared import Prepared
    from keras_pneumonia.recipes.schema import NetworkRecipe
    from keras_pneumonia.store.card import Card
    from keras_pneumonia.store.operating_point import OperatingPoint
    from keras_pneumonia.training.lesson import Lesson
    from keras_pneumonia.training.validation import Validation


class Detection(Multilabel):
    name = "detection"
    has_boxes = True
    answer_fields = ("findings", "boxes")
    report_sections = ("findings", "boxes", "disease", "clinic", "thresholds")

    def cases_to_learn(self, catalog: Catalog) -> Catalog:
        return catalog.for_detection()

    def cases_to_judge(self, catalog: Catalog, classes: list[str]) -> Catalog:
        with contextlib.suppress(NoBoxes):
            return catalog.for_detection()
        return catalog

    def lesson(self, data: Prepared, validation: Validation, recipe: NetworkRecipe) -> Lesson:
        from keras_pneumonia.training.box_lesson import box_lesson

        return box_lesson(data, recipe)

    def decision(self) -> type[Decision]:
        from keras_pneumonia.models.decisions import BoxDecision

        return BoxDecision

    def refine(
        self,
        point: OperatingPoint,
        score_with: Callable[[OperatingPoint], Scored],
        examples: Examples,
    ) -> OperatingPoint | None:
        """A box is shown, and its finding listed, from one score."""
        if point.one_finding:
            return point
        if not examples.boxes.any():
            return None
        shown_from = boxes.display_threshold(score_with(point))
        own = enumerate(point.finding_thresholds)
        thresholds = [threshold if i in point.unboxed else shown_from for i, threshold in own]
        return dataclasses.replace(point, finding_thresholds=thresholds)

    def measure(self, scored: Scored, card: Card, prevalence: float | None) -> metrics.Figures:
        figures = super().measure(scored, card, prevalence)
        if scored.box_truth.any() and card.fixed_boxes:
            threshold = card.operating_point.box_threshold
            figures["boxes"] = boxes.measure_boxes(scored, threshold, card.fixed_boxes)
        return figures

    def mistakes(self, scored: Scored) -> dict[str, Mistakes]:
        if not scored.box_truth.any():
            return super().mistakes(scored)
        found = boxes.Boxes.of(scored)
        shown = found.counted & (
            np.arange(found.labels.shape[1]) < scored.outputs["count"][:, None]
        )
        hit = found.hits(boxes.WORKING_IOU)
        missed = (scored.box_truth > 0).sum(axis=1) - (shown & hit).sum(axis=1)
        return {
            "Missed boxes": Mistakes(missed, missed - (found.scores * hit).max(axis=1)),
            "False boxes": Mistakes((shown & ~hit).sum(1), (found.scores * (shown & ~hit)).max(1)),
        } | super().mistakes(scored)
