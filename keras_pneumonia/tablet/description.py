"""What Python tells the page: its models, and the limits and word lists of the file reader."""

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
        "pixels_per_stray": pixels.PIXELS_PER_STRAY,
        "stray_gap": pixels.STRAY_GAP,
        "lung_window": dicom_greys.LUNG_WINDOW,
        "age": names.AGE.pattern,
        "years_per_unit": names.YEARS_PER_UNIT,
        "lateral": names.LATERAL.pattern,
        "frontal": names.FRONTAL.pattern,
        "not_stated": sorted(headers.NOT_STATED),
        "x_ray": sorted(headers.X_RAY),
        "chest": headers.CHEST.pattern,
        "spine": headers.SPINE.pattern,
    }
