"""An Oracle and a KerasTuner tuner around the trials."""

import math
import time
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial, TrialStatus

from chest_datasets.errors import InputError
from keras_oracles.internals import Durable, StatelessTuner
from keras_oracles.oracles import ORACLES
from keras_pneumonia.models import registry
from keras_pneumonia.models.spaces import Space, without
from keras_pneumonia.support.console import say
from keras_pneumonia.workflows.job import Job
from keras_pneumonia.workflows.tuning.trials import Metrics, Trials

STOCK = {
    "random": keras_tuner.oracles.RandomSearchOracle,
    "bayesian": keras_tuner.oracles.BayesianOptimizationOracle,
    "hyperband": keras_tuner.oracles.HyperbandOracle,
}
MOST_TRIALS = 1000
_SPREAD = 0.15
_PAUSE_WHEN_IDLE = 0.2


def space_for(job: Job, oracle: str | None, default: str) -> tuple[str, Space]:
    """The Oracle's name, and what it searches."""
    entry = registry.lookup(job.recipe.model)
    oracle = oracle or entry.oracle or default
    space = entry.mask if oracle == "poss" else entry.space
    if space is None:
        raise InputError(
            f"poss chooses among optional layers, and {job.recipe.model} has none; try zoocnn"
        )
    return oracle, without(space, job.task.unused_settings)


def make_oracle(name: str, space: Space, trials: Trials, budget: int, workers: int) -> Any:
    """The recipe is the first trial, so the best one is never worse than it."""
    hyperparameters = keras_tuner.HyperParameters()
    space(hyperparameters, trials.job.recipe)
    options: dict[str, Any] = {
        "objective": keras_tuner.Objective("forecast", "min"),
        "hyperparameters": hyperparameters,
        "seed": trials.job.seed + 1,  # the stock Oracles take 0 for unset
        "max_consecutive_failed_trials": budget + 1,  # a trial over a limit counts as failed
    }
    if name == "hyperband":
        options |= {"max_epochs": trials.job.recipe.epochs, "hyperband_iterations": budget}
    else:
        options["max_trials"] = budget
    if name in ("sracos", "poss"):
        options["batch"] = workers
    if name in ORACLES and name != "poss":  # which starts from no layers
        options["spread"] = _SPREAD
    if name == "sracos":  # by the clock the budget is only a ceiling, and trials are few
        options |= {"population": 6, "positives": 1} if budget >= MOST_TRIALS else {}
    oracle = (ORACLES.get(name) or type(name, (Durable, STOCK[name]), {}))(**options)
    populate_space = oracle.populate_space

    def within_budget(trial_id: str) -> dict[str, Any]:
        if time.time() > trials.deadline or len(oracle.trials) >= budget:
            return {"status": TrialStatus.STOPPED, "values": None}
        if name in STOCK and not oracle.trials:
            return {"status": TrialStatus.RUNNING, "values": dict(hyperparameters.values)}
        return populate_space(trial_id)

    oracle.populate_space = within_budget
    return oracle


class Tuner(StatelessTuner):
    def __init__(self, oracle: Any, space: Space, trials: Trials, folder: Path) -> None:
        self._space, self._trials, self._is_idle = space, trials, False
        self._started = time.perf_counter()
        super().__init__(oracle, directory=str(folder), project_name="oracle")

    def reload(self) -> None:
        super().reload()
        say(f"Continuing the search after {len(self.oracle.end_order)} trials.")

    def pre_create_trial(self) -> None:
        if self._is_idle:  # KerasTuner asks again at once, which would keep a core busy
            time.sleep(_PAUSE_WHEN_IDLE)
        self._is_idle = True

    def run_trial(self, trial: Trial, **options: Any) -> Metrics:
        self._is_idle, values = False, trial.hyperparameters.values
        try:
            metrics = self._trials.run(
                self._space(trial.hyperparameters, self._trials.job.recipe),
                values.get("tuner/epochs"),
            )
        except Exception as error:  # KerasTuner would swallow it and go on to the next trial
            raise keras_tuner.errors.FatalError from error
        outcome = "over a limit" if "over_limit" in metrics else "diverged"
        if not math.isnan(metrics["objective"]):
            outcome = f"loss {metrics['loss']:.4f} after {metrics['epochs']:.0f} epochs"
        say(f"Trial {int(trial.trial_id) + 1}: {outcome}")
        return metrics | {"elapsed": time.perf_counter() - self._started}

    def run(self) -> None:
        try:
            self.search(verbose=0)
        except keras_tuner.errors.FatalError as error:
            raise (error.__cause__ or error) from None
