"""Whatever is added to the registry gets these tests."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, logsumexp

from helpers import STORED, films, job_for
from keras_pneumonia.exporting import exporter as exporting
from keras_pneumonia.exporting import onnx
from keras_pneumonia.exporting.exporter import Exporter
from keras_pneumonia.models import answer, registry
from keras_pneumonia.models.network import build_network, member_of
from keras_pneumonia.models.running import batched
from keras_pneumonia.pipeline.batches import training_batches
from keras_pneumonia.scope.outliers import make_outliers
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.store.operating_point import OperatingPoint
from keras_pneumonia.support.keras_internals import all_layers
from keras_pneumonia.training import fit
from keras_pneumonia.training.lesson import Fitted

SMALL = {"weights": None, "image_size": 32, "batch_size": 6, "precision": "float32"}
EVERY_STEP = ["bilateral", "diffusion", "wavelet", "fuzzy", "equalise", "bicubic"]
CASES = {name: (name, "default", {}) for name in registry.names()} | {
    # Whole, these take minutes to export. Their later stages repeat the same blocks.
    "densenet121": ("densenet121", "default", {"options": {"up_to": "stack2_block2_concat"}}),
    "resnet50": ("resnet50", "default", {"options": {"up_to": "stack1_block1_out"}}),
    "efficientnet_b0": ("efficientnet_b0", "default", {"options": {"up_to": "block3b_add"}}),
    "efficientnet_b7": ("efficientnet_b7", "default", {"options": {"up_to": "block2b_add"}}),
    "resnet152v2": ("resnet152v2", "default", {"options": {"up_to": "conv3_block2_out"}}),
    # Its third cell is like its second, and the layers of a head are all alike.
    "efficientdet as published": (
        "efficientdet",
        "paper",
        {"options": {"cells": 2, "head_depth": 1}},
    ),
    "every preprocessing step": ("tiny", "default", {"preprocess": EVERY_STEP}),
}


def operators(graph):
    nodes = [*graph.node, *(node for one in graph.library.function for node in one.node_def)]
    return {node.op for node in nodes}


def liven(network, images):
    """After one step, biases and batch norm's statistics drown what tells the images apart."""
    for layer in all_layers(network):
        if isinstance(layer, keras.layers.Conv2D) and layer.use_bias:
            layer.bias.assign(layer.bias * 1e-6)
    norms = [one for one in all_layers(network) if isinstance(one, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        network(images[..., None].astype("float32"), training=True)
    for head in (one for one in network.layers if isinstance(one, keras.layers.Conv2D)):
        head.kernel.assign(head.kernel / np.ptp(batched(network)(images)))  # it started at zero


def spread_out(networks, images, has_boxes):
    """An operating point at which these images' scores differ plainly."""
    logits = batched(networks.to_logits())(images)[0].astype(float)
    odds = -logits[:, 0] if has_boxes else logsumexp(logits[:, 1:], axis=1) - logits[:, 0]
    slope, best = float(0.5 / np.ptp(odds)), logits[:, 1:].max(axis=1)
    thresholds = [float(expit(np.median(best)))] * 2 * has_boxes  # half the images show a box
    rest = 1, [0.0, 0.0], 0.9, [0.8, 0.95], [9.0] * 3, thresholds, 0.3, True
    return OperatingPoint(slope, float(-slope * odds.mean()), *rest)


@pytest.mark.parametrize("case", CASES)
def test_it_steps_compiles_saves_reloads_and_exports(case, tmp_path, monkeypatch):
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    name, preset, changes = CASES[case]
    job, images = (
        job_for("demo", name, SMALL | changes | {"schedule": "constant"}, preset),
        films(6, 32),
    )
    recipe, lesson = job.recipe, job.lesson()
    lesson = dataclasses.replace(lesson, examples=lesson.examples.take(60))
    options = {"augmentation": recipe.augmentation, "batch_size": 6, "steps": 1, "seeds": [0]}
    batches = training_batches(lesson.examples, targets=lesson.targets, **options)

    # What a TPU needs: no Python in the input, static shapes, and a step that XLA takes.
    pipeline = tf.compat.v1.GraphDef.FromString(batches._as_serialized_graph().numpy())
    assert "ImageProjectiveTransformV3" in operators(pipeline)
    assert not [op for op in operators(pipeline) if "PyFunc" in op or "Generator" in op]
    assert all(spec.shape.is_fully_defined() for spec in batches.element_spec)
    network, (batch,) = fit.compiled(recipe, lesson, 1), batches
    step = tf.function(network.train_step, jit_compile=True, autograph=False)
    assert "convolution" in step.experimental_get_compiler_ir(batch)("hlo")

    before = network.get_weights()
    assert np.isfinite(network.train_step(batch)["loss"])
    assert any((old != new).any() for old, new in zip(before, network.get_weights(), strict=True))
    if recipe.head.svr:
        network = fit.with_svr(
            Fitted("network", recipe, 3, network.get_weights(), []), lesson
        ).network()

    outliers = make_outliers(images, 15, 0)[0]
    if recipe.detection:  # this scope network refuses nothing, and on a blank all anchors tie
        outliers = images[:2, :, ::-1]
    monkeypatch.setattr(exporting, "make_outliers", lambda *_, seed: (outliers, None))
    liven(network, np.concatenate([images, outliers]))
    scope = build_network(recipe.scope, 4, answer.SCOPE)
    networks = answer.Networks(job.task.decision(), [member_of(network, recipe, 0)], scope)
    point = spread_out(networks, images, bool(recipe.detection))
    model = networks.to_answer(point)
    answer.save(model, tmp_path / "model.keras")
    card = dataclasses.replace(open_folder(STORED).card, task=job.task.name, operating_point=point)
    exporter = Exporter(answer.load(tmp_path / "model.keras"), card, images)
    for agreement in (
        exporter.tflite(tmp_path, ["float32"]),
        exporter.saved_model(tmp_path),
        exporter.onnx(tmp_path),
    ):
        assert agreement["largest_score_gap"] < 5e-4
    expected, found = batched(model)(images), onnx.run(tmp_path / "model.onnx", images)
    assert np.ptp(expected["score"]) > 0.05  # or an export that ignored its input would pass
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=5e-4)
    for file in tmp_path.rglob("*.*"):
        if file.is_file():  # the largest models fill a gigabyte
            file.unlink()
