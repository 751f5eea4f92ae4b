import os
import pickle
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from chest_datasets.files import usable_cores
from helpers import DETECTOR, class_folders, command, findings_table
from keras_pneumonia.cli.running import collect_garbage_less_often

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    collect_garbage_less_often()
    # Workers inherit these. Libraries' idle threads spin, and would take each other's cores.
    if workers := config.getoption("numprocesses", None):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
            os.environ.setdefault(name, str(max(1, usable_cores() // workers)))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for all the processes of a test run."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def once(shared_folder):
    """``once(name, make)`` calls ``make(folder)`` in one process, and gives all its result."""

    def made_once(name, make):
        folder, result = shared_folder / name, shared_folder / f"{name}.pickle"
        with FileLock(shared_folder / f"{name}.lock"):
            if not result.exists():
                folder.mkdir(exist_ok=True)
                result.write_bytes(pickle.dumps(make(folder)))
        return pickle.loads(result.read_bytes())

    return made_once


@pytest.fixture(scope="session", autouse=True)
def private_cache(shared_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_PNEUMONIA_CACHE", str(shared_folder / "cache"))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KERAS_PNEUMONIA_TEST_DATA")
    if not folder:
        pytest.skip("KERAS_PNEUMONIA_TEST_DATA does not name a folder of real images")
    return Path(folder)


@pytest.fixture(scope="session")
def demo_run(once):
    """The README's first command, run once: its working folder and what it printed."""
    folder, done = once("demo", lambda at: (at, command("train", "--data", "demo", cwd=at)))
    assert done.returncode == 0, done.stderr
    return folder, done


@pytest.fixture(scope="session")
def demo_model(demo_run):
    return demo_run[0] / "saved_models" / "tiny" / "1"


def trained(folder, data, model="tiny", **options):
    from keras_pneumonia.train import train

    return train(data, model, folder / "tiny", run_dir=folder / "runs", **options)


@pytest.fixture(scope="session")
def detector_run(once):
    return once("detector", lambda at: trained(at, "demo", "efficientdet", config=DETECTOR))


@pytest.fixture(scope="session")
def detector(detector_run):
    return detector_run.model


@pytest.fixture(scope="session")
def multilabel_run(once):
    """Its table is labels.csv, two folders above the model."""
    config = {"epochs": 3, "scope": {"epochs": 1}}
    return once("multilabel", lambda at: trained(at, findings_table(at, 240), config=config))


@pytest.fixture(scope="session")
def no_healthy_run(once):
    """Plain phantoms stand for a third disease."""
    names = {"fungal": "normal", "bacterial": "bacterial", "viral": "viral"}
    options = {"no_healthy": True, "config": {"epochs": 3, "scope": {"epochs": 1}}}
    return once(
        "no_healthy", lambda at: trained(at, class_folders(at / "x", 40, names=names), **options)
    )


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
