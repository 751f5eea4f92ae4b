"""Whatever is added to the registry gets these tests."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from chest_datasets.sources import open_source
from helpers import films
from keras_pneumonia.exporting import onnx, verified
from keras_pneumonia.exporting.verified import Exporter
from keras_pneumonia.job import Job, recipe_on
from keras_pneumonia.models import answer, registry
from keras_pneumonia.models.network import build_network, member_of
from keras_pneumonia.operating_point import OperatingPoint
from keras_pneumonia.pipeline.batches import training_batches
from keras_pneumonia.runtime.folder import open_folder
from keras_pneumonia.training import fit
from keras_pneumonia.training.diagnosis import diagnosis_task
from keras_pneumonia.training.task import Fitted

SMALL = {"weights": None, "image_size": 32, "batch_size": 6, "precision": "float32"}
EVERY_STEP = ["bilateral", "diffusion", "wavelet", "fuzzy", "equalise", "bicubic"]
CASES = {name: (name, "default", {}) for name in registry.names()} | {
    # Whole, these two take minutes to export. Their later stages repeat the same blocks.
    "efficientnet_b7": ("efficientnet_b7", "default", {"options": {"up_to": "block2b_add"}}),
    "resnet152v2": ("resnet152v2", "default", {"options": {"up_to": "conv3_block2_out"}}),
    "efficientdet as published": ("efficientdet", "paper", {}),
    "every preprocessing step": ("tiny", "default", {"preprocess": EVERY_STEP}),
}


def operators(graph):
    nodes = [*graph.node, *(node for one in graph.library.function for node in one.node_def)]
    return {node.op for node in nodes}


@pytest.mark.parametrize("case", CASES)
def test_it_steps_compiles_saves_reloads_and_exports(case, tmp_path, monkeypatch):
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    name, preset, changes = CASES[case]
    catalog, images = open_source("demo"), films(6, 32)
    recipe = recipe_on(catalog, name, SMALL | changes | {"schedule": "constant"}, "", preset)
    job = Job(catalog, recipe)
    task = diagnosis_task(job.data, job.validation, recipe)
    task = dataclasses.replace(task, examples=task.examples.take(60))
    options = {"augmentation": recipe.augmentation, "batch_size": 6, "steps": 1, "seeds": [0]}
    batches = training_batches(task.examples, targets=task.targets, **options)

    # What a TPU needs: no Python in the input, static shapes, and a step that XLA takes.
    pipeline = tf.compat.v1.GraphDef.FromString(batches._as_serialized_graph().numpy())
    assert "ImageProjectiveTransformV3" in operators(pipeline)
    assert not [op for op in operators(pipeline) if "PyFunc" in op or "Generator" in op]
    assert all(spec.shape.is_fully_defined() for spec in batches.element_spec)
    network, (batch,) = fit.compiled(recipe, task, 1), batches
    step = tf.function(network.train_step, jit_compile=True, autograph=False)
    assert "convolution" in step.experimental_get_compiler_ir(batch)("hlo")

    before = network.get_weights()
    assert np.isfinite(network.train_step(batch)["loss"])
    assert any((old != new).any() for old, new in zip(before, network.get_weights(), strict=True))
    if recipe.head.svr:
        network = fit.with_svr(
            Fitted("network", recipe, 3, network.get_weights(), []), task
        ).network()

    if recipe.detection:  # this scope network refuses nothing, and on a blank all anchors tie
        monkeypatch.setattr(verified, "_OUTLIERS", 2)
    thresholds = [0.005] * 2 if recipe.detection else []
    point = OperatingPoint(1, 0, 1, [0.0, 0.1], 0.9, [0.8, 0.95], [9.0] * 3, thresholds, 0.3, True)
    scope = build_network(recipe.scope, 4, answer.SCOPE)
    model = answer.wrap([member_of(network, recipe, 0)], scope, point)
    answer.save(model, tmp_path / "model.keras")
    exporter = Exporter(answer.load(tmp_path / "model.keras"), open_folder().card, images)
    for agreement in (
        exporter.tflite(tmp_path, ["float32"]),
        exporter.saved_model(tmp_path),
        exporter.onnx(tmp_path),
    ):
        assert agreement["largest_score_gap"] < 5e-4
    expected, found = model(images[..., None]), onnx.run(tmp_path / "model.onnx", images)
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=5e-4)
    for file in tmp_path.rglob("*.*"):
        if file.is_file():  # the largest models fill a gigabyte
            file.unlink()
