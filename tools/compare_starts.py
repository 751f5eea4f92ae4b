"""Does the shipped adult trunk start training as well as ImageNet's weights do?

It trains ``swift`` from each on all the training patients and on samples of them, and measures on
the validation split. No model sees the test split.
"""

import argparse

import numpy as np
from scipy.special import log_softmax

from chest_datasets.sources import open_source
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.paired import compare_paired
from keras_pneumonia.models.running import network_runner
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.recipes.schema import RESNET_18
from keras_pneumonia.reporting.pages import show_difference
from keras_pneumonia.training.fit import fit
from keras_pneumonia.workflows.job import Job, recipe_on


def patients_beyond(job: Job, films: int) -> tuple[int, ...]:
    """Training patients to leave out, at random, so that about so many films remain."""
    patients = job.data.column("train", "patient")
    order = np.random.default_rng(0).permutation(np.unique(patients))
    return tuple(order[np.bincount(patients)[order].cumsum() > films].tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--films", type=int, nargs="+", default=[100, 500, 10**9])
    options = parser.parse_args()
    catalog = open_source(options.data)
    job = Job(catalog, recipe_on(catalog, RecipeRequest("swift", changes={"weights": "adult"})))
    images, labels = job.validation.pooled()
    for films in options.films:
        lesson, measures = job.lesson(without=patients_beyond(job, films)), []
        for weights in ("adult", RESNET_18):
            network = fit(job.recipe_with({"weights": weights}), lesson, 0, quiet=True).network()
            chances = log_softmax(network_runner(network)(images), axis=1)
            exact = intervals.share(chances.argmax(axis=1) == labels)
            measures.append({"auc": intervals.auc(labels > 0, -chances[:, 0]), "classes": exact})
        found = compare_paired(*measures, np.tile(job.held_out.patient, 2))
        for name, row in found["figures"].items():
            gap = show_difference(row["difference"], name)
            print(
                f"{lesson.count} films, {name}: adult {row['model']:.4f}, "
                f"ImageNet {row['against']:.4f}; {gap}",
                flush=True,
            )


if __name__ == "__main__":
    main()
