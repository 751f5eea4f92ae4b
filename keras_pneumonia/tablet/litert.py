"""LiteRT.js, fetched by npm on first use and kept in the cache."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
from pathlib import Path

from filelock import FileLock

from chest_datasets.download import cache_folder
from chest_datasets.errors import InputError
from keras_pneumonia.support.console import say

VERSION = "2.5.3"
_SHA512 = {
    "core": "PlGmbMOq9WitX7FO0jhbdJw9GthatsyuCQXjTt/wJZo0FLaw48q4tz8IwqgqCIkviYGr9OFDL1kCnN4nzWoyJQ==",  # noqa: E501
    "wasm-utils": "4fJiw6tBQnIs+0jH/OQ16nYOiSl8/+zZnn5h2ul8aTKHi05sVqZW580Tmk78pC2kT39A9OYBVdFawteZ/sI1kQ==",  # noqa: E501
}
# A browser downloads one of the two builds: compat is for those without relaxed SIMD.
_WASM = [f"wasm/litert_wasm_{b}internal.{kind}" for b in ("", "compat_") for kind in ("js", "wasm")]
_FILES = {"core": ["dist/index.js", *_WASM], "wasm-utils": ["dist/index.js"]}


def copy_runtime(target: Path) -> None:
    for package, names in _FILES.items():
        with tarfile.open(_fetch(package)) as archive:
            for member in archive:
                name = member.name.removeprefix("package/")
                if name in names and (content := archive.extractfile(member)):
                    (target / package / name).parent.mkdir(parents=True, exist_ok=True)
                    (target / package / name).write_bytes(content.read())


def _is_intact(path: Path, package: str) -> bool:
    expected = base64.b64decode(_SHA512[package])
    return path.exists() and hashlib.sha512(path.read_bytes()).digest() == expected


def _fetch(package: str) -> Path:
    name, folder = f"@litertjs/{package}@{VERSION}", cache_folder() / "npm"
    path = folder / f"litertjs-{package}-{VERSION}.tgz"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if _is_intact(path, package):
            return path
        npm = shutil.which("npm")
        if npm is None:
            raise InputError(f"npm is not on the PATH, and is needed once, to fetch {name}")
        say(f"Fetching {name}.")
        command = [npm, "pack", name, "--ignore-scripts", "--fetch-retries=1"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"npm could not fetch {name}: {' '.join(done.stderr.split())[:200]}")
        if not _is_intact(path, package):
            raise InputError(f"{path}: does not have the published checksum of {name}")
    return path
