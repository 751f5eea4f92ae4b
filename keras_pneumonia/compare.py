"""Cross-validate models on the same folds, and test their differences."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_seed
from keras_pneumonia.cli.options import READING, RECIPE
from keras_pneumonia.cli.results import show_comparison
from keras_pneumonia.recipes.request import Config, RecipeRequest, listed_models, model_name
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.store.versions import check_destination, destination
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources


def compare(
    data: Sources,
    models: str | Sequence[str | Path],
    *,
    folds: int = 5,
    features: str | None = None,
    out: str | Path | None = None,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    seed: int = 0,
    healthy: str | None = None,
    no_healthy: bool = False,
    resume: bool = False,
    test: bool = True,
    data_dir: str | Path | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
    **reading: Unpack[ReadingOptions],
) -> dict[str, Any]:
    """Train each model on the same folds of the training split, and say which to pick.

    Args:
        data: A source, or a list of sources to merge.
        models: Names in the registry, classical models, ``.py`` files, or configs that name a
            model. A list, or one text with commas.
        folds: How many parts the training patients are cut into.
        features: The network whose features the classical models get. By default, the first.
        out: Publish the best network's fold models here, as one ensemble.
        test: With ``False``, that ensemble's report is on validation data.
        recipe, config, task, epochs, image_size, seed, healthy, no_healthy, resume, data_dir,
            run_dir: As for ``train``. They hold for every model.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        compare("demo", ["tiny", "svm"], folds=2, epochs=1)["advice"]
    """
    check_seed(seed)
    shared = RecipeRequest.of(
        None, recipe, config, task=task, no_healthy=no_healthy, epochs=epochs, image_size=image_size
    )
    entries = listed_models(models)
    if out:
        check_destination(destination(out))
    catalog = Data.of(data, **reading).open(shared.healthy(healthy))

    from keras_pneumonia.workflows.compare import run

    return run(
        catalog,
        entries,
        shared,
        folds=folds,
        features=features and model_name(features),
        out=out,
        resume=resume,
        run_dir=run_dir,
        seed=seed,
        healthy=healthy,
        data_dir=data_dir,
        test=test and bool(out),
    )


def main(argv: list[str] | None = None) -> int:
    shared = "healthy", "resume", "no-test", "data-dir", "run-dir", "json"
    parser = cli.parser_for("compare", __doc__, "data!", *READING, *RECIPE, *shared)
    add = parser.add_argument
    add("--models", required=True, metavar="A,B,...", help="networks, classical models or configs")
    add("--folds", type=int, metavar="K", help="default: 5")
    add("--features", metavar="NAME", help="the network for classical models (default: the first)")
    add("--out", metavar="DIR", help="export the best network's fold models here as one ensemble")
    return cli.run(
        parser, lambda json=False, **options: show_comparison(compare(**options), json), argv
    )


if __name__ == "__main__":
    sys.exit(main())
