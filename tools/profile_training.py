"""Time a training step and its input pipeline on phantoms, and list the dearest operators."""

import argparse
import collections
import tempfile
import time
from pathlib import Path

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

from chest_datasets.sources import open_source
from keras_pneumonia.pipeline.batches import training_batches
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.training.fit import compiled
from keras_pneumonia.workflows.job import Job, recipe_on


def images_a_second(work, batch_size: int, seconds: float = 3) -> float:
    for _ in range(3):
        work()
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        work()
        count += batch_size
    return count / (time.perf_counter() - started)


def dearest_operators(work) -> str:
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            for _ in range(5):
                work()
        space = xplane_pb2.XSpace.FromString(next(Path(folder).rglob("*.pb")).read_bytes())
    spent = collections.Counter()
    for plane in space.planes:
        for event in (event for line in plane.lines for event in line.events):
            name, _, operator = plane.event_metadata[event.metadata_id].name.rpartition(":")
            if name and ":" not in name and operator.lstrip("_").isalnum():
                spent[operator] += event.duration_ps
    return ", ".join(f"{name} {ps / spent.total():.0%}" for name, ps in spent.most_common(7))


def profile(model: str, changes: dict, preset: str = "default") -> dict:
    catalog = open_source("demo")
    job = Job(catalog, recipe := recipe_on(catalog, RecipeRequest(model, preset, changes)))
    lesson = job.lesson()
    options = {"augmentation": recipe.augmentation, "batch_size": recipe.batch_size}
    stream = iter(
        training_batches(lesson.examples, targets=lesson.targets, steps=10**4, seeds=[0], **options)
    )
    pipeline = images_a_second(lambda: next(stream), recipe.batch_size)
    network = compiled(recipe, lesson, 10**4)
    network.make_train_function()

    def step() -> None:
        network.train_function(stream)

    return {
        "pipeline": pipeline,
        "training": images_a_second(step, recipe.batch_size),
        "operators": dearest_operators(step),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    for model in options.models:
        found = profile(model, {"precision": options.precision}, options.recipe)
        print(
            f"{model}: {found['training']:.0f} images/s; pipeline alone {found['pipeline']:.0f}; "
            f"{found['operators']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
