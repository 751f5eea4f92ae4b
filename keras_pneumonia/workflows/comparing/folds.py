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
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.exporting.timing import Cost, cost_of
from keras_pneumonia.models.feature_maps import pooled_features
from keras_pneumonia.models.running import network_runner
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.lesson import Fitted
from keras_pneumonia.workflows.comparing import classical
from keras_pneumonia.workflows.job import Job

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
        return self.job.targets(self.examples)

    @cached_property
    def scored(self) -> list[np.ndarray]:
        return [np.isin(self.examples.patient, fold) for fold in self.folds]

    @cached_property
    def fitted(self) -> list[Fitted]:
        job, networks = self.job, []
        for number, fold in enumerate(self.folds, 1):
            lesson = dataclasses.replace(job.lesson(without=fold), name=f"{self.name}_fold{number}")
            networks.append(fit(job.recipe, lesson, job.seed, self.checkpoints))
        return networks

    @cached_property
    def _cost(self) -> Cost:
        job = self.job
        return cost_of(
            job.recipe, job.task, job.chest, len(job.data.classes), self.fitted[0].support
        )

    @cached_property
    def _features(self) -> list[list[np.ndarray]]:
        """Of the validation and the training images, by the network that never saw the fold."""
        checked = self.job.validation.pooled()[0]
        images = np.concatenate([checked, self.examples.image])
        return [
            np.split(pooled_features(one.network(), images), [len(checked)]) for one in self.fitted
        ]

    def of_network(self) -> dict[str, Any]:
        checked, logits = self.job.validation.pooled()[0], []
        for one, scored in zip(self.fitted, self.scored, strict=True):
            run = network_runner(one.network())
            logits.append((run(checked), run(self.examples.image[scored])))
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
        task, classes, labels = (
            self.job.task,
            self.job.data.classes,
            self.job.validation.pooled()[1],
        )
        parts = []
        for checked, own in logits:
            decision = task.decision()(dataclasses.asdict(task.calibrate(checked, labels, None)))
            parts.append(decision.diagnose(own.astype(np.float32))[0])
        order = np.argsort(np.concatenate([np.flatnonzero(fold) for fold in self.scored]))
        outputs = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
        answers = Scored(self.examples, classes, classes[0], outputs | {"status": 0 * order})
        measures = task.main_measures(answers)
        del measures["accuracy_refusals_as_errors"]  # there is no scope check here
        is_right = answers.label == self.labels
        return {
            **intervals.estimate(measures, self.examples.patient),
            "folds": [float(is_right[fold].mean()) for fold in self.scored],
            "training_seconds": float(np.mean(seconds)),
        }
