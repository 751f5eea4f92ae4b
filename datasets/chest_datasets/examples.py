"""Labelled images held in memory, as parallel arrays."""

from dataclasses import dataclass, field, fields

import numpy as np

from chest_datasets import splits
from chest_datasets.boxes import padded
from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.names import joined
from chest_datasets.scan import Scan, Scanner


@dataclass(frozen=True)
class Examples:
    image: np.ndarray
    """(count, size, size) 8-bit grey."""
    label: np.ndarray
    """Class names; ``findings_of`` parts those of an image with several."""
    patient: np.ndarray
    """Numbers that stand for patients; never the source's ids."""
    hash: np.ndarray
    file: np.ndarray
    age: np.ndarray
    sex: np.ndarray
    view: np.ndarray
    site: np.ndarray
    boxes: np.ndarray
    """(count, most boxes, 4): left, top, right and bottom, as shares of the frame."""
    box_label: np.ndarray
    """(count, most boxes) class names. Empty ones are padding."""
    unknown: np.ndarray = field(default_factory=lambda: np.array([], str))
    """The findings that each image may or may not have, joined by ``|``. By default, none."""

    def __post_init__(self) -> None:
        if not self.unknown.size:
            object.__setattr__(self, "unknown", np.full(np.shape(self.label), ""))

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, which: np.ndarray | slice) -> "Examples":
        return Examples(**{f.name: getattr(self, f.name)[which] for f in fields(self)})


def read_examples(
    catalog: Catalog, cases: list[Case], size: int
) -> tuple[Examples, list[Scan], dict[str, str]]:
    """The readable images, their facts, and the cause for each file that is not readable.

    DICOM objects that are not pictures are counted in ``catalog.left_out``.
    """
    scanner = Scanner(catalog, size, cases)
    read = list(scanner)
    catalog.left_out.update(scanner.left_out)
    unreadable = dict(sorted((case.file, cause) for case, cause in scanner.unreadable.items()))
    if not read:
        raise nothing_readable(catalog, scanner)
    scans = [scan for scan, _ in read]
    most = catalog.most_boxes
    boxes, box_labels = zip(*(padded(scan.case.boxes, most) for scan in scans), strict=True)
    examples = Examples(
        boxes=np.stack(boxes),
        box_label=np.array(box_labels, str),
        image=np.stack([image for _, image in read]),
        patient=splits.same_person(scans, splits.same_picture(scans)),
        hash=np.stack([scan.hash for scan in scans]),
        file=np.array([scan.name for scan in scans]),
        unknown=np.array([joined(scan.case.unknown) for scan in scans]),
        age=np.array([scan.case.age for scan in scans], np.float32),
        **{
            column: np.array([getattr(scan.case, column) for scan in scans])
            for column in ("label", "sex", "view", "site")
        },
    )
    return examples, scans, unreadable


def nothing_readable(catalog: Catalog, scanner: Scanner) -> InputError:
    if not scanner.unreadable:
        return InputError(f"{catalog.source}: holds no pictures")
    case, cause = next(iter(scanner.unreadable.items()))
    return InputError(f"{catalog.source}: no image is readable; {case.file}: {cause}")
