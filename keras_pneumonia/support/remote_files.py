"""Folders on any file system of ``tf.io.gfile``, such as ``gs://``. Work is done on local copies.

Such stores rename nothing atomically. So the file that makes a folder count is sent last.
"""

import contextlib
import re
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError

TFDS_INDEX = "dataset_info.json"


def is_remote(path: object) -> bool:
    return isinstance(path, str) and bool(re.match(r"[a-z][a-z0-9+.-]+://", path))


@contextlib.contextmanager
def _gfile(url: str) -> Iterator[Any]:
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.OpError as error:
        raise InputError(f"{url}: {error.message.splitlines()[0]}") from error


def check_writable(url: str) -> None:
    probe = f"{url.rstrip('/')}/.probe-{uuid.uuid4().hex}"
    with _gfile(url) as gfile:
        gfile.makedirs(url)
        with gfile.GFile(probe, "w") as file:
            file.write("probe")
        gfile.remove(probe)


def fetch(url: str, folder: Path) -> bool:
    """Copy a prepared data set, if it is there and whole."""
    with _gfile(url) as gfile:
        if not gfile.exists(f"{url}/{TFDS_INDEX}"):
            return False
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
        for name in gfile.listdir(url):
            gfile.copy(f"{url}/{name}", str(partial / name))
        partial.rename(folder)
    return True


def send(folder: Path, url: str, last: str) -> None:
    with _gfile(url) as gfile:
        if gfile.exists(f"{url}/{last}"):
            return
        for file in sorted(filter(Path.is_file, folder.rglob("*")), key=lambda f: f.name == last):
            target = f"{url}/{file.relative_to(folder).as_posix()}"
            gfile.makedirs(target.rpartition("/")[0])
            gfile.copy(str(file), target, overwrite=True)


def publish(folder: Path, parent: str, card: str) -> str:
    """Send a model folder as the next version. A server loads it once ``saved_model.pb`` is in."""
    parent = parent.rstrip("/")
    with _gfile(parent) as gfile:
        names = [name.rstrip("/") for name in gfile.listdir(parent)]
        target = f"{parent}/{max((int(n) for n in names if n.isdecimal()), default=0) + 1}"
        gfile.makedirs(target)
        gfile.copy(str(folder / card), f"{target}/{card}")  # fails if another run took the number
    send(folder, target, last="saved_model.pb")
    return target
