"""Record real learning curves of random configurations, for benchmark_tune.py to replay.

Each trains to its last epoch on a sample of the training patients. No model sees the test split.
Run it on an idle core, since it records times. A stopped run continues.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

import keras
import keras_tuner
import numpy as np
from scipy.stats import qmc

from chest_datasets.sources import open_source
from compare_starts import patients_beyond
from keras_oracles.space import Cube
from keras_pneumonia.models import registry
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.training.fit import Diverged, fit
from keras_pneumonia.workflows.job import Job, recipe_on
from keras_pneumonia.workflows.tuning.trials import Goal, Trials

TABLES = Path(__file__).with_name("learning_curves")
IMAGE_SIZES = {"swift": 48, "mantaray": 32}
EPOCHS, TRAINING_FILMS, VALIDATION_FILMS = 6, 480, 200


def hyperparameters_of(recipe: Recipe) -> keras_tuner.HyperParameters:
    """The model's space, with the recipe's values as its defaults."""
    hyperparameters = keras_tuner.HyperParameters()
    registry.lookup(recipe.model).space(hyperparameters, recipe)
    return hyperparameters


def small_trials(data: str, model: str, folder: Path, seed: int = 0) -> Trials:
    small = {"image_size": IMAGE_SIZES[model], "epochs": EPOCHS, "min_epoch_steps": 1}
    small |= {"find_chest": False, "head": {"svr": False}}
    catalog = open_source(data)
    job = Job(catalog, recipe_on(catalog, RecipeRequest(model, changes=small)), seed)
    whole = job.lesson(without=patients_beyond(job, TRAINING_FILMS))
    trials = Trials(job, Goal(), folder)
    trials.lesson = dataclasses.replace(
        whole,
        examples=whole.examples.cache(),
        validate=lambda run, limit: whole.validate(run, VALIDATION_FILMS),
    )
    return trials


def record(trials: Trials, count: int) -> None:
    model = trials.job.recipe.model
    hyperparameters, table = hyperparameters_of(trials.job.recipe), TABLES / f"{model}.jsonl"
    cube = Cube(hyperparameters.space)
    drawn = map(cube.values, qmc.Halton(cube.dimensions, rng=0).random(count - 1))
    done = len(table.read_text().splitlines()) if table.exists() else 0
    for values in [dict(hyperparameters.values), *drawn][done:]:
        hyperparameters.values = values
        recipe = trials.recipe(registry.lookup(model).space(hyperparameters, trials.job.recipe))
        try:
            history = fit(recipe, trials.lesson, 0, quiet=True).history
        except Diverged:
            history = []
        keras.backend.clear_session()
        row = {
            "values": {name: float(f"{value:.4g}") for name, value in values.items()},
            "losses": [round(epoch["hard_loss"], 4) for epoch in history],
            # The median leaves out tracing, which a full-size trial hardly notices.
            "seconds": round(float(np.median([epoch["seconds"] for epoch in history] or 0)), 3),
        }
        with table.open("a") as file:
            print(json.dumps(row), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the Kermany zip")
    parser.add_argument("model", choices=IMAGE_SIZES)
    parser.add_argument("--count", type=int, default=120)
    options = parser.parse_args()
    TABLES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        record(small_trials(options.data, options.model, Path(folder)), options.count)


if __name__ == "__main__":
    main()
