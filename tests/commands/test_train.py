import base64
import json
import re
import subprocess
import sys
import time
import zipfile
from xml.etree import ElementTree

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chest_datasets.errors import InputError
from chest_datasets.hashes import picture_hash
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from helpers import QUICK, class_folders, command, film, write
from keras_pneumonia.compare import compare
from keras_pneumonia.models import answer
from keras_pneumonia.predict import predict
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.train import train
from keras_pneumonia.tune import tune


def test_the_demo_gives_a_whole_folder_and_says_it_is_synthetic(demo_run, demo_model):
    folder, done = demo_run
    assert {path.name for path in demo_model.iterdir()} >= {
        *("saved_model.pb", "variables", "model.tflite", "model.onnx", "model.keras"),
        *("card.json", "report.html"),
    }
    card = open_folder(demo_model).card
    assert card.metrics["title"] == "Test split"
    assert card.metrics["class_accuracy"]["value"] >= 0.95
    assert [row["decisions"] >= 0.99 for row in card.agreement.values()] == [True] * 3
    (review,) = folder.glob("runs/*/review.html")
    for text in (done.stdout, review.read_text(), (demo_model / "report.html").read_text()):
        assert "synthetic" in text


def test_results_and_progress_are_apart_and_free_of_library_noise(demo_run):
    done = demo_run[1]
    assert done.stdout.startswith("Test split: 90 images, 45 patients")
    assert "ETA" in done.stderr
    assert not re.search(r"absl|oneDNN|[Cc]uda|WARNING|INFO|Warning", done.stdout + done.stderr)
    (log,) = demo_run[0].glob("runs/*/libraries.log")
    assert "absl" in log.read_text()


def test_the_report_is_self_contained(demo_model):
    page = (demo_model / "report.html").read_text()
    assert page.count("<svg") == 6
    assert not re.search(r"<script|<link|(src|href)=\"(?!#|data:)", page)
    # Its only pictures are a phantom, and feature maps of that.
    pictures = re.findall(r'base64,([^"]+)" alt=""><figcaption>([^<]+)', page)
    assert len(pictures) == page.count("<img") and pictures[0][1] == "as read"
    (shown,) = read_frames(base64.b64decode(pictures[0][0]))
    np.testing.assert_array_equal(shown.pixels, resize(film("bacterial", 0), 64))
    assert "female" in page and "2 to 5" in page


def weights(folder):
    return np.concatenate([w.ravel() for w in answer.load(folder / "model.keras").get_weights()])


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(in_tmp):
    write(in_tmp / "quick.json", json.dumps(QUICK | {"epochs": 6}).encode())
    options = ["--data", "demo", "--config", "quick.json", "--seed", "3", "--out", "out"]
    arguments = [sys.executable, "-m", "keras_pneumonia.train", *options]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(in_tmp.glob("runs/*/*/network_1.npz")):
            time.sleep(0.01)
        process.kill()
    (checkpoint,) = in_tmp.glob("runs/*/*/network_1.npz")
    before = json.loads(str(np.load(checkpoint)["history"]))
    assert 0 < len(before) < 6 and not list((in_tmp / "out").iterdir())

    resumed = train("demo", out="out", config="quick.json", seed=3, resume=True).model
    assert open_folder(resumed).card.training.history[: len(before)] == before
    unbroken = train("demo", out="out", config="quick.json", seed=3).model
    assert (resumed.name, unbroken.name) == ("1", "2")
    np.testing.assert_array_equal(weights(resumed), weights(unbroken))


