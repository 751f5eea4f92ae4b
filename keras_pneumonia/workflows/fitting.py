"""Fit an operating point to networks and labelled images."""

import dataclasses
import functools
from typing import Any

import numpy as np

from chest_datasets.errors import InputError
from chest_datasets.examples import Examples
from keras_pneumonia import tasks
from keras_pneumonia.evaluation.calibration import scope_margins
from keras_pneumonia.evaluation.scored import Scored
from keras_pneumonia.models import chest_check
from keras_pneumonia.models.answer import Networks
from keras_pneumonia.models.running import batched
from keras_pneumonia.scope.outliers import make_outliers
from keras_pneumonia.store.card import Card
from keras_pneumonia.store.operating_point import OperatingPoint
from keras_pneumonia.tasks.base import Task

_SCOPE_TO_KEEP = 0.8
_ABOUT_THE_NETWORK = ("suppression_iou", "voting", "unboxed", "ends_with_other")
_AMONG_DISEASES = ("subtype_slope", "subtype_intercepts", "finding_thresholds")


def fit_point(
    networks: Networks,
    task: Task,
    images: np.ndarray,
    targets: np.ndarray,
    sensitivity: float | None,
) -> OperatingPoint:
    logits, scope_logits = batched(networks.to_logits())(images)
    point = task.calibrate(logits, targets, sensitivity)
    margins = scope_margins(scope_logits)
    if networks.chest:  # its boundaries were set on other data, and no site may move them
        margins[: len(chest_check.REASONS)] = [0.0] * len(chest_check.REASONS)
    return dataclasses.replace(point, scope_margins=margins)


def score_in_keras(
    networks: Networks, point: OperatingPoint, examples: Examples, classes: list[str], first: str
) -> Scored:
    return Scored(examples, classes, first, batched(networks.to_raw_answer(point))(examples.image))


def threshold_rule(sensitivity: float | None, fitted_on: str) -> str:
    aim = f"for a sensitivity of {sensitivity:g}" if sensitivity else "to weigh both errors alike"
    return f"set {aim}, on {fitted_on}"


def refit_point(
    networks: Networks, card: Card, site: Examples, first: str, sensitivity: float | None, name: str
) -> OperatingPoint:
    """A stored model's operating point for a new site, which error messages call ``name``."""
    task, old = tasks.named(card.task), card.operating_point
    targets = task.targets(site, card.classes, first)
    point = fit_point(networks, task, site.image, targets, sensitivity)
    margins = [
        new if reason in card.scope.adjustable else kept
        for reason, (new, kept) in enumerate(
            zip(point.scope_margins, old.scope_margins, strict=True)
        )
    ]
    point = dataclasses.replace(point, scope_margins=margins, **_of(old, _ABOUT_THE_NETWORK))
    _check_scope_still_works(networks, old, point, site, name)
    # Without an example of each disease, the site cannot say how to tell them apart.
    unchanged = dataclasses.replace(point, **_of(old, _AMONG_DISEASES))
    has_all = task.membership(targets, len(card.classes))[:, 1:].any(axis=0).all()
    point = point if has_all or point.one_finding else unchanged
    answers = functools.partial(
        score_in_keras, networks, examples=site, classes=card.classes, first=first
    )
    return task.refine(point, answers, site) or unchanged


def _of(point: OperatingPoint, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(point, name) for name in names}


def _check_scope_still_works(
    networks: Networks, old: OperatingPoint, new: OperatingPoint, site: Examples, name: str
) -> None:
    if new.scope_margins == old.scope_margins:
        return
    logits = batched(networks.to_logits())(make_outliers(site.image, 200, seed=0)[0])[1]
    before, after = (
        np.mean((logits[:, 1:] - logits[:, :1] > point.scope_margins).any(axis=1))
        for point in (old, new)
    )
    if after < _SCOPE_TO_KEEP * before:
        raise InputError(
            f"{name}: these images are so unlike the model's own that accepting them would let "
            f"through {1 - after:.0%} of noise, text and turned films; train a new model"
        )
