"""The ``app`` command."""

import json
import subprocess
import sys
import urllib.request

import pytest

from chest_datasets.errors import InputError
from helpers import write
from keras_pneumonia.app import app
from keras_pneumonia.store.folder import open_folder, open_models
from tablet.clinic import CLASSIFIER

pytestmark = pytest.mark.usefixtures("site")


def test_static_files_replace_only_an_earlier_copy(tmp_path):
    out = tmp_path / "site"
    app(out=out)
    files = json.loads((out / "offline.js").read_text().split(";")[0].split("= ", 1)[1])
    models = [file["size"] for file in files if file["url"].startswith("models/")]
    rest = sum(file["size"] for file in files if "_compat_" not in file["url"]) - sum(models)
    assert rest + max(models) < 25e6 and rest + sum(models) < 26e6
    assert len(list(out.glob("models/*"))) == len(open_models())

    write(out / "CNAME", b"the host's own")
    write(out / "model.tflite", b"the first release's")
    app(CLASSIFIER, out)
    models = [path.read_bytes() for path in out.rglob("*.tflite")]
    assert models == [(CLASSIFIER / "model.tflite").read_bytes()] and (out / "CNAME").exists()

    write(tmp_path / "mine" / "index.html", b"mine")
    with pytest.raises(InputError, match="is not empty"):
        app(CLASSIFIER, tmp_path / "mine")


def test_it_serves_on_loopback():
    command = [sys.executable, "-m", "keras_pneumonia.app", "--model", CLASSIFIER, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with urllib.request.urlopen(f"{url}site.json") as reply:
                assert json.load(reply)["models"][0]["name"] == open_folder(CLASSIFIER).name
        finally:
            process.terminate()


def test_a_library_with_another_checksum_is_refused(tmp_path, monkeypatch):
    npm = write(tmp_path / "bin" / "npm", b"#!/bin/sh\necho other > litertjs-core-2.5.3.tgz\n")
    npm.chmod(0o755)
    monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(npm.parent))
    with pytest.raises(InputError, match=r"litertjs-core.*published checksum"):
        app(CLASSIFIER, tmp_path / "site")
    assert not (tmp_path / "site").exists()
