import cv2
import keras
import numpy as np
import pytest
import tensorflow as tf
from huggingface_hub.utils import httpx
from safetensors.numpy import save_file
from scipy.signal import correlate2d
from scipy.special import logit

from chest_datasets.errors import InputError
from helpers import films, findings_table, job_for
from keras_pneumonia.models import answer, pretrained, registry
from keras_pneumonia.models.decisions import Decision, FindingsDecision
from keras_pneumonia.models.layers import AreaResize
from keras_pneumonia.models.network import TRUNK, build_network, load_pretrained, member_of
from keras_pneumonia.models.running import batched
from keras_pneumonia.recipes.schema import NetworkRecipe
from keras_pneumonia.store.operating_point import OperatingPoint

POINT = OperatingPoint(1.0, 0.0, 1.0, [0.0, 0.0], 0.6, [0.55, 0.7], [0.0, 1.0])


@pytest.mark.parametrize(
    ("changes", "rate", "gain"),
    [
        ({}, 5e-5, 150),
        ({"learning_rate": 1e-4}, 1e-4, 150),
        ({"task": "binary"}, 3e-4, 8),
        ({"weights": None}, 3e-4, 8),
        ({"frozen": True}, 3e-4, 8),
    ],
    ids=str,
)
def test_a_pretrained_trunk_learns_few_findings_slowly(tmp_path, changes, rate, gain):
    recipe = job_for(findings_table(tmp_path, 8), "swift", changes).recipe
    assert (recipe.learning_rate, recipe.head.gain) == (rate, gain)


@pytest.mark.parametrize("name", ["swift", "tiny", "zoocnn"])
def test_heat_map_cells_look_at_their_own_share_of_the_image(name):
    keras.utils.set_random_seed(0)
    trunk = build_network(registry.recipe_for(name, {"image_size": 256}), 2).get_layer(TRUNK)
    x = tf.random.normal((4, 256, 256, 1))
    with tf.GradientTape() as tape:
        tape.watch(x)
        features = trunk(x)
        cell = features.shape[1] // 2
        output = features[:, cell, cell]
    influence = np.square(tape.gradient(output, x)).sum(axis=(0, 2, 3))
    stride = 256 / features.shape[1]
    centre = np.average(np.arange(256) + 0.5, weights=influence)
    assert centre == pytest.approx((cell + 0.5) * stride, abs=0.3 * stride)


def test_swift_has_the_weights_of_three_resnet_18_stages():
    # torchvision's count to layer3, less two of three input channels and one of the two
    # parameters for each of 2,240 batch-norm channels; and a head of 256 x 3.
    network = build_network(registry.recipe_for("swift", {}), 3)
    assert network.count_params() == 2_782_784 - 2 * 64 * 49 - 2240 + 768


def stem_only(weights):
    return NetworkRecipe(
        model="swift",
        options={"blocks": []},
        weights=str(weights),
        image_size=33,
        epochs=1,
        learning_rate=1,
    )


def test_folding_equals_convolution_then_batch_norm(tmp_path):
    random = np.random.default_rng(0)
    kernel = random.normal(size=(64, 3, 7, 7))
    scale, shift, mean, variance = random.uniform(0.5, 2, (4, 64))
    arrays = {"conv1.weight": kernel, "bn1.weight": scale, "bn1.bias": shift}
    arrays |= {"bn1.running_mean": mean, "bn1.running_var": variance}
    save_file(arrays, tmp_path / "model.safetensors")
    network = build_network(stem_only(tmp_path), 2)
    load_pretrained(network, stem_only(tmp_path))
    x = random.normal(size=(33, 33))
    ours = network.get_layer(TRUNK).get_layer("conv1")(x[None, ..., None]).numpy()[0]
    for c in (0, 63):
        convolved = sum(correlate2d(x, plane, "same") for plane in kernel[c])[::2, ::2]
        normalised = (convolved - mean[c]) / np.sqrt(variance[c] + 1e-5) * scale[c] + shift[c]
        np.testing.assert_allclose(ours[..., c], normalised.clip(0), atol=1e-3)


