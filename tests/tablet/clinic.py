"""A web host that can misbehave, and a person using the page."""

import contextlib
import csv
import hashlib
import json
import mimetypes
import re
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from keras_pneumonia.store.folder import open_folder

STORED = Path(__file__).parents[1] / "fixtures" / "format1"
CLASSIFIER = STORED / "1"
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


def altered(target, source=CLASSIFIER, padding=0, scope=None, limits=None, **fields):
    """A copy of a stored model with another card. ``padding`` lengthens its TFLite file."""
    source = open_folder(source).path
    shutil.copytree(source, target / "1")
    with (target / "1" / "model.tflite").open("ab") as file:
        file.write(bytes(padding))
    card = json.loads((source / "card.json").read_text()) | fields
    card["scope"] |= scope or {}
    card["scope"]["header_limits"] |= limits or {}
    content = (target / "1" / "model.tflite").read_bytes()
    card["sha256"]["model.tflite"] = hashlib.sha256(content).hexdigest()
    (target / "1" / "card.json").write_text(json.dumps(card))
    return open_folder(target)


class Host(ThreadingHTTPServer):
    """Serves ``site`` under /clinic/, on loopback."""

    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), _Reply)
        self.site = site
        self.url = f"http://127.0.0.1:{self.server_port}/clinic/"
        self.fault = None
        """One of "maintenance", "404", "hang" or "down", for the paths that match ``faulty``."""
        self.faulty = ""
        self.bits_a_second = float("inf")
        self.stall_in = None
        """A path that stops halfway, until ``resume`` is set."""
        self.resume, self.stalled = threading.Event(), threading.Event()
        self.requests, self.sent = [], 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.resume.set()
        self.shutdown()
        self.server_close()


class _Reply(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        host, name = self.server, self.path.removeprefix("/clinic/").split("?")[0] or "index.html"
        host.requests.append(name)
        fault = host.fault if host.faulty in name else None
        with contextlib.suppress(ConnectionError):
            if fault == "hang":
                host.stalled.set()
                host.resume.wait()
            elif fault == "maintenance":
                self.send("index.html", b"<h1>Back soon</h1>")
            elif fault == "404" or not (host.site / name).is_file():
                self.send_error(404)
            elif fault != "down":
                self.send(name, (host.site / name).read_bytes())

    def send(self, name, body):
        host = self.server
        self.send_response(200)
        self.send_header("Content-Type", mimetypes.guess_type(name)[0] or "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        for start in range(0, len(body), 2**14):
            if host.stall_in and host.stall_in in name and start >= len(body) // 2:
                host.stalled.set()
                host.resume.wait()
                if host.fault == "down":
                    return
            part = body[start : start + 2**14]
            time.sleep(8 * len(part) / host.bits_a_second)
            host.sent += len(part)
            self.wfile.write(part)


def until_ready(page):
    expect(page.locator("#state")).to_have_text(re.compile("^Ready"))


def choose(page, files, picker="#files"):
    """Pick files, given as contents by name."""
    until_ready(page)
    picked = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    page.set_input_files(picker, picked)


def read(page, files, picker="#files"):
    choose(page, files, picker)
    until_ready(page)


def rows_of(download):
    with open(download.path(), newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def saved_rows(page):
    with page.expect_download() as download:
        page.tap("#save")
    return rows_of(download.value)


def assert_same(row, answer):
    """Compare a row of the page's CSV with one of ``predict``'s answers."""
    found = [row[name] for name in ("model", "status", "label", "frame")]
    frame = "" if answer.frame is None else str(answer.frame)
    assert found == [answer.model, answer.status, answer.label or "", frame], row["file"]
    if answer.status != "error":
        assert row["reason"] == (answer.reason or ""), row["file"]
    assert float(row["score"] or -1) == pytest.approx(answer.score or -1, abs=0.01), row["file"]
    assert row.get("findings", "") == "|".join(answer.findings or []), row["file"]
