"""A folder or a zip archive, seen as a list of named files."""

import itertools
import os
import re
import stat
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.masks import MaskFinder

MAX_FILE_BYTES = 2**30
MAX_UNPACKED_BYTES = 2**40

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "readme", "license"}
_SYSTEM_FILES |= {"lost+found", "$recycle.bin", "system volume information"}
# Images often have no suffix or a meaningless one, so the list is of what is not an image.
_OTHER_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".xml", ".html", ".htm", ".log", ".pdf"),
    *(".xls", ".xlsx", ".doc", ".docx", ".zip", ".tar", ".gz", ".py", ".ipynb", ".yaml", ".yml"),
    *(".xlsm", ".ods", ".parquet", ".names", ".cache", ".rtf", ".sh", ".ini", ".cfg", ".lock"),
    *(".keras", ".tflite", ".onnx", ".h5", ".pb", ".npy", ".npz"),
}

_OUR_PICTURE = re.compile(r"\.(heatmap[^/]*|boxes)\.png$")

Item = TypeVar("Item")
Result = TypeVar("Result")


def is_junk(part: str) -> bool:
    return part.startswith((".", "~$")) or part.casefold() in _SYSTEM_FILES


def may_be_image(name: str) -> bool:
    return name[name.rfind(".") :].casefold() not in _OTHER_SUFFIXES


def stem_of(name: str) -> str:
    """A file's name without its folders, or anything after its first dot."""
    return name.rpartition("/")[2].partition(".")[0]


def is_our_picture(name: str) -> bool:
    """Whether a file is named as a heat map or a box overlay that ``predict`` wrote.

    >>> is_our_picture("out/a-1f2e3d4c.heatmap.png"), is_our_picture("a.png")
    (True, False)
    """
    return ("heatmap" in name or "boxes" in name) and bool(_OUR_PICTURE.search(name))


def walk(folder: Path, prefix: str = "", ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """The path of every file below a folder, in name order, without system files. Follows links.

    A subfolder that cannot be listed is given with a slash at its end.
    """
    here = os.path.realpath(folder)
    if here in ancestors:
        return
    try:
        with os.scandir(folder) as entries:
            listed = sorted((e.name, _is_folder(e)) for e in entries if not is_junk(e.name))
    except OSError as error:
        if not prefix:
            raise InputError(f"{folder}: {error.strerror}") from error
        yield prefix
        return
    for name, is_folder in listed:
        if is_folder:
            yield from walk(folder / name, f"{prefix}{name}/", (*ancestors, here))
        else:
            yield prefix + name


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def image_files(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Files as given, and the images below each folder. An empty folder is refused at once.

    Masks and our own pictures are passed over. A subfolder that cannot be listed is given as if
    it were a file, and ``read_file`` then says why.
    """
    groups: list[Iterable[Path]] = []
    for path in map(Path, paths):
        if not os.path.isdir(path):
            groups.append([path])
            continue
        files = map(path.joinpath, filter(_film_test(Folder(path).read), walk(path)))
        first = next(files, None)
        if first is None:
            raise InputError(f"{path}: this folder holds no images")
        groups.append(itertools.chain([first], files))
    return itertools.chain.from_iterable(groups)


def _film_test(read: Callable[[str], bytes]) -> Callable[[str], bool]:
    is_mask = MaskFinder(read)
    return lambda name: may_be_image(name) and not is_our_picture(name) and not is_mask(name)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableImage(f"{size:,} bytes is over the limit of {MAX_FILE_BYTES:,} a file")


def read_file(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # raises the reason why it could not be searched
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImage("not an ordinary file, but a pipe, a device or a folder")
        _check_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImage(error.strerror or str(error)) from error


class _Listing(ABC):
    names: list[str]

    @cached_property
    def documents(self) -> list[str]:
        """The files that are not images."""
        return list(itertools.filterfalse(may_be_image, self.names))

    @cached_property
    def pictures(self) -> tuple[list[str], Counter[str]]:
        names, others = [], Counter[str]()
        is_mask, documents = MaskFinder(self.read), set(self.documents)
        for name in itertools.filterfalse(documents.__contains__, self.names):
            if is_our_picture(name):
                others["are heat maps or overlays"] += 1
            elif is_mask(name):
                others["are masks"] += 1
            else:
                names.append(name)
        return names, others

    @abstractmethod
    def read(self, name: str) -> bytes: ...


class Folder(_Listing):
    def __init__(self, path: Path) -> None:
        self.path, self._root = path, str(path)

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        names = list(walk(self.path))
        if closed := next((name for name in names if name.endswith("/")), None):
            raise InputError(f"{self.path / closed}: this folder cannot be read; check its rights")
        return names

    def subfolders(self, folder: str) -> list[str]:
        return [path.name for path in (self.path / folder).iterdir() if path.is_dir()]

    def exists(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._root, name))

    def read(self, name: str) -> bytes:
        return read_file(self.path / name)

    def stamp(self, name: str) -> bytes:
        """Changes when the file does, without reading it."""
        status = os.stat(self.path / name) if self.exists(name) else None
        return repr(status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()


class Archive(_Listing):
    """A zip file, read in place: nothing is unpacked to disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"{path}: not a zip archive, or a damaged one ({error})") from error
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            name = member.filename.replace("\\", "/")
            folder, _, file = name.rpartition("/")
            if name.startswith("/") or name[1:2] == ":" or "/../" in f"/{name}/":
                raise InputError(f"{path}: the path {member.filename!r} leaves the archive")
            if file and not is_junk(file) and (prefix := _prefix(folder)) is not None:
                self._members[prefix + file] = member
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


@lru_cache(1024)
def _prefix(folder: str) -> str | None:
    """An archive's folder without ``./`` and the like, or None for a system folder."""
    parts = PurePosixPath(folder).parts
    return None if any(map(is_junk, parts)) else "".join(f"{part}/" for part in parts)


Tree = Folder | Archive


def open_tree(path: Path) -> Tree:
    return Folder(path) if path.is_dir() else Archive(path)


def films(tree: Tree) -> tuple[list[str], Counter[str]]:
    """The files that may be films, and how many other pictures there are, by kind."""
    names, others = tree.pictures
    return names, others.copy()


def last_named(tree: Tree, pattern: str) -> str | None:
    """The table or list whose name fits a pattern. Of two releases, the later sorts last."""
    fits = re.compile(f"(?i)(.*/)?{pattern}").fullmatch
    found = [name for name in tree.documents if fits(name)]
    return max(found, key=lambda name: name.rpartition("/")[2].casefold(), default=None)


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
