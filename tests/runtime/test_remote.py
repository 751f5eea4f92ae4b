"""`predict --server`, against a stand-in for the REST API and, if installed, the real server."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
import pytest

from chest_datasets.errors import InputError
from helpers import STORED, class_folders, command, dicom, film, json_lines, write
from keras_pneumonia.gateway.health import Health
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.predict import predict
from keras_pneumonia.runtime import remote
from serving_stand_in import StandIn

MODEL = STORED / "1"


@pytest.fixture
def server(request, monkeypatch):
    model = request.getfixturevalue(request.param) if hasattr(request, "param") else MODEL
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    with StandIn(model) as server:
        yield server


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "a.png", film("viral"))


def version(answer):
    return int(answer.model.partition("@")[0].partition("/")[2])


def assert_same_as_local(url, model, folder):
    class_folders(folder, 6)
    write(folder / "JaneDoe.dcm", dicom(np.stack([film(), 0 * film()]), PatientName="Doe^Jane"))
    write(folder / "broken.png", b"")
    served = json_lines(command("predict", folder, "--json", "--server", url).stdout)
    local = [answer.to_json() for answer in predict(folder, model)]
    assert len(local) == 21
    for theirs, ours in zip(served, local, strict=True):
        for number in ("score", "probabilities"):
            assert theirs.pop(number) == pytest.approx(ours.pop(number), abs=0.05)
        # float32 and int8 may fall on either side of the edge of the uncertain band.
        statuses = {theirs.pop("status"), ours.pop("status")}
        assert len(statuses) == 1 or statuses == {"ok", "uncertain"}
        assert theirs == ours


def test_the_server_answers_as_the_local_model_does(server, tmp_path):
    assert_same_as_local(server.url, MODEL, tmp_path)
    assert len(server.bodies) <= 4
    assert not any(b"Doe" in body or b"film" in body for body in server.bodies)


@pytest.mark.parametrize("server", ["detector"], indirect=True)
def test_the_server_gives_a_detectors_boxes(server, detector, tmp_path):
    files = [
        write(tmp_path / f"{label}.png", film(label)[:, 4:]) for label in ("bacterial", "viral")
    ]
    for theirs, ours in zip(
        predict(files, server=server.url), predict(files, detector), strict=True
    ):
        assert theirs.findings == ours.findings and len(theirs.boxes) == len(ours.boxes) > 0
        boxes = [sorted(box["box"] for box in one.boxes) for one in (theirs, ours)]
        np.testing.assert_allclose(*boxes, atol=2)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [("", 3), ("/labels/stable", 1), ("/labels/canary:predict", 3), ("/versions/2/", 2)],
)
def test_the_url_chooses_the_version(server, image, ending, expected):
    server.versions, server.labels = {1: {}, 2: {}, 3: {}}, {"stable": 1, "canary": 3}
    (answer,) = predict(image, server=server.url + ending)
    assert version(answer) == expected and set(server.answered) == {expected}


@pytest.mark.parametrize("ending", ["", "/labels/stable"])
def test_a_run_outlasts_rollouts_and_names_the_version_of_each_answer(server, image, ending):
    def roll_out():
        if len(server.answered) in (3, 6):
            newest = max(server.versions) + 1
            server.versions, server.labels = {newest: {"threshold": 0.1}}, {"stable": newest}

    server.labels, server.after_answering, server.marks_scores = {"stable": 1}, roll_out, True
    answers = list(predict(160 * [image], server=server.url + ending))
    assert len(answers) == 160 and set(map(version, answers)) == {1, 2, 3}
    assert [answer.score for answer in answers] == list(map(version, answers))


def test_outputs_keep_their_version_while_another_thread_moves_on(server):
    model, images = remote.RemoteModel(server.url), np.zeros((1, 32, 32), np.uint8)
    model.run(images)
    server.versions = {2: {}}
    other = threading.Thread(target=model.run, args=(images,))
    other.start()
    other.join()
    assert server.answered[-1] == 2 and model.name.startswith("format1/1@")
    model.run(images)
    assert model.name.startswith("format1/2@")


@pytest.mark.parametrize(
    ("ending", "changes", "message"),
    [
        ("/versions/1", {}, "HTTP 404"),
        ("", {"classes": ["normal", "viral", "bacterial"]}, "differs in its classes"),
        ("", {"input": {"size": 64, "rule": ""}}, "differs in its image size"),
    ],
)
def test_a_version_that_cannot_stand_in_does_not(server, image, ending, changes, message):
    answers = predict(image, server=server.url + ending)
    server.versions = {2: changes}
    with pytest.raises(InputError, match=message):
        list(answers)


def test_the_gateway_follows_a_label_and_reports_a_server_that_is_gone(server, image):
    server.versions, server.labels, health = {1: {}, 2: {}}, {"stable": 1}, Health()
    models = CurrentModels(None, f"{server.url}/labels/stable", health)
    for number in (1, 2):
        server.labels["stable"] = number
        models.refresh()
        (answer,) = models.answer(image.read_bytes(), "", pictures=True)
        assert version(answer) == number and answer.picture.shape == (128, 128, 3)
    server.versions = {}
    models.refresh()
    assert "HTTP 404" in health.problems["model"]


def test_requests_shrink_to_the_servers_batch_size(server, tmp_path):
    class_folders(tmp_path, 6)
    whole = list(predict(tmp_path, server=server.url))
    server.max_batch_size = 5
    for part, answer in zip(predict(tmp_path, server=server.url), whole, strict=True):
        assert (part.file, part.score) == (answer.file, pytest.approx(answer.score, abs=1e-5))


def test_another_clients_bad_request_costs_only_a_retry(server, image):
    answers = predict(image, server=server.url)
    server.merge_with = [np.zeros((7, 7, 1)).tolist()]
    assert [answer.label for answer in answers] == ["viral"] and len(server.bodies) == 3


def test_passing_faults_are_retried_and_lasting_ones_are_not(server, image, tmp_path, monkeypatch):
    server.faults = [503, 429]
    (answer,) = predict(image, server=server.url, heatmaps=tmp_path / "maps")
    assert answer.label == "viral" and answer.heatmap
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 0.3)
    for fault, tries, message in (
        (503, 3, "HTTP 503"),
        (403, 1, "HTTP 403"),
        ("silence", 3, "timed"),
    ):
        server.faults = [fault] * 9
        with pytest.raises(InputError, match=message):
            predict(image, server=server.url)
        assert len(server.faults) == 9 - tries


def test_wrong_addresses_are_explained(server):
    for ending, message in (("x", "HTTP 404"), ("/labels/stabel", "label: stabel")):
        with pytest.raises(InputError, match=message):
            predict("a.png", server=server.url + ending)
    with pytest.raises(InputError, match="expected http://HOST:PORT/v1/models/NAME"):
        predict("a.png", server="file:///v1/models/tiny")


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="no real model server")
def test_the_real_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--rest_api_port={port}", "--port=0", f"--grpc_socket_path={tmp_path / 'grpc'}"]
    options += ["--model_name=format1", f"--model_base_path={MODEL.parent}", "--enable_batching"]
    url = f"http://127.0.0.1:{port}/v1/models/format1"
    with subprocess.Popen(["tensorflow_model_server", *options]) as process:
        try:
            for _ in range(20):
                with contextlib.suppress(InputError):
                    remote.RemoteModel(url)
                    break
                time.sleep(1)
            assert_same_as_local(url, MODEL, tmp_path / "images")
        finally:
            process.kill()
