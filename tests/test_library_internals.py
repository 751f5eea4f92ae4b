"""The private names that we rely on. ruff and the last test keep them in two files."""

import inspect
import re
from pathlib import Path

import keras
import keras_tuner
import pytest
import tensorflow as tf
from keras_tuner.engine.base_tuner import BaseTuner

from keras_oracles.internals import serve_oracle
from keras_pneumonia.support import keras_internals

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("owner", "name", "parameters", "caller"),
    [
        (keras.Model, "_symbolic_build", ["iterator", "data_batch"], "_maybe_symbolic_build"),
        (keras.Model, "_maybe_symbolic_build", ["iterator", "data_batch"], "fit"),
        (keras.optimizers.AdamW, "_apply_weight_decay", ["variables"], "_backend_apply_gradients"),
        (keras.optimizers.AdamW, "_get_variable_index", ["variable"], "update_step"),
        (keras_tuner.Oracle, "_get_oracle_fname", [], "reload"),
        (keras_tuner.Oracle, "_save_trial", ["trial"], None),
        (keras_tuner.Oracle, "_get_trial_dir", ["trial_id"], "_save_trial"),
        (BaseTuner, "_get_tuner_fname", [], "__init__"),
    ],
)
def test_a_private_method_keeps_its_arguments_and_its_caller(owner, name, parameters, caller):
    assert list(inspect.signature(getattr(owner, name)).parameters)[1:] == parameters
    assert f"self.{name}(" in inspect.getsource(getattr(owner, caller) if caller else owner)


def test_private_attributes_are_still_there():
    optimiser = keras.optimizers.AdamW()
    optimiser.build([keras.Variable([1.0])])
    assert len(optimiser._momentums) == len(optimiser._velocities) == 1
    oracle = keras_tuner.Oracle("loss")
    assert oracle._retry_queue == [] and hasattr(type(oracle), "_project_dir")
    server, port = serve_oracle(oracle, "127.0.0.1")
    server.stop(None).wait()
    assert port > 0


def test_nested_layers_are_found_and_weights_become_constants():
    inner = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((2, 1)), keras.layers.TimeDistributed(inner)])
    assert inner in keras_internals.all_layers(model)
    traced = tf.function(model).get_concrete_function(tf.zeros((1, 2, 1)))
    assert traced.variables and not keras_internals.with_constant_weights(traced).variables


def test_no_other_file_reaches_into_a_library():
    private = re.compile(r"\bkeras(_tuner|_cv|_hub)?\.src\b|\btensorflow\.python\b")
    sources = [
        f for top in ("keras_pneumonia", "datasets", "tuners") for f in (ROOT / top).rglob("*.py")
    ]
    found = {file.name for file in sources if private.search(file.read_text())}
    assert found == {"keras_internals.py", "internals.py"}
