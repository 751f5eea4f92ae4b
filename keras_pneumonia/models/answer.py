"""Pixels to answer: the wrapper that every model gets, and that every format exports."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import keras
from keras import ops

from keras_pneumonia.models.layers import AreaResize, register
from keras_pneumonia.models.network import CLASS_MAPS
from keras_pneumonia.operating_point import BLANK, STATUSES, OperatingPoint
from keras_pneumonia.pipeline import borders

_DECISION = "decision"
SCOPE = "scope"
_MEMBER = "member_"
_NEARLY_REFUSED = 1.0
"""An image this many logits or fewer from being refused is marked uncertain."""


@register
class Decision(keras.layers.Layer):
    """Each member's class maps, and the scope logits, to the answer before blanking."""

    def __init__(self, point: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.point = OperatingPoint(**point)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "point": dataclasses.asdict(self.point)}

    def call(self, member_maps: list[Any], scope_logits: Any, frame_width: Any) -> dict[str, Any]:
        point = self.point
        logits = ops.mean(sum(member_maps) / len(member_maps), axis=(1, 2))
        log_odds = ops.logsumexp(logits[:, 1:], axis=1) - logits[:, 0]
        score = ops.sigmoid(point.slope * log_odds + point.intercept)
        subtype_logits = point.subtype_slope * logits[:, 1:] + ops.array(point.subtype_intercepts)
        disease = _argmax(subtype_logits) + 1
        shares = _softmax(subtype_logits) * score[:, None]

        excess = scope_logits[:, 1:] - scope_logits[:, :1] - ops.array(point.scope_margins)
        strangeness = ops.max(excess, axis=1)
        refused = strangeness > 0
        low, high = point.uncertain_between
        close_call = ops.logical_and(score > low, score < high)
        uncertain = ops.cast(ops.logical_or(close_call, strangeness > -_NEARLY_REFUSED), "int32")
        return {
            "probabilities": ops.concatenate([1 - score[:, None], shares], axis=1),
            "score": score,
            "label": ops.where(score >= point.threshold, disease, 0),
            "status": ops.where(refused, STATUSES.index("out_of_scope"), uncertain),
            "reason": ops.where(refused, _argmax(excess), BLANK),
            **_heatmaps(member_maps, score, frame_width),
        }


def _argmax(rows: Any) -> Any:
    """``ops.argmax`` uses bitwise operators, which TFLite lacks."""
    count = rows.shape[1]
    is_largest = rows >= ops.max(rows, axis=1, keepdims=True)
    positions = ops.where(is_largest, ops.arange(count, dtype="float32"), float(count - 1))
    return ops.cast(ops.min(positions, axis=1), "int32")


def _softmax(logits: Any) -> Any:
    return ops.softmax(logits) if logits.shape[-1] > 1 else ops.ones_like(logits)


def _heatmaps(member_maps: list[Any], score: Any, frame_width: Any) -> dict[str, Any]:
    """Grad-CAM of the log-odds of disease, scaled so that a member's peak is the score."""
    heatmaps = []
    for maps in member_maps:
        shares = _softmax(ops.mean(maps[..., 1:], axis=(1, 2)))[:, None, None]
        evidence = ops.relu(ops.sum(maps[..., 1:] * shares, axis=3) - maps[..., 0])
        evidence = borders.untrim(evidence, frame_width)
        peak = ops.max(evidence, axis=(1, 2), keepdims=True)
        heatmaps.append(evidence / (peak + 1e-6) * score[:, None, None])
    mean = sum(heatmaps) / len(heatmaps)
    if len(heatmaps) == 1:
        return {"heatmap": mean}
    variance = sum(ops.square(heatmap - mean) for heatmap in heatmaps) / len(heatmaps)
    return {"heatmap": mean, "heatmap_deviation": ops.sqrt(variance)}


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
            blanked[name] = value * (1 - mask) + mask * BLANK
        return blanked


@register
class TrimFrame(keras.layers.Layer):
    """8-bit pixels to float grey levels without their frame, and the frame's width."""

    def call(self, pixels: Any) -> tuple[Any, Any]:
        grey = ops.cast(pixels, "float32")
        width = borders.frame_width(grey)
        return borders.trim(grey, width), width


def class_maps_of(network: keras.Model, index: int) -> keras.Model:
    maps = network.get_layer(CLASS_MAPS).output
    return keras.Model(network.input, maps, name=f"{_MEMBER}{index}")


def _decide(
    members: Sequence[keras.Model], scope: keras.Model, point: OperatingPoint
) -> tuple[keras.KerasTensor, dict[str, keras.KerasTensor]]:
    pixels = keras.Input(members[0].input_shape[1:], dtype="uint8", name="pixels")
    grey, frame_width = TrimFrame()(pixels)
    scope_logits = scope(AreaResize(scope.input_shape[1])(grey))
    decision = Decision(dataclasses.asdict(point), name=_DECISION)
    return pixels, decision([member(grey) for member in members], scope_logits, frame_width)


def wrap(members: Sequence[keras.Model], scope: keras.Model, point: OperatingPoint) -> keras.Model:
    """8-bit grey pixels to a dictionary of outputs. ``members`` come from ``class_maps_of``."""
    pixels, answer = _decide(members, scope, point)
    return keras.Model(pixels, BlankRefused()(answer), name="answer")


def unblanked(model: keras.Model) -> keras.Model:
    """The same model, answering for refused images too. For evaluation only."""
    return keras.Model(*_decide(*unwrap(model)), name="raw")


def unwrap(model: keras.Model) -> tuple[list[keras.Model], keras.Model, OperatingPoint]:
    members = [layer for layer in model.layers if layer.name.startswith(_MEMBER)]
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
    return keras.saving.load_model(path, compile=False, safe_mode=True)
