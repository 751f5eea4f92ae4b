"""Search a model's settings on validation data, and write a config for train."""

import contextlib
import json
import math
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chest_datasets.catalog import tidy
from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.config import Config, recipe_changes
from keras_pneumonia.console import printable, say

ORACLES = ("sracos", "mrfo", "amrfo", "wsa", "soae", "poss", "random", "bayesian", "hyperband")
OBJECTIVES = ("loss", "penalised")
_USUAL_TRIALS = 30
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Search:
    """What ``tune`` returns. It is empty in a worker."""

    best: dict[str, Any]
    trials: list[dict[str, Any]]
    files: list[Path]
    unreadable: dict[str, str]


def tune(
    data: str | Path = "kermany",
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
    timed: int = 5,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    seed: int = 0,
    healthy: str | None = None,
    data_dir: str | Path | None = None,
) -> Search:
    """Write ``best.json`` and ``report.html`` in ``out``. The same call continues a search."""
    options = dict(locals())
    from filelock import FileLock

    from chest_datasets.sources import open_source

    cli.check_seed(seed)
    cli.check_choice("oracle", oracle or ORACLES[0], ORACLES)
    cli.check_choice("objective", objective, OBJECTIVES)
    limits = {"max_params": max_params, "max_latency_ms": max_latency_ms}
    cli.check_positive(trials=trials, minutes=minutes, workers=workers, **limits)
    changes, source = recipe_changes(config, task=task, epochs=epochs, image_size=image_size)
    catalog = open_source(data)

    from keras_pneumonia.job import Job, default_model, recipe_on
    from keras_pneumonia.models.registry import lookup
    from keras_pneumonia.tuning import results
    from keras_pneumonia.tuning.search import MOST_TRIALS, Tuner, make_oracle
    from keras_pneumonia.tuning.trials import Goal, Trials
    from keras_pneumonia.tuning.workers import supervise

    name = tidy(str(model or changes.get("model") or default_model(catalog)))
    job = Job(catalog, recipe_on(catalog, name, changes, source, recipe), seed, healthy, data_dir)
    entry, goal = lookup(name), Goal(objective, max_params, max_latency_ms)
    oracle = oracle or entry.oracle or ORACLES[0]
    space = entry.mask if oracle == "poss" else entry.space
    if space is None:
        raise InputError(f"poss chooses among optional layers, and {name} has none; try zoocnn")
    if objective == "penalised" and job.data.has_findings:
        raise InputError("the penalised objective needs one class for each image")

    is_shared = "KERASTUNER_ORACLE_IP" in os.environ
    is_worker = is_shared and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", "chief")
    folder = Path(out or Path("searches", name)).expanduser()
    state = folder / f"v{_FORMAT_VERSION}-{oracle}-{job.identity(goal)}"
    (state / "trials").mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        if is_worker:  # the chief keeps the Oracle's files
            oracle_folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        else:
            say(f"Found {catalog.description}: {len(catalog.cases):,} files.")
            job.say_what_was_found()
            held.enter_context(FileLock(state / "lock"))
            oracle_folder = state
        deadline = time.time() + 60 * (minutes or math.inf)
        runner = Trials(job, goal, state / "trials", deadline)
        budget = trials or (MOST_TRIALS if minutes else _USUAL_TRIALS)
        chooser = make_oracle(oracle, space, runner, budget, workers)
        with contextlib.redirect_stdout(None):  # KerasTuner prints its own account
            tuner = Tuner(chooser, space, runner, oracle_folder)
            if workers > 1 and not is_shared:
                supervise(chooser, workers, options)
            else:
                tuner.run()
        if is_worker:
            return Search({}, [], [], {})
        rows = results.rows_of(chooser, space, runner)
        best = results.write_results([state, folder], rows, runner, oracle, timed)
        for checkpoint in runner.folder.glob("*.npz"):
            checkpoint.unlink()
    return Search(best, rows, [folder / results.BEST, folder / results.REPORT], job.unreadable)


def _command(resume: bool = True, **options: Any) -> int:
    search = tune(**options)
    if best := search.best:
        lines = [
            f"Best of {len(search.trials)} trials: validation loss {best['loss']:.4f}, "
            f"{best['parameters']:,.0f} parameters",
            *(f"  {name} = {json.dumps(value)}" for name, value in best["values"].items()),
            "It was chosen on these validation images, so its loss is optimistic.",
            *(f"Wrote {file}" for file in search.files),
        ]
        print("\n".join(map(printable, lines)))
    return cli.SOME_INPUTS_FAILED if search.unreadable else 0


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("tune", __doc__, "data", "healthy", "data-dir")
    add = parser.add_argument
    add("--model", metavar="NAME", help="default: as for train")
    add("--out", metavar="DIR", help="default: searches/NAME")
    add("--oracle", choices=ORACLES, help=f"default: {ORACLES[0]}, or the one in the model's paper")
    add("--trials", type=int, metavar="N", help=f"default: {_USUAL_TRIALS}, without --minutes")
    add("--minutes", type=float)
    add("--workers", type=int, metavar="N", help="processes that train at once (default: 1)")
    add("--objective", choices=OBJECTIVES, help="penalised: accuracy less depth and size")
    add("--max-params", type=int, metavar="N")
    add("--max-latency-ms", type=float, metavar="MS", help="for float32 TFLite on this machine")
    add("--timed", type=int, metavar="N", help="how many of the best get a latency (default: 5)")
    cli.add_recipe_options(parser)
    return cli.run(parser, _command, argv)


if __name__ == "__main__":
    sys.exit(main())
