"""Start the default classifier from the shipped adult model, which needs no download."""

import numpy as np

from chest_datasets.hashes import near_pairs
from keras_pneumonia.models.architectures.swift import BLOCKS
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.resolve import overlaid
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.workflows.job import Job

_ADULT = "adult"
# Its stages already know chests, so fewer of them need to learn, and for less long.
_RECIPE = {"weights": _ADULT, "epochs": 4, "options": {"frozen_stages": 2}}
_RATE_FACTOR = 7 / 3


def from_adult_if_it_suits(job: Job, request: RecipeRequest) -> Job:
    """It suits frontal chests of which it has seen none that will judge the new model."""
    recipe = job.recipe
    is_open = not job.parent and "weights" not in request.changes
    fits = recipe.model == "swift" and tuple(recipe.options.get("blocks", BLOCKS)) == BLOCKS
    if not (is_open and fits and job.chest) or recipe.teachers:
        return job
    held_out = [job.data.column(split, "hash") for split in job.data.sizes if split != "train"]
    if any(near_pairs(np.concatenate(held_out), open_folder(_ADULT).seen())):
        return job
    own = _RECIPE | {"learning_rate": round(_RATE_FACTOR * recipe.learning_rate, 6)}
    return job.with_recipe(job.recipe_with(overlaid(own, request.changes)))
