"""Search the optimiser's settings for each paper's classifier, and leave its layers as published.

Trials are small and short, so that all five searches take minutes.
"""

import argparse

from keras_pneumonia.models import registry, spaces
from keras_pneumonia.tune import tune
from paper_claims import MODELS


def space(hp, recipe) -> spaces.Changes:
    changes = {
        "learning_rate": spaces.real(hp, "rate", 1e-4, 4e-3, recipe.learning_rate, log=True),
        "batch_size": spaces.one_of(hp, "batch_size", [16, 32], recipe.batch_size),
    }
    if recipe.head.hidden:
        changes["head"] = {"dropout": spaces.real(hp, "dropout", 0, 0.5, recipe.head.dropout)}
    return changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the Kermany zip")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--image-size", type=int, default=64)
    options = vars(parser.parse_args())
    for model in options.pop("models"):
        entry, name = registry.lookup(model), f"{model}_optimiser"
        registry.register(name, entry.build, entry.recipe.model_dump(), space)
        search = tune(model=name, timed=0, **options)
        print(f"{model}: from {search.trials[0]} to {search.best}", flush=True)


if __name__ == "__main__":
    main()