def test_own_classes_as_an_ensemble_without_the_test_split(in_tmp, capsys):
    sick = "<b>sick$x$"
    data = class_folders(in_tmp / "JaneDoe", 14, names={"Well": "normal", sick: "bacterial"})
    write(data / "Well" / "JohnRoe.png", b"")
    for i in range(4):
        write(in_tmp / "grids" / f"{i}.png", np.tile(film(patient=i)[::2, ::2], (2, 2)))
    outcome = train(
        data,
        "tiny",
        config=QUICK
        | {
            "scope": {"epochs": 1},
            "refuse_reason": "a grid",
            "teachers": [{"options": {"width": 8}}],
        },
        members=2,
        healthy="well",
        refuse="grids",
        sensitivity=0.98,
        test=False,
    )
    card = open_folder(outcome.model).card
    assert card.classes == ["well", sick]
    assert card.metrics["title"] == "Validation split"
    assert card.metrics["sensitivity"]["value"] == 1
    assert outcome.unreadable == {"Well/JohnRoe.png": "the file is empty"}
    assert "JohnRoe.png: the file is empty" in capsys.readouterr().err
    page = (outcome.model / "report.html").read_text()
    assert "&lt;b&gt;sick" in page and sick not in page
    assert "no patient id" in page and "optimistic" in page

    stored = [path.read_bytes() for path in outcome.model.rglob("*") if path.is_file()]
    stored += [zipfile.ZipFile(outcome.model / "model.keras").read("config.json")]
    assert not re.search(rb"JaneDoe|JohnRoe|film10\d\d|/tmp/", b"".join(stored))

    files = [data / sick / "film1020.png", "grids/0.png"]
    seen, grid = predict(files, outcome.model, heatmaps="maps")
    assert grid.reason == "a grid"
    assert (
        picture_hash(np.tile(film(patient=0)[::2, ::2], (2, 2))).tolist()
        in open_folder(outcome.model).seen().tolist()
    )
    assert seen.heatmap and len(list(in_tmp.glob("maps/*.heatmap_deviation.png"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data", "absent"], "absent: no such file"),
        (["--data", "demo", "--sensitivity", "98"], "expected a share between 0 and 1"),
        (["--data", "demo", "--config", "absent.json"], "absent.json: No such file"),
        (["--data", "demo", "--model", "swift", "--weights", "."], "cannot get the pretrained"),
    ],
)
def test_bad_usage_is_one_clear_line(in_tmp, options, message):
    done = command("train", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not list(in_tmp.glob("saved_models/*/*"))


OWN_NETWORK = """
from pathlib import Path
import keras
Path("ran").touch()
RECIPE = {"image_size": 32, "epochs": 1, "min_epoch_steps": 5, "weights": None}
def build(x, width=4):
    return keras.layers.Conv2D(width, 5, 4, activation="relu")(x)
"""


def test_own_architecture_trains_tunes_compares_and_opens_without_its_file(in_tmp):
    write(in_tmp / "My_Net.py", OWN_NETWORK.encode())
    assert tune("demo", "My_Net.py", trials=2, timed=0).files[0].exists()
    assert list(compare("demo", "My_Net.py", folds=2)["models"]) == ["my_net"]
    scope = {"scope": QUICK["scope"]}
    model = train("demo", "My_Net.py", config=scope | {"options": {"width": 6}}).model
    (in_tmp / "ran").unlink()
    done = command("export", "--model", model, "--format", "onnx", "--out", "out")
    assert done.returncode == 0 and not (in_tmp / "ran").exists(), done.stderr
    with pytest.raises(InputError, match="a config runs no code"):
        train("demo", config={"model": "My_Net.py"})


def test_a_quick_trial_calls_callbacks_logs_curves_and_writes_no_model(in_tmp):
    epochs, steps = [], []
    watcher = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: epochs.append(dict(logs)),
        on_train_batch_end=lambda step, logs: steps.append(step),
    )
    outcome = train("demo", epochs=2, quick=True, callbacks=[watcher])
    assert len(steps) == 2 * (420 // 32) and outcome.metrics["title"] == "Validation split"
    assert [path.name for path in in_tmp.iterdir()] == ["runs"]
    events = EventAccumulator(str(outcome.model / "tensorboard" / "network_1")).Reload()
    curve = [float(tf.make_ndarray(event.tensor_proto)) for event in events.Tensors("hard_loss")]
    assert curve == pytest.approx([epoch["hard_loss"] for epoch in epochs])
    figures = {path.stem: ElementTree.parse(path) for path in outcome.model.glob("figures/*.svg")}
    assert len(figures) == outcome.files[0].read_text().count("<svg") == 6


@pytest.mark.parametrize("crash", ["os.abort()", "1 / 0"])
def test_a_failure_shows_what_the_libraries_said(in_tmp, crash):
    script = f"import os\nos.write(2, b'no GPU found\\n')\n{crash}"
    done = command("train", "--data", "demo", "--model", write(in_tmp / "x.py", script.encode()))
    assert done.returncode not in (0, 2) and "no GPU found" in done.stderr
