"""``train --refuse``: images that the model must learn to refuse."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chest_datasets.errors import located
from chest_datasets.files import image_files, map_in_order, read_file
from chest_datasets.hashes import picture_hash
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize


@dataclass(frozen=True)
class Refusals:
    images: np.ndarray
    hashes: np.ndarray


def read_refusals(source: str | Path, size: int) -> Refusals:
    def read(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
        with located(str(path)):
            frames = read_frames(read_file(path))
            return [(resize(frame.pixels, size), picture_hash(frame.pixels)) for frame in frames]

    pairs = [pair for frames in map_in_order(read, image_files([source])) for pair in frames]
    return Refusals(*map(np.stack, zip(*pairs, strict=True)))
