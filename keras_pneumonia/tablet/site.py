"""The page as static files, and a loopback server for trying it."""

import base64
import functools
import hashlib
import json
from collections.abc import Sequence
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import cv2

from chest_datasets import phantom
from chest_datasets.errors import InputError
from keras_pneumonia.store.folder import TFLITE, ModelFolder
from keras_pneumonia.tablet.description import describe, model_path
from keras_pneumonia.tablet.libraries import library_files

_STATIC = Path(__file__).with_name("static")
_SERVICE_WORKER = "offline.js"


def write_site(folders: Sequence[ModelFolder], out: Path) -> None:
    """Write the page, its libraries and its models as static files.

    Args:
        folders: The models that the page picks between, youngest patients first.
        out: A new or empty folder, or one that holds an earlier copy of the page.

    For example, ``write_site(open_models(), Path("site"))`` writes the shipped models' page.
    """
    is_earlier_copy = all((out / name).exists() for name in ("vendor", _SERVICE_WORKER))
    if any(out.glob("*")) and not is_earlier_copy:
        raise InputError(f"{out}: is not empty; pass a new folder as --out")
    files = {model_path(folder): folder.checked(TFLITE).read_bytes() for folder in folders}
    files["site.json"] = json.dumps(describe(folders)).encode()
    files |= _page_files() | _icons() | library_files()
    # Written last, because a change to this file is what tells a tablet to update.
    worker = files.pop(_SERVICE_WORKER)
    files[_SERVICE_WORKER] = (
        f"const FILES = {json.dumps(_offline_list(files))};\n".encode() + worker
    )
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    _remove_outdated(out, {out / name for name in files})


def _page_files() -> dict[str, bytes]:
    paths = sorted(path for path in _STATIC.rglob("*") if path.is_file())
    return {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in paths}


def _icons() -> dict[str, bytes]:
    """A drawn chest for the home screen."""
    chest = cv2.GaussianBlur(phantom.draw("normal", 0).pixels, (3, 3), 0)
    sized = {size: cv2.resize(chest, (size, size)) for size in (192, 512)}
    return {f"icon-{size}.png": cv2.imencode(".png", sized[size])[1].tobytes() for size in sized}


def _offline_list(files: dict[str, bytes]) -> list[dict[str, Any]]:
    """Workbox's precache manifest. A tablet keeps a file only if it has this checksum."""
    digests = {
        name: hashlib.sha256(content).digest()
        for name, content in files.items()
        # The browser keeps the service worker's own scripts by itself.
        if "/LICEN" not in name and not name.startswith("vendor/workbox-")
    }
    return [
        {
            "url": name,
            "revision": digest.hex()[:16],
            "integrity": f"sha256-{base64.b64encode(digest).decode()}",
            "size": len(files[name]),
        }
        for name, digest in digests.items()
    ]


def _remove_outdated(out: Path, current: set[Path]) -> None:
    """Remove an earlier copy's models and libraries. The host's own files stay."""
    for path in [*out.glob("models/*.tflite"), *out.glob("vendor/**/*"), out / TFLITE]:
        if path.is_file() and path not in current:
            path.unlink()


class _Handler(SimpleHTTPRequestHandler):
    # Windows' registry may call a script plain text, which a browser refuses to run.
    extensions_map = {".js": "text/javascript", ".wasm": "application/wasm"}  # noqa: RUF012

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each file would bury the address."""


def loopback_server(site: Path, port: int) -> ThreadingHTTPServer:
    """A server for the folder ``site`` that only this machine reaches. Port 0 takes a free one."""
    handler = functools.partial(_Handler, directory=str(site))
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), handler)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port} ({error}); pass another --port") from error
