"""The films that the finder is fitted and validated on, read from the data folder's archives."""

import csv
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np

from chest_datasets.pixels import resize

SIZE = 224
VALIDATION_ONE_IN = 7
# Kermany gives no ages. It says one to five, but many of its normal films look older.
KERMANY_AGES = {"NORMAL": (1.0, 14.0), "PNEUMONIA": (0.7, 6.0)}
_SAME_PICTURE = 0.7  # copies score over 0.85, and different films under 0.6


@dataclass(frozen=True)
class Film:
    pixels: np.ndarray
    source: str
    patient: str
    ages: tuple[float, float]
    """The youngest and the oldest that the patient may be."""
    abnormal: bool
    split: str


def pictures(archive: Path) -> Iterator[tuple[Path, np.ndarray]]:
    with ZipFile(archive) as files:
        for name in sorted(files.namelist()):
            if name.endswith((".jpg", ".jpeg")):
                data = np.frombuffer(files.read(name), np.uint8)
                yield Path(name), cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


def _lines(archive: Path, name: str) -> list[str]:
    with ZipFile(archive) as files:
        return io.TextIOWrapper(files.open(name)).read().splitlines()


def _split(patient: str, is_test: bool) -> str:
    held_out = zlib.crc32(patient.encode()) % VALIDATION_ONE_IN == 0
    return "test" if is_test else "validation" if held_out else "train"


def _kermany(archive: Path) -> Iterator[Film]:
    for path, pixels in pictures(archive):
        patient = re.match(r"person\d+_[a-z]+|.*IM-\d+", path.name)[0]
        label, split = path.parent.name, _split(patient, "test" in path.parts)
        yield Film(pixels, "kermany", patient, KERMANY_AGES[label], label != "NORMAL", split)


def _rsna(archive: Path) -> Iterator[Film]:
    def column(table: str, name: str) -> dict[str, str]:
        return {row["patientId"]: row[name] for row in csv.DictReader(_lines(archive, table))}

    ages, classes = column("headers.csv", "age"), column("stage_2_detailed_class_info.csv", "class")
    test = set(_lines(archive, "test_list.txt"))
    for path, pixels in pictures(archive):
        name, age = path.stem, float(ages[path.stem])
        split = _split(name, name in test)
        yield Film(pixels, "rsna", name, (age, age + 1), classes[name] != "Normal", split)


def _nih(archive: Path) -> Iterator[Film]:
    table = csv.DictReader(_lines(archive, "Data_Entry_2017_v2020.csv"))
    rows = {row["Image Index"]: row for row in table}
    test = set(_lines(archive, "test_list.txt"))
    for path, pixels in pictures(archive):
        name = path.stem + ".png"
        row = rows[name]
        age, patient = float(row["Patient Age"]), "nih" + row["Patient ID"]
        abnormal, split = row["Finding Labels"] != "No Finding", _split(patient, name in test)
        yield Film(resize(pixels, SIZE), "nih", patient, (age, age + 1), abnormal, split)


def _fingerprint(pixels: np.ndarray) -> np.ndarray:
    """A hash of local detail, which survives resizing and a contrast stretch."""
    small = resize(pixels, 32).astype(np.float32)
    detail = np.sign(small - cv2.blur(small, (3, 3))).ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


def read_films(data: Path) -> list[Film]:
    """Each picture once. Of its copies, a test film is kept before a validation film."""
    films = [*_kermany(data / "kermany_224.zip"), *_rsna(data / "rsna_224.zip")]
    films += [*_nih(data / "nih_512.zip"), *_nih(data / "nih_more_224.zip")]
    films.sort(key=lambda film: ["test", "validation", "train"].index(film.split))
    prints = np.stack([_fingerprint(film.pixels) for film in films])
    kept = []
    for start in range(0, len(films), 1024):
        likeness = np.tril(prints[start : start + 1024] @ prints[: start + 1024].T, start - 1)
        for film, nearest in zip(films[start:], likeness.max(axis=1), strict=False):
            if film.split == "test" or (nearest < _SAME_PICTURE and film.ages[0] < 100):
                kept.append(film)
    return kept


def exposed_field(pixels: np.ndarray) -> np.ndarray:
    """The film without the flat bars that some were stored with."""
    for _ in range(2):
        low, high = np.percentile(pixels, [4, 96], axis=0)
        first, *_, last = np.flatnonzero(high - low > 8)
        first = first + 1 if first > 3 else 0
        last = last - 1 if last < len(low) - 4 else len(low)
        pixels = pixels[:, first : last + 1].T
    return np.ascontiguousarray(pixels)
