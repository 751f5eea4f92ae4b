"""Fetch a published archive once, and keep it only if its checksum is right."""

import hashlib
import http.client
import os
import stat
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock
from tqdm import tqdm

from chest_datasets.errors import InputError

_STALL_SECONDS = 8
_PAUSES = (0.5, 1, 2, 4)
"""Seconds before each new try. The list starts again whenever a try gets further."""


@dataclass(frozen=True)
class Published:
    name: str
    url: str
    size: int
    sha256: str


KERMANY = Published(
    "ChestXRay2017.zip",
    "https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files/"
    "f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded",
    1_235_512_464,
    "13efc055629733dbab07877f8b3c9f81097840dbcdaa326a8542322c2281ce36",
)


def cache_folder() -> Path:
    """The folder for downloads and prepared images, which only its owner may read."""
    chosen = os.environ.get("KERAS_PNEUMONIA_CACHE")
    folder = Path(chosen) if chosen else platformdirs.user_cache_path("keras_pneumonia")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        if mode & stat.S_ISVTX:
            raise OSError("it is shared by every user")
        if mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be a private cache for patient images ({error.strerror or error}); "
            "set KERAS_PNEUMONIA_CACHE to a folder of your own"
        ) from error
    return folder


def fetch(published: Published) -> Path:
    """The archive's path in the cache. A transfer that broke off, now or earlier, is resumed."""
    target = cache_folder() / "downloads" / published.name
    target.parent.mkdir(exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            partial = target.with_suffix(".part")
            try:
                _download(published, partial)
                _verify(published, partial)
                partial.rename(target)
            except (OSError, http.client.HTTPException) as error:
                kept = partial.stat().st_size if partial.exists() else 0
                raise InputError(
                    f"cannot download {published.name} ({error}). "
                    + f"{kept:,} bytes are kept, and the same command resumes. " * bool(kept)
                    + "Pass a copy that you have with --data PATH, or try the synthetic set with "
                    "--data demo"
                ) from error
    return target


def _download(published: Published, partial: Path) -> None:
    partial.touch()
    pauses, furthest = iter(_PAUSES), partial.stat().st_size
    with tqdm(desc=published.name, total=published.size, unit="B", unit_scale=True) as progress:
        while partial.stat().st_size < published.size:
            try:
                _continue(published, partial, progress)
            except (OSError, http.client.HTTPException) as error:
                if partial.stat().st_size > furthest:
                    pauses, furthest = iter(_PAUSES), partial.stat().st_size
                pause = next(pauses, None)
                if pause is None or _is_final(error):
                    raise
                time.sleep(pause)


def _is_final(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code < 500 and error.code not in (408, 429)
    return False


def _continue(published: Published, partial: Path, progress: tqdm) -> None:
    headers = {"User-Agent": "keras-pneumonia", "Range": f"bytes={partial.stat().st_size}-"}
    request = urllib.request.Request(published.url, headers=headers)
    with (
        urllib.request.urlopen(request, timeout=_STALL_SECONDS) as response,
        # A server that knows no ranges sends the whole file again.
        partial.open("ab" if response.status == http.client.PARTIAL_CONTENT else "wb") as file,
    ):
        progress.update(file.tell() - progress.n)
        while file.tell() <= published.size and (chunk := response.read1(2**20)):
            progress.update(file.write(chunk))
        if file.tell() < published.size:
            raise OSError(f"the transfer ended at {file.tell():,} of {published.size:,} bytes")


def _verify(published: Published, partial: Path) -> None:
    with partial.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != published.sha256:
        partial.unlink()
        raise OSError(f"its SHA-256 checksum is {digest}, not {published.sha256}")
