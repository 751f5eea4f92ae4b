"""Read every image of a catalog, with the facts that splits and audits need."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from chest_datasets.boxes import in_shares
from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import UnreadableImage
from chest_datasets.files import Archive, Folder, map_in_order
from chest_datasets.hashes import picture_hash
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, Header, resize

_MOST_FILES_HASHED = 20_000
"""Beyond this, reading every file would take minutes of each run."""
_PLACEHOLDER_IDS = {"anonymous", "anonymized", "anonymised", "anon", "unknown", "none"}


@dataclass(frozen=True)
class Scan:
    """One frame of one file, without its pixels."""

    case: Case
    frame: int | None
    header: Header
    width: int
    height: int
    file_bytes: int
    digest: bytes
    """Equal for identical pixels."""
    hash: np.ndarray
    """Close for the same picture."""

    @property
    def name(self) -> str:
        return self.case.file if self.frame is None else f"{self.case.file}#{self.frame}"


class Scanner:
    """Iterates over (facts, resized pixels), and collects the files that it could not read."""

    def __init__(self, catalog: Catalog, size: int, cases: Iterable[Case] | None = None) -> None:
        self._files = catalog.files
        self._cases = catalog.cases if cases is None else cases
        self._size = size
        self.unreadable: dict[Case, str] = {}

    def __iter__(self) -> Iterator[tuple[Scan, np.ndarray]]:
        for frames in map_in_order(self._read, self._cases):
            yield from frames

    def _read(self, case: Case) -> list[tuple[Scan, np.ndarray]]:
        try:
            data = self._files.read(case.file)
            return [
                (_describe(case, frame, len(data)), resize(frame.pixels, self._size))
                for frame in read_frames(data)
            ]
        except UnreadableImage as error:
            self.unreadable[case] = str(error)
            return []


def _describe(case: Case, frame: Frame, file_bytes: int) -> Scan:
    header = frame.header
    header_id = "" if header.patient.casefold() in _PLACEHOLDER_IDS else header.patient
    height, width = frame.pixels.shape
    case = dataclasses.replace(
        case,
        patient=case.patient or header_id,
        age=header.age if case.age is None else case.age,
        sex=case.sex or header.sex.casefold(),
        view=case.view or header.view.casefold(),
        boxes=tuple(in_shares(box, case.file, frame) for box in case.boxes),
    )
    digest = hashlib.sha256(np.ascontiguousarray(frame.pixels).data).digest()
    return Scan(
        case, frame.number, header, width, height, file_bytes, digest, picture_hash(frame.pixels)
    )


def fingerprint(catalog: Catalog) -> str:
    """Changes whenever a file's content, name, label, patient or split does."""
    files = catalog.files

    def of_case(case: Case) -> bytes:
        try:
            if len(catalog.cases) > _MOST_FILES_HASHED and isinstance(files, Archive | Folder):
                data = files.stamp(case.file)
            else:
                data = files.read(case.file)
        except UnreadableImage:
            data = b""
        return hashlib.sha256(ascii(case).encode() + data).digest()

    return hashlib.sha256(b"".join(sorted(map_in_order(of_case, catalog.cases)))).hexdigest()
