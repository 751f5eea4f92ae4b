"""Train the papers' classifiers by their papers' recipes and by ours, and print a row for each."""

import argparse
import time

import keras

from benchmark import show
from chest_datasets.sources import open_source
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.workflows.train import run

MODELS = ("plain_cnn", "cnn1", "zoocnn", "squeezevix", "mantaray")


class TimeLimit(keras.callbacks.Callback):
    """Stops before an epoch of average length would end too late, and counts those that ran."""

    def __init__(self, minutes: float) -> None:
        super().__init__()
        self.limit, self.epochs, self.seconds = 60 * minutes, 0, 0.0

    def on_train_begin(self, logs: object = None) -> None:
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self.epochs, self.seconds = epoch + 1, time.perf_counter() - self.started
        if self.seconds * (1 + 1 / self.epochs) > self.limit:
            self.model.stop_training = True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the Kermany zip")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--recipes", nargs="+", default=["paper", "default"])
    parser.add_argument("--minutes", type=float, default=25, help="of training, for each")
    parser.add_argument("--test", action="store_true", help="score the test split, not validation")
    options = parser.parse_args()
    catalog = open_source(options.data)
    for model in options.models:
        for recipe in options.recipes:
            limit = TimeLimit(options.minutes)
            metrics = run(
                catalog,
                RecipeRequest(model, recipe),
                None,
                out=None,
                run_dir=DEFAULT_RUN_DIR,
                resume=True,
                quick=recipe == "paper" or not options.test,  # a claim needs no exports
                strategy="auto",
                callbacks=[limit],
                test=options.test,
            ).metrics
            ran = f"{limit.epochs} epochs, {limit.seconds / 60:.0f} min"
            print(f"{model}, {recipe}: {ran}; {show(metrics)}", flush=True)


if __name__ == "__main__":
    main()
