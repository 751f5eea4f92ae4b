import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_pneumonia.models.layers import AdaptableDropout
from keras_pneumonia.training.adaptive_dropout import AdaptiveDropout
from keras_pneumonia.training.checkpoints import state_of

X = np.random.default_rng(0).normal(size=(64, 50)).astype("float32")
BATCHES = tf.data.Dataset.from_tensors((X, X[:, :1])).repeat(10)


def test_a_changed_rate_reaches_the_compiled_step():
    dropout = AdaptableDropout(0.0)
    model = keras.Sequential(
        [keras.Input((50,)), keras.layers.Dense(2000, bias_initializer="ones"), dropout]
    )
    model.compile(keras.optimizers.SGD(0.0), "mse")
    for rate in (0.0, 0.5, 0.2):
        dropout.rate.assign(rate)
        # Ones, scaled by 1 / (1 - rate) where kept, have a variance of rate / (1 - rate).
        loss = model.train_on_batch(0 * X, np.ones((64, 2000)))
        assert loss == pytest.approx(rate / (1 - rate), abs=0.01)
        model.reset_metrics()


@pytest.mark.parametrize(("best", "expected"), [(0.5, 0.5), (0.3, 0.3)])
def test_probing_finds_the_rate_and_leaves_the_rest_untouched(best, expected):
    layers = [
        keras.layers.Dense(8),
        keras.layers.BatchNormalization(),
        AdaptableDropout(0.3, name="rate"),
    ]
    model = keras.Sequential([keras.Input((50,)), *layers, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    steps, states = [], []

    def loss():
        steps.append(int(model.optimizer.iterations))
        return abs(float(layers[2].rate.numpy()) - best)

    def record(*_):
        variables = [v for some in state_of(model).values() for v in some if v.name != "rate"]
        states.append([variable.numpy() for variable in variables])

    before, after = (keras.callbacks.LambdaCallback(on_epoch_end=record) for _ in range(2))
    callbacks = [before, AdaptiveDropout(model, BATCHES, loss), after]
    history = model.fit(BATCHES, epochs=2, verbose=0, shuffle=False, callbacks=callbacks).history
    assert steps == [20] * 41  # the current rates and 40 others, each from the same snapshot
    for old, new in zip(*states[:2], strict=True):
        np.testing.assert_array_equal(old, new)
    assert history["rate"] == pytest.approx([expected] * 2, abs=0.02 if best != 0.3 else 1e-6)
