"""Does ZooCNN's 97% appear when ADASYN runs before the split?

That puts blends of held-out images among the training images, so keras-pneumonia itself never does
it. Both arms use the paper's recipe at a smaller size, and neither reads the test split.
"""

import argparse

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from chest_datasets.sources import open_source
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.models.running import network_runner
from keras_pneumonia.pipeline.adasyn import adasyn
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.reporting.pages import show_interval, show_value
from keras_pneumonia.training.class_lesson import class_lesson, in_memory
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.validation import Validation
from keras_pneumonia.workflows.job import Job, recipe_on


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the Kermany zip")
    parser.add_argument("--image-size", type=int, default=48)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    options = vars(parser.parse_args())
    catalog = open_source(options.pop("data"))
    recipe = recipe_on(catalog, RecipeRequest("zoocnn", "paper", options | {"keep": "last"}))
    data = Job(catalog, recipe).data
    images, labels, patients = (data.column("train", n) for n in ("image", "label", "patient"))
    images = images[..., 0]
    real = {image.tobytes() for image in images}

    def run(name: str, taught: tuple, held_out: tuple, groups: np.ndarray) -> None:
        watched = Validation.of(taught[0][:64], taught[1][:64])
        lesson = class_lesson(in_memory(*taught), np.bincount(taught[1]).tolist(), watched, "none")
        network = fit(recipe, lesson, 0, quiet=True).network()
        right = network_runner(network)(held_out[0]).argmax(axis=1) == held_out[1]
        is_real = np.array([image.tobytes() in real for image in held_out[0]])
        for kind, among in {"all": is_real | True, "real": is_real, "blended": ~is_real}.items():
            (found,) = intervals.estimate({kind: intervals.share(right, among)}, groups).values()
            print(f"{name}, {among.sum()} {kind}: {show_value(found)} ({show_interval(found)})")

    taught, held = next(
        GroupShuffleSplit(1, test_size=0.2, random_state=0).split(labels, groups=patients)
    )
    balanced = adasyn(images[taught], labels[taught])
    run("split by patient, then ADASYN", balanced, (images[held], labels[held]), patients[held])
    images, labels = adasyn(images, labels)
    taught, held = next(ShuffleSplit(1, test_size=0.2, random_state=0).split(labels))
    run("ADASYN, then split", (images[taught], labels[taught]), (images[held], labels[held]), held)


if __name__ == "__main__":
    main()
