import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras_tuner
import pytest

from chest_datasets.errors import InputError
from helpers import command, findings_table, job_for, write
from keras_oracles.oracles import ORACLES
from keras_pneumonia import tune as tune_command
from keras_pneumonia.models import registry
from keras_pneumonia.models.arithmetic import multiplications
from keras_pneumonia.models.network import build_network
from keras_pneumonia.pipeline.prepared import Prepared
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train
from keras_pneumonia.tune import tune
from keras_pneumonia.workflows.tuning import stopping, trials
from keras_pneumonia.workflows.tuning.search import STOCK, space_for

SMALL = {"image_size": 32, "epochs": 3, "min_epoch_steps": 5, "scope": {"epochs": 1}}


@pytest.fixture
def fits(monkeypatch, in_tmp):
    """The recipe of each fit. Reading the test split is an error."""
    seen, fit, read = [], trials.fit, Prepared._read

    def recorded(recipe, *arguments, **options):
        seen.append(recipe)
        return fit(recipe, *arguments, **options)

    def guarded(self, split, *more):
        assert split != "test"
        return read(self, split, *more)

    monkeypatch.setattr(trials, "fit", recorded)
    monkeypatch.setattr(Prepared, "_read", guarded)
    return seen


def test_the_command_offers_every_oracle():
    assert set(tune_command.ORACLES) == {*ORACLES, *STOCK}


@pytest.mark.parametrize("name", registry.names())
def test_every_space_gives_valid_recipes(name):
    entry = registry.lookup(name)
    for space in filter(None, (entry.space, entry.mask)):
        hp = keras_tuner.HyperParameters()
        recipes = {repr(registry.recipe_for(name, space(hp, entry.recipe)))}
        hp.values = {one.name: one.prob_to_value(0.999) for one in hp.space}
        assert repr(registry.recipe_for(name, space(hp, entry.recipe))) not in recipes


def test_hopeless_trials_by_hand():
    rivals = [[3, 1], [4, 2], [5, 3], [6]]
    assert [stopping.is_hopeless(curve, rivals) for curve in ([4], [4.1], [9, 1.6], [9, 1.7])] == [
        False,
        True,
    ] * 2
    assert not stopping.is_hopeless([9, 9, 9], rivals)


def test_a_search_continues_and_its_best_config_trains(fits, in_tmp):
    first = tune("demo", config=SMALL, trials=4, timed=0)
    search = tune("demo", config=SMALL, trials=7, timed=1)
    assert search.trials[:4] == [
        row | {"milliseconds": search.best["milliseconds"]}
        if row["trial"] == search.best["trial"]
        else row
        for row in first.trials
    ]
    assert len(set(map(repr, fits))) == len(fits) == 7
    assert (fits[0].learning_rate, fits[0].options) == (3e-3, {"width": 16})  # the recipe's own
    assert {row["state"] for row in search.trials} == {"finished", "stopped early"}
    assert search.best["loss"] == min(row["loss"] for row in search.trials)
    assert search.files[1].read_text().count("<svg") == 3
    assert "mathdefault" not in search.files[1].read_text()
    assert [row["number"] for row in search.trials] == list(range(1, 8))
    assert search.advice in search.files[1].read_text()
    trained = train("demo", config=search.files[0], test=False).model
    reached = min(epoch["hard_loss"] for epoch in open_folder(trained).card.training.history)
    assert reached == pytest.approx(search.best["loss"], rel=1e-3)


@pytest.mark.parametrize("oracle", ["random", "bayesian", "hyperband"])
def test_stock_oracles_keep_to_the_budget(fits, oracle):
    assert len(tune("demo", oracle=oracle, config=SMALL, trials=3, timed=0).trials) == 3
    assert (
        len(tune("demo", oracle=oracle, config=SMALL, trials=3, timed=0).trials) == len(fits) == 3
    )


def test_poss_masks_layers_within_a_parameter_limit(fits):
    options = {"oracle": "poss", "objective": "penalised", "max_params": 540_000, "timed": 0}
    search = tune("demo", "zoocnn", config=SMALL | {"epochs": 1}, trials=6, **options)
    assert search.trials[0]["changes"]["options"]["filters"] == [32]
    assert {
        row["parameters"] > 540_000 for row in search.trials if row["state"] == "over a limit"
    } == {True}
    assert search.best["parameters"] <= 540_000 and search.best["objective"] < 0 < len(fits) < 6


