"""Fetch a published archive once, and keep it only if its checksum is right."""

import hashlib
import http.client
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock
from tqdm import tqdm

from chest_datasets.errors import InputError

_CONNECT_SECONDS = 8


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
    chosen = os.environ.get("KERAS_PNEUMONIA_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("keras_pneumonia")


def fetch(published: Published) -> Path:
    target = cache_folder() / "downloads" / published.name
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            partial = target.with_suffix(".part")
            try:
                _download(published, partial)
                partial.rename(target)
            except (OSError, http.client.HTTPException) as error:
                raise InputError(
                    f"cannot download {published.name} ({error}). Pass a copy that you have with "
                    "--data PATH, or try the synthetic set with --data demo"
                ) from error
            finally:
                partial.unlink(missing_ok=True)
    return target


def _download(published: Published, target: Path) -> None:
    request = urllib.request.Request(published.url, headers={"User-Agent": "keras-pneumonia"})
    digest = hashlib.sha256()
    with (
        urllib.request.urlopen(request, timeout=_CONNECT_SECONDS) as response,
        target.open("wb") as file,
        tqdm(desc=published.name, total=published.size, unit="B", unit_scale=True) as progress,
    ):
        while file.tell() <= published.size and (chunk := response.read(2**20)):
            digest.update(chunk)
            progress.update(file.write(chunk))
    if digest.hexdigest() != published.sha256:
        raise OSError(f"its SHA-256 checksum is {digest.hexdigest()}, not {published.sha256}")
