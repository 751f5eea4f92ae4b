"""Pixels to answer: the wrapper that every model gets, and that every format exports."""

import dataclasses
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import keras
import numpy as np
from keras import ops

from chest_datasets.errors import InputError
from keras_pneumonia.models import registry
from keras_pneumonia.models.chest_check import ChestCheck, PlaceInPicture
from keras_pneumonia.models.decisions import Decision
from keras_pneumonia.models.feature_maps import pooled
from keras_pneumonia.models.layers import AreaResize
from keras_pneumonia.models.network import MEMBER
from keras_pneumonia.pipeline.framing import without_frame
from keras_pneumonia.store.operating_point import BLANK, OperatingPoint
from keras_pneumonia.support.tensors import register

_DECISION = "decision"
SCOPE = "scope"


@register
class BlankRefused(keras.layers.Layer):
    def call(self, answer: dict[str, Any]) -> dict[str, Any]:
        refused = ops.cast(answer["reason"] > BLANK, "float32")
        blanked = dict(answer)
        for name in sorted(answer.keys() - {"status", "reason"}):
            value = answer[name]
            mask = ops.cast(
                ops.reshape(refused, (-1,) + (1,) * (len(value.shape) - 1)), value.dtype
            )
            blanked[name] = value * (1 - mask) + mask * (0 if name == "count" else BLANK)
        return blanked


@register
class TrimFrame(keras.layers.Layer):
    """8-bit pixels to float grey levels without their frame, and the frame's width."""

    def call(self, pixels: Any) -> tuple[Any, Any]:
        return without_frame(pixels)


@register
class WithTaught(keras.layers.Layer):
    """Add the last reason of a learned scope check to the chest check's logits."""

    def call(self, verdict: Any, learned: Any) -> Any:
        return ops.concatenate([verdict, learned[:, -1:] - learned[:, :1]], axis=1)


@dataclass(frozen=True)
class Networks:
    """All of a model but its operating point."""

    decision: type[Decision]
    members: Sequence[keras.Model]
    """From ``member_of``."""
    scope: keras.Model | None
    """The learned scope check. Beside ``chest``, it adds only what ``--refuse`` taught it."""
    chest: ChestCheck | None = None

    @property
    def picture_size(self) -> int:
        return self.chest.picture_size if self.chest else int(self.members[0].input_shape[1])

    def _look(self) -> tuple[keras.KerasTensor, dict[str, Any]]:
        """The input, and the ``film`` in it with its ``verdict``: the scope logits."""
        pixels = keras.Input((self.picture_size,) * 2 + (1,), dtype="uint8", name="pixels")
        if self.chest:
            seen = self.chest.look(ops.cast(pixels, "float32"), self.members[0].input_shape[1])
        else:
            seen = dict(zip(("film", "frame_width"), TrimFrame()(pixels), strict=True))
        if self.scope:
            learned = self.scope(AreaResize(self.scope.input_shape[1])(seen["film"]))
            seen["verdict"] = WithTaught()(seen["verdict"], learned) if self.chest else learned
        elif not self.chest:  # a quick trial, which refuses nothing and is never stored
            never = np.array([0, -100], np.float32)
            seen["verdict"] = ops.expand_dims(seen["frame_width"], 1) * 0 + never
        return pixels, seen

    def to_logits(self) -> keras.Model:
        """Pixels to the diagnosis logits and the scope logits, which calibration is fitted to."""
        pixels, seen = self._look()
        logits = self.decision.logits([member(seen["film"]) for member in self.members])
        return keras.Model(pixels, [logits, seen["verdict"]])

    def to_embedding(self) -> keras.Model:
        """Pixels to the average of the first member's feature map."""
        pixels, seen = self._look()
        return keras.Model(pixels, pooled(self.members[0])(seen["film"]))

    def to_raw_answer(self, point: OperatingPoint) -> keras.Model:
        """Pixels to an answer, for refused images too. For evaluation only."""
        pixels, seen = self._look()
        outputs = [member(seen["film"]) for member in self.members]
        decision = self.decision(dataclasses.asdict(point), name=_DECISION)
        if self.chest:
            in_film = decision(outputs, seen["verdict"])
            answer = PlaceInPicture()(in_film, seen["window"], seen["age"])
        else:
            answer = decision(outputs, seen["verdict"], seen["frame_width"])
        return keras.Model(pixels, answer, name="raw")

    def to_answer(self, point: OperatingPoint) -> keras.Model:
        """8-bit grey pixels to a dictionary of outputs."""
        raw = self.to_raw_answer(point)
        return keras.Model(raw.input, BlankRefused()(raw.output), name="answer")


def unwrap(model: keras.Model) -> tuple[Networks, OperatingPoint]:
    members = [layer for layer in model.layers if layer.name.startswith(MEMBER)]
    decision = model.get_layer(_DECISION)
    scope = next((layer for layer in model.layers if layer.name == SCOPE), None)
    return Networks(type(decision), members, scope, ChestCheck.inside(model)), decision.point


def unblanked(model: keras.Model) -> keras.Model:
    """The same model, answering for refused images too."""
    networks, point = unwrap(model)
    return networks.to_raw_answer(point)


def save(model: keras.Model, path: Path) -> None:
    """A standard ``.keras`` archive, but compressed."""
    plain = path.with_suffix(".plain.keras")
    model.save(plain)
    with ZipFile(plain) as source, ZipFile(path, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    plain.unlink()


def load(path: Path) -> keras.Model:
    """Open a stored model: 8-bit pixels to a dictionary of outputs. No code in the file runs.

    Args:
        path: The ``model.keras`` of a model folder.

    >>> from keras_pneumonia.store.folder import open_folder
    >>> load(open_folder("shipped").checked("model.keras")).input.dtype
    'uint8'
    """
    registry.import_all()  # architectures register their own layers
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (TypeError, ValueError) as error:
        cause = textwrap.shorten(str(error).split("Exception encountered:")[-1], 160)
        raise InputError(
            f"{path}: cannot be opened in Keras ({cause}). If it has layers of your own, import "
            "them in Python first; predict, evaluate and app do not need them"
        ) from error
