import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from chest_datasets.errors import InputError
from keras_pneumonia.models import registry
from keras_pneumonia.models.architectures.mantaray import AddAttention
from keras_pneumonia.models.heads import DenseHead, SVRHead
from keras_pneumonia.models.layers import conv, conv_and_pool, pool
from keras_pneumonia.models.network import build_network, load_pretrained
from keras_pneumonia.training.svr import fit_svr

CLASSIFIERS = ["plain_cnn", "cnn1", "zoocnn", "squeezevix", "mantaray"]


@pytest.mark.parametrize(
    ("name", "classes", "count"),
    [
        ("plain_cnn", 2, 6_810_625),
        ("cnn1", 3, 12_944_259),
        ("zoocnn", 3, 3_173_891),
        ("squeezevix", 2, 620_658),
        ("mantaray", 2, 536_349),
    ],
)
def test_parameter_counts(name, classes, count):
    network = build_network(registry.recipe_for(name, {}, preset="paper"), classes)
    assert sum(weight.numpy().size for weight in network.trainable_weights) == count


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(("size", "classes"), [(33, 2), (150, 5)])
def test_any_size_and_number_of_classes(name, size, classes):
    network = build_network(registry.recipe_for(name, {"image_size": size}), classes)
    assert network(np.zeros((3, size, size, 1))).shape == (3, classes)


@pytest.mark.parametrize(
    ("name", "dropout"), [("plain_cnn", 0.5), ("cnn1", 0), ("zoocnn", 0.44), ("mantaray", 0.3)]
)
def test_our_own_defaults_do_not_leak_into_a_papers_recipe(name, dropout):
    recipe = registry.recipe_for(name, {}, preset="paper")
    assert (recipe.head.dropout, recipe.batch_size) == (dropout, 32)


def test_pooling_before_relu_changes_nothing():
    x = np.random.default_rng(0).normal(size=(2, 8, 8, 3)).astype("float32")
    pixels = keras.Input(x.shape[1:])
    ours = keras.Model(pixels, conv_and_pool(pixels, 5))
    usual = keras.Model(pixels, pool(conv(5)(pixels)))
    usual.set_weights(ours.get_weights())
    np.testing.assert_allclose(ours(x), usual(x), atol=1e-6)


def test_only_a_papers_model_has_a_paper_recipe():
    assert registry.recipe_for("squeezevix", {}, preset="paper").adaptive_dropout
    with pytest.raises(InputError, match="swift has no recipe 'paper'"):
        registry.recipe_for("swift", {}, preset="paper")


def test_attention_by_hand():
    x, query, key, value = np.random.default_rng(0).normal(size=(4, 1, 2, 2, 4)).astype("float32")
    layer = AddAttention()
    np.testing.assert_array_equal(layer([x, query, key, value]), x)
    layer.gamma.assign(0.5)
    weights = np.exp(query.reshape(4, 4) @ key.reshape(4, 4).T / 2)
    attended = weights / weights.sum(axis=1, keepdims=True) @ value.reshape(4, 4)
    expected = x + 0.5 * attended.reshape(x.shape)
    np.testing.assert_allclose(layer([x, query, key, value]), expected, atol=1e-5)


def heads():
    keras.utils.set_random_seed(0)
    maps = tf.random.normal((40, 3, 3, 5))
    dense = DenseHead(classes=3, hidden=8, dropout=0.0, sigmoid=False)
    dense(maps)
    features, targets = dense.features(maps).numpy(), np.eye(3)[np.arange(40) % 3]
    arrays = fit_svr(features, targets)
    svr = SVRHead(len(arrays[2]), classes=3, hidden=8, dropout=0.0, sigmoid=False)
    svr(maps)
    svr.set_weights(dense.get_weights() + arrays)
    return maps, dense, svr, features, targets


def test_the_svr_head_equals_scikit_learn():
    maps, dense, svr, features, targets = heads()
    new = maps[::-1] * 0.7
    for column, target in enumerate(targets.T):
        theirs = make_pipeline(StandardScaler(), SVR()).fit(features, target)
        ours = svr(new).numpy().mean(axis=(1, 2))[:, column] / 4
        np.testing.assert_allclose(ours, theirs.predict(dense.features(new)), atol=1e-3)


def test_class_maps_are_features_times_gradient_and_average_to_the_logits():
    maps, *both = heads()[:3]
    for head in both:
        with tf.GradientTape() as tape:
            tape.watch(maps)
            logit = head(maps, training=True)[:, 0, 0, 1]
        expected = 9 * (tape.gradient(logit, maps) * maps).numpy().sum(axis=3)
        expected += logit.numpy()[:, None, None] - expected.mean(axis=(1, 2), keepdims=True)
        np.testing.assert_allclose(head(maps)[..., 1], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "count"), [("resnet152v2", 58_331_648), ("efficientnet_b7", 64_097_680)]
)
def test_the_largest_baselines_build_whole(name, count):
    trunk = build_network(registry.recipe_for(name, {"image_size": 32}), 2).get_layer("trunk")
    assert trunk.count_params() == count


def test_an_applications_weights_come_from_a_file(tmp_path):
    original = keras.applications.ResNet152V2(False, None, input_shape=(32, 32, 3))
    original.save_weights(file := tmp_path / "own.weights.h5")
    changes = {"image_size": 32, "weights": str(file), "options": {"up_to": "conv2_block1_out"}}
    recipe = registry.recipe_for("resnet152v2", changes)
    load_pretrained(network := build_network(recipe, 2), recipe)
    x = tf.random.normal((1, 32, 32, 1))
    theirs = keras.Model(original.input, original.get_layer("conv2_block1_out").output)
    expected = theirs(0.45 * tf.repeat(x, 3, axis=3))
    np.testing.assert_allclose(network.get_layer("trunk")(x), expected, atol=1e-5)
    file.unlink()
