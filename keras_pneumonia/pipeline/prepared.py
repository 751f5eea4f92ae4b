"""A source, prepared by its tfds builder and cached."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from filelock import FileLock

from chest_datasets.builders import BY_LAYOUT, ChestBuilder
from chest_datasets.catalog import Catalog
from chest_datasets.download import cache_folder
from chest_datasets.errors import InputError
from chest_datasets.examples import Examples
from chest_datasets.names import joined, label_of
from keras_pneumonia.pipeline import cache_entries
from keras_pneumonia.pipeline.boxes import box_rows
from keras_pneumonia.support import remote_files
from keras_pneumonia.support.console import say

_READ_CONFIG = tfds.ReadConfig(try_autocache=False, skip_prefetch=True)
_SPLITS_FOR_NETWORKS = ("train", "validation")

Example = dict[str, tf.Tensor]


@dataclass(frozen=True)
class Prepared:
    builder: ChestBuilder
    binary: bool = False
    """Merge the diseases into one class. The splits stay as they are."""
    without: tuple[int, ...] = ()
    """Training patients to leave out."""
    films: Path | None = None
    """Where the training and validation splits lie once ``changed``."""

    @property
    def has_findings(self) -> bool:
        return bool(self.builder.catalog.findings) and not self.binary

    @property
    def classes(self) -> list[str]:
        classes = self.builder.classes
        is_merged = self.binary and len(classes) > 2
        return [classes[0], self.builder.catalog.any_disease] if is_merged else classes

    @cached_property
    def sizes(self) -> dict[str, int]:
        sizes = {str(name): split.num_examples for name, split in self.builder.info.splits.items()}
        return sizes | ({"train": len(self.column("train", "patient"))} if self.without else {})

    def changed(self, name: str, change: Callable[[Example], Example]) -> "Prepared":
        """The data with ``change`` applied to batches of it, once. ``name`` is its cache entry."""
        entry = Path(self.builder.data_dir)
        folder = entry.with_name(f"{name}-{entry.name}")
        with FileLock(f"{folder}.lock"):
            if not cache_entries.keep_if_whole(folder):
                say("Finding the film in each picture. The result is cached too.")
                for split in _SPLITS_FOR_NETWORKS:
                    examples = self.builder.as_dataset(split, read_config=_READ_CONFIG)
                    films = examples.batch(32).map(change).unbatch()
                    films.save(str(folder / split), shard_func=lambda _: np.int64(0))
                cache_entries.seal(folder)
        return dataclasses.replace(self, films=folder)

    def _read(self, split: str, whole: bool = False) -> tf.data.Dataset:
        def merged(example: Example) -> Example:
            label = example["label"]
            is_diseased = label[0] == 0 if self.builder.catalog.findings else label > 0
            return example | {"label": tf.cast(is_diseased, tf.int64)}

        if self.films and split in _SPLITS_FOR_NETWORKS and not whole:
            examples = tf.data.Dataset.load(
                str(self.films / split), reader_func=lambda shards: shards.flat_map(lambda one: one)
            )
        else:
            examples = self.builder.as_dataset(split, read_config=_READ_CONFIG)
        if self.without and split == "train":
            left_out = tf.constant(self.without, tf.int64)
            examples = examples.filter(lambda one: tf.reduce_all(one["patient"] != left_out))
        return examples.map(merged) if self.binary else examples

    def stream(self, split: str, boxes: bool = False) -> tf.data.Dataset:
        """(image, label) pairs, or (image, box rows), read from disk as they are needed."""

        def pair(example: Example) -> tuple[tf.Tensor, tf.Tensor]:
            label = example["label"]
            if boxes:
                label = box_rows(label, example["boxes"], example["box_label"])
            return example["image"], label

        return self._read(split).map(pair)

    def load(self, split: str, limit: int = -1, whole: bool = False) -> Examples:
        """The split in memory, as a network sees it or as the ``whole`` pictures that a model gets.

        tfds stores it shuffled, so ``limit`` gives a fair sample.
        """
        batches = list(self._read(split, whole).take(limit).batch(512).as_numpy_iterator())
        columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        for name in ("file", "sex", "view", "site"):
            columns[name] = np.array([text.decode() for text in columns[name]])
        columns["image"] = columns["image"][..., 0]
        classes, labels = np.array(self.classes), columns["label"]
        if self.has_findings:
            columns["label"] = np.array([label_of(classes[row > 0].tolist()) for row in labels])
            columns["unknown"] = np.array([joined(classes[row < 0].tolist()) for row in labels])
        else:
            columns["label"] = classes[labels]
        columns.setdefault("boxes", np.zeros((len(labels), 0, 4), np.float32))
        box_labels = columns.get("box_label", np.zeros((len(labels), 0), int))
        columns["box_label"] = np.array(["", *self.builder.classes[1:]])[box_labels]
        return Examples(**columns)

    def column(self, split: str, name: str) -> np.ndarray:
        values = self._read(split).map(lambda example: example[name]).batch(4096)
        return np.concatenate(list(values.as_numpy_iterator()))

    @cached_property
    def class_counts(self) -> list[int]:
        labels = self.column("train", "label")
        if self.has_findings:
            return (labels > 0).sum(axis=0).tolist()
        return np.bincount(labels, minlength=len(self.classes)).tolist()


def prepare(
    catalog: Catalog,
    image_size: int,
    healthy: str | Literal[False] | None,
    data_dir: str | Path | None = None,
    seen: np.ndarray | None = None,
) -> Prepared:
    """A remote ``data_dir`` is shared storage: its entry is fetched, or made and then sent."""
    tfds.disable_progress_bar()
    remote = str(data_dir) if remote_files.is_remote(data_dir) else None
    folder = Path(data_dir).expanduser() if data_dir and not remote else cache_folder() / "prepared"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold patient images

    def make(parent: str | Path) -> ChestBuilder:
        kind = BY_LAYOUT[catalog.layout]
        return kind(
            source=catalog, image_size=image_size, healthy=healthy, seen=seen, data_dir=parent
        )

    with FileLock(folder / f"{catalog.layout}.lock"), tempfile.TemporaryDirectory() as empty:
        try:
            builder, parent = make(folder), folder
        except InputError:
            raise
        except Exception:  # tfds has a dozen types for a damaged index; this one is not read
            builder, parent = make(empty), Path(empty)
        place = Path(builder.data_dir).relative_to(parent)
        entry, shared = folder / place, remote and f"{remote.rstrip('/')}/{place.as_posix()}"
        was_there = entry.exists()
        is_fetched = bool(shared and not was_there and remote_files.fetch(shared, entry))
        is_ready = cache_entries.keep_if_whole(entry)
        if is_fetched or was_there != is_ready or parent != folder:
            builder = make(folder)
        if not is_ready:
            say("Reading the images. The result is cached until they change.")
            with contextlib.redirect_stdout(None):  # tfds prints its own account
                builder.download_and_prepare()
            cache_entries.seal(entry)
        if shared:
            remote_files.send(entry, shared, last=remote_files.TFDS_INDEX)
    return Prepared(builder)
