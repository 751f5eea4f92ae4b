"""Read every image of a catalog, with the facts that splits and audits need."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from chest_datasets.boxes import in_shares
from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import NotAnImage, UnreadableImage
from chest_datasets.files import map_in_order
from chest_datasets.hashes import picture_hash
from chest_datasets.images import read_frames, read_header
from chest_datasets.masks import is_two_tone
from chest_datasets.patients import header_id, keys_of, name_key, newly_linked
from chest_datasets.pixels import Frame, Header, resize

_MOST_FILES_HASHED = 20_000
"""Beyond this, reading every file would take minutes of each run."""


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
    ids: tuple[str, ...] = ()
    """Every key to its patient: from the table or folder, the DICOM header and the file's name."""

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
        self.skipped: list[Case] = []
        """DICOM objects that are not pictures."""

    @property
    def left_out(self) -> dict[str, int]:
        return {"are DICOM objects without pixels": len(self.skipped)} if self.skipped else {}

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
        except NotAnImage:
            self.skipped.append(case)
            return []
        except UnreadableImage as error:
            self.unreadable[case] = str(error)
            return []


def _describe(case: Case, frame: Frame, file_bytes: int) -> Scan:
    header = frame.header
    if header.for_processing:
        raise UnreadableImage("raw detector data (FOR PROCESSING), not a picture to read")
    if is_two_tone(frame.pixels):
        raise UnreadableImage("has only two grey levels, so it is a mask and not a film")
    ids = keys_of(case, header)
    height, width = frame.pixels.shape
    case = dataclasses.replace(
        case,
        patient=case.patient or header_id(header) or name_key(case.file),
        age=header.age if case.age is None else case.age,
        sex=case.sex or header.sex.casefold(),
        view=case.view or header.view.casefold(),
        boxes=tuple(in_shares(box, case.file, frame) for box in case.boxes),
    )
    digest = hashlib.sha256(np.ascontiguousarray(frame.pixels).data).digest()
    picture = picture_hash(frame.pixels)
    return Scan(case, frame.number, header, width, height, file_bytes, digest, picture, ids)


def fingerprint(catalog: Catalog) -> str:
    """Changes whenever a file's content, name, label, patient or split does."""
    files = catalog.files

    def of_case(case: Case) -> tuple[bytes, Header]:
        try:
            if len(catalog.cases) > _MOST_FILES_HASHED:
                data = files.stamp(case.file)
            else:
                data = files.read(case.file)
        except UnreadableImage:
            data = b""
        later = (case.unknown, case.ids, case.part)
        text = ascii(case) + ascii(later) * any(later)
        return hashlib.sha256(text.encode() + data).digest(), read_header(data)

    digests, headers = zip(*map_in_order(of_case, catalog.cases), strict=True)
    # A run that was split by one id a patient must not resume on splits that heed them all.
    links = b"linked" * newly_linked(catalog.cases, headers)
    return hashlib.sha256(b"".join(sorted(digests)) + links).hexdigest()
