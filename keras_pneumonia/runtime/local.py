"""A model folder's TFLite file, ready to run."""

import dataclasses
import json
from collections.abc import Sequence

import numpy as np

from chest_datasets.errors import InputError
from keras_pneumonia.runtime.lite import LiteModel, Outputs
from keras_pneumonia.store.folder import CARD, TFLITE, ModelFolder


class LocalModel:
    batch_size = 1

    def __init__(self, folder: ModelFolder) -> None:
        self.name, self.contract = folder.name, folder.card.contract()
        content = folder.checked(TFLITE).read_bytes()
        # The file carries the card's classes and size too, and a checksum covers those.
        parts = self.contract.classes, dataclasses.asdict(self.contract.input)
        if any(json.dumps(part).encode() not in content for part in parts):
            raise InputError(f"{folder.path / CARD}: its classes or input differ from {TFLITE}'s")
        self._lite = LiteModel(content)

    def run(self, images: Sequence[np.ndarray]) -> list[Outputs]:
        return list(map(self._lite, images))
