"""Trials made cheap: the data is prepared once, poor trials stop early, and none runs twice."""

import dataclasses
import gc
import hashlib
import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_oracles.files import replace_json
from keras_pneumonia.exporting.timing import cost_of
from keras_pneumonia.models.arithmetic import multiplications
from keras_pneumonia.models.network import build_network
from keras_pneumonia.recipes.resolve import overlaid
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.training.checkpoints import History
from keras_pneumonia.training.fit import Diverged, fit
from keras_pneumonia.training.lesson import Fitted, Lesson
from keras_pneumonia.workflows.job import Job
from keras_pneumonia.workflows.tuning.stopping import Curve, gain_to_come, is_hopeless

_MOST_BYTES_IN_MEMORY = 2**30
_DEPTH_PENALTY, _SIZE_PENALTY, _CNN1_PARAMETERS = 0.002, 0.02, 12_944_547

Metrics = dict[str, float]
"""``objective`` is minimised, and is NaN for a trial that diverged or is over a limit.

The Oracle is told ``forecast``, which allows for the epochs that a stopped trial did not run.
"""


@dataclass(frozen=True)
class Goal:
    objective: str = "loss"
    max_params: int | None = None
    max_latency_ms: float | None = None


def penalised_accuracy(accuracy: float, convolutions: int, parameters: int) -> float:
    """ZooCNN's second objective.

    >>> round(penalised_accuracy(0.9, 4, 12_944_547), 6)
    0.872
    """
    return accuracy - _DEPTH_PENALTY * convolutions - _SIZE_PENALTY * parameters / _CNN1_PARAMETERS


@dataclass
class Trials:
    """Workers on one machine share their results through ``folder``."""

    job: Job
    goal: Goal
    folder: Path
    deadline: float = math.inf
    max_cost: float = math.inf
    """A network that needs more than this many times the recipe's arithmetic is not trained."""

    @cached_property
    def lesson(self) -> Lesson:
        lesson = self.job.lesson()
        if lesson.count * self.job.recipe.image_size**2 > _MOST_BYTES_IN_MEMORY:
            return lesson
        arrays = next(iter(lesson.examples.batch(lesson.count)))
        return dataclasses.replace(lesson, examples=tf.data.Dataset.from_tensor_slices(arrays))

    @cached_property
    def _most_multiplications(self) -> float:
        own = build_network(self.job.recipe, self.lesson.class_count)
        return self.max_cost * multiplications(own)

    def recipe(self, changes: Mapping[str, Any]) -> Recipe:
        return self.job.recipe_with(changes)

    def run(self, changes: Mapping[str, Any], epochs: int | None = None) -> Metrics:
        """With ``epochs``, the Oracle does the stopping, and may ask for more of them later."""
        name = hashlib.sha256(json.dumps(changes, sort_keys=True).encode()).hexdigest()[:16]
        result = self.folder / f"{name}-{epochs or 'all'}.json"
        if result.exists():
            return self._with_forecast(**json.loads(result.read_text()))
        try:
            # The objective is the network's own, so an SVR head would be fitted for nothing.
            recipe = self.recipe(overlaid(changes, {"head": {"svr": False}}))
            metrics, curve = self._measure(recipe, name, epochs)
        finally:
            keras.backend.clear_session(free_memory=False)
            gc.collect()
        # It may have been cut short, or be within another command's limit.
        if time.time() < self.deadline and "over_limit" not in metrics:
            replace_json(result, {"metrics": metrics, "curve": curve})
        return self._with_forecast(metrics, curve)

    def _rivals(self) -> list[Curve]:
        return [json.loads(path.read_text())["curve"] for path in self.folder.glob("*-all.json")]

    def _with_forecast(self, metrics: Metrics, curve: Curve) -> Metrics:
        is_loss = bool(curve) and self.goal.objective == "loss"
        gain = gain_to_come(curve, self._rivals()) if is_loss else 0.0
        return metrics | {"forecast": metrics["objective"] - gain}

    def _measure(self, recipe: Recipe, name: str, epochs: int | None) -> tuple[Metrics, Curve]:
        lesson, goal, size = dataclasses.replace(self.lesson, name=name), self.goal, {}
        network = build_network(recipe, lesson.class_count)
        size["parameters"] = float(network.count_params())
        is_too_large = size["parameters"] > (goal.max_params or math.inf)
        if is_too_large or multiplications(network) > self._most_multiplications:
            return size | {"objective": math.nan, "over_limit": 1}, []
        if goal.max_latency_ms:
            cost = cost_of(recipe, self.job.task, self.job.chest, lesson.class_count)
            size = {"parameters": cost.parameters, "milliseconds": cost.milliseconds}
            if cost.milliseconds > goal.max_latency_ms:
                return size | {"objective": math.nan, "over_limit": 1}, []
        rivals = self._rivals()

        def curve_of(history: History) -> Curve:
            return [epoch[lesson.criterion] for epoch in history]

        def give_up(history: History) -> bool:
            is_done = len(history) >= epochs if epochs else is_hopeless(curve_of(history), rivals)
            return is_done or time.time() > self.deadline

        try:
            folder = self.folder if epochs else None
            fitted = fit(recipe, lesson, self.job.seed, folder, give_up=give_up, quiet=True)
        except (Diverged, tf.errors.ResourceExhaustedError):
            return size | {"objective": math.nan}, []
        return size | self._metrics(fitted), curve_of(fitted.history)

    def _metrics(self, fitted: Fitted) -> Metrics:
        best = min(fitted.history, key=lambda epoch: epoch[self.lesson.criterion])
        parameters = sum(array.size for array in fitted.weights)
        metrics = {
            "objective": best[self.lesson.criterion],
            "loss": best[self.lesson.criterion],
            "auc": best["validation_auc"],
            "parameters": parameters,
            "epochs": len(fitted.history),
        }
        if "validation_accuracy" in best:
            metrics["accuracy"] = best["validation_accuracy"]
        if self.goal.objective == "penalised":
            kernels = sum(array.ndim == 4 for array in fitted.weights)
            depth = kernels if fitted.recipe.head.hidden else kernels - 1
            metrics["objective"] = -penalised_accuracy(metrics["accuracy"], depth, parameters)
        return metrics
