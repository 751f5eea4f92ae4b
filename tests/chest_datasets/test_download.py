import dataclasses
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from chest_datasets import download
from chest_datasets.errors import InputError

CONTENT = bytes(range(256)) * 9000


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSES", (0, 0))
    monkeypatch.setattr(download, "_STALL_SECONDS", 1)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            start = int(self.headers["Range"][6:-1]) if self.server.knows_ranges else 0
            self.server.starts.append(start)
            fault = self.server.faults.pop(0) if self.server.faults else None
            if fault in (404, 503):
                return self.send_error(fault)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(CONTENT) - start)
            self.end_headers()
            self.wfile.write(CONTENT[start : start + 1000 if fault else None])
            if fault == "stall":
                time.sleep(1.2)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.starts, server.faults, server.knows_ranges = 0, [], [], True
    server.published = download.Published(
        "set.zip",
        f"http://127.0.0.1:{server.server_port}/set",
        len(CONTENT),
        hashlib.sha256(CONTENT).hexdigest(),
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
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


def test_stalls_and_drops_resume_where_they_stopped(server):
    server.faults = ["stall", "drop", 503, "drop", "drop"]
    assert download.fetch(server.published).read_bytes() == CONTENT
    assert server.starts == [0, 1000, 2000, 2000, 3000, 4000]


def test_a_server_without_ranges_starts_again(server):
    server.faults, server.knows_ranges = ["drop"], False
    assert download.fetch(server.published).read_bytes() == CONTENT


def test_the_next_command_resumes(server):
    server.faults = ["drop", 404]
    with pytest.raises(InputError, match="1,000 bytes are kept"):
        download.fetch(server.published)
    assert download.fetch(server.published).read_bytes() == CONTENT
    assert server.starts == [0, 1000, 1000]


@pytest.mark.parametrize("mode", [None, 0o755, 0o770])
def test_the_cache_is_private(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path / "cache"))
    if mode:
        (tmp_path / "cache").mkdir()
        (tmp_path / "cache").chmod(mode)
    assert download.cache_folder().stat().st_mode & 0o777 == 0o700


def test_a_folder_that_all_users_share_is_neither_used_nor_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_PNEUMONIA_CACHE", str(tmp_path))
    tmp_path.chmod(0o1777)
    with pytest.raises(InputError, match="a folder of your own"):
        download.cache_folder()
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777
