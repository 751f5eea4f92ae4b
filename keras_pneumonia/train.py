"""Prepare the data, train, evaluate, export and write the report."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_choice, check_seed, check_shares
from keras_pneumonia.cli.options import READING, RECIPE, comma_list
from keras_pneumonia.cli.results import show_outcome
from keras_pneumonia.recipes.request import Config, RecipeRequest
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.workflows.outcome import Outcome
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources
from keras_pneumonia.workflows.starting_point import starting_point

STRATEGIES = ("auto", "mirrored", "multi-worker", "tpu")


def train(
    data: Sources = "kermany",
    model: str | None = None,
    out: str | Path | None = None,
    *,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    members: int | None = None,
    weights: str | Path | None = None,
    frozen: bool | None = None,
    start_from: str | Path | None = None,
    preprocess: Sequence[str] | None = None,
    balance: str | None = None,
    seed: int = 0,
    healthy: str | None = None,
    no_healthy: bool = False,
    refuse: str | Path | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    strategy: str = "auto",
    resume: bool = False,
    test: bool = True,
    quick: bool = False,
    callbacks: Sequence[Any] = (),
    data_dir: str | Path | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
    **reading: Unpack[ReadingOptions],
) -> Outcome:
    """Train a model, and write it as the next version folder in ``out``.

    Args:
        data: A source, or a list of sources to merge.
        model: A name in the registry, or a ``.py`` file with your own architecture.
        out: The parent of the version folders. By default ``saved_models/NAME``.
        recipe: ``default``, or ``paper`` for the recipe that the model's paper gives.
        config: Changes to the recipe: a JSON file or a dictionary. Other arguments win over it.
        task: ``binary``, ``multiclass`` or ``multilabel``. By default, as the data is labelled.
        epochs: How many times to go through the training images.
        image_size: The side of the square that the network sees, in pixels.
        members: Train an ensemble of this many networks.
        weights: Pretrained weights: a Hugging Face repository, a folder, or ``none``.
        frozen: Keep the pretrained weights, and train only the head.
        start_from: A model folder to fine-tune, or a shipped model's name.
        preprocess: Steps such as ``equalise``, which become layers of the model.
        balance: ``weights``, ``adasyn`` or ``none``.
        seed: On one machine's CPU, the same seed gives the same weights.
        healthy: The healthy class, if its name does not say so.
        no_healthy: No class is healthy, so the answer is the likeliest class.
        refuse: A folder of images that the model must learn to refuse.
        sensitivity: Set the threshold to catch this share of disease.
        prevalence: Report predictive values at this share of disease.
        strategy: ``auto``, ``mirrored``, ``multi-worker`` or ``tpu``.
        resume: Continue an unfinished run that has the same data, recipe and seed.
        test: With ``False``, no model sees the test split, and the report is on validation data.
        quick: For experiments: report on validation data, and write no model folder.
        callbacks: Keras callbacks. Their logs hold the validation figures too.
        data_dir: Where prepared data is kept. By default, the cache.
        run_dir: Where checkpoints, logs and the files that show patients go.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        outcome = train("demo", epochs=2, quick=True)
        outcome.metrics["auc"]
    """
    check_shares(sensitivity=sensitivity, prevalence=prevalence)
    check_seed(seed)
    check_choice("strategy", strategy, STRATEGIES)
    parent, model, weights = starting_point(start_from, model, weights)
    request = RecipeRequest.of(
        model,
        recipe,
        config,
        task=task,
        no_healthy=no_healthy,
        epochs=epochs,
        image_size=image_size,
        members=members,
        weights=weights,
        frozen=frozen,
        preprocess=preprocess,
        balance=balance,
        min_epoch_steps=1 if quick else None,
    )
    catalog = Data.of(data, **reading).open(request.healthy(healthy))

    # TensorFlow loads only now, so that a mistake above is reported at once.
    from keras_pneumonia.workflows.train import run

    return run(
        catalog,
        request,
        parent,
        out=out,
        run_dir=run_dir,
        resume=resume,
        quick=quick,
        strategy=strategy,
        callbacks=callbacks,
        seed=seed,
        healthy=healthy,
        data_dir=data_dir,
        test=test and not quick,
        refuse=refuse,
        sensitivity=sensitivity,
        prevalence=prevalence,
    )


def main(argv: list[str] | None = None) -> int:
    shared = "healthy", "sensitivity", "prevalence", "resume", "no-test", "data-dir", "run-dir"
    parser = cli.parser_for("train", __doc__, "data", *READING, *RECIPE, *shared)
    add = parser.add_argument
    add("--model", metavar="NAME", help="or a .py file (default: swift; efficientdet for boxes)")
    add("--out", metavar="DIR", help="parent of the version folders (default: saved_models/NAME)")
    add("--members", type=int, metavar="N", help="train an ensemble of N networks")
    add("--weights", metavar="SOURCE", help="a Hugging Face repository, a folder, or none")
    add("--frozen", action="store_true", help="keep the pretrained weights; train only the head")
    add("--from", dest="start_from", metavar="DIR", help="fine-tune this model, or a shipped one")
    add(
        "--preprocess",
        type=comma_list,
        metavar="STEP,...",
        help="equalise, bilateral, diffusion, wavelet, fuzzy, bicubic; or none",
    )
    add("--balance", choices=("weights", "adasyn", "none"))
    add("--refuse", metavar="PATH", help="a folder of images that the model must learn to refuse")
    add("--strategy", choices=STRATEGIES, help="how to use several devices (default: auto)")
    add("--quick", action="store_true", help="an experiment: a validation report, and no model")
    return cli.run(parser, lambda **options: show_outcome(train(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
