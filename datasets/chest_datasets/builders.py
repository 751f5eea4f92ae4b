"""TensorFlow Datasets builders. Importing this module registers them.

``tfds.load("kermany", builder_kwargs={"source": "chest_xray.zip", "image_size": 224})``
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow_datasets as tfds

from chest_datasets import splits
from chest_datasets.boxes import padded
from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.examples import nothing_readable
from chest_datasets.hashes import HASH_BYTES
from chest_datasets.names import SPLITS, findings_of
from chest_datasets.pixels import RESIZE_RULE
from chest_datasets.reading import Reading
from chest_datasets.scan import Scan, Scanner, fingerprint
from chest_datasets.sources import open_source


class ChestBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Square 8-bit grey images, split by patient. Class 0 is the healthy one.

    Where an image may have several findings, ``label`` is a vector over ``classes``: 1 for
    present, 0 for absent and -1 for unknown. The config is named after the content, so changed
    files get a new cache entry.

    Args:
        source: What ``open_source`` takes, or its result.
        image_size: The side of the square, in pixels.
        healthy: The healthy class, if its name does not say so; False if there is none.
        seen: The (n, 32) hashes of pictures that a parent model was fitted on. Their patients
            are never in validation or test.
        reading: How to read ``source``, if it is not open yet.
    """

    VERSION = tfds.core.Version("2.0.0")
    DEFAULT_SOURCE: str | None = None
    DETECTION = False

    def __init__(
        self,
        *,
        source: str | Path | Sequence[str | Path] | Catalog | None = None,
        image_size: int = 224,
        healthy: str | Literal[False] | None = None,
        seen: np.ndarray | None = None,
        reading: Reading | None = None,
        **kwargs: Any,
    ) -> None:
        source = source or self.DEFAULT_SOURCE
        if source is None:
            raise InputError(f"{self.name} needs builder_kwargs={{'source': PATH}}")
        self.catalog = (
            source if isinstance(source, Catalog) else open_source(source, reading or Reading())
        )
        if self.DETECTION:
            self.catalog = self.catalog.for_detection()
        labels = self.catalog.labels
        # A picture that is in several sources may get the boxes of each.
        self._most_boxes = sum(part.most_boxes for part in self.catalog.parts or [self.catalog])
        if len(labels) < 2 and not self.catalog.findings:
            raise InputError(f"{self.catalog.source}: has only the class {labels[0]!r}; needs two")
        if healthy is False and self.catalog.findings:
            raise InputError(
                f"{self.catalog.source}: has findings, and an image with none is healthy; "
                "--no-healthy is for data with one class an image"
            )
        first = "" if healthy is False else self.catalog.healthy_label(healthy)
        self.classes = sorted({first, *labels} - {""}, key=lambda name: (name != first, name))
        self.image_size, self._seen = image_size, seen
        self.fingerprint = fingerprint(self.catalog)
        identity = f"{self.fingerprint}{first}".encode()
        if seen is not None:
            identity += b"seen" + np.unique(seen, axis=0).tobytes()
        content = hashlib.sha256(identity).hexdigest()[:24]
        kwargs["config"] = tfds.core.BuilderConfig(name=f"{image_size}px_{content}")
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        shape = (self.image_size, self.image_size, 1)
        features = {
            "image": tfds.features.Tensor(shape=shape, dtype=np.uint8, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=self.classes),
            "patient": np.int64,
            "hash": tfds.features.Tensor(shape=(HASH_BYTES,), dtype=np.uint8, encoding="bytes"),
            "age": np.float32,
            **{name: tfds.features.Text() for name in ("file", "sex", "view", "site")},
        }
        if self.catalog.findings:
            features["label"] = tfds.features.Tensor(shape=(len(self.classes),), dtype=np.float32)
        if most := self._most_boxes:
            features["boxes"] = tfds.features.Tensor(shape=(most, 4), dtype=np.float32)
            features["box_label"] = tfds.features.Tensor(shape=(most,), dtype=np.int64)
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self.catalog.description}: {RESIZE_RULE}",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
            citation=self.catalog.credit,
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        # Splits depend on every image's hash, so pixels wait on disk instead of being read twice.
        os.chmod(self.data_path, 0o700)  # patient images, wherever the user keeps them
        scanner, scans = Scanner(self.catalog, self.image_size), []
        with tempfile.TemporaryFile(dir=self.data_path) as spool:
            for scan, image in scanner:
                scans.append(scan)
                spool.write(image.tobytes())
            if not scans:
                raise nothing_readable(self.catalog, scanner)
            spool.flush()
            shape = (len(scans), *self.info.features["image"].shape)
            pixels = np.memmap(spool, np.uint8, "r", shape=shape)
        assignment = splits.assign(scans, self.catalog, self._seen)
        self.info.metadata.update(
            classes=self.classes,
            left_out=assignment.left_out | scanner.left_out,
            unreadable=sorted([c.file, c.split, cause] for c, cause in scanner.unreadable.items()),
            without_patient_id=sum(not scan.case.patient for scan in scans),
        )
        return {
            split: self._generate_examples(split, scans, pixels, assignment)
            for split in SPLITS
            if split in assignment.splits
        }

    def _generate_examples(
        self, split: str, scans: list[Scan], pixels: np.ndarray, assignment: splits.Assignment
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        for i, scan in enumerate(scans):
            if assignment.splits[i] == split:
                case = assignment.cases[i]
                example = {
                    "image": np.asarray(pixels[i]),
                    **self._targets(case),
                    "patient": assignment.people[i],
                    "hash": scan.hash,
                    "age": np.nan if case.age is None else case.age,
                    "file": scan.name.encode(errors="replace"),
                    "sex": case.sex,
                    "view": case.view,
                    "site": case.site,
                }
                # Only the test split keeps identical pictures, so only it needs the position.
                yield scan.digest.hex() + (str(i) if split == "test" else ""), example

    def _targets(self, case: Case) -> dict[str, Any]:
        if not self.catalog.findings:
            return {"label": self.classes.index(case.label)}
        label = np.isin(self.classes, findings_of(case.label)).astype(np.float32)
        label[np.isin(self.classes, case.unknown)] = -1
        targets = {"label": label}
        if self._most_boxes:
            targets["boxes"], names = padded(case.boxes, self._most_boxes)
            targets["box_label"] = np.array([self.classes.index(n) if n else 0 for n in names])
        return targets


class Kermany(ChestBuilder):
    """The paediatric pneumonia set, downloaded unless ``source`` is a copy of it."""

    DEFAULT_SOURCE = "kermany"


class Nih(ChestBuilder):
    """ChestX-ray14's 14 findings, split by the official lists. Any part of the images will do."""

    DEFAULT_SOURCE = "nih"


class NihBoxes(ChestBuilder):
    """The eight findings of ChestX-ray14 that have boxes, with a split by patient of their own."""

    DEFAULT_SOURCE = "nih"
    DETECTION = True


class Rsna(ChestBuilder):
    """The RSNA pneumonia challenge: lung opacities with their boxes, and other abnormalities."""


class ChestMerged(ChestBuilder):
    """Several sources, each a site, with their patients and pictures linked."""


class ChestBoxes(ChestBuilder):
    """Images with boxes in LabelImg or CVAT XML, COCO JSON, YOLO labels or a table."""

    DETECTION = True


class ChestFolders(ChestBuilder):
    """A folder or zip archive of class folders."""


class ChestTable(ChestBuilder):
    """A table of files and labels."""


class ChestDemo(ChestBuilder):
    """Synthetic phantoms."""

    DEFAULT_SOURCE = "demo"


BY_LAYOUT: dict[str, type[ChestBuilder]] = {
    "kermany": Kermany,
    "nih": Nih,
    "nih_boxes": NihBoxes,
    "rsna": Rsna,
    "merged": ChestMerged,
    "boxes": ChestBoxes,
    "folders": ChestFolders,
    "table": ChestTable,
    "demo": ChestDemo,
}
