import keras
import numpy as np
import pytest
import tensorflow as tf

from chest_datasets.errors import InputError
from helpers import films
from keras_pneumonia.models.registry import recipe_for
from keras_pneumonia.pipeline.batches import class_targets
from keras_pneumonia.support.keras_internals import FusedAdamW
from keras_pneumonia.training import schedules
from keras_pneumonia.training.cpu_gradients import convolve_small_map, use_faster_gradients
from keras_pneumonia.training.distillation import with_soft_labels
from keras_pneumonia.training.fit import fit
from keras_pneumonia.training.lesson import Lesson
from keras_pneumonia.training.precision import policy_for

SMALL = {"epochs": 3, "min_epoch_steps": 4, "batch_size": 6, "image_size": 32}


def task(validate):
    examples = tf.data.Dataset.from_tensor_slices((films(12, 32)[..., None], np.arange(12) % 3))
    return Lesson("network", examples, 12, 3, class_targets([1, 1, 1]), validate)


def test_the_best_epoch_on_the_harder_set_is_kept(tmp_path):
    seen = []

    def validate(run, limit):
        seen.append(run(films(2, 32)))
        return {"hard_loss": [3, 1, 2][len(seen) - 1]}

    recipe = recipe_for("tiny", SMALL | {"precision": "float32"})
    kept = fit(recipe, task(validate), 0, tmp_path).network()(films(2, 32)[..., None])
    np.testing.assert_allclose(kept, seen[1], atol=1e-6)
    assert not np.allclose(kept, seen[2], atol=1e-4)


def test_patience_and_plateaus_by_hand():
    losses = iter([5, 4, 4, 6, 3])
    recipe = recipe_for("tiny", SMALL | {"epochs": 5, "patience": 2, "schedule": "plateau"})
    assert len(fit(recipe, task(lambda *_: {"hard_loss": next(losses)}), 0).history) == 4
    rates = [schedules.after_plateaus(recipe, [2, 3, 3, 3, 1, 1, 1, 1][:n]) for n in (3, 4, 7, 8)]
    assert rates == [3e-3, 1.5e-3, 1.5e-3, 7.5e-4]


def test_a_run_with_dropout_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    recipe = recipe_for("zoocnn", SMALL | {"keep": "last", "options": {"filters": [4, 8]}})
    flat = task(lambda *_: {"hard_loss": 0})
    fit(recipe, flat, 0, tmp_path, give_up=lambda history: True)
    for resumed, unbroken in zip(
        *(fit(recipe, flat, 0, at).weights for at in (tmp_path, None)), strict=True
    ):
        np.testing.assert_array_equal(resumed, unbroken)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_frozen_trunk_keeps_its_weights(frozen):
    first = []
    recipe = recipe_for("tiny", SMALL | {"frozen": frozen, "precision": "float32", "keep": "last"})
    weights = fit(
        recipe, task(lambda *_: {"hard_loss": 0}), 0, start=lambda n: first.extend(n.get_weights())
    ).weights
    assert np.array_equal(weights[0], first[0]) == frozen
    assert not np.array_equal(weights[-1], first[-1])


def test_standardising_by_data_uses_the_training_images():
    recipe = recipe_for("tiny", SMALL | {"epochs": 1, "standardise": "data"})
    layer = fit(recipe, task(lambda *_: {"hard_loss": 0}), 0).network().get_layer("standardise")
    images = films(12, 32)
    np.testing.assert_allclose(layer.get_weights(), [images.mean(), images.std()], rtol=1e-3)


@pytest.mark.parametrize("precision", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_every_precision_gives_a_float32_network(tmp_path, precision):
    recipe = recipe_for("tiny", SMALL | {"epochs": 1, "precision": precision})
    network = fit(recipe, task(lambda *_: {"hard_loss": 0}), 0, tmp_path).network()
    assert {layer.compute_dtype for layer in network.get_layer("trunk").layers} == {"float32"}
    assert np.abs(network.get_weights()[-1]).max() > 0  # the head starts at zero


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    recipe = recipe_for("tiny", SMALL | {"learning_rate": 1e30})
    with pytest.raises(InputError, match="not finite"):
        fit(recipe, task(lambda *_: {"hard_loss": 0}), 0, tmp_path)


def test_the_fused_optimiser_equals_keras_adamw():
    x, results = np.random.default_rng(0).normal(size=(8, 5)), []
    for kind in (keras.optimizers.AdamW, FusedAdamW):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)])
        model.compile(kind(keras.optimizers.schedules.CosineDecay(0.1, 9), weight_decay=0.5), "mse")
        model.fit(x, x[:, :3], epochs=6, verbose=0)
        results.append(np.concatenate([weights.ravel() for weights in model.get_weights()]))
    np.testing.assert_allclose(*results, atol=1e-5)


def gradients_of(function, x, variables):
    with tf.GradientTape() as tape:
        tape.watch([x, *variables])
        loss = tf.reduce_sum(tf.sin(tf.cast(function(x), tf.float32)))
    return [np.float32(one) for one in tape.gradient(loss, [x, *variables])]


@pytest.mark.parametrize("shape", [(2, 1, 1, 3), (3, 4, 7, 2), (1, 8, 8, 5)])
def test_the_gradients_on_a_small_map_equal_tensorflows(shape):
    x = tf.random.stateless_normal(shape, [0, 0])
    kernel = tf.random.stateless_normal((3, 3, shape[3], 4), [0, 1])
    ours = gradients_of(lambda x: convolve_small_map(x, kernel), x, [kernel])
    theirs = gradients_of(lambda x: tf.nn.conv2d(x, kernel, 1, "SAME"), x, [kernel])
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [{}, {"strides": 2}, {"padding": "valid"}, {"kernel_size": 5}, {"dilation_rate": 2}],
    ids=str,
)
def test_faster_gradients_change_no_kind_of_convolution(options):
    keras.utils.set_random_seed(0)
    usual = {"filters": 4, "kernel_size": 3, "padding": "same", "dtype": "mixed_bfloat16"}
    network = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Conv2D(**usual | options)])
    x, variables = tf.random.normal((2, 6, 6, 3)), [one.value for one in network.weights]
    before = gradients_of(network, x, variables)
    use_faster_gradients(network)
    for one, other in zip(gradients_of(network, x, variables), before, strict=True):
        np.testing.assert_allclose(one, other, atol=0.03 * np.abs(other).max())


def test_soft_labels_by_hand():
    teachers = [lambda x: tf.math.log([[0.9, 0.1]]), lambda x: tf.math.log([[0.5, 0.5]])]
    _, labels, weights = with_soft_labels(teachers)(
        None, tf.constant([[0.0, 1]]), tf.constant([2.0])
    )
    # Mean logits give odds of 3 to 1; three quarters of that, and a quarter of the weighted label.
    np.testing.assert_allclose(labels * weights, [[0.5625, 0.1875 + 0.5]], rtol=1e-5)


def test_precision_follows_the_hardware():
    assert policy_for(cpu_flags="avx2 avx512f") == "float32"
    assert policy_for(cpu_flags="avx2 avx512_bf16") == "mixed_bfloat16"
    assert [policy_for(gpu) for gpu in (6, 7, 9)] == ["float32", "mixed_float16", "mixed_bfloat16"]
