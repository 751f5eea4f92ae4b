"""Pixels to answer: the wrapper that every model gets, and that every format exports."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import keras
from keras import ops

from keras_pneumonia.models import registry
from keras_pneumonia.models.decisions import decision_for
from keras_pneumonia.models.layers import AreaResize
from keras_pneumonia.models.network import MEMBER
from keras_pneumonia.operating_point import BLANK, OperatingPoint
from keras_pneumonia.pipeline import borders
from keras_pneumonia.tensors import register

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
        grey = ops.cast(pixels, "float32")
        width = borders.frame_width(grey)
        return borders.trim(grey, width), width


def _decide(
    members: Sequence[keras.Model], scope: keras.Model, point: OperatingPoint
) -> tuple[keras.KerasTensor, dict[str, keras.KerasTensor]]:
    pixels = keras.Input(members[0].input_shape[1:], dtype="uint8", name="pixels")
    grey, frame_width = TrimFrame()(pixels)
    scope_logits = scope(AreaResize(scope.input_shape[1])(grey))
    kind = decision_for(members[0], bool(point.finding_thresholds))
    decision = kind(dataclasses.asdict(point), name=_DECISION)
    return pixels, decision([member(grey) for member in members], scope_logits, frame_width)


def wrap(members: Sequence[keras.Model], scope: keras.Model, point: OperatingPoint) -> keras.Model:
    """8-bit grey pixels to a dictionary of outputs. ``members`` come from ``member_of``."""
    pixels, answer = _decide(members, scope, point)
    return keras.Model(pixels, BlankRefused()(answer), name="answer")


def unblanked(model: keras.Model) -> keras.Model:
    """The same model, answering for refused images too. For evaluation only."""
    return keras.Model(*_decide(*unwrap(model)), name="raw")


def unwrap(model: keras.Model) -> tuple[list[keras.Model], keras.Model, OperatingPoint]:
    members = [layer for layer in model.layers if layer.name.startswith(MEMBER)]
    return members, model.get_layer(SCOPE), model.get_layer(_DECISION).point


def save(model: keras.Model, path: Path) -> None:
    """A standard ``.keras`` archive, but compressed."""
    plain = path.with_suffix(".plain.keras")
    model.save(plain)
    with ZipFile(plain) as source, ZipFile(path, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    plain.unlink()


def load(path: Path) -> keras.Model:
    """Open a ``model.keras``. Safe mode runs no code from the file."""
    registry.import_all()  # architectures register their own layers
    return keras.saving.load_model(path, compile=False, safe_mode=True)
