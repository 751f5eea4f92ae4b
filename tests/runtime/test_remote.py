"""`predict --server`, against a stand-in for the REST API and, if installed, the real server."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from chest_datasets.errors import InputError
from helpers import class_folders, command, dicom, film, json_lines, write
from keras_pneumonia.predict import predict
from keras_pneumonia.runtime import remote


class StandIn(BaseHTTPRequestHandler):
    """The documented row format, over the SavedModel loaded as the server loads it."""

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body, default=bytes.decode).encode())

    def do_GET(self):
        if not re.fullmatch(r"/v1/models/tiny(/versions/1)?", self.path):
            return self.reply(404, {"error": "Could not find any versions of model"})
        states = [{"version": "2", "state": "LOADING"}, {"version": "1", "state": "AVAILABLE"}]
        self.reply(200, {"model_version_status": states})

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.bodies.append(body)
        if server.faults:
            fault = server.faults.pop()
            return time.sleep(1) if fault == "silence" else self.reply(fault, {"error": "no"})
        assert self.path == "/v1/models/tiny/versions/1:predict"
        request = json.loads(body)
        signature = server.signatures[request.get("signature_name", "serving_default")]
        (feed,) = signature.inputs.values()
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
        outputs = server.session.run(fetches, {feed.name: request["instances"]})
        columns = zip(*(value.tolist() for value in outputs.values()), strict=True)
        rows = [dict(zip(outputs, row, strict=True)) if row[1:] else row[0] for row in columns]
        self.reply(200, {"predictions": rows})


@pytest.fixture
def server(request, monkeypatch):
    model = request.getfixturevalue(getattr(request, "param", "demo_model"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.session, server.bodies, server.faults = tf.Session(graph=tf.Graph()), [], []
        with server.session.graph.as_default():
            loaded = tf.saved_model.load(server.session, ["serve"], str(model))
        server.signatures = loaded.signature_def
        server.url = f"http://127.0.0.1:{server.server_port}/v1/models/tiny"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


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


def test_the_server_answers_as_the_local_model_does(server, demo_model, tmp_path):
    assert_same_as_local(server.url, demo_model, tmp_path)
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


def test_passing_faults_are_retried_and_lasting_ones_are_not(server, tmp_path, monkeypatch):
    image = write(tmp_path / "a.png", film("viral"))
    server.faults = [503, 429]
    (answer,) = predict(image, server=server.url, heatmaps=tmp_path / "maps")
    assert answer.label == "viral" and answer.heatmap
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 0.3)
    for fault, tries, message in (
        (503, 3, "HTTP 503"),
        (400, 1, "HTTP 400"),
        ("silence", 3, "timed"),
    ):
        server.faults = [fault] * 9
        with pytest.raises(InputError, match=message):
            predict(image, server=server.url)
        assert len(server.faults) == 9 - tries


def test_wrong_addresses_are_explained(server):
    with pytest.raises(InputError, match="HTTP 404"):
        predict("a.png", server=server.url + "x")
    with pytest.raises(InputError, match="expected http://HOST:PORT/v1/models/NAME"):
        predict("a.png", server="file:///v1/models/tiny")


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="no real model server")
def test_the_real_server(demo_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--rest_api_port={port}", "--port=0", f"--grpc_socket_path={tmp_path / 'grpc'}"]
    options += ["--model_name=tiny", f"--model_base_path={demo_model.parent}", "--enable_batching"]
    url = f"http://127.0.0.1:{port}/v1/models/tiny"
    with subprocess.Popen(["tensorflow_model_server", *options]) as process:
        try:
            for _ in range(20):
                with contextlib.suppress(InputError):
                    remote.RemoteModel(url)
                    break
                time.sleep(1)
            assert_same_as_local(url, demo_model, tmp_path / "images")
        finally:
            process.kill()
