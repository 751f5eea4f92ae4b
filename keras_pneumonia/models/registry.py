"""The registry: each module in ``architectures`` is a model that ``--model`` can name."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from pydantic import ValidationError

from chest_datasets.errors import InputError
from keras_pneumonia.models import architectures
from keras_pneumonia.models.recipe import NetworkRecipe, Recipe


@dataclass(frozen=True)
class Entry:
    build: Callable[..., keras.KerasTensor]
    """Standardised images, and the recipe's ``options``, to a feature map."""
    recipe: Recipe
    load_weights: Callable[[keras.Model, Mapping[str, np.ndarray]], None] | None = None
    """Copies a pretrained checkpoint's arrays into a trunk."""


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(architectures.__path__)]


def lookup(name: str) -> Entry:
    if name not in names():
        raise InputError(f"there is no model {name!r}; expected one of: {', '.join(names())}")
    entry: Entry = importlib.import_module(f"{architectures.__name__}.{name}").ENTRY
    return entry


def recipe_for(name: str, changes: Mapping[str, Any], origin: str = "the options") -> Recipe:
    """A model's own recipe, with ``changes`` laid over it.

    >>> recipe_for("tiny", {"scope": {"epochs": 7}}).scope.epochs
    7
    """
    base = lookup(name).recipe.model_dump()
    if base["scope"]["weights"] == base["weights"]:
        # Someone who names a weights folder may have no network for the scope check's copy.
        base["scope"]["weights"] = changes.get("weights", base["weights"])
    settings = _overlaid(base, changes) | {"model": name}
    if isinstance(settings["teachers"], list):
        # A teacher is the same network but for what it changes, and sees the same batches.
        own = {key: settings[key] for key in NetworkRecipe.model_fields}
        settings["teachers"] = [
            _overlaid(own, teacher) | {"image_size": own["image_size"]}
            if isinstance(teacher, Mapping)
            else teacher
            for teacher in settings["teachers"]
        ]
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        raise InputError(f"{origin}: {setting} is {first['input']!r}: {first['msg']}") from error


def _overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overlaid(base[key], value) if nested else value
    return merged
