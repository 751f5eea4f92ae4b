"""Cross-validation of the training split. The validation split picks epochs and thresholds."""

import dataclasses
import pickle
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from chest_datasets.errors import InputError
from chest_datasets.examples import Examples
from keras_pneumonia.comparing import classical
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.calibration import fit_operating_point
from keras_pneumonia.evaluation.scored import label_indices
from keras_pneumonia.exporting.looking import pooled_features
from keras_pneumonia.exporting.timing import Cost, cost_of
from keras_pneumonia.job import Job
from keras_pneumonia.models.decisions import Decision
from keras_pneumonia.pipeline.borders import trimmed
from keras_pneumonia.training.diagnosis import diagnosis_task
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.task import Fitted, runner

Fold = tuple[int, ...]
"""The patients that are scored, and not trained on."""
Logits = tuple[np.ndarray, np.ndarray]
"""For the validation images, and for the fold's."""


def make_folds(labels: np.ndarray, patients: np.ndarray, count: int, seed: int) -> list[Fold]:
    fewest = min(len(np.unique(patients[labels == label])) for label in np.unique(labels))
    if not 2 <= count <= fewest:
        raise InputError(
            f"--folds is {count}; expected at least 2, and no more than the {fewest} training "
            "patients of the rarest class"
        )
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    parts = splitter.split(labels, labels, patients)
    return [tuple(np.unique(patients[scored]).tolist()) for _, scored in parts]


@dataclass
class CrossValidation:
    """One network on every fold, and classical models on its features."""

    name: str
    job: Job
    folds: Sequence[Fold]
    checkpoints: Path

    @cached_property
    def examples(self) -> Examples:
        return self.job.data.load("train")

    @cached_property
    def labels(self) -> np.ndarray:
        classes = self.job.data.classes
        return label_indices(self.examples.label, classes[0], classes)

    @cached_property
    def scored(self) -> list[np.ndarray]:
        return [np.isin(self.examples.patient, fold) for fold in self.folds]

    @cached_property
    def fitted(self) -> list[Fitted]:
        job, networks = self.job, []
        for number, fold in enumerate(self.folds, 1):
            data = dataclasses.replace(job.data, without=fold)
            task = diagnosis_task(data, job.validation, job.recipe)
            task = dataclasses.replace(task, name=f"{self.name}_fold{number}")
            networks.append(fit(job.recipe, task, job.seed, self.checkpoints))
        return networks

    @cached_property
    def _cost(self) -> Cost:
        return cost_of(self.job.recipe, len(self.job.data.classes), self.fitted[0].support)

    @cached_property
    def _features(self) -> list[list[np.ndarray]]:
        """Of the validation and the training images, by the network that never saw the fold."""
        checked = self.job.validation.pooled()[0]
        images = np.concatenate([checked, self.examples.image])
        return [
            np.split(pooled_features(one.network(), images), [len(checked)]) for one in self.fitted
        ]

    def of_network(self) -> dict[str, Any]:
        checked, logits = trimmed(self.job.validation.pooled()[0]), []
        for one, scored in zip(self.fitted, self.scored, strict=True):
            run = runner(one.network())
            logits.append((run(checked), run(trimmed(self.examples.image[scored]))))
        seconds = [sum(epoch["seconds"] for epoch in one.history) for one in self.fitted]
        return self._figures(logits, seconds) | dataclasses.asdict(self._cost)

    def of_classical(self, name: str) -> dict[str, Any]:
        logits, seconds = [], []
        for (checked, features), scored in zip(self._features, self.scored, strict=True):
            started = time.perf_counter()
            model = classical.fit_classical(
                name, features[~scored], self.labels[~scored], self.job.seed
            )
            seconds.append(time.perf_counter() - started)
            logits.append(
                (classical.logits_of(model, checked), classical.logits_of(model, features[scored]))
            )
        times = timeit.repeat(lambda: model.predict(features[:1]), repeat=9, number=1)
        return self._figures(logits, seconds) | {
            "features": self.name,
            "bytes": self._cost.bytes + len(pickle.dumps(model)),
            "milliseconds": self._cost.milliseconds + 1e3 * float(np.median(times)),
        }

    def _figures(self, logits: list[Logits], seconds: list[float]) -> dict[str, Any]:
        """Every model is calibrated and decides as ``train``'s would."""
        truth, labels = self.labels, self.job.validation.pooled()[1]
        called, score = np.zeros_like(truth), np.zeros(len(truth))
        for (checked, own), scored in zip(logits, self.scored, strict=True):
            point = fit_operating_point(checked, np.zeros((len(labels), 2)), labels, None)
            maps, zeros = own.astype(np.float32)[:, None, None], np.zeros((len(own), 2), np.float32)
            answers = Decision(dataclasses.asdict(point))([maps], zeros, zeros[:, 0])
            called[scored], score[scored] = answers["label"], answers["score"]
        statistics = {
            "class_accuracy": intervals.share(called == truth),
            "accuracy": intervals.share((called > 0) == (truth > 0)),
            "auc": intervals.auc(truth > 0, score),
        }
        return {
            **intervals.estimate(statistics, self.examples.patient),
            "folds": [float(np.mean(called[scored] == truth[scored])) for scored in self.scored],
            "training_seconds": float(np.mean(seconds)),
        }