def test_weights_that_cannot_be_had_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    save_file({"other": np.zeros(1)}, tmp_path / "other.safetensors")
    for source in (tmp_path, tmp_path / "absent", tmp_path / "other.safetensors", "nobody/nothing"):
        with pytest.raises(InputError, match=r"cannot get the pretrained weights|does not fit"):
            load_pretrained(build_network(stem_only(source), 2), stem_only(source))


def test_another_scope_network_does_not_inherit_options():
    scope = {"model": "tiny", "options": {"width": 4}}
    assert registry.recipe_for("swift", {"scope": scope}).scope.options == {"width": 4}


def test_a_weights_folder_serves_the_scope_network_too():
    assert registry.recipe_for("swift", {"weights": "here"}).scope.weights == "here"


@pytest.mark.parametrize("changes", [{"epochs": 0}, {"epocs": 3}, {"scope": {"image_size": "x"}}])
def test_bad_settings_are_named(changes):
    with pytest.raises(InputError, match=f"my.json: {next(iter(changes))}"):
        registry.recipe_for("tiny", changes, "my.json")


@pytest.mark.parametrize("options", [{"depth": 3}, {"width": "wide"}, {"width": 0}])
def test_options_that_cannot_be_built_are_named(options):
    with pytest.raises(InputError, match=f"tiny cannot take.*{next(iter(options))}"):
        build_network(registry.recipe_for("tiny", {"options": options}), 2)


