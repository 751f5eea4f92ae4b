"""Search a model's settings on validation data, and write a config for train."""

import sys
from pathlib import Path
from typing import Unpack

from keras_pneumonia import cli
from keras_pneumonia.cli.checks import check_choice, check_positive, check_seed
from keras_pneumonia.cli.options import READING, RECIPE
from keras_pneumonia.cli.results import show_search
from keras_pneumonia.recipes.request import Config, RecipeRequest
from keras_pneumonia.workflows.outcome import Search
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources
from keras_pneumonia.workflows.tune import DEFAULT_ORACLE, USUAL_TRIALS, SearchRequest, run

ORACLES = ("sracos", "mrfo", "amrfo", "wsa", "soae", "poss", "random", "bayesian", "hyperband")
OBJECTIVES = ("loss", "penalised")


def tune(
    data: Sources = "kermany",
    model: str | None = None,
    out: str | Path | None = None,
    *,
    oracle: str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    workers: int = 1,
    objective: str = "loss",
    max_params: int | None = None,
    max_latency_ms: float | None = None,
    max_cost: float = 5,
    timed: int = 5,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    seed: int = 0,
    healthy: str | None = None,
    no_healthy: bool = False,
    data_dir: str | Path | None = None,
    **reading: Unpack[ReadingOptions],
) -> Search:
    """Write ``best.json`` and ``report.html`` in ``out``. The same call continues a search.

    Args:
        data: A source, or a list of sources to merge. No model sees its test split.
        model: A name in the registry, or a ``.py`` file. By default, as for ``train``.
        out: The search's folder. By default ``searches/NAME``.
        oracle: The search algorithm. By default SRACOS, or the one in the model's paper.
        trials: How many configurations to try; 30 unless ``minutes`` is given.
        minutes: Stop after this long.
        workers: How many processes train at once.
        objective: ``loss``, or ``penalised`` for accuracy less depth and size.
        max_params: A larger network is not trained.
        max_latency_ms: Nor is one that is slower as float32 TFLite on this machine.
        max_cost: Nor is one that needs more than this many times the recipe's arithmetic.
        timed: How many of the best trials get a latency in the report.
        recipe, config, task, epochs, image_size, seed, healthy, no_healthy, data_dir: As for
            ``train``. They give the recipe that every trial starts from.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        tune("demo", trials=4, epochs=1).best["values"]
    """
    check_seed(seed)
    check_choice("oracle", oracle or DEFAULT_ORACLE, ORACLES)
    check_choice("objective", objective, OBJECTIVES)
    check_positive(trials=trials, minutes=minutes, workers=workers)
    check_positive(max_params=max_params, max_latency_ms=max_latency_ms, max_cost=max_cost)
    start = RecipeRequest.of(
        model,
        recipe,
        config,
        task=task,
        no_healthy=no_healthy,
        epochs=epochs,
        image_size=image_size,
    )
    return run(
        SearchRequest(
            Data.of(data, **reading),
            start,
            out,
            oracle=oracle,
            trials=trials,
            minutes=minutes,
            workers=workers,
            objective=objective,
            max_params=max_params,
            max_latency_ms=max_latency_ms,
            max_cost=max_cost,
            timed=timed,
            seed=seed,
            healthy=healthy,
            data_dir=data_dir,
        )
    )


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("tune", __doc__, "data", *READING, *RECIPE, "healthy", "data-dir")
    add = parser.add_argument
    add("--model", metavar="NAME", help="default: as for train")
    add("--out", metavar="DIR", help="default: searches/NAME; a search that is there continues")
    add("--oracle", choices=ORACLES, help=f"default: {DEFAULT_ORACLE}, or the model's paper's")
    add("--trials", type=int, metavar="N", help=f"default: {USUAL_TRIALS}, without --minutes")
    add("--minutes", type=float)
    add("--workers", type=int, metavar="N", help="processes that train at once (default: 1)")
    add("--objective", choices=OBJECTIVES, help="penalised: accuracy less depth and size")
    add("--max-params", type=int, metavar="N")
    add("--max-latency-ms", type=float, metavar="MS", help="for float32 TFLite on this machine")
    add("--max-cost", type=float, metavar="X", help="times the recipe's arithmetic (default: 5)")
    add("--timed", type=int, metavar="N", help="how many of the best get a latency (default: 5)")
    return cli.run(parser, lambda **options: show_search(tune(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
