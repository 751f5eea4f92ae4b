"""What ``train``, ``tune`` and ``compare`` share: a request, and its data once prepared."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from chest_datasets.catalog import Catalog
from chest_datasets.errors import InputError
from chest_datasets.examples import Examples
from keras_pneumonia import tasks
from keras_pneumonia.evaluation.scored import OTHER
from keras_pneumonia.models import registry
from keras_pneumonia.models.chest_check import ChestCheck
from keras_pneumonia.pipeline.prepared import Prepared, prepare
from keras_pneumonia.recipes.detection import position_of
from keras_pneumonia.recipes.request import NO_HEALTHY, RecipeRequest
from keras_pneumonia.recipes.resolve import resolve
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.reporting import notes
from keras_pneumonia.store.folder import SHIPPED, open_folder
from keras_pneumonia.support.console import say, say_unreadable
from keras_pneumonia.tasks.base import Task
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.validation import Validation
from keras_pneumonia.workflows.finding_chests import with_chest_check
from keras_pneumonia.workflows.parent_model import ParentModel


def default_model(catalog: Catalog) -> str:
    return "efficientdet" if catalog.most_boxes else "tiny" if catalog.synthetic else "swift"


def recipe_on(
    catalog: Catalog,
    request: RecipeRequest,
    parent: ParentModel | None = None,
    precision: str = "auto",
) -> Recipe:
    """The finished recipe for a request, on this data."""
    stored = parent.folder.card.config if parent else None
    if request.model:
        entry = registry.entry_for(request.model)
    else:
        entry = registry.lookup(stored["model"] if stored else default_model(catalog))
    if stored and (entry.recipe.model != stored["model"] or request.preset != "default"):
        raise InputError(f"--from continues a {stored['model']}; leave out --model and --recipe")
    if parent and parent.implies_no_healthy(catalog, request):
        request = dataclasses.replace(request, changes={**request.changes, "task": NO_HEALTHY})
    return resolve(entry, request, catalog=catalog, parent=stored, precision=precision)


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
    parent: ParentModel | None = None

    @cached_property
    def task(self) -> Task:
        task = tasks.decide(self.recipe, self.catalog)
        task.check_options(self.healthy, self.sensitivity, self.prevalence)
        if not task.one_class_each and (self.recipe.teachers or self.recipe.balance == "adasyn"):
            needs = "teachers need" if self.recipe.teachers else "ADASYN needs"
            raise InputError(f"{needs} one class for each image, and these have several findings")
        return task

    @cached_property
    def _data_and_check(self) -> tuple[Prepared, ChestCheck | None]:
        catalog = self.task.cases_to_learn(self.catalog)
        seen = self.parent.to_keep_in_training(catalog) if self.parent else self.seen_by_weights

        def prepare_at(size: int) -> Prepared:
            healthy = self.task.healthy_option(self.healthy)
            prepared = prepare(catalog, size, healthy, self.data_dir, seen)
            return dataclasses.replace(prepared, binary=self.task.merges_diseases)

        if self.recipe.find_chest and not catalog.synthetic:
            return with_chest_check(prepare_at, self.recipe)
        return prepare_at(self.recipe.image_size), None

    @property
    def data(self) -> Prepared:
        return self._data_and_check[0]

    @property
    def chest(self) -> ChestCheck | None:
        return self._data_and_check[1]

    @cached_property
    def seen_by_weights(self) -> np.ndarray | None:
        """If training starts from a shipped model's weights, the hashes of what that saw."""
        recipes = self.recipe, *self.recipe.teachers
        used = sorted({recipe.weights for recipe in recipes if recipe.weights in SHIPPED})
        return np.concatenate([open_folder(name).seen() for name in used]) if used else None

    @cached_property
    def classes(self) -> list[str]:
        """The model's. They are the data's, unless a detector reports only some findings."""
        healthy, *learned = self.data.classes
        if not (self.recipe.detection and self.recipe.detection.findings):
            return [healthy, *learned]
        wanted = dict.fromkeys(
            position_of(name, learned) for name in self.recipe.detection.findings
        )
        return [healthy, *(learned[i] for i in wanted), *[OTHER] * (len(wanted) < len(learned))]

    @cached_property
    def held_out(self) -> Examples:
        """The validation split's whole pictures, as a finished model gets them."""
        return self.data.load("validation", whole=True)

    @cached_property
    def validation(self) -> Validation:
        """The validation split as a bare network sees it."""
        examples = self.data.load("validation")
        return Validation.of(examples.image, self.targets(examples))

    def targets(self, examples: Examples) -> np.ndarray:
        return self.task.targets(examples, self.classes, self.classes[0])

    def lesson(self, without: tuple[int, ...] = ()) -> Lesson:
        """What the main network learns, leaving out the training patients ``without``."""
        data = dataclasses.replace(self.data, without=without) if without else self.data
        return self.task.lesson(data, self.validation, self.recipe)

    def recipe_with(self, changes: Mapping[str, Any]) -> Recipe:
        entry = dataclasses.replace(registry.lookup(self.recipe.model), recipe=self.recipe)
        return resolve(entry, RecipeRequest(changes=changes))

    def with_recipe(self, recipe: Recipe) -> "Job":
        """For a recipe that does not need the data to be prepared again."""
        changed = dataclasses.replace(self, recipe=recipe)
        vars(changed)["_data_and_check"] = self._data_and_check
        return changed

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
        say(f"Task: {self.task.name}. Split by patient: {sizes}.")
        say_unreadable(self.unreadable)
        for note in self.notes:
            say(note)

    def identity(self, *more: object) -> str:
        """The same for the runs that may continue each other, in this release and later ones."""
        builder, start = self.data.builder, self.parent and self.parent.folder.card.sha256
        first = builder.classes[0] if self.task.has_healthy else ""
        content = hashlib.sha256(f"{builder.fingerprint}{first}".encode()).hexdigest()[:24]
        # Which findings are reported changes no weight.
        recipe = self.recipe.model_dump_json(
            exclude_defaults=True, exclude={"detection": {"findings"}}
        )
        if source := registry.lookup(self.recipe.model).source_checksum:
            more = (*more, source)
        facts = recipe, self.seed, f"{self.recipe.image_size}px_{content}", start, more
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
