"""A source, prepared by its tfds builder and cached."""

import contextlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from filelock import FileLock

from chest_datasets.builders import BY_LAYOUT, ChestBuilder
from chest_datasets.catalog import Catalog
from chest_datasets.download import cache_folder
from chest_datasets.examples import Examples
from keras_pneumonia.console import say

_READ_CONFIG = tfds.ReadConfig(try_autocache=False, skip_prefetch=True)


@dataclass
class Prepared:
    builder: ChestBuilder

    @property
    def classes(self) -> list[str]:
        return self.builder.classes

    @property
    def sizes(self) -> dict[str, int]:
        return {str(name): split.num_examples for name, split in self.builder.info.splits.items()}

    def _read(self, split: str) -> tf.data.Dataset:
        return self.builder.as_dataset(split, read_config=_READ_CONFIG)

    def stream(self, split: str) -> tf.data.Dataset:
        """(image, class index) pairs, read from disk as they are needed."""
        return self._read(split).map(lambda example: (example["image"], example["label"]))

    def load(self, split: str, limit: int = -1) -> Examples:
        """The split in memory. tfds stores it shuffled, so ``limit`` gives a fair sample."""
        batches = list(self._read(split).take(limit).batch(512).as_numpy_iterator())
        columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        for name in ("file", "sex", "view", "site"):
            columns[name] = np.array([text.decode() for text in columns[name]])
        columns["image"] = columns["image"][..., 0]
        columns["label"] = np.array(self.classes)[columns["label"]]
        return Examples(**columns)

    def column(self, split: str, name: str) -> np.ndarray:
        values = self._read(split).map(lambda example: example[name]).batch(4096)
        return np.concatenate(list(values.as_numpy_iterator()))

    @cached_property
    def class_counts(self) -> list[int]:
        counts = Counter(self.column("train", "label").tolist())
        return [counts[index] for index in range(len(self.classes))]


def prepare(catalog: Catalog, image_size: int, healthy: str | None) -> Prepared:
    tfds.disable_progress_bar()
    folder = cache_folder() / "prepared"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{catalog.layout}.lock"):
        builder = BY_LAYOUT[catalog.layout](
            source=catalog, image_size=image_size, healthy=healthy, data_dir=folder
        )
        if not builder.is_prepared():
            say("Reading the images. The result is cached until they change.")
        with contextlib.redirect_stdout(None):  # tfds prints its own account
            builder.download_and_prepare()
    return Prepared(builder)
