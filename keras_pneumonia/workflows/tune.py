"""The steps of ``tune``."""

import contextlib
import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from chest_datasets.errors import InputError
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.support import library_log
from keras_pneumonia.workflows.outcome import Search
from keras_pneumonia.workflows.sources import Data

DEFAULT_ORACLE = "sracos"
USUAL_TRIALS = 30
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SearchRequest:
    """All that a worker process needs to join the search."""

    data: Data
    recipe: RecipeRequest
    out: str | Path | None
    oracle: str | None
    trials: int | None
    minutes: float | None
    workers: int
    objective: str
    max_params: int | None
    max_latency_ms: float | None
    max_cost: float
    timed: int
    seed: int
    healthy: str | None
    data_dir: str | Path | None


def run(request: SearchRequest) -> Search:
    is_shared = "KERASTUNER_ORACLE_IP" in os.environ
    is_worker = is_shared and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", "chief")
    catalog = request.data.open(request.recipe.healthy(request.healthy), quiet=is_worker)

    # TensorFlow loads only now, so that a mistake in the data is reported at once.
    from keras_pneumonia.workflows.begun import as_first_released
    from keras_pneumonia.workflows.job import Job, recipe_on
    from keras_pneumonia.workflows.tuning import results
    from keras_pneumonia.workflows.tuning.search import MOST_TRIALS, Tuner, make_oracle, space_for
    from keras_pneumonia.workflows.tuning.trials import Goal, Trials
    from keras_pneumonia.workflows.tuning.workers import supervise

    recipe = recipe_on(catalog, request.recipe)
    job = Job(catalog, recipe, request.seed, request.healthy, request.data_dir)
    goal = Goal(request.objective, request.max_params, request.max_latency_ms)
    oracle, space = space_for(job, request.oracle, DEFAULT_ORACLE)
    if goal.objective == "penalised" and not job.task.one_class_each:
        raise InputError("the penalised objective needs one class for each image")

    folder = Path(request.out or Path("searches", recipe.model)).expanduser()
    choices = [
        (one, folder / f"v{_FORMAT_VERSION}-{oracle}-{one.identity(goal)}")
        for one in (job, as_first_released(job, request.recipe))
    ]
    job, state = next((choice for choice in choices if choice[1].exists()), choices[0])
    (state / "trials").mkdir(parents=True, exist_ok=True)
    library_log.keep_in(state)
    with contextlib.ExitStack() as held:
        if is_worker:  # the chief keeps the Oracle's files
            oracle_folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        else:
            job.say_what_was_found()
            held.enter_context(FileLock(state / "lock"))
            oracle_folder = state
        deadline = time.time() + 60 * (request.minutes or math.inf)
        runner = Trials(job, goal, state / "trials", deadline, request.max_cost)
        budget = request.trials or (MOST_TRIALS if request.minutes else USUAL_TRIALS)
        chooser = make_oracle(oracle, space, runner, budget, request.workers)
        with contextlib.redirect_stdout(None):  # KerasTuner prints its own account
            tuner = Tuner(chooser, space, runner, oracle_folder)
            if request.workers > 1 and not is_shared:
                supervise(chooser, request.workers, request)
            else:
                tuner.run()
        if is_worker:
            return Search({}, [], [], {})
        rows = results.rows_of(chooser, space, runner)
        best = results.write_results([state, folder], rows, runner, oracle, request.timed)
        for checkpoint in runner.folder.glob("*.npz"):
            checkpoint.unlink()
    files = [folder / results.BEST, folder / results.REPORT]
    return Search(best, rows, files, job.unreadable, results.advice(rows))
