"""What a source holds: which files, with which labels, before any pixel is read."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from chest_datasets.errors import InputError
from chest_datasets.names import NO_FINDING, SPLITS, findings_of, sounds_healthy, tidy
from chest_datasets.names import label_of as label_of


@dataclass(frozen=True)
class Box:
    label: str
    corners: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    drawn_on: tuple[float, float] | None = None
    """The width and height that ``corners`` refer to, if the file may be a resized copy."""


@dataclass(frozen=True)
class Case:
    """One file and what is known of it.

    Its ``repr`` is part of a stored run's identity, so fields added later stay out of it.
    """

    file: str
    label: str
    patient: str = ""
    split: str = ""
    age: float | None = None
    sex: str = ""
    view: str = ""
    site: str = ""
    boxes: tuple[Box, ...] = ()
    unknown: tuple[str, ...] = field(default=(), repr=False)
    """The findings that this image may or may not have."""
    ids: tuple[str, ...] = field(default=(), repr=False)
    """Other keys that only this patient's images have, such as a study's number."""
    part: int = field(default=0, repr=False)
    """Which of several merged sources it is from."""

    def called(self, label: str) -> "Case":
        """With another label. It takes half the time of ``dataclasses.replace``."""
        _, _, *rest = vars(self).values()
        return Case(self.file, label, *rest)


class NoBoxes(InputError):
    """The source is for classifiers only."""


class Files(Protocol):
    def read(self, name: str) -> bytes: ...

    def stamp(self, name: str) -> bytes:
        """Changes when the file does, without reading it."""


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
    with_boxes: Callable[[bool], "Catalog"] | None = None
    """The same source for a detector, if that takes other cases or splits.

    The argument says whether it will be merged with other sources.
    """
    notes: tuple[str, ...] = ()
    """How the source was read, in sentences."""
    tables: tuple[str, ...] = ()
    """The files that the labels came from."""
    headings: tuple[str, ...] = ()
    """Those of a table that ``Reading.columns`` and ``Reading.where`` apply to."""
    healthy_is_normal: bool = False
    """A healthy image is free of every disease, not only of this source's findings."""
    also_rules_out: tuple[str, ...] = ()
    """Findings of other sources that a healthy image is free of."""
    parts: tuple["Catalog", ...] = ()
    """The sources, if several were merged."""

    @property
    def labels(self) -> list[str]:
        joined = {case.label for case in self.cases}
        if not self.findings:
            return sorted(joined)
        return sorted({name for label in joined for name in findings_of(label)} | {*self.findings})

    @property
    def most_boxes(self) -> int:
        return max(len(case.boxes) for case in self.cases)

    @property
    def understood(self) -> list[str]:
        """Lines that tell the user how the source was read."""
        return self.describe()

    def describe(self, healthy: str | bool | None = None) -> list[str]:
        """``understood``, given the healthy class that the user named, or False for none."""
        counts: Counter[str] = Counter()
        for label, count in Counter(case.label for case in self.cases).items():
            counts.update(dict.fromkeys(findings_of(label) if self.findings else [label], count))
        unknown = Counter(name for case in self.cases for name in case.unknown)
        classes = [
            f"{name} {counts[name]:,}" + f" ({unknown[name]:,} unknown)" * bool(unknown[name])
            for name in self.labels
        ]
        lines = [f"Found {self.description}: {len(self.cases):,} files.", *self.notes]
        lines.append(f"{'Findings' if self.findings else 'Classes'}: {', '.join(classes)}.")
        if boxes := sum(len(case.boxes) for case in self.cases):
            lines.append(f"Boxes: {boxes:,}.")
        if any(splits := Counter(case.split for case in self.cases)):
            given = (f"{split} {splits[split]:,}" for split in SPLITS if splits[split])
            lines.append(f"Splits given: {', '.join(given)}.")
        found = self._healthy(healthy if isinstance(healthy, str) else None)
        name = "none" if healthy is False else found[0] if len(found) == 1 else "not known"
        lines.append(f"Healthy class: {name}.")
        return lines + [f"Left out: {n:,} that {why}." for why, n in self.left_out.items() if n]

    def for_detection(self) -> "Catalog":
        boxed = self.with_boxes(False) if self.with_boxes else self
        if not boxed.cases or not boxed.most_boxes:
            raise NoBoxes(
                f"{self.source}: has no boxes; a detector needs LabelImg or CVAT XML, COCO JSON, "
                "YOLO labels, a table with xmin, ymin, xmax and ymax, RSNA's challenge, or NIH's "
                "BBox_List_2017.csv and its images"
            )
        return boxed

    def healthy_label(self, named: str | None = None) -> str:
        """The class that ``score`` and ``positive`` are measured against."""
        found = self._healthy(named)
        if len(found) != 1:
            problem = f"has no class {named!r}" if named else "does not say which class is healthy"
            rename = f"; --label '{found[0]}={found[1]}' joins two" if len(found) > 1 else ""
            raise InputError(
                f"{self.source} {problem}; pass --healthy CLASS with one of: "
                f"{', '.join(self.labels)}; or --no-healthy if none is{rename}"
            )
        return found[0]

    def _healthy(self, named: str | None) -> list[str]:
        if named is not None:
            return [label for label in self.labels if tidy(label) == tidy(named)]
        return list(filter(sounds_healthy, self.labels)) or [NO_FINDING] * bool(self.findings)
