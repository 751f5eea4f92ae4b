"""A folder or a zip archive, seen as a list of named files."""

import itertools
import os
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TypeVar

from chest_datasets.errors import InputError, UnreadableImage

MAX_FILE_BYTES = 2**30
MAX_UNPACKED_BYTES = 2**40

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "readme", "license"}
# Images often have no suffix or a meaningless one, so the list is of what is not an image.
_OTHER_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".xml", ".html", ".htm", ".log", ".pdf"),
    *(".xls", ".xlsx", ".doc", ".docx", ".zip", ".tar", ".gz", ".py", ".ipynb", ".yaml", ".yml"),
}

Item = TypeVar("Item")
Result = TypeVar("Result")


def is_junk(part: str) -> bool:
    return part.startswith(".") or part.casefold() in _SYSTEM_FILES


def may_be_image(name: str) -> bool:
    return os.path.splitext(name)[1].casefold() not in _OTHER_SUFFIXES


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file below a folder, in name order, without system files. Follows links."""
    here = folder.resolve()
    if here in ancestors:
        return
    for path in sorted(folder.iterdir()):
        if is_junk(path.name):
            continue
        if path.is_dir():
            yield from walk(path, (*ancestors, here))
        else:
            yield path


def image_files(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Files as given, and the images below each folder. An empty folder is refused at once."""
    groups: list[Iterable[Path]] = []
    for path in map(Path, paths):
        if not os.path.isdir(path):
            groups.append([path])
            continue
        files = (file for file in walk(path) if may_be_image(file.name))
        first = next(files, None)
        if first is None:
            raise InputError(f"{path}: this folder holds no images")
        groups.append(itertools.chain([first], files))
    return itertools.chain.from_iterable(groups)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableImage(f"{size:,} bytes is over the limit of {MAX_FILE_BYTES:,} a file")


def read_file(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImage(error.strerror or str(error)) from error


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def names(self) -> list[str]:
        return [file.relative_to(self.path).as_posix() for file in walk(self.path)]

    def subfolders(self, folder: str) -> list[str]:
        return [path.name for path in (self.path / folder).iterdir() if path.is_dir()]

    def exists(self, name: str) -> bool:
        return os.path.isfile(self.path / name)

    def read(self, name: str) -> bytes:
        return read_file(self.path / name)

    def stamp(self, name: str) -> bytes:
        """Changes when the file does, without reading it."""
        status = os.stat(self.path / name) if self.exists(name) else None
        return repr(status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()


class Archive:
    """A zip file, read in place: nothing is unpacked to disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"{path}: not a zip archive, or a damaged one ({error})") from error
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            name = PurePosixPath(member.filename.replace("\\", "/"))
            if ".." in name.parts or PureWindowsPath(member.filename).anchor:
                raise InputError(f"{path}: the path {member.filename!r} leaves the archive")
            if not member.is_dir() and not any(map(is_junk, name.parts)):
                self._members[str(name)] = member
        unpacked = sum(member.file_size for member in self._members.values())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: unpacks to {unpacked:,} bytes, over {MAX_UNPACKED_BYTES:,}")
        self.names = sorted(self._members)

    def subfolders(self, folder: str) -> list[str]:
        paths = (PurePosixPath(m.filename) for m in self._zip.infolist() if m.is_dir())
        return [path.name for path in paths if path.parent == PurePosixPath(folder)]

    def exists(self, name: str) -> bool:
        return name in self._members

    def stamp(self, name: str) -> bytes:
        return repr((self._members[name].file_size, self._members[name].CRC)).encode()

    def read(self, name: str) -> bytes:
        _check_size(self._members[name].file_size)
        try:
            return self._zip.read(self._members[name])
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{self.path}: cannot unpack {name} ({error})") from error


Tree = Folder | Archive


def open_tree(path: Path) -> Tree:
    return Folder(path) if path.is_dir() else Archive(path)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on several threads. Unlike ``Executor.map``, it holds only a few results."""
    threads = min(usable_cores(), 8)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
