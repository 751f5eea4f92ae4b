"""Find a model folder and read its card."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError
from keras_pneumonia.runtime.answers import EXTRA_FIELDS

FORMAT_VERSION = 1
CARD = "card.json"
TFLITE = "model.tflite"
ONNX = "model.onnx"
KERAS = "model.keras"
SEEN = "seen.npy"
REPORT = "report.html"
PRECISIONS = ("int8", "int8-weights", "float16", "float32")
"""Of the TFLite file, smallest and fastest first."""

_CARD_SHAPE = {
    "task": str,
    "classes": [str],
    "input": {"size": int},
    "scope": {
        "reasons": [str],
        "header_limits": {"max_age": int | None, "modalities": [str], "body_parts": [str]},
    },
    "data": {"synthetic": bool},
    "sha256": {TFLITE: str},
    "statuses": [str],
    "threshold": float,
    "operating_point": dict,
    "config": {"model": str, "scope": dict},
    "training": {"history": [dict]},
    "agreement": {"tflite": dict},
    "credits": [str],
}


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: dict[str, Any]

    @property
    def name(self) -> str:
        return model_name(self.path.parent.name, self.path.name, self.card["sha256"][TFLITE])

    @property
    def classes(self) -> list[str]:
        return list(self.card["classes"])

    @property
    def image_size(self) -> int:
        return int(self.card["input"]["size"])

    def checked(self, name: str) -> Path:
        """The path of one of the folder's files, once its checksum matches the card."""
        path = self.path / name
        if not path.is_file():
            raise InputError(f"{path}: is missing from the model folder")
        if checksum(path) != self.card["sha256"].get(name):
            raise InputError(f"{path}: is damaged; its checksum differs from the one in {CARD}")
        return path


def model_name(name: str, version: str, tflite_checksum: str) -> str:
    return f"{name}/{version}@{tflite_checksum[:8]}"


def contract(card: dict[str, Any]) -> dict[str, Any]:
    """The part of a card that a client needs to read the outputs. Exports carry it inside."""
    keys = ("format_version", "task", "classes", "input", "threshold", "scope", "statuses")
    thresholds = card["operating_point"].get("finding_thresholds")
    more = {"finding_thresholds": thresholds} if thresholds else {}
    return {key: card[key] for key in keys} | more | {"synthetic": card["data"]["synthetic"]}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_card(folder: Path, card: dict[str, Any]) -> None:
    present = [name for name in (TFLITE, ONNX, KERAS, SEEN) if (folder / name).exists()]
    card = card | {"sha256": {name: checksum(folder / name) for name in present}}
    (folder / CARD).write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")


def versions(parent: Path) -> list[Path]:
    found = [path for path in parent.glob("*") if path.name.isdecimal()]
    return sorted(found, key=lambda path: int(path.name))


def is_model_folder(path: Path) -> bool:
    return any((folder / CARD).exists() for folder in [path, *versions(path)])


def shipped_model() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "pediatric" / "1"
    return in_wheel if in_wheel.exists() else package.parent / "saved_models" / "pediatric" / "1"


def _check_shape(value: Any, shape: Any, name: str) -> None:
    """By hand, since a validation library would double the time that ``predict`` takes to start."""
    if not isinstance(value, type(shape) if isinstance(shape, dict | list) else shape):
        raise ValueError(f"{name} is {value!r:.40}")
    if isinstance(shape, dict):
        for key, part in shape.items():
            _check_shape(value[key], part, key)
    elif isinstance(shape, list):
        for item in value:
            _check_shape(item, shape[0], f"an item of {name}")


def open_folder(model: str | Path | None = None) -> ModelFolder:
    """A version folder, its parent (the newest version), or by default the shipped model."""
    is_shipped = not model or (model == "shipped" and not Path(model).exists())
    path = (shipped_model() if is_shipped else Path(model or "").expanduser()).resolve()
    if not (path / CARD).exists():
        path = (versions(path) or [path])[-1]
    try:
        card = json.loads((path / CARD).read_text(encoding="utf-8"))
        version = int(card["format_version"])
        if version <= FORMAT_VERSION:
            _check_shape(card, _CARD_SHAPE, "the card")
            if card["task"] not in EXTRA_FIELDS:
                raise ValueError(f"task is {card['task']!r:.40}")
    except OSError as error:
        raise InputError(f"{path}: is not a model folder; it has no readable {CARD}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path / CARD}: is damaged ({error!r})") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade keras-pneumonia"
        )
    return ModelFolder(path, card)
