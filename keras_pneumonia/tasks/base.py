"""What every kind of task provides. The defaults suit one that has a healthy class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.evaluation import intervals, metrics
from keras_pneumonia.evaluation.intervals import Measure
from keras_pneumonia.evaluation.scored import Scored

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


@dataclass(frozen=True)
class Mistakes:
    """One section of the review page."""

    counts: np.ndarray
    """How many mistakes of this kind each image has."""
    severity: np.ndarray
    """The images are shown from the highest."""


class Task(ABC):
    name: ClassVar[str]
    """As recipes, cards and ``--task`` spell it."""
    has_healthy: ClassVar[bool] = True
    """Class 0 is healthy, so there is a threshold, and answers are positive or not."""
    one_class_each: ClassVar[bool] = True
    """Teachers, ADASYN, ``compare`` and the penalised objective need this."""
    merges_diseases: ClassVar[bool] = False
    has_boxes: ClassVar[bool] = False
    """Otherwise the model gives heat maps."""
    answer_fields: ClassVar[tuple[str, ...]] = ()
    """The fields of an answer beyond those that every model gives."""
    unused_settings: ClassVar[tuple[str, ...]] = ()
    """Recipe settings that do nothing here, and that ``tune`` therefore leaves alone."""
    report_sections: ClassVar[tuple[str, ...]]
    """Templates in ``reporting/templates/sections``, the headline first."""

    def check_options(
        self, healthy: str | None, sensitivity: float | None, prevalence: float | None
    ) -> None:
        given = {"--healthy": healthy, "--sensitivity": sensitivity, "--prevalence": prevalence}
        for option, value in given.items():
            if value is not None and not self.has_healthy:
                raise InputError(f"{option} needs a healthy class, and this model has none")

    def cases_to_learn(self, catalog: Catalog) -> Catalog:
        """The source as this task trains on it. Raises ``InputError`` if it cannot."""
        return catalog

    def cases_to_judge(self, catalog: Catalog, classes: list[str]) -> Catalog:
        """The source as a model with these classes is measured on it."""
        return catalog

    def healthy_option(self, named: str | None) -> str | Literal[False] | None:
        """``--healthy``, as the tfds builders take it."""
        return named

    def first_class(self, catalog: Catalog, classes: list[str], named: str | None) -> str:
        """What a source calls a stored model's class 0."""
        if named is None and (classes[0] in catalog.labels or set(catalog.labels) <= set(classes)):
            return classes[0]
        return catalog.healthy_label(named)

    def calibration_counts(self, site: Examples, classes: list[str], first: str) -> dict[str, int]:
        """The groups of images of which ``calibrate`` needs some of each."""
        healthy = int(np.sum(site.label == first))
        return {"healthy": healthy, "diseased": len(site) - healthy}

    @abstractmethod
    def targets(self, examples: Examples, classes: list[str], first: str) -> np.ndarray:
        """The labels as the loss and the calibration take them."""

    @abstractmethod
    def membership(self, targets: np.ndarray, class_count: int) -> np.ndarray:
        """(image, class): true where the image is known to have the class."""

    @abstractmethod
    def lesson(self, data: Prepared, validation: Validation, recipe: NetworkRecipe) -> Lesson:
        """The examples, loss and validation of the main network."""

    @abstractmethod
    def decision(self) -> type[Decision]:
        """The layer that turns the networks' outputs into an answer."""

    @abstractmethod
    def calibrate(
        self, logits: np.ndarray, targets: np.ndarray, sensitivity: float | None
    ) -> OperatingPoint:
        """An operating point, without its scope margins."""

    def refine(
        self,
        point: OperatingPoint,
        score_with: Callable[[OperatingPoint], Scored],
        examples: Examples,
    ) -> OperatingPoint | None:
        """Fit what needs whole answers. ``None`` if ``examples`` cannot say."""
        return point

    def is_right(self, scored: Scored) -> np.ndarray:
        return scored.positive == scored.diseased

    def score_is_about(self, scored: Scored) -> np.ndarray:
        """For each image, whether the thing came true that ``score`` is the probability of."""
        return scored.diseased

    def group_measures(self, scored: Scored) -> dict[str, Measure]:
        return metrics.disease_or_none(scored)

    def main_measures(self, scored: Scored) -> dict[str, Measure]:
        """What two models are compared by. The first decides."""
        doubts, disease = metrics.doubts(scored, self.is_right(scored)), self.group_measures(scored)
        key = "accuracy_refusals_as_errors"
        return {key: doubts[key]} | {k: disease[k] for k in ("accuracy", "auc") if k in disease}

    def measure(self, scored: Scored, card: Card, prevalence: float | None) -> metrics.Figures:
        """Every figure of the report."""
        error = intervals.calibration_error(self.score_is_about(scored), scored.score)
        overall = self.group_measures(scored) | self.main_measures(scored)
        overall |= {"calibration_error": error} | metrics.doubts(scored, self.is_right(scored))
        figures = metrics.counts(scored) | intervals.estimate(overall, scored.examples.patient)
        if self.has_healthy:
            figures |= {
                "diseased": int(scored.diseased.sum()),
                "confusion": metrics.confusion(
                    ["healthy", "diseased"], scored.diseased, scored.positive
                ),
                "predictive_values": metrics.predictive_values(scored, prevalence),
            }
        return figures | {"per_class": {}, "groups": metrics.by_group(scored, self.group_measures)}

    def mistakes(self, scored: Scored) -> dict[str, Mistakes]:
        return {
            "Missed disease": Mistakes(scored.diseased & ~scored.positive, -scored.score),
            "False alarms": Mistakes(~scored.diseased & scored.positive, scored.score),
        }

    @abstractmethod
    def title(self, classes: list[str]) -> str:
        """Completes "How well the model ..."."""
