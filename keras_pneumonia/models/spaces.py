"""Search spaces. Each takes KerasTuner's ``HyperParameters``, and returns changes to a recipe."""

from collections.abc import Callable
from typing import Any

Changes = dict[str, Any]
Space = Callable[[Any], Changes]


def optimiser(hp: Any) -> Changes:
    return {
        "learning_rate": hp.Float("learning_rate", 2e-5, 5e-3, sampling="log"),
        "weight_decay": hp.Float("weight_decay", 1e-3, 0.3, sampling="log"),
    }


def optimiser_and_dropout(hp: Any) -> Changes:
    return optimiser(hp) | {"head": {"dropout": hp.Float("dropout", 0, 0.7)}}
