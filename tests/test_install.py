import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import film, json_lines, write

ROOT = Path(__file__).parents[1]
PACKAGES = ("keras_pneumonia", "datasets/chest_datasets", "tuners/keras_oracles")


def test_the_wheel_holds_every_source_file_and_predicts_outside_the_checkout(tmp_path):
    leave = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=leave)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", tmp_path / "site", source], check=True)
    for package in (source / name for name in PACKAGES):
        for file in package.rglob("*.*"):
            assert (tmp_path / "site" / file.relative_to(package.parent)).exists()
    assert (tmp_path / "site" / "keras_pneumonia" / "pediatric" / "1" / "model.tflite").exists()
    assert not (tmp_path / "site" / "datasets").exists()

    write(tmp_path / "a.png", film())
    done = subprocess.run(
        [tmp_path / "site" / "bin" / "keras-pneumonia", "predict", "a.png", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        check=True,
    )
    assert json_lines(done.stdout)[0]["model"].startswith("pediatric/1@")
