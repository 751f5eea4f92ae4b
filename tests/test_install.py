import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from helpers import dicom, film, json_lines, write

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
    shipped = tmp_path / "site" / "keras_pneumonia" / "shipped"
    assert {"adult", "finder", "pediatric"} <= set(os.listdir(shipped))
    assert not (tmp_path / "site" / "datasets").exists()

    write(tmp_path / "a.png", film())
    done = subprocess.run(
        [tmp_path / "site" / "bin" / "keras-pneumonia", "predict", "a.png", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        check=True,
    )
    assert json_lines(done.stdout)[0]["model"].startswith("pediatric/2@")


def with_dependencies(names):
    for name in names:
        yield (distribution := metadata.distribution(name))
        needs = map(Requirement, distribution.requires or [])
        yield from with_dependencies(n.name for n in needs if not n.marker or n.marker.evaluate())


def test_the_documented_small_install_is_enough_to_predict(tmp_path, detector):
    line = re.search(r"--no-deps \. && pip install (.+)", (ROOT / "docs/deployment.md").read_text())
    (site := tmp_path / "site").mkdir()
    for distribution in with_dependencies(line[1].split()):
        for top in {file.parts[0] for file in distribution.files} - {"..", *os.listdir(site)}:
            (site / top).symlink_to(distribution.locate_file(top))
    assert not (site / "tensorflow").exists()
    files = [write(tmp_path / "a.png", film("viral")), write(tmp_path / "b.dcm", dicom(film()))]
    done = subprocess.run(
        [
            sys.executable,
            "-S",
            "-m",
            "keras_pneumonia.predict",
            *files,
            "--json",
            "--model",
            detector,
            "--overlays",
            tmp_path,
        ],
        env={"PYTHONPATH": os.pathsep.join(map(str, [site, ROOT, ROOT / "datasets"]))},
        capture_output=True,
    )
    assert [line["label"] for line in json_lines(done.stdout)] == ["viral", "normal"], done.stderr
