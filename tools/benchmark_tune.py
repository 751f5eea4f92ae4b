"""Replay `tune`, KerasTuner's own tuners and Optuna against recorded learning curves.

learning_curves.py records them. A configuration that is not in the table gets a curve and a time
from a forest that is fitted to it, and that gives the recorded ones back exactly. Every method's
first trial is the same: for each seed a random configuration, as for a network that nobody has
tuned, or with --from-recipe the model's own recipe. It needs optuna.
"""

import argparse
import contextlib
import functools
import json
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import keras_tuner
import numpy as np
import optuna
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

from keras_oracles.space import Cube, Values
from keras_pneumonia.models import registry
from keras_pneumonia.recipes.schema import Recipe
from keras_pneumonia.workflows.tune import DEFAULT_ORACLE, USUAL_TRIALS
from keras_pneumonia.workflows.tuning import stopping
from keras_pneumonia.workflows.tuning.search import make_oracle
from learning_curves import EPOCHS, IMAGE_SIZES, TABLES, hyperparameters_of

OURS = ("sracos", "mrfo", "amrfo", "wsa", "soae", "random")
PEERS = ("Optuna TPE", "KerasTuner Hyperband", "KerasTuner Bayesian")
"""``random`` is `tune --oracle random`, so it stops poor trials as our Oracles do."""


class Table:
    def __init__(self, model: str) -> None:
        self.cube = Cube(hyperparameters_of(registry.lookup(model).recipe).space)
        rows = list(map(json.loads, (TABLES / f"{model}.jsonl").read_text().splitlines()))
        rows = [row for row in rows if row["losses"]]
        points = [self.cube.point(row["values"]) for row in rows]
        forest = functools.partial(ExtraTreesRegressor, 30, random_state=0)
        self._losses = forest().fit(points, np.log([row["losses"] for row in rows]))
        self._seconds = forest().fit(points, np.log([row["seconds"] for row in rows]))

    def train(self, values: Values) -> tuple[list[float], float]:
        """The loss after each epoch, and the seconds that one takes."""
        point = [self.cube.point(values)]
        losses, seconds = (np.exp(one.predict(point)[0]) for one in (self._losses, self._seconds))
        return losses.tolist(), float(seconds)


table_of = functools.cache(Table)


def first_trial(model: str, seed: int, is_random: bool) -> Recipe:
    entry, cube, changes = registry.lookup(model), table_of(model).cube, {}
    if is_random:
        hyperparameters = hyperparameters_of(entry.recipe)
        hyperparameters.values = cube.values(np.random.default_rng(seed).random(cube.dimensions))
        changes = entry.space(hyperparameters, entry.recipe)
    return registry.recipe_for(model, changes | {"epochs": EPOCHS})


def with_optuna(recipe: Recipe, seed: int) -> list[tuple[float, float]]:
    space, model, log = hyperparameters_of(recipe), recipe.model, []

    def suggest(trial: optuna.Trial, entry) -> float:
        if hasattr(entry, "sampling") and entry.step is None:
            limits = entry.min_value, entry.max_value
            return trial.suggest_float(entry.name, *limits, log=entry.sampling == "log")
        values = list(entry.values)
        return values[trial.suggest_int(entry.name, 0, len(values) - 1)]

    def objective(trial: optuna.Trial) -> float:
        losses, seconds = table_of(model).train({e.name: suggest(trial, e) for e in space.space})
        for epoch, loss in enumerate(losses):
            log.append((seconds, loss))
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return min(losses)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed), pruner=optuna.pruners.MedianPruner(2)
    )
    study.enqueue_trial(
        {
            e.name: e.default if getattr(e, "step", 1) is None else list(e.values).index(e.default)
            for e in space.space
        }
    )
    study.optimize(objective, USUAL_TRIALS)
    return log


def replay(model: str, is_random: bool, method: str, seed: int) -> np.ndarray:
    """For each epoch that the search trains: the time so far, and the best loss so far."""
    first = first_trial(model, seed, is_random)
    log = with_optuna(first, seed) if method == "Optuna TPE" else with_oracle(first, method, seed)
    seconds, losses = np.transpose(log)
    return np.column_stack([seconds.cumsum(), np.minimum.accumulate(losses)])


def with_oracle(recipe: Recipe, method: str, seed: int) -> list[tuple[float, float]]:
    entry, table, log, rivals = registry.lookup(recipe.model), table_of(recipe.model), [], []
    trials = SimpleNamespace(job=SimpleNamespace(recipe=recipe, seed=seed), deadline=math.inf)
    oracle = make_oracle(method.split()[-1].lower(), entry.space, trials, USUAL_TRIALS, 1)
    oracle.save = oracle._save_trial = lambda *_: None
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
        keras_tuner.Tuner(oracle, lambda hp: None, directory=folder)
        oracle.verbose = 0
        while (trial := oracle.create_trial("worker")).status == "RUNNING":
            values, curve = trial.hyperparameters.values, []
            losses, seconds = table.train(values)
            for loss in losses[values.get("tuner/initial_epoch", 0) : values.get("tuner/epochs")]:
                curve.append(loss)
                log.append((seconds, loss))
                if method in OURS and stopping.is_hopeless(curve, rivals):
                    break
            gain = stopping.gain_to_come(curve, rivals) if method in OURS else 0
            oracle.update_trial(trial.trial_id, {oracle.objective.name: min(curve) - gain})
            rivals.append(curve)
            trial.status = "COMPLETED"
            oracle.end_trial(trial)
    return log


def loss_by(run: np.ndarray, seconds: float) -> float:
    return run[max(np.searchsorted(run[:, 0], seconds, "right") - 1, 0), 1]


def mean_and_interval(values: list[float], sign: str = "") -> str:
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    low, mean, high = (f"{np.mean(values) + gap:{sign}.3f}" for gap in (-reach, 0, reach))
    return f"{mean} ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(IMAGE_SIZES))
    parser.add_argument("--methods", nargs="+", default=[*OURS, *PEERS])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--from-recipe", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for model in options.models:
        one = functools.partial(replay, model, not options.from_recipe)
        with ProcessPoolExecutor() as pool:
            runs = {
                method: list(pool.map(functools.partial(one, method), seeds))
                for method in dict.fromkeys([DEFAULT_ORACLE, "random", *options.methods])
            }
        first = mean_and_interval([run[EPOCHS - 1, 1] for run in runs["random"]])
        print(f"\n{model}: the first trial's loss is {first}")
        print(
            "| Method | Seconds | Loss | Less random's | The default's at half this time, less it |"
        )
        for method, own in runs.items():
            seconds, losses = np.transpose([run[-1] for run in own])
            by_half = [
                loss_by(*pair) for pair in zip(runs[DEFAULT_ORACLE], seconds / 2, strict=True)
            ]
            cells = [f"{seconds.mean():.0f}", mean_and_interval(losses)]
            cells += [mean_and_interval(losses - [run[-1, 1] for run in runs["random"]], "+")]
            cells += [mean_and_interval(by_half - losses, "+") if method in PEERS else ""]
            print(f"| {method} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
