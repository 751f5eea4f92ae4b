"""Real processes, on loopback: TensorFlow's devices are fixed once it has started."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from helpers import DETECTOR, command, write
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train

RECIPE = {
    "image_size": 32,
    "epochs": 4,
    "min_epoch_steps": 20,
    "learning_rate": 3e-4,
    "precision": "float32",
    "scope": {"epochs": 1, "min_epoch_steps": 1, "batch_size": 200, "precision": "float32"},
}
OPTIONS = ["--data", "demo", "--config", "../recipe.json", "--out", "out", "--resume"]


def losses(folder):
    history = open_folder(folder).card.training.history
    return [[epoch["loss"], epoch["hard_loss"]] for epoch in history]


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    return losses(train("demo", out=folder, config=RECIPE, run_dir=folder).model)


@pytest.fixture(autouse=True)
def recipe(in_tmp):
    write(in_tmp / "recipe.json", json.dumps(RECIPE).encode())


TWO_DEVICES = """
import sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from keras_pneumonia.train import main
sys.exit(main(sys.argv[1:]))
"""


def test_a_detector_trains_on_two_devices(in_tmp):
    write(in_tmp / "d.json", json.dumps(DETECTOR | {"epochs": 1, "model": "efficientdet"}).encode())
    options = ["--data", "demo", "--config", "d.json", "--quick", "--strategy", "mirrored"]
    done = subprocess.run(
        [sys.executable, "-c", TWO_DEVICES, *options], capture_output=True, text=True
    )
    assert "on 2 device(s)" in done.stderr and "mAP" in done.stdout, done.stderr


def test_virtual_devices_give_the_loss_of_one(on_one_device, in_tmp):
    (in_tmp / "here").mkdir()
    arguments = [sys.executable, "-c", TWO_DEVICES, *OPTIONS, "--strategy", "mirrored"]
    done = subprocess.run(arguments, cwd="here", capture_output=True, text=True)
    assert "on 2 device(s)" in done.stderr and done.returncode == 0, done.stderr
    np.testing.assert_allclose(losses(in_tmp / "here" / "out"), on_one_device, rtol=1e-3)


def start_workers(folder, arguments=("-m", "keras_pneumonia.train", *OPTIONS)):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (a, b)]}
    workers = []
    for index in (0, 1):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        (folder / str(index)).mkdir(exist_ok=True)
        workers.append(
            subprocess.Popen(
                [sys.executable, *arguments],
                cwd=folder / str(index),
                env=os.environ | {"TF_CONFIG": config, "no_grpc_proxy": "127.0.0.1"},
            )
        )
    return workers


def test_two_workers_recover_from_a_kill_and_give_the_loss_of_one(on_one_device, in_tmp):
    workers = start_workers(in_tmp)
    try:
        while workers[0].poll() is None and not list(in_tmp.glob("0/runs/*/*/network_1.npz")):
            time.sleep(0.005)
        workers[1].kill()
        assert workers[0].wait(200) != 0
        (checkpoint,) = in_tmp.glob("0/runs/*/*/network_1.npz")
        before = json.loads(str(np.load(checkpoint)["history"]))
        assert 0 < len(before) < 4
        workers = start_workers(in_tmp)
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert open_folder(in_tmp / "0" / "out").card.training.history[: len(before)] == before
    np.testing.assert_allclose(losses(in_tmp / "0" / "out"), on_one_device, rtol=1e-3)
    assert not list((in_tmp / "1").iterdir())


def test_workers_need_a_cluster():
    done = command("train", "--data", "demo", "--strategy", "multi-worker")
    assert done.returncode == 2 and "TF_CONFIG must list" in done.stderr.splitlines()[-1]


OVERFLOW = """
import os, sys, keras, numpy as np, tensorflow as tf
if "TF_CONFIG" not in os.environ:
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from keras_pneumonia.models.registry import recipe_for
from keras_pneumonia.pipeline.batches import class_targets
from keras_pneumonia.training import fit, lesson, strategies

cluster = strategies.cluster_for("auto" if "TF_CONFIG" in os.environ else "mirrored")
if sys.argv[1] == "stock":
    fit.SharedLossScale = keras.optimizers.LossScaleOptimizer

def overflows_on_the_second_device(labels, logits):
    replica = tf.distribute.get_replica_context()
    device = tf.cast(replica.replica_id_in_sync_group if replica else 0, tf.float32)
    return keras.losses.categorical_crossentropy(labels, logits, True) * (1 + 1e35 * device)

images = np.random.default_rng(0).integers(0, 255, (8, 32, 32, 1), np.uint8)
examples = tf.data.Dataset.from_tensor_slices((images, np.arange(8) % 2))
figures = lambda run, limit: {"hard_loss": float(run(images[..., 0]).sum())}
loss = lambda recipe: overflows_on_the_second_device
small = {"image_size": 32, "epochs": 1, "min_epoch_steps": 3, "batch_size": 4}
recipe = recipe_for("tiny", small | {"precision": "mixed_float16", "options": {"width": 2}})
taught = lesson.Lesson("network", examples, 8, 2, class_targets([1, 1]), figures, loss)
assert all(np.isfinite(w).all() for w in fit.fit(recipe, taught, 0, cluster=cluster).weights)
"""


@pytest.mark.parametrize("optimiser", ["ours", "stock"])
def test_float16_survives_an_overflow_on_one_of_two_devices(optimiser):
    """If Keras's own optimiser comes to pass, ours can go."""
    done = subprocess.run(
        [sys.executable, "-c", OVERFLOW, optimiser], capture_output=True, text=True
    )
    assert done.returncode == 0 if optimiser == "ours" else "not finite" in done.stderr, done.stderr


def test_float16_survives_an_overflow_on_one_of_two_workers(in_tmp):
    workers = start_workers(in_tmp, ["-c", OVERFLOW, "ours"])
    try:
        assert [worker.wait(200) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
