"""The page as static files, and a loopback server for trying it."""

import functools
import json
import shutil
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError
from chest_datasets.pixels import MAX_PIXELS
from keras_pneumonia.store.folder import TFLITE, ModelFolder
from keras_pneumonia.tablet.litert import copy_runtime

_DESCRIPTION = "model.json"


def write_site(folders: list[ModelFolder], out: Path) -> None:
    """``out`` is new, empty, or holds an earlier copy of the page."""
    if any(out.glob("*")) and not all((out / name).exists() for name in ("vendor", "reader.js")):
        raise InputError(f"{out}: is not empty; pass a new folder as --out")
    folder = folders[0]
    tflite = folder.checked(TFLITE)
    copy_runtime(out / "vendor")
    shutil.copytree(Path(__file__).with_name("static"), out, dirs_exist_ok=True)
    shutil.copyfile(tflite, out / TFLITE)
    description = folder.card.contract().to_json() | {
        "name": folder.name,
        "sha256": folder.card.sha256[TFLITE],
        "max_pixels": MAX_PIXELS,
    }
    (out / _DESCRIPTION).write_text(json.dumps(description), encoding="utf-8")


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """A line for each file would bury the address."""


def loopback_server(site: Path, port: int) -> ThreadingHTTPServer:
    handler = functools.partial(_QuietHandler, directory=str(site))
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), handler)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port} ({error}); pass another --port") from error
