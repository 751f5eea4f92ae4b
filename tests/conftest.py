import os
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import DETECTOR, command

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("KERAS_PNEUMONIA_TEST_DATA")
    if not folder:
        pytest.skip("KERAS_PNEUMONIA_TEST_DATA does not name a folder of real images")
    return Path(folder)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The README's first command, run once: its working folder and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    done = command("train", "--data", "demo", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder, done


@pytest.fixture(scope="session")
def demo_model(demo_run):
    return demo_run[0] / "saved_models" / "tiny" / "1"


@pytest.fixture(scope="session")
def detector_run(tmp_path_factory):
    from keras_pneumonia.train import train

    folder = tmp_path_factory.mktemp("detector")
    return train("demo", "efficientdet", folder / "tiny", config=DETECTOR, run_dir=folder)


@pytest.fixture(scope="session")
def detector(detector_run):
    return detector_run.model


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
