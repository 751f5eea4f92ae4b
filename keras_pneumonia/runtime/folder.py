"""Find a model folder and read its card."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chest_datasets.errors import InputError

FORMAT_VERSION = 1
CARD = "card.json"
TFLITE = "model.tflite"
ONNX = "model.onnx"
KERAS = "model.keras"
SEEN = "seen.npy"
REPORT = "report.html"
PRECISIONS = ("int8", "int8-weights", "float16", "float32")
"""Of the TFLite file, smallest and fastest first."""

_REQUIRED_IN_CARD = ("classes", "input", "scope", "data", "sha256", "statuses", "threshold")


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
    keys = ("format_version", "classes", "input", "threshold", "scope", "statuses")
    return {key: card[key] for key in keys} | {"synthetic": card["data"]["synthetic"]}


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


def shipped_model() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "pediatric" / "1"
    return in_wheel if in_wheel.exists() else package.parent / "saved_models" / "pediatric" / "1"


def open_folder(model: str | Path | None = None) -> ModelFolder:
    """A version folder, its parent (the newest version), or by default the shipped model."""
    path = (Path(model).expanduser() if model else shipped_model()).resolve()
    if not (path / CARD).exists():
        path = (versions(path) or [path])[-1]
    try:
        card = json.loads((path / CARD).read_text(encoding="utf-8"))
        version = int(card["format_version"])
        if version <= FORMAT_VERSION and (lost := [k for k in _REQUIRED_IN_CARD if k not in card]):
            raise KeyError(lost[0])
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
