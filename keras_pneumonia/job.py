"""What ``train``, ``tune`` and ``compare`` share: a request, and its data once prepared."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from chest_datasets.catalog import Catalog
from chest_datasets.examples import Examples
from keras_pneumonia.console import say, say_unreadable
from keras_pneumonia.evaluation import notes
from keras_pneumonia.evaluation.scored import targets_of
from keras_pneumonia.models import registry, scopes
from keras_pneumonia.models.recipe import NetworkRecipe, Recipe
from keras_pneumonia.origin import Origin
from keras_pneumonia.pipeline.prepared import Prepared, prepare
from keras_pneumonia.training.diagnosis import Validation


def default_model(catalog: Catalog) -> str:
    return "efficientdet" if catalog.most_boxes else "tiny" if catalog.synthetic else "swift"


def recipe_on(
    catalog: Catalog, name: str, changes: Mapping[str, Any], origin: str, preset: str = "default"
) -> Recipe:
    """Nothing is downloaded for someone who turns weights off, nor for a trial on phantoms."""
    recipe = registry.recipe_for(name, changes, origin, preset)
    if recipe.weights is None and (catalog.synthetic or "weights" in changes):
        scope = registry.overlaid(scopes.FROM_SCRATCH.model_dump(), changes.get("scope", {}))
        recipe = recipe.model_copy(update={"scope": NetworkRecipe.model_validate(scope)})
    if recipe.head.centre is None and catalog.findings and recipe.task != "binary":
        # Rare labels teach so little that the quickest way to a low loss is to zero the features.
        recipe = recipe.model_copy(update={"head": recipe.head.model_copy(update={"centre": True})})
    return recipe


@dataclass(frozen=True)
class Job:
    catalog: Catalog
    recipe: Recipe
    seed: int = 0
    healthy: str | None = None
    data_dir: str | Path | None = None
    test: bool = False
    refuse: str | Path | None = None
    sensitivity: float | None = None
    prevalence: float | None = None
    origin: Origin | None = None

    @cached_property
    def data(self) -> Prepared:
        catalog = self.catalog.for_detection() if self.recipe.detection else self.catalog
        prepared = prepare(catalog, self.recipe.image_size, self.healthy, self.data_dir)
        return prepared.for_task("multilabel" if self.recipe.detection else self.recipe.task)

    @cached_property
    def held_out(self) -> Examples:
        return self.data.load("validation")

    @cached_property
    def validation(self) -> Validation:
        data = self.data
        labels = targets_of(self.held_out.label, data.classes[0], data.classes, data.has_findings)
        return Validation.of(self.held_out.image, labels)

    @property
    def unreadable(self) -> dict[str, str]:
        files = self.data.builder.info.metadata["unreadable"]
        return {file: cause for file, split, cause in files if self.test or split != "test"}

    @property
    def notes(self) -> list[str]:
        found, catalog = self.data.builder.info.metadata, self.data.builder.catalog
        left_out = (
            catalog.left_out | found["left_out"] | {"could not be read": len(self.unreadable)}
        )
        return notes.about_data(
            synthetic=catalog.synthetic,
            without_patient_id=found["without_patient_id"],
            left_out=left_out,
        )

    def say_what_was_found(self) -> None:
        sizes = ", ".join(f"{count:,} {split}" for split, count in self.data.sizes.items())
        say(f"Classes: {', '.join(self.data.classes)}. Split by patient: {sizes}.")
        say_unreadable(self.unreadable)
        for note in self.notes:
            say(note)

    def identity(self, *more: object) -> str:
        """The same for the runs that may continue each other, also once recipes gain settings."""
        start = self.origin and self.origin.folder.card["sha256"]
        recipe = self.recipe.model_dump_json(exclude_defaults=True)
        facts = recipe, self.seed, self.data.builder.builder_config.name, start, more
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
