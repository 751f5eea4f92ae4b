"""Nothing is lost. tools/faults.py does the same at length, with kills at random moments."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time

import pytest

from helpers import QUICK, class_folders, command, write
from keras_pneumonia.export import export
from keras_pneumonia.store.folder import open_folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(name, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", f"keras_pneumonia.{name}", *arguments], **options
    )


@pytest.fixture
def out(demo_model, in_tmp):
    shutil.copytree(demo_model, in_tmp / "out" / "1")
    return in_tmp / "out"


def test_a_killed_export_shows_no_version_and_the_next_one_tidies_up(out):
    before = contents(out / "1")
    with start("export", "--model", "out", "--format", "onnx", "--out", "out") as process:
        while process.poll() is None and not list(out.glob(".partial-*/model.keras")):
            time.sleep(0.005)
        process.kill()
    assert [path.name for path in out.glob("[!.]*")] == ["1"] and list(out.glob(".partial-*"))
    export("tflite", out, out)
    assert sorted(os.listdir(out)) == ["1", "2"] and contents(out / "1") == before


@pytest.mark.parametrize(
    ("arguments", "largest_file"),
    [
        (["export", "--model", "out", "--format", "savedmodel"], 360_000),
        (["train", "--data", "demo", "--image-size", "33", "--model", "tiny"], 660_000),
    ],
)
def test_a_full_disk_is_one_line_and_harms_nothing(out, arguments, largest_file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file // 2, largest_file // 2))

    before = contents(out)
    done = command(*arguments, "--out", "out", preexec_fn=limit)
    assert done.returncode == 2 and "File too large" in done.stderr.splitlines()[-1], done.stderr
    assert "Traceback" not in done.stderr and contents(out) == before


def test_two_runs_share_a_new_cache_and_one_out(in_tmp):
    class_folders(in_tmp / "x", 8)
    write(in_tmp / "quick.json", json.dumps(QUICK).encode())
    options = ["--data", "x", "--model", "tiny", "--config", "quick.json", "--out", "out"]
    environment = os.environ | {"KERAS_PNEUMONIA_CACHE": str(in_tmp / "cache")}
    runs = [start("train", *options, env=environment) for _ in range(2)]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert [open_folder(f"out/{n}").checked("model.onnx").parent.name for n in (1, 2)] == ["1", "2"]


def test_a_loss_that_is_not_finite_exports_nothing(in_tmp):
    write(in_tmp / "wild.json", json.dumps(QUICK | {"learning_rate": 1e30}).encode())
    done = command("train", "--data", "demo", "--config", "wild.json", "--out", "out")
    assert done.returncode == 2 and "not finite" in done.stderr.splitlines()[-1]
    assert not os.listdir("out")
