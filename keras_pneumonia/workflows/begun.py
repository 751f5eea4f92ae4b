"""Unfinished work goes on with the default recipe that it began with, even an earlier release's."""

import dataclasses
from typing import Any

from keras_pneumonia.recipes.augmentation import only
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.resolve import overlaid
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.workflows.job import Job, recipe_on

_DETECTOR = {
    "epochs": 12,
    "detection": {"image_weight": 0.5, "place_weight": 0},
    "augmentation": only(
        field_of_view=(0.85, 1.1),
        stretch=0.05,
        shift=0.05,
        degrees=5,
        flip=True,
        gamma=0.2,
        contrast=0.15,
    ).model_dump(),
}
_FORMAT_1: dict[str, dict[str, Any]] = {
    "efficientdet": _DETECTOR,
    "retinanet": _DETECTOR,
    "swift": {"learning_rate": 3e-4, "head": {"gain": 8}},
    "mantaray": {"learning_rate": 1e-3, "head": {"dropout": 0.3}},
    "plain_cnn": {"learning_rate": 1e-3, "head": {"dropout": 0.5}},
    "zoocnn": {"learning_rate": 1e-3, "batch_size": 32, "head": {"dropout": 0.44}},
}
"""How each default recipe then differed from today's."""


def as_first_released(job: Job, request: RecipeRequest) -> Job:
    """What the same request meant when format version 1 was current."""
    return job.with_recipe(first_released_recipe(job, request))


def first_released_recipe(job: Job, request: RecipeRequest) -> Recipe:
    earlier = _FORMAT_1.get(job.recipe.model)
    if not earlier or request.preset != "default":
        return job.recipe
    if job.parent:  # it gives the rest, and fine-tuning halves the rate
        rate = earlier.get("learning_rate")
        earlier = {"epochs": earlier["epochs"]} if rate is None else {"learning_rate": rate / 2}
    request = dataclasses.replace(request, changes=overlaid(earlier, request.changes))
    return recipe_on(job.catalog, request, job.parent, job.recipe.precision)
