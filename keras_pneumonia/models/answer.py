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
from keras_pneumonia.models.decisions import Decision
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


@dataclass(frozen=True)
class Networks:
    """All of a model but its operating point."""

    decision: type[Decision]
    members: Sequence[keras.Model]
    """From ``member_of``."""
    scope: keras.Model | None
    """Without one, nothing is refused. No such model is ever stored."""

    @property
    def picture_size(self) -> int:
        return int(self.members[0].input_shape[1])

    def _look(self) -> tuple[keras.KerasTensor, list[Any], Any, Any]:
        """The input; then the members' outputs, the scope logits and the frame's width."""
        pixels = keras.Input(self.members[0].input_shape[1:], dtype="uint8", name="pixels")
        grey, frame_width = TrimFrame()(pixels)
        if self.scope:
            scope_logits = self.scope(AreaResize(self.scope.input_shape[1])(grey))
        else:
            scope_logits = ops.expand_dims(frame_width, 1) * 0 + np.array([0, -100], np.float32)
        return pixels, [member(grey) for member in self.members], scope_logits, frame_width

    def to_logits(self) -> keras.Model:
        """Pixels to the diagnosis logits and the scope logits, which calibration is fitted to."""
        pixels, outputs, scope_logits, _ = self._look()
        return keras.Model(pixels, [self.decision.logits(outputs), scope_logits])

    def to_raw_answer(self, point: OperatingPoint) -> keras.Model:
        """Pixels to an answer, for refused images too. For evaluation only."""
        pixels, *evidence = self._look()
        decision = self.decision(dataclasses.asdict(point), name=_DECISION)
        return keras.Model(pixels, decision(*evidence), name="raw")

    def to_answer(self, point: OperatingPoint) -> keras.Model:
        """8-bit grey pixels to a dictionary of outputs."""
        raw = self.to_raw_answer(point)
        return keras.Model(raw.input, BlankRefused()(raw.output), name="answer")


def unwrap(model: keras.Model) -> tuple[Networks, OperatingPoint]:
    members = [layer for layer in model.layers if layer.name.startswith(MEMBER)]
    decision = model.get_layer(_DECISION)
    return Networks(type(decision), members, model.get_layer(SCOPE)), decision.point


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
