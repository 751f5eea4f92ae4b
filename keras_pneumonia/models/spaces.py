"""Search spaces. Each takes KerasTuner's ``HyperParameters``, and returns changes to a recipe.

The recipe's own values are the defaults, which ``tune`` tries first.
"""

from collections.abc import Callable, Collection
from typing import Any

from keras_pneumonia.recipes.schema import Recipe

Changes = dict[str, Any]
Space = Callable[[Any, Recipe], Changes]


def real(hp: Any, name: str, low: float, high: float, own: float, log: bool = False) -> float:
    default, sampling = min(max(own, low), high), "log" if log else "linear"
    return hp.Float(name, low, high, sampling=sampling, default=default)


def whole(hp: Any, name: str, low: int, high: int, own: int, step: int = 1) -> int:
    return hp.Int(name, low, high, step, default=_nearest(list(range(low, high + 1, step)), own))


def one_of(hp: Any, name: str, values: list[int], own: int) -> int:
    return hp.Choice(name, values, default=_nearest(values, own))


def _nearest(values: list[int], own: int) -> int:
    return min(values, key=lambda value: abs(value - own))


def optimiser(hp: Any, recipe: Recipe) -> Changes:
    return {
        "learning_rate": real(hp, "learning_rate", 2e-5, 5e-3, recipe.learning_rate, log=True),
        "weight_decay": real(hp, "weight_decay", 1e-3, 0.3, recipe.weight_decay, log=True),
    }


def optimiser_and_dropout(hp: Any, recipe: Recipe) -> Changes:
    dropout = real(hp, "dropout", 0, 0.7, recipe.head.dropout)
    return optimiser(hp, recipe) | {"head": {"dropout": dropout}}


def without(space: Space, names: Collection[str]) -> Space:
    """The same space, but the real-valued settings ``names`` keep the recipe's values."""

    class Narrowed:
        def __init__(self, hp: Any) -> None:
            self._hp = hp

        def __getattr__(self, attribute: str) -> Any:
            return getattr(self._hp, attribute)

        def Float(self, name: str, *limits: float, default: float, **options: Any) -> float:
            if name in names:
                return default
            return self._hp.Float(name, *limits, default=default, **options)

    return lambda hp, recipe: space(Narrowed(hp), recipe)