def test_area_resize_equals_opencv():
    image = films(1, 100)[0].astype(np.float32)
    ours = AreaResize(37)(image[None, ..., None]).numpy()[0, ..., 0]
    expected = cv2.resize(image, (37, 37), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(ours, expected, atol=0.01)


def test_decisions_by_hand():
    shares = np.array([[0.2, 0.2, 0.6], [0.42, 0.5, 0.08], [0.9, 0.05, 0.05], [0.1, 0.8, 0.1]])
    scope = np.array([[0, -2, -0.5], [0, -2, -1], [0, -2, 0.5], [0, 0.2, 1.5]], np.float32)
    maps = np.log(shares, dtype=np.float32)[:, None, None]
    raw = Decision(vars(POINT))([tf.constant(maps)], tf.constant(scope), tf.zeros(4))
    np.testing.assert_allclose(raw["probabilities"], shares, atol=1e-6)
    assert raw["label"].numpy().tolist() == [2, 0, 0, 1]  # 0.58 is under the threshold
    assert raw["status"].numpy().tolist() == [0, 1, 1, 2]  # the third is nearly refused
    assert raw["reason"].numpy().tolist() == [-1, -1, -1, 1]
    blanked = answer.BlankRefused()(raw)
    for name in ("probabilities", "score", "label", "heatmap"):
        assert (blanked[name].numpy()[3] == -1).all()
        np.testing.assert_array_equal(blanked[name][:3], raw[name][:3])


def test_findings_by_hand():
    point = vars(POINT) | {"finding_thresholds": [0.3, 0.7], "uncertain_between": [0.6, 0.6]}
    chances = np.array([[0.1, 0.4, 0.6], [0.1, 0.8, 0.9], [0.9, 0.1, 0.1], [0.9, 0.4, 0.1]])
    maps = logit(chances).astype(np.float32)[:, None, None]
    scope = tf.constant([[0.0, -5, -5]] * 4)
    raw = FindingsDecision(point)([tf.constant(maps)], scope, tf.zeros(4))
    np.testing.assert_allclose(raw["probabilities"], chances, atol=1e-6)
    assert raw["findings"].numpy().tolist() == [[1, 0], [1, 1], [0, 0], [1, 0]]
    assert raw["label"].numpy().tolist() == [2, 2, 0, 0]
    assert raw["status"].numpy().tolist() == [0, 0, 0, 1]  # a finding on a negative image


def test_heatmaps_are_grad_cam_and_an_ensemble_gives_their_mean_and_deviation():
    keras.utils.set_random_seed(0)
    recipe, images = registry.recipe_for("tiny", {}), films(4, 64)[..., None]
    networks = [build_network(recipe, 3) for _ in range(2)]
    expected = []
    for network in networks:
        head = network.layers[-2].kernel
        head.assign(np.random.default_rng(len(expected)).normal(0, 0.1, head.shape))
        features = network.get_layer(TRUNK)(network.layers[1](images.astype("float32")))
        with tf.GradientTape() as tape:
            tape.watch(x := features)
            for layer in network.layers[3:]:
                x = layer(x)
            log_odds = tf.reduce_logsumexp(x[:, 1:], axis=1) - x[:, 0]
        weights = tape.gradient(log_odds, features).numpy().mean(axis=(1, 2), keepdims=True)
        cam = (weights * features.numpy()).sum(axis=3).clip(0)
        expected.append(cam / (cam.max(axis=(1, 2), keepdims=True) + 1e-12))
    members = [member_of(network, recipe, i) for i, network in enumerate(networks)]
    model = answer.Networks(
        Decision, members, build_network(recipe.scope, 3, answer.SCOPE)
    ).to_answer(POINT)
    outputs = answer.unblanked(model).predict_on_batch(images)
    assert np.max(expected) > 0.99
    scale = outputs["score"][:, None, None]
    np.testing.assert_allclose(outputs["heatmap"], np.mean(expected, 0) * scale, atol=1e-3)
    np.testing.assert_allclose(outputs["heatmap_deviation"], np.std(expected, 0) * scale, atol=1e-3)


def test_every_recipes_weights_are_pinned_and_a_dropped_transfer_is_one_line(monkeypatch):
    entries = [registry.lookup(name) for name in registry.names()]
    used = {e.recipe.weights for e in entries} | {(e.paper or {}).get("weights") for e in entries}
    assert {name for name in used if name and "/" in name} <= pretrained.REVISIONS.keys()
    asked = []

    def dropped(name, file, revision):
        asked.append((name, revision))
        raise httpx.RemoteProtocolError("peer closed connection\nwithout sending all")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", dropped)
    for source in ("timm/vgg16.tv_in1k", "some/one@abc"):
        with pytest.raises(InputError, match=r"\(peer closed connection\)"):
            pretrained.checkpoint_file(source)
    assert [(name, revision[:3]) for name, revision in asked] == [
        ("timm/vgg16.tv_in1k", "b8d"),
        ("some/one", "abc"),
    ]


def test_reference_outputs_are_computed_without_tf32():
    """A CPU has no TF32, so this watches the switch that a GPU obeys."""
    is_on, states = tf.config.experimental.tensor_float_32_execution_enabled, []

    def watch(x):
        with tf.control_dependencies(
            [tf.numpy_function(lambda: states.append(is_on()) or 0, [], tf.int64)]
        ):
            return tf.identity(x)

    pixels = keras.Input((4, 4, 1))
    batched(keras.Model(pixels, pixels * 2), before=watch)(np.zeros((1, 4, 4)))
    assert states == [False] and is_on()


def test_a_named_finding_goes_before_the_class_for_all_others():
    point = vars(POINT) | {"finding_thresholds": [0.3, 0.1], "ends_with_other": True}
    chances = np.array([[0.1, 0.4, 0.8], [0.1, 0.2, 0.05], [0.9, 0.05, 0.2]], np.float32)
    found = FindingsDecision(point).diagnose(tf.constant(logit(chances)))[0]
    assert found["label"].numpy().tolist() == [1, 2, 0]
    assert found["findings"].numpy().tolist() == [[1, 0], [0, 1], [0, 0]]
