"""What a source holds: which files, with which labels, before any pixel is read."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from chest_datasets.errors import InputError

SPLITS = ("train", "validation", "test")
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NO_FINDING = "No Finding"
_SEPARATOR = "|"
_HEALTHY_NAMES = {
    *("normal", "healthy", "no finding", "no findings", "negative", "control", "0"),
    *("non covid", "no pneumonia"),
}


def tidy(name: str) -> str:
    """One spelling for names that differ only in letter case, spacing or Unicode form."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\0", " ")
    return " ".join(plain.split())


def sounds_healthy(name: str) -> bool:
    return tidy(name).replace("_", " ").replace("-", " ") in _HEALTHY_NAMES


def findings_of(label: str) -> list[str]:
    """An image with several findings has one label that joins them, as in ``Mass|Nodule``."""
    return label.split(_SEPARATOR)


def label_of(findings: Iterable[str]) -> str:
    return _SEPARATOR.join(sorted(set(findings))) or NO_FINDING


@dataclass(frozen=True)
class Box:
    label: str
    corners: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    drawn_on: tuple[float, float] | None = None
    """The width and height that ``corners`` refer to, if the file may be a resized copy."""


@dataclass(frozen=True)
class Case:
    file: str
    label: str
    patient: str = ""
    split: str = ""
    age: float | None = None
    sex: str = ""
    view: str = ""
    site: str = ""
    boxes: tuple[Box, ...] = ()


class NoBoxes(InputError):
    """The source is for classifiers only."""


class Files(Protocol):
    def read(self, name: str) -> bytes: ...


@dataclass(frozen=True)
class Catalog:
    source: str
    """What the user called it, for messages. It may be a private path, so it is never stored."""
    layout: str
    description: str
    files: Files
    cases: list[Case]
    credit: str = ""
    synthetic: bool = False
    findings: tuple[str, ...] = ()
    """If an image may have several diseases at once: all that there are."""
    any_disease: str = "disease"
    """What the diseases are called when they are merged into one class."""
    held_out: tuple[float, float] = (0.15, 0.15)
    """The shares of patients for validation and test, where the source gives none."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many images have no case, by reason."""
    with_boxes: Callable[[], "Catalog"] | None = None
    """The same source for a detector, if that takes other cases or splits."""

    @property
    def labels(self) -> list[str]:
        joined = {case.label for case in self.cases}
        if not self.findings:
            return sorted(joined)
        return sorted({name for label in joined for name in findings_of(label)} | {*self.findings})

    @property
    def most_boxes(self) -> int:
        return max(len(case.boxes) for case in self.cases)

    def for_detection(self) -> "Catalog":
        boxed = self.with_boxes() if self.with_boxes else self
        if not boxed.cases or not boxed.most_boxes:
            raise NoBoxes(
                f"{self.source}: has no boxes; a detector needs LabelImg XML, COCO JSON, a CSV "
                "with xmin, ymin, xmax and ymax, or NIH's BBox_List_2017.csv and its images"
            )
        return boxed

    def healthy_label(self, named: str | None = None) -> str:
        """The class that ``score`` and ``positive`` are measured against."""
        if named is not None:
            found = [label for label in self.labels if tidy(label) == tidy(named)]
        else:
            found = list(filter(sounds_healthy, self.labels)) or [NO_FINDING] * bool(self.findings)
        if len(found) != 1:
            problem = f"has no class {named!r}" if named else "does not say which class is healthy"
            raise InputError(
                f"{self.source} {problem}; pass --healthy with one of: {', '.join(self.labels)}"
            )
        return found[0]
