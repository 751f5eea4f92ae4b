"""The registry: each module in ``architectures`` is a model that ``--model`` can name."""

import dataclasses
import hashlib
import importlib
import pkgutil
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from chest_datasets.errors import InputError
from chest_datasets.names import tidy
from keras_pneumonia.models import spaces
from keras_pneumonia.recipes.papers import from_scratch
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.resolve import resolve
from keras_pneumonia.recipes.schema import Recipe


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
    for_few_findings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The changes for a small data set with several findings an image."""
    space: spaces.Space = spaces.optimiser
    mask: spaces.Space | None = None
    """Optional layers, one bit each: the space for POSS."""
    oracle: str | None = None
    """The Oracle that the paper searches ``space`` with."""
    source_checksum: str = ""
    """Of a user's file, so that a run does not resume into a changed architecture."""


_ARCHITECTURES = str(Path(__file__).with_name("architectures"))
_OWN: dict[str, Entry] = {}


def register(
    name: str,
    build: Callable[..., keras.KerasTensor],
    recipe: Mapping[str, Any] | None = None,
    space: spaces.Space = spaces.optimiser,
) -> Entry:
    """Add your own architecture, for ``train``, ``tune`` and ``compare`` to find by name.

    Args:
        name: What to pass as ``model``.
        build: From standardised (batch, size, size, 1) images to a (batch, rows, columns,
            channels) feature map. The recipe's ``options`` are its keyword arguments.
        recipe: Changes to the recipe that the papers' classifiers share.
        space: What ``tune`` searches. By default, the learning rate and the weight decay.

    >>> register("stem", lambda x: keras.layers.Conv2D(8, 5, 4)(x), {"epochs": 3}).recipe.epochs
    3
    """
    name = tidy(name)
    if name in names():
        raise InputError(f"{name} is one of the package's own models; give yours another name")
    usual = Entry(build, from_scratch(name), space=space)
    own = resolve(usual, RecipeRequest(changes=recipe or {}, origin=f"the recipe of {name}"))
    _OWN[name] = dataclasses.replace(usual, recipe=own)
    return _OWN[name]


def _register_file(path: Path) -> Entry:
    """The file defines ``build``, and may define ``RECIPE`` and ``space``."""
    checksum, defined = hashlib.sha256(path.read_bytes()).hexdigest(), runpy.run_path(str(path))
    if not callable(defined.get("build")):
        raise InputError(f"{path}: defines no function build(x)")
    space = defined.get("space", spaces.optimiser)
    entry = register(path.stem, defined["build"], defined.get("RECIPE"), space)
    _OWN[entry.recipe.model] = dataclasses.replace(entry, source_checksum=checksum)
    return _OWN[entry.recipe.model]


def entry_for(request: str) -> Entry:
    """What ``--model`` names. Unlike ``lookup``, which stored names go to, this may run a file."""
    return (
        _register_file(Path(request).expanduser()) if request.endswith(".py") else lookup(request)
    )


def names() -> list[str]:
    """The package's own models."""
    return [module.name for module in pkgutil.iter_modules([_ARCHITECTURES])]


def lookup(name: str) -> Entry:
    if name in _OWN:
        return _OWN[name]
    if name not in names():
        known = ", ".join([*names(), *_OWN])
        raise InputError(f"there is no model {name!r}; expected a .py file, or one of: {known}")
    entry: Entry = importlib.import_module(f"{__package__}.architectures.{name}").ENTRY
    return entry


def import_all() -> None:
    for name in names():
        lookup(name)


def recipe_for(
    name: str, changes: Mapping[str, Any], origin: str = "the options", preset: str = "default"
) -> Recipe:
    """A model's own recipe, with changes laid over it.

    Args:
        name: A model in the registry.
        changes: Settings to change, nested as in a ``--config`` file.
        origin: What to call ``changes`` in an error message.
        preset: ``"default"``, or ``"paper"`` for the recipe that the model's paper gives.

    >>> recipe_for("tiny", {"scope": {"epochs": 7}}).scope.epochs
    7
    """
    return resolve(lookup(name), RecipeRequest(name, preset, changes, origin))
