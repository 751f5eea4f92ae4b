"""Find a model folder, and read or write its card."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from chest_datasets.errors import InputError
from keras_pneumonia.store.card import Card, NewerFormat

if TYPE_CHECKING:  # --help imports this module
    import numpy as np

CARD = "card.json"
TFLITE = "model.tflite"
ONNX = "model.onnx"
KERAS = "model.keras"
SEEN = "seen.npy"
REPORT = "report.html"
PRECISIONS = ("int8", "int8-weights", "float16", "float32")
"""Of the TFLite file, smallest and fastest first."""
SHIPPED = ("pediatric", "adult")
"""The models inside the package, youngest patients first."""


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card
    alias: str = ""
    """What to call it where its folder's name, which may be private, must not appear."""

    @property
    def name(self) -> str:
        tflite = self.card.sha256[TFLITE]
        if self.alias:
            return f"{self.alias} (@{tflite[:8]})"
        return model_name(self.path.parent.name, self.path.name, tflite)

    def seen(self) -> "np.ndarray":
        """The hashes of the pictures that the model was fitted on."""
        import numpy as np

        return np.load(self.checked(SEEN), allow_pickle=False)

    def checked(self, name: str) -> Path:
        """The path of one of the folder's files, once its checksum matches the card."""
        path = self.path / name
        if not path.is_file():
            raise InputError(f"{path}: is missing from the model folder")
        if checksum(path) != self.card.sha256.get(name):
            raise InputError(f"{path}: is damaged; its checksum differs from the one in {CARD}")
        return path


def model_name(name: str, version: str, tflite_checksum: str) -> str:
    return f"{name}/{version}@{tflite_checksum[:8]}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_card(folder: Path, card: Card) -> None:
    """The one writer of ``card.json``. It adds the checksums of the files that are there."""
    present = [name for name in (TFLITE, ONNX, KERAS, SEEN) if (folder / name).exists()]
    card = dataclasses.replace(card, sha256={name: checksum(folder / name) for name in present})
    (folder / CARD).write_text(json.dumps(card.to_json(), indent=1) + "\n", encoding="utf-8")


def versions(parent: Path) -> list[Path]:
    found = [path for path in parent.glob("*") if path.name.isdecimal()]
    return sorted(found, key=lambda path: int(path.name))


def is_model_folder(path: Path) -> bool:
    return any((folder / CARD).exists() for folder in [path, *versions(path)])


def shipped_folder(name: str) -> Path:
    """The parent of a shipped model's version folder, in a wheel or in a clone."""
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped" / name
    return in_wheel if in_wheel.exists() else package.parent / "saved_models" / name


def open_folder(model: str | Path | None = None) -> ModelFolder:
    """Open a model folder, without running any code from it.

    Args:
        model: A version folder, its parent (the newest version), or the name of a shipped model.
            ``None`` and ``"shipped"`` mean the children's model.

    >>> open_folder("shipped").card.classes
    ['normal', 'bacterial', 'viral']
    """
    path = Path(model or "").expanduser()
    if not model or (model in ("shipped", *SHIPPED) and not is_model_folder(path)):
        path = shipped_folder(str(model) if model in SHIPPED else SHIPPED[0])
    path = path.resolve()
    if not (path / CARD).exists():
        path = (versions(path) or [path])[-1]
    try:
        card = Card.from_json(json.loads((path / CARD).read_text(encoding="utf-8")))
        if TFLITE not in card.sha256 or "tflite" not in card.agreement:
            raise ValueError(f"it does not describe {TFLITE}")
    except OSError as error:
        raise InputError(f"{path}: is not a model folder; it has no readable {CARD}") from error
    except NewerFormat as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path / CARD}: is damaged ({error!r})") from error
    return ModelFolder(path, card)


def open_models(model: str | Path | None = None) -> list[ModelFolder]:
    """The one model that is named, or else all the shipped ones, youngest patients first."""
    return [open_folder(model)] if model else [open_folder(shipped_folder(n)) for n in SHIPPED]
