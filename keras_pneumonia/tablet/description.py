"""What Python tells the page: its models, and the limits and word lists of the file reader."""

# The page's reader must follow the Python reader's own constants.
# ruff: noqa: SLF001

from collections.abc import Sequence
from typing import Any

from chest_datasets import dicom, dicom_greys, names, pixels
from keras_pneumonia.runtime import headers
from keras_pneumonia.store.folder import TFLITE, ModelFolder


def model_path(folder: ModelFolder) -> str:
    """Named by its checksum, so that a half-updated host cannot pair it with another's classes."""
    return f"models/{folder.card.sha256[TFLITE]}.tflite"


def describe(folders: Sequence[ModelFolder]) -> dict[str, Any]:
    """The contents of ``site.json``."""
    return {
        "models": [
            folder.card.contract().to_json() | {"name": folder.name, "path": model_path(folder)}
            for folder in folders
        ],
        "detail": max(folder.card.contract().detail for folder in folders),
        "reader": _reader_rules(),
    }


def _reader_rules() -> dict[str, Any]:
    return {
        "max_pixels": pixels.MAX_PIXELS,
        "max_pixels_in_all_frames": pixels.MAX_PIXELS_IN_ALL_FRAMES,
        "max_inflated_bytes": dicom.MAX_INFLATED_BYTES,
        "pixels_per_stray": pixels._PIXELS_PER_STRAY,
        "stray_gap": pixels._STRAY_GAP,
        "lung_window": dicom_greys._LUNG_WINDOW,
        "age": names._AGE.pattern,
        "years_per_unit": names._YEARS_PER_UNIT,
        "lateral": names._LATERAL.pattern,
        "frontal": names._FRONTAL.pattern,
        "not_stated": sorted(headers._NOT_STATED),
        "x_ray": sorted(headers._X_RAY),
        "chest": headers._CHEST.pattern,
        "spine": headers._SPINE.pattern,
    }
