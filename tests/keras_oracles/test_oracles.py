import json
import math
import pathlib
import subprocess
import sys

import keras
import keras_tuner
import numpy as np
import pytest

from keras_oracles.oracles import ORACLES

each_oracle = pytest.mark.parametrize("name", ORACLES)


def loss_of(hp):
    loss = (math.log10(hp.Float("rate", 1e-5, 1, sampling="log")) + 3) ** 2
    loss += abs(hp.Int("width", 8, 64, step=8) - 24) / 8 + hp.Boolean("bias") + hp.Fixed("one", 0)
    kind = hp.Choice("kind", ["a", "b", "c"])
    if kind == "b":  # the space grows when a trial first comes here
        with hp.conditional_scope("kind", ["b"]):
            return loss + hp.Float("extra", 0, 1)
    return loss + 2


class FunctionTuner(keras_tuner.Tuner):
    def run_trial(self, trial, function, verbose):
        return function(trial.hyperparameters)


def search(name, folder, function, trials=40, direction="min", **options):
    oracle = ORACLES[name](keras_tuner.Objective("score", direction), trials, seed=0, **options)
    FunctionTuner(oracle, directory=folder, project_name="p").search(function, verbose=0)
    return oracle


def proposals(oracle):
    return [oracle.trials[i].hyperparameters.values for i in oracle.start_order]


@each_oracle
def test_mixed_spaces_in_both_directions(name, tmp_path):
    down = search(name, tmp_path / "a", loss_of)
    up = search(name, tmp_path / "b", lambda hp: -loss_of(hp), direction="max")
    tried = proposals(down)
    assert tried == proposals(up)
    assert len({json.dumps(values, sort_keys=True) for values in tried}) == 40
    for values in tried:
        assert 1e-5 <= values["rate"] <= 1 and values["width"] in range(8, 65, 8)
        assert ("extra" in values) == (values["kind"] == "b")
    assert down.get_best_trials()[0].score < 3


@each_oracle
def test_a_small_space_is_tried_once_and_then_stops(name, tmp_path):
    oracle = search(name, tmp_path, lambda hp: hp.Int("a", 1, 3) + hp.Boolean("b"))
    assert sorted((v["a"], v["b"]) for v in proposals(oracle)) == [
        (a, b) for a in (1, 2, 3) for b in (False, True)
    ]


@each_oracle
def test_failed_and_nan_trials_are_the_worst(name, tmp_path):
    def fragile(hp):
        x = hp.Float("x", 0, 1)
        if x < 0.15:
            raise ValueError("out of memory")
        return math.nan if x > 0.85 else abs(x - 0.4)

    oracle = search(name, tmp_path, fragile, max_consecutive_failed_trials=40)
    assert "FAILED" in {trial.status for trial in oracle.trials.values()}
    assert len(oracle.end_order) == 40 and oracle.get_best_trials()[0].score < 0.05


@each_oracle
def test_trials_that_end_out_of_order(name, tmp_path):
    space = keras_tuner.HyperParameters()
    loss_of(space)
    options = {"batch": 3} if name in ("sracos", "poss") else {}
    objective = keras_tuner.Objective("score", "min")
    oracle = ORACLES[name](objective, 40, seed=1, hyperparameters=space, **options)
    FunctionTuner(oracle, directory=tmp_path)
    random, running, most = np.random.default_rng(0), {}, 0
    while len(oracle.end_order) < 40:
        for worker in "abc":
            if (trial := oracle.create_trial(worker)).status == "RUNNING":
                running[worker] = trial
        assert running, "every worker is idle"
        most = max(most, len(running))
        trial = running.pop(random.choice(sorted(running)))
        oracle.update_trial(trial.trial_id, {"score": loss_of(trial.hyperparameters)})
        trial.status = "COMPLETED"
        oracle.end_trial(trial)
    assert most == 3


RESUME = """
import json, runpy, sys
tests = runpy.run_path(sys.argv[1])
found = {}
for name, folder in json.loads(sys.argv[2]):
    oracle = tests["search"](name, folder, tests["loss_of"], 25)
    found[folder] = tests["proposals"](oracle), len(oracle.end_order)
print(json.dumps(found))
"""


def test_killed_at_any_write_a_new_process_proposes_the_same(tmp_path, monkeypatch):
    expected = {name: proposals(search(name, tmp_path / name, loss_of, 25)) for name in ORACLES}
    replace, killed = pathlib.Path.replace, []
    for name in ORACLES:
        for writes in range(70, 77):  # every write of one trial's life
            left = iter(range(writes))

            def replace_or_die(self, target, left=left):
                if next(left, None) is None:
                    raise KeyboardInterrupt
                return replace(self, target)

            killed.append((name, str(tmp_path / f"{name}{writes}")))
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(pathlib.Path, "replace", replace_or_die)
                search(*killed[-1], loss_of, 25)
    command = [sys.executable, "-c", RESUME, __file__, json.dumps(killed)]
    found = json.loads(
        subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]
    )
    for name, folder in killed:
        assert found[folder] == [expected[name], 25], folder


@pytest.mark.parametrize("name", ["mrfo", "wsa", "soae", "sracos"])
def test_with_a_spread_it_starts_at_the_defaults_and_draws_some_near_the_best(name, tmp_path):
    def distance(hp):
        return sum(abs(hp.Float(axis, 0, 1, default=0.8) - 0.8) for axis in "abcde")

    distance(space := keras_tuner.HyperParameters())
    oracle = search(name, tmp_path, distance, 6, spread=0.02, population=6, hyperparameters=space)
    gaps = np.array([max(abs(value - 0.8) for value in one.values()) for one in proposals(oracle)])
    assert gaps[0] == 0 and (gaps[1:4] > 0.2).all() and (gaps[4:] < 0.1).all()


@each_oracle
def test_a_search_of_the_first_release_keeps_its_trials_and_goes_on(name, tmp_path):
    options = {"population": 10} if name in ("mrfo", "amrfo", "wsa", "soae") else {}
    before = proposals(search(name, tmp_path, loss_of, 25, **options))
    state = json.loads((file := tmp_path / "p" / "oracle.json").read_text())
    state["search"] |= {"version": 1, "options": {}}
    del state["search"]["stage"]["spread"]
    file.write_text(json.dumps(state))
    after = proposals(search(name, tmp_path, loss_of, 35))
    assert after[:25] == before and len({json.dumps(v, sort_keys=True) for v in after}) == 35


def test_another_oracles_folder_is_refused(tmp_path):
    search("mrfo", tmp_path, loss_of, 2)
    with pytest.raises(ValueError, match="another Oracle"):
        search("wsa", tmp_path, loss_of, 2)


def test_a_stock_tuner_fits_a_keras_hypermodel(tmp_path):
    def build(hp):
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(hp.Float("rate", 1e-4, 0.3, sampling="log")), "mse")
        return model

    x = np.linspace(-1, 1, 640)[:, None]
    oracle = ORACLES["sracos"]("loss", 4, seed=0, embedding=True)
    tuner = keras_tuner.Tuner(oracle, build, directory=tmp_path)
    tuner.search(x, 3 * x, epochs=2, verbose=0)
    assert [trial.status for trial in oracle.trials.values()] == ["COMPLETED"] * 4
    assert tuner.get_best_models()[0].evaluate(x, 3 * x, verbose=0) < np.mean((3 * x) ** 2)