def test_a_network_that_costs_too_much_is_not_trained(fits):
    rows = tune("demo", oracle="random", config=SMALL, trials=6, max_cost=1, timed=0).trials
    too_wide = [row["values"]["width"] > 16 for row in rows]
    assert too_wide == [row["state"] == "over a limit" for row in rows] and any(too_wide)
    assert len(fits) == too_wide.count(False)


def test_multiplications_by_hand():
    recipe = registry.recipe_for("zoocnn", {"image_size": 32, "options": {"filters": [4, 8]}})
    convolutions = 32 * 32 * (9 * 4 + 4) + 16 * 16 * (9 * 4 * 8 + 8)
    dense = 8 * 8 * 8 * 64 + 64 + 64 * 3 + 3
    assert multiplications(build_network(recipe, 3)) == convolutions + dense


def test_a_latency_limit_that_nothing_meets_trains_nothing(fits):
    with pytest.raises(InputError, match="over a limit"):
        tune("demo", config=SMALL, trials=1, max_latency_ms=1e-4)
    assert not fits


def test_minutes_end_a_search(fits):
    assert 1 <= len(tune("demo", config=SMALL, minutes=0.02, timed=0).trials) < 20


def test_a_trials_own_error_is_not_swallowed(fits):
    with pytest.raises(InputError, match="tiny cannot take"):
        tune("demo", config={"options": {"depth": 1}})


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the workers in /proc")
def test_workers_finish_the_search_when_one_is_killed(in_tmp):
    write(in_tmp / "small.json", json.dumps(SMALL).encode())
    options = ["--data", "demo", "--config", "small.json", "--trials", "8", "--timed", "0"]
    arguments = [sys.executable, "-m", "keras_pneumonia.tune", *options, "--workers", "2"]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as chief:
        while chief.poll() is None and not list(in_tmp.glob("searches/*/*/trials/*.json")):
            time.sleep(0.02)
        children = Path(f"/proc/{chief.pid}/task/{chief.pid}/children").read_text().split()
        workers = [pid for pid in children if "worker" in Path(f"/proc/{pid}/cmdline").read_text()]
        os.kill(int(workers[0]), signal.SIGKILL)
        output, messages = chief.communicate(timeout=300)
    assert len(workers) == 2 and "was killed" in messages
    assert output.startswith("Best of 8 trials"), messages
    assert "failed" not in (in_tmp / "searches" / "tiny" / "report.html").read_text()


def test_the_same_command_joins_by_kerastuners_variables(in_tmp):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {
            "KERASTUNER_ORACLE_IP": "127.0.0.1",
            "KERASTUNER_ORACLE_PORT": str(free.getsockname()[1]),
        }
    write(in_tmp / "small.json", json.dumps(SMALL).encode())

    def join(name):
        options = ["--data", "demo", "--config", "small.json", "--trials", "2", "--timed", "0"]
        variables = address | {"KERASTUNER_TUNER_ID": name, "no_grpc_proxy": "127.0.0.1"}
        return command("tune", *options, "--out", name, env=os.environ | variables, timeout=200)

    with ThreadPoolExecutor() as pool:
        chief, worker = pool.map(join, ["chief", "tuner0"])
    assert chief.stdout.startswith("Best of 2 trials") and "Trial" not in chief.stderr, chief.stderr
    assert (worker.returncode, worker.stdout, worker.stderr.count("Trial")) == (0, "", 2)


def test_a_setting_that_does_nothing_is_not_searched(in_tmp):
    def searched(source):
        job, hp = job_for(source, "swift"), keras_tuner.HyperParameters()
        assert space_for(job, None, "sracos")[1](hp, job.recipe)["label_smoothing"] == 0.05
        return set(hp.values)

    assert searched("demo") - searched(findings_table(in_tmp, 8)) == {"label_smoothing"}


def test_resume_is_not_an_option_because_a_search_always_continues():
    assert command("tune", "--resume").returncode == 2
