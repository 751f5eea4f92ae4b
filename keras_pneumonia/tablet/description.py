"""What Python tells the page: its models, and the limits and word lists of the file reader."""

from collections.abc import Sequence
from typing import Any

from chest_datasets.pixels import MAX_PIXELS, MAX_PIXELS_IN_ALL_FRAMES
from keras_pneumonia.runtime.folder import TFLITE, ModelFolder, contract


def model_path(folder: ModelFolder) -> str:
    """Named by its checksum, so that a half-updated host cannot pair it with another's classes."""
    return f"models/{folder.card['sha256'][TFLITE]}.tflite"


def describe(folders: Sequence[ModelFolder]) -> dict[str, Any]:
    """The contents of ``site.json``."""
    return {
        "models": [
            contract(folder.card) | {"name": folder.name, "path": model_path(folder)}
            for folder in folders
        ],
        "reader": {"max_pixels": MAX_PIXELS, "max_pixels_in_all_frames": MAX_PIXELS_IN_ALL_FRAMES},
    }
