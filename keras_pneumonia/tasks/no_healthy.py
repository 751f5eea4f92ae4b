"""One class for each image, and none of them healthy: viral, bacterial or fungal, say."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.evaluation import metrics
from keras_pneumonia.evaluation.intervals import Measure, share
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.tasks.base import Mistakes
from keras_pneumonia.tasks.multiclass import Multiclass

if TYPE_CHECKING:
    from chest_datasets.catalog import Catalog
    from chest_datasets.examples import Examples
    from keras_pneumonia.models.decisions import Decision
    from keras_pneumonia.store.operating_point import OperatingPoint


class NoHealthy(Multiclass):
    name = "no_healthy"
    has_healthy = False
    report_sections = ("likeliest", "classes")

    def cases_to_judge(self, catalog: Catalog, classes: list[str]) -> Catalog:
        if strangers := sorted(set(catalog.labels) - set(classes)):
            raise InputError(
                f"{catalog.source}: has the class {strangers[0]!r}, and the model knows only "
                f"{', '.join(classes)}; rename it with --label OLD=NEW, or leave it out"
            )
        return catalog

    def healthy_option(self, named: str | None) -> Literal[False]:
        return False

    def first_class(self, catalog: Catalog, classes: list[str], named: str | None) -> str:
        return classes[0]

    def calibration_counts(self, site: Examples, classes: list[str], first: str) -> dict[str, int]:
        return {name: int(np.sum(site.label == name)) for name in classes}

    def decision(self) -> type[Decision]:
        from keras_pneumonia.models.decisions import LikeliestDecision

        return LikeliestDecision

    def calibrate(
        self, logits: np.ndarray, targets: np.ndarray, sensitivity: float | None
    ) -> OperatingPoint:
        from keras_pneumonia.evaluation.calibration import fit_likeliest

        return fit_likeliest(logits, targets)

    def is_right(self, scored: Scored) -> np.ndarray:
        return scored.label == scored.truth

    def score_is_about(self, scored: Scored) -> np.ndarray:
        return self.is_right(scored)

    def group_measures(self, scored: Scored) -> dict[str, Measure]:
        count = len(scored.classes)
        truth = self.membership(scored.truth, count)
        return {
            "class_accuracy": share(self.is_right(scored)),
            "mean_auc": metrics.mean_auc(scored, truth, np.ones_like(truth), [*range(count)]),
        }

    def main_measures(self, scored: Scored) -> dict[str, Measure]:
        return super().main_measures(scored) | self.group_measures(scored)

    def mistakes(self, scored: Scored) -> dict[str, Mistakes]:
        return {"Wrong class": Mistakes(~self.is_right(scored), scored.score)}

    def title(self, classes: list[str]) -> str:
        return f"tells {', '.join(classes[:-1])} and {classes[-1]} apart"
