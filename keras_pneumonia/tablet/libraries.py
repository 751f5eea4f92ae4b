"""The page's JavaScript libraries, fetched by npm on first use and kept in the cache."""

import base64
import hashlib
import re
import shutil
import subprocess
import tarfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock

from chest_datasets.download import cache_folder
from chest_datasets.errors import InputError
from keras_pneumonia.support.console import say

_COMMONJS_AS_MODULE = (
    b"const module = { exports: {} }, exports = module.exports, require = () => {};\n"
    b"%b\nexport default module.exports;\n"
)


@dataclass(frozen=True)
class _Library:
    """One table of ``libraries.toml``."""

    name: str
    version: str
    sha512: str
    main: str
    files: Sequence[str] = ()
    commonjs: bool = False

    @property
    def folder(self) -> str:
        return self.name.removeprefix("@").replace("/", "-")

    @property
    def archive(self) -> Path:
        return cache_folder() / "npm" / f"{self.folder}-{self.version}.tgz"

    def is_intact(self) -> bool:
        found = self.archive.exists() and hashlib.sha512(self.archive.read_bytes()).digest()
        return found == base64.b64decode(self.sha512)

    def unpack(self) -> Iterator[tuple[str, bytes]]:
        wanted = [self.main, *self.files, "LICEN*"]
        with tarfile.open(self.archive) as archive:
            for member in archive:
                name = member.name.removeprefix("package/")
                is_wanted = any(fnmatch(name, pattern) for pattern in wanted)
                if is_wanted and (file := archive.extractfile(member)):
                    is_wrapped = self.commonjs and name == self.main
                    yield name, _COMMONJS_AS_MODULE % file.read() if is_wrapped else file.read()


def library_files() -> dict[str, bytes]:
    """The contents of the site's ``vendor`` folder, by path within the site."""
    table = tomllib.loads(Path(__file__).with_name("libraries.toml").read_text(encoding="utf-8"))
    libraries = {name: _Library(name, **fields) for name, fields in table.items()}
    _fetch(list(libraries.values()))
    files = {}
    for library in libraries.values():
        for name, content in library.unpack():
            if name.endswith(".js"):
                content = _with_paths_for_names(content, name.count("/") + 1, libraries)
            files[f"vendor/{library.folder}/{name}"] = content
    return files


def _with_paths_for_names(script: bytes, depth: int, libraries: dict[str, _Library]) -> bytes:
    """Make a library import another by its path: a browser's worker cannot resolve names."""

    def path_of(found: re.Match[bytes]) -> bytes:
        library = libraries[found[2].decode()]
        return found[1] + f'"{"../" * depth}{library.folder}/{library.main}"'.encode()

    return re.sub(rb"""(?m)^(import .* from )["']([^."'][^"']*)["']""", path_of, script)


def _fetch(libraries: list[_Library]) -> None:
    folder = libraries[0].archive.parent
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        missing = [library for library in libraries if not library.is_intact()]
        if not missing:
            return
        npm = shutil.which("npm")
        if npm is None:
            raise InputError("npm is not on the PATH; it is needed once, for the page's libraries")
        say(f"Fetching {len(missing)} JavaScript libraries with npm.")
        names = [f"{library.name}@{library.version}" for library in missing]
        options = ["--ignore-scripts", "--prefer-offline", "--fetch-retries=1", "--loglevel=error"]
        command = [npm, "pack", *names, *options]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = " ".join(done.stderr.split())[:200]
            raise InputError(f"npm could not fetch the page's libraries: {cause}")
        for library in missing:
            if not library.is_intact():
                raise InputError(f"{library.archive}: does not have its published checksum")
