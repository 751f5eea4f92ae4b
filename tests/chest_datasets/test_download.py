import dataclasses
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from chest_datasets import download
from chest_datasets.errors import InputError

CONTENT = bytes(range(256)) * 9000


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(CONTENT)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = 0
    server.published = download.Published(
        "set.zip",
        f"http://127.0.0.1:{server.server_port}/set",
        len(CONTENT),
        hashlib.sha256(CONTENT).hexdigest(),
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_downloads_once_with_progress(server, capsys):
    assert download.fetch(server.published).read_bytes() == CONTENT
    assert download.fetch(server.published).read_bytes() == CONTENT
    assert server.requests == 1
    assert "100%" in capsys.readouterr().err


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    with pytest.raises(InputError, match="checksum"):
        download.fetch(dataclasses.replace(server.published, sha256="0" * 64))
    assert not [path for path in tmp_path.rglob("set.*") if path.suffix != ".lock"]


def test_offline_names_both_ways_on(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"--data PATH.*--data demo"):
        download.fetch(server.published)
