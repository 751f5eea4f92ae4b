"""Find the image that a table or an annotation file means by a name or a path."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property

from chest_datasets.errors import InputError
from chest_datasets.files import Tree, films

_ABSOLUTE = re.compile(r"/|[a-z]:/|~/")


class Locator:
    """Collects the images that are missing, so that one message can count them."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._missing: dict[str, str] = {}
        self._shortened: dict[str, str] = {}

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """Each film under every ending of its path, with and without its suffix."""
        index = defaultdict(list)
        for name in films(self._tree)[0]:
            ending = name.casefold()
            suffix = len(posixpath.splitext(ending)[1])
            while ending:
                index[ending].append(name)
                if suffix:
                    index[ending[:-suffix]].append(name)
                ending = ending.partition("/")[2]
        return index

    def find(self, written: str, folder: str) -> str | None:
        """``folder`` is that of the file in which the name was written."""
        path = written.replace("\\", "/")
        name = posixpath.join(folder, path) if folder else path
        if "./" in name or "//" in name or name.endswith((".", "/")):
            name = posixpath.normpath(name)
        if self._tree.exists(name):
            return name
        path = posixpath.normpath(path).casefold()
        near = self._by_ending.get(name.casefold(), [])
        whole = [m for m in near if name.casefold() in (m.casefold(), _stem(m.casefold()))]
        matches = whole or near or self._by_ending.get(path) or self._moved(path, folder)
        if len(matches) > 1:
            raise InputError(f"{written!r} could be {matches[0]} or {matches[1]}; give its path")
        return next(iter(matches), None)

    def _moved(self, path: str, folder: str) -> list[str]:
        """A path from above the source's top, or from another computer, has folders to spare."""
        ending = path
        while ending := ending.partition("/")[2]:
            matches = self._by_ending.get(ending, [])
            if not _ABSOLUTE.match(path):  # normal/1.png is not pneumonia/1.png
                starts = (ending, posixpath.join(folder.casefold(), ending))
                matches = [
                    m for m in matches if m.casefold() in starts or _stem(m.casefold()) in starts
                ]
            if len(matches) == 1 and self._shortened.setdefault(matches[0], path) != path:
                other = self._shortened[matches[0]]
                raise InputError(f"{path!r} and {other!r} cannot both be {matches[0]}")
            if matches:
                return matches
        return []

    def miss(self, written: str, where: str) -> None:
        self._missing.setdefault(written, where)

    def settle(self, found: int, allow_missing: bool) -> dict[str, int]:
        """Stop if images are missing, unless that is allowed; then count them."""
        if self._missing and not (allow_missing and found):
            written, where = next(iter(self._missing.items()))
            count = len(self._missing)
            way_on = "pass --allow-missing to go on without them" if found else "none is there"
            raise InputError(
                f"{where}: no such file: {written!r}. {count:,} of {count + found:,} listed "
                f"images are missing; {way_on}"
            )
        return {"are listed but missing": len(self._missing)} if self._missing else {}


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
