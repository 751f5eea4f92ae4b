"""Folders in the cache carry their files' checksums, so that damage is noticed and undone."""

import json
import shutil
import zlib
from pathlib import Path

from keras_pneumonia.support.console import say

_CHECKSUMS = "checksums.json"


def seal(folder: Path) -> None:
    (folder / _CHECKSUMS).write_text(_checksums(folder), encoding="utf-8")


def keep_if_whole(folder: Path) -> bool:
    """Whether the folder is there as it was sealed. A damaged one is removed."""
    if not folder.exists():
        return False
    sealed = folder / _CHECKSUMS
    if sealed.is_file() and sealed.read_bytes() == _checksums(folder).encode():
        return True
    say("The cached images are damaged, so they are read again.")
    shutil.rmtree(folder)
    return False


def _checksums(folder: Path) -> str:
    def of(path: Path) -> int:
        value = 0
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                value = zlib.crc32(chunk, value)
        return value

    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _CHECKSUMS)
    return json.dumps({path.relative_to(folder).as_posix(): of(path) for path in sorted(files)})
