"""The registry: each module in ``architectures`` is a model that ``--model`` can name."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
from pydantic import ValidationError

from chest_datasets.errors import InputError
from keras_pneumonia.models import architectures, spaces
from keras_pneumonia.models.recipe import NetworkRecipe, Recipe


@dataclass(frozen=True)
class Entry:
    build: Callable[..., keras.KerasTensor]
    """Standardised images, and the recipe's ``options``, to a feature map.

    A detector's also takes the number of findings and the recipe's ``detection``.
    """
    recipe: Recipe
    load_weights: Callable[[keras.Model, str], None] | None = None
    """Copies the pretrained weights that the recipe names into a trunk."""
    paper: Mapping[str, Any] | None = None
    """The changes that make the recipe its paper's."""
    space: spaces.Space = spaces.optimiser
    mask: spaces.Space | None = None
    """Optional layers, one bit each: the space for POSS."""
    oracle: str | None = None
    """The Oracle that the paper searches ``space`` with."""


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(architectures.__path__)]


def lookup(name: str) -> Entry:
    if name not in names():
        raise InputError(f"there is no model {name!r}; expected one of: {', '.join(names())}")
    entry: Entry = importlib.import_module(f"{architectures.__name__}.{name}").ENTRY
    return entry


def import_all() -> None:
    for name in names():
        lookup(name)


def recipe_for(
    name: str, changes: Mapping[str, Any], origin: str = "the options", preset: str = "default"
) -> Recipe:
    """A model's own recipe, with ``changes`` laid over it.

    >>> recipe_for("tiny", {"scope": {"epochs": 7}}).scope.epochs
    7
    """
    entry = lookup(name)
    base = entry.recipe.model_dump()
    if preset != "default":
        if preset != "paper" or entry.paper is None:
            raise InputError(f"{name} has no recipe {preset!r}; leave --recipe out")
        base = overlaid(base, entry.paper)
    if base["weights"] and base["scope"]["weights"] == base["weights"]:
        # Someone who names a weights folder may have no network for the scope check's copy.
        base["scope"]["weights"] = changes.get("weights", base["weights"])
    settings = overlaid(base, changes) | {"model": name}
    if isinstance(settings["teachers"], list):
        # A teacher is the same network but for what it changes, and sees the same batches.
        own = {key: settings[key] for key in NetworkRecipe.model_fields}
        settings["teachers"] = [
            overlaid(own, teacher) | {"image_size": own["image_size"]}
            if isinstance(teacher, Mapping)
            else teacher
            for teacher in settings["teachers"]
        ]
    try:
        recipe = Recipe.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        found = f"{setting} is {first['input']!r}: " if setting else ""
        raise InputError(f"{origin}: {found}{first['msg']}") from error
    if bool(recipe.detection) != bool(entry.recipe.detection):
        raise InputError(f"{origin}: detection settings are for detectors, and they need them")
    return recipe


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if changes.get("model", base.get("model")) != base.get("model") and "options" in changes:
        merged["options"] = {}  # they were another network's
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlaid(merged[key], value) if nested else value
    return merged
