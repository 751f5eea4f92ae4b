"""`tune` beside KerasTuner's own tuners and Optuna, on a small search of ZooCNN's space.

Every method trains the same networks on the same batches, in the same precision, and is judged by
the same loss. Each run has a core to itself. It needs optuna, and an idle Linux machine.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import queue
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

EPOCHS = 6
IMAGES_A_CLASS = 300
PEERS = ("RandomSearch", "BayesianOptimization", "Hyperband", "Optuna")
OURS = ("default", "sracos", "soae", "random", "bayesian", "hyperband")
"""Only the default tries the recipe first, so the others show what the Oracles alone gain."""


class OutOfTime(BaseException):
    """Not an Exception, which a tuner would take for a failed trial."""


def write_subset(source: str, folder: Path) -> None:
    from chest_datasets.sources import open_source

    catalog = open_source(source)
    for label in catalog.labels:
        cases = [case for case in catalog.cases if (case.label, case.split) == (label, "train")]
        for case in cases[:: len(cases) // IMAGES_A_CLASS][:IMAGES_A_CLASS]:
            path = folder / "train" / label / case.patient / Path(case.file).name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(catalog.files.read(case.file))


def search(method: str, data: str, seed: int, seconds: float) -> dict:
    """The time and loss of every epoch. The clock starts once the data is ready."""
    import keras
    import keras_tuner
    import optuna

    from chest_datasets.sources import open_source
    from keras_pneumonia.models.architectures.zoocnn import space
    from keras_pneumonia.models.network import build_network
    from keras_pneumonia.models.running import network_runner
    from keras_pneumonia.pipeline.batches import training_batches
    from keras_pneumonia.recipes.augmentation import only
    from keras_pneumonia.recipes.request import RecipeRequest
    from keras_pneumonia.training import schedules
    from keras_pneumonia.training.precision import best_policy
    from keras_pneumonia.tune import ORACLES
    from keras_pneumonia.workflows.job import Job, recipe_on
    from keras_pneumonia.workflows.tuning.search import Tuner, make_oracle
    from keras_pneumonia.workflows.tuning.trials import Goal, Trials

    catalog, folder = open_source(data), Path(tempfile.mkdtemp(dir=Path(data).parent))
    small = {"image_size": 32, "epochs": EPOCHS, "min_epoch_steps": 1}
    recipe = recipe_on(
        catalog, RecipeRequest("zoocnn", changes=small | {"augmentation": only().model_dump()})
    )
    trials = Trials(Job(catalog, recipe, seed), Goal(), folder)
    lesson, epochs, log, networks = trials.lesson, EPOCHS, [], set()
    started = time.perf_counter()

    def validate(run, limit: int) -> dict:
        figures = lesson.validate(run, limit)
        if (elapsed := time.perf_counter() - started) > seconds:
            raise OutOfTime
        log.append((elapsed, figures["hard_loss"]))
        return figures

    class Stock(keras_tuner.HyperModel):
        def build(self, hp):
            keras.config.set_dtype_policy(best_policy())
            keras.utils.set_random_seed(seed)
            self.recipe = recipe = trials.recipe(space(hp, trials.job.recipe))
            self.steps = lesson.count // recipe.batch_size
            rate = schedules.learning_rate(recipe, self.steps * epochs)
            network = build_network(recipe, lesson.class_count)
            optimiser = keras.optimizers.AdamW(rate, weight_decay=recipe.weight_decay)
            network.compile(optimiser, lesson.loss(recipe))
            return network

        def fit(self, hp, model, callbacks, **options):
            run = network_runner(model)
            judge = keras.callbacks.LambdaCallback(
                on_epoch_end=lambda epoch, logs: logs.update(validate(run, 2000))
            )
            batches = training_batches(
                lesson.examples,
                targets=lesson.targets,
                augmentation=self.recipe.augmentation,
                batch_size=self.recipe.batch_size,
                steps=self.steps,
                seeds=range(options.get("initial_epoch", 0), epochs),
            )
            networks.add(repr(self.recipe))
            callbacks = [judge, *callbacks]
            return model.fit(batches, steps_per_epoch=self.steps, callbacks=callbacks, **options)

    class Suggestions:
        """An Optuna trial in the place of KerasTuner's HyperParameters."""

        def __init__(self, trial):
            self.trial, self.is_active = trial, True

        @contextlib.contextmanager
        def conditional_scope(self, parent, values):
            self.is_active = self.Choice(parent, [3, 4, 5, 6, 7]) in values
            yield
            self.is_active = True

        def Choice(self, name, values, default=None):
            return self.is_active and values[self.trial.suggest_int(name, 0, len(values) - 1)]

        def Int(self, name, low, high, step, default):
            return self.is_active and self.trial.suggest_int(name, low, high, step=step)

        def Float(self, name, low, high, sampling, default):
            return self.trial.suggest_float(name, low, high, log=sampling == "log")

    def objective(trial):
        def prune(epoch, logs):
            trial.report(logs["hard_loss"], epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        stock, callbacks = Stock(), [keras.callbacks.LambdaCallback(on_epoch_end=prune)]
        network = stock.build(Suggestions(trial))
        return min(
            stock.fit(None, network, callbacks, epochs=epochs, verbose=0).history["hard_loss"]
        )

    with contextlib.suppress(OutOfTime), contextlib.redirect_stdout(None):
        if method == "Optuna":
            sampler, pruner = (
                optuna.samplers.TPESampler(seed=seed + 1),
                optuna.pruners.MedianPruner(2),
            )
            optuna.create_study(sampler=sampler, pruner=pruner).optimize(objective)
        elif method in PEERS:
            budget = {"max_trials": 1000}
            if method == "Hyperband":
                budget = {"max_epochs": epochs, "hyperband_iterations": 100}
            goal = keras_tuner.Objective("hard_loss", "min")
            tuner = getattr(keras_tuner, method)(
                Stock(), goal, seed=seed + 1, directory=folder, **budget
            )
            tuner.search(epochs=epochs, verbose=0)
        else:
            trials.lesson = dataclasses.replace(lesson, validate=validate)
            name = ORACLES[0] if method == "default" else method
            oracle = make_oracle(name, space, trials, 1000, 1, recipe_first=method == "default")
            Tuner(oracle, space, trials, folder).run()
    tried = networks or {path.name.split("-")[0] for path in folder.glob("*.json")}
    return {"log": log, "networks": len(tried)}


def best(run: dict, by: float = np.inf) -> float:
    return float(np.nanmin([np.inf, *(loss for at, loss in run["log"] if at <= by)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the Kermany zip")
    parser.add_argument("--seconds", type=float, default=90, help="for a peer; ours get half")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--ours", nargs="+", default=OURS)
    parser.add_argument("--one", metavar="METHOD", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return print(json.dumps(search(options.one, options.data, *options.seeds, options.seconds)))
    cores = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def run(method: str, seed: int) -> dict:
        core, seconds = cores.get(), options.seconds / (1 if method in PEERS else 2)
        command = ["taskset", "-c", core, sys.executable, __file__, subset, "--one", method]
        command += ["--seeds", seed, "--seconds", seconds]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True)
        cores.put(core)
        return json.loads(done.stdout)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores.qsize()) as pool:
        write_subset(options.data, subset := Path(scratch, "subset"))
        jobs = {m: [pool.submit(run, m, s) for s in options.seeds] for m in (*options.ours, *PEERS)}
        runs = {method: [job.result() for job in some] for method, some in jobs.items()}
    half = options.seconds / 2
    print(f"| Method | Networks | Loss at {half:g} s | Loss at {options.seconds:g} s | Reaches |")
    for method, own in runs.items():
        cells = [", ".join(str(one["networks"]) for one in own)]
        for by in (half, np.inf) if method in PEERS else (half,):
            losses = [best(one, by) for one in own]
            cells.append(f"{np.mean(losses):.3f} ({', '.join(f'{x:.3f}' for x in losses)})")
        if method not in PEERS:
            wins = (
                sum(best(a) <= best(b) for a, b in zip(own, runs[peer], strict=True))
                for peer in PEERS
            )
            cells += ["", ", ".join(map(str, wins))]
        print(f"| {method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
