"""What a source holds: which files, with which labels, before any pixel is read."""

import unicodedata
from dataclasses import dataclass
from typing import Protocol

from chest_datasets.errors import InputError

SPLITS = ("train", "validation", "test")
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_HEALTHY_NAMES = {
    *("normal", "healthy", "no finding", "no findings", "negative", "control", "0"),
    *("non covid", "no pneumonia"),
}


def tidy(name: str) -> str:
    """One spelling for names that differ only in letter case, spacing or Unicode form."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\0", " ")
    return " ".join(plain.split())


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

    @property
    def labels(self) -> list[str]:
        return sorted({case.label for case in self.cases})

    def healthy_label(self, named: str | None = None) -> str:
        """The class that ``score`` and ``positive`` are measured against."""
        if named is not None:
            found = [label for label in self.labels if label == tidy(named)]
        else:
            found = [
                label
                for label in self.labels
                if label.replace("_", " ").replace("-", " ") in _HEALTHY_NAMES
            ]
        if len(found) != 1:
            problem = f"has no class {named!r}" if named else "does not say which class is healthy"
            raise InputError(
                f"{self.source} {problem}; pass --healthy with one of: {', '.join(self.labels)}"
            )
        return found[0]
