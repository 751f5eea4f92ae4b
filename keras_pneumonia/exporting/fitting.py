"""Fit an operating point to networks and labelled images."""

import dataclasses
from collections.abc import Sequence

import keras
import numpy as np

from chest_datasets.examples import Examples
from keras_pneumonia.evaluation.boxes import display_threshold
from keras_pneumonia.evaluation.calibration import fit_operating_point
from keras_pneumonia.evaluation.scored import scored_by
from keras_pneumonia.models import answer
from keras_pneumonia.models.decisions import decision_for
from keras_pneumonia.operating_point import OperatingPoint
from keras_pneumonia.pipeline.borders import trimmed
from keras_pneumonia.training.scope import resized
from keras_pneumonia.training.task import run_in_batches


def _logits_of(members: Sequence[keras.Model], images: np.ndarray) -> np.ndarray:
    pixels = keras.Input(members[0].input_shape[1:])
    logits = decision_for(members[0], False).logits([member(pixels) for member in members])
    return run_in_batches(keras.Model(pixels, logits), images)


def fit_point(
    members: Sequence[keras.Model],
    scope: keras.Model,
    images: np.ndarray,
    labels: np.ndarray,
    sensitivity: float | None,
) -> OperatingPoint:
    images = trimmed(images)
    scope_logits = run_in_batches(scope, resized(images, scope.input_shape[1]))
    return fit_operating_point(_logits_of(members, images), scope_logits, labels, sensitivity)


def with_display_threshold(
    model: keras.Model, classes: list[str], examples: Examples, healthy: str
) -> keras.Model:
    """A detector shows a box, and lists its finding, from one score."""
    members, scope, point = answer.unwrap(model)
    outputs = run_in_batches(answer.unblanked(model), examples.image)
    threshold = display_threshold(scored_by(outputs, classes, examples, healthy))
    point = dataclasses.replace(point, finding_thresholds=[threshold] * (len(classes) - 1))
    return answer.wrap(members, scope, point)


def threshold_rule(sensitivity: float | None, fitted_on: str) -> str:
    aim = f"for a sensitivity of {sensitivity:g}" if sensitivity else "to weigh both errors alike"
    return f"set {aim}, on {fitted_on}"
