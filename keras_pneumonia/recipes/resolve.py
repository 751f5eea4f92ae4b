"""The one way from a request to a finished recipe. Nothing changes a recipe afterwards."""

from collections.abc import Mapping
from typing import Any, Protocol

from pydantic import ValidationError

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from keras_pneumonia.recipes import scopes
from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.schema import NetworkRecipe, Recipe

Settings = dict[str, Any]

_MANY_IMAGES = 20_000
_ABOUT_THE_OLD_DATA = (
    *("teachers", "header_limits", "thin_below_age", "refuse_reason"),
    *("credits", "task", "precision"),
)


class HasRecipes(Protocol):
    """A registry entry."""

    @property
    def recipe(self) -> Recipe: ...
    @property
    def paper(self) -> Mapping[str, Any] | None: ...
    @property
    def for_few_findings(self) -> Mapping[str, Any]: ...


def resolve(
    entry: HasRecipes,
    request: RecipeRequest,
    *,
    catalog: Catalog | None = None,
    parent: Mapping[str, Any] | None = None,
    precision: str = "auto",
) -> Recipe:
    """Lay the request over a model's own recipe, and settle what depends on the data or machine.

    Args:
        entry: The model's entry in the registry.
        request: What the user asked for.
        catalog: The data that will be trained on.
        parent: The stored recipe of a model that is being fine-tuned.
        precision: What ``auto`` means on this machine.
    """
    name, base, changes = entry.recipe.model, entry.recipe.model_dump(), request.changes
    if request.preset != "default":
        if request.preset != "paper" or entry.paper is None:
            raise InputError(f"{name} has no recipe {request.preset!r}; leave --recipe out")
        base = overlaid(base, entry.paper)
    if catalog and not parent and _has_few_findings(catalog, overlaid(base, changes)):
        base = overlaid(base, entry.for_few_findings)
    if parent:
        changes = overlaid(_continuing(parent, entry.recipe), changes)
    if base["weights"] and base["scope"]["weights"] == base["weights"]:
        # Someone who names a weights folder may have no network for the scope check's copy.
        base["scope"]["weights"] = changes.get("weights", base["weights"])
    settings = _with_whole_teachers(overlaid(base, changes) | {"model": name})
    settings = _validated(settings, request.origin).model_dump()
    if bool(settings["detection"]) != bool(entry.recipe.detection):
        raise InputError(
            f"{request.origin}: detection settings are for detectors, and they need them"
        )
    if catalog:
        _suit_the_data(settings, changes, catalog)
    for network in (settings, settings["scope"], *settings["teachers"]):
        if network["precision"] == "auto":
            network["precision"] = precision
    return _validated(settings, request.origin)


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    merged = dict(base)
    if changes.get("model", base.get("model")) != base.get("model") and "options" in changes:
        merged["options"] = {}  # they were another network's
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlaid(merged[key], value) if nested else value
    return merged


def _has_few_findings(catalog: Catalog, settings: Settings) -> bool:
    """Whether pretrained layers would learn findings from a small data set."""
    is_tuned = settings["weights"] and not settings["frozen"] and settings["task"] != "binary"
    return bool(is_tuned and catalog.findings and len(catalog.cases) < _MANY_IMAGES)


def _continuing(parent: Mapping[str, Any], usual: Recipe) -> Settings:
    """The parent's networks, for a usual number of epochs at half the usual rate."""
    kept = {key: value for key, value in parent.items() if key not in _ABOUT_THE_OLD_DATA}
    if kept.get("detection"):
        whole = Detection().model_dump() | kept["detection"]  # later settings were off for it
        kept["detection"] = whole | {"findings": None, "absent_without": {}}
    # A head with a high gain goes with a low rate.
    needs_its_rate = parent.get("head", {}).get("gain", 0) > usual.head.gain
    return kept | {
        "epochs": usual.epochs,
        "learning_rate": parent["learning_rate"] if needs_its_rate else usual.learning_rate / 2,
        "scope": parent["scope"] | {"epochs": usual.scope.epochs, "precision": "auto"},
    }


def _with_whole_teachers(settings: Settings) -> Settings:
    """A teacher is the same network but for what it changes, and sees the same batches."""
    if not isinstance(settings["teachers"], list):
        return settings
    own = {key: settings[key] for key in NetworkRecipe.model_fields}
    teachers = [
        overlaid(own, one) | {"image_size": own["image_size"]} if isinstance(one, Mapping) else one
        for one in settings["teachers"]
    ]
    return settings | {"teachers": teachers}


def _suit_the_data(settings: Settings, changes: Mapping[str, Any], catalog: Catalog) -> None:
    if settings["weights"] is None and (catalog.synthetic or "weights" in changes):
        # Nothing is downloaded for someone who turns weights off, nor for a trial on phantoms.
        settings["scope"] = overlaid(scopes.FROM_SCRATCH.model_dump(), changes.get("scope", {}))
    if settings["head"]["centre"] is None and catalog.findings and settings["task"] != "binary":
        # Rare labels teach so little that the quickest way to a low loss is to zero the features.
        settings["head"]["centre"] = True


def _validated(settings: Settings, origin: str) -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        found = f"{setting} is {first['input']!r}: " if setting else ""
        raise InputError(f"{origin}: {found}{first['msg']}") from error
