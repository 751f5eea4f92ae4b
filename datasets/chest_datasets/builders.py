"""TensorFlow Datasets builders. Importing this module registers them.

``tfds.load("kermany", builder_kwargs={"source": "chest_xray.zip", "image_size": 224})``
"""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from chest_datasets import splits
from chest_datasets.catalog import SPLITS, Catalog
from chest_datasets.errors import InputError
from chest_datasets.examples import nothing_readable
from chest_datasets.hashes import HASH_BYTES
from chest_datasets.pixels import RESIZE_RULE
from chest_datasets.scan import Scan, Scanner, fingerprint
from chest_datasets.sources import open_source


class ChestBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Square 8-bit grey images, split by patient. Class 0 is the healthy one.

    The config is named after the content, so changed files get a new cache entry.
    """

    VERSION = tfds.core.Version("1.0.0")
    DEFAULT_SOURCE: str | None = None

    def __init__(
        self,
        *,
        source: str | Path | Catalog | None = None,
        image_size: int = 224,
        healthy: str | None = None,
        **kwargs: Any,
    ) -> None:
        source = source or self.DEFAULT_SOURCE
        if source is None:
            raise InputError(f"{self.name} needs builder_kwargs={{'source': PATH}}")
        self.catalog = source if isinstance(source, Catalog) else open_source(source)
        labels = self.catalog.labels
        if len(labels) < 2:
            raise InputError(f"{self.catalog.source}: has only the class {labels[0]!r}; needs two")
        first = self.catalog.healthy_label(healthy)
        self.classes = [first, *(label for label in labels if label != first)]
        self.image_size = image_size
        self.fingerprint = fingerprint(self.catalog)
        content = hashlib.sha256(f"{self.fingerprint}{first}".encode()).hexdigest()[:24]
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
        assignment = splits.assign(scans, self.catalog.source)
        self.info.metadata.update(
            left_out=assignment.left_out,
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
                case = scan.case
                example = {
                    "image": np.asarray(pixels[i]),
                    "label": self.classes.index(case.label),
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


class Kermany(ChestBuilder):
    """The paediatric pneumonia set, downloaded unless ``source`` is a copy of it."""

    DEFAULT_SOURCE = "kermany"


class ChestFolders(ChestBuilder):
    """A folder or zip archive of class folders."""


class ChestTable(ChestBuilder):
    """A CSV of files and labels."""


class ChestDemo(ChestBuilder):
    """Synthetic phantoms."""

    DEFAULT_SOURCE = "demo"


BY_LAYOUT: dict[str, type[ChestBuilder]] = {
    "kermany": Kermany,
    "folders": ChestFolders,
    "table": ChestTable,
    "demo": ChestDemo,
}
