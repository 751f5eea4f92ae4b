"""Find the film in a picture, judge whether it is a whole frontal chest, and estimate the age.

The locator sees the whole picture. A coarse network says roughly where the film is, and a
one-dimensional network then picks each of its sides to the pixel. The judge sees only the crop.
"""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from chest_datasets.pixels import area_weights
from keras_pneumonia.models import resnet
from keras_pneumonia.models.layers import AreaResize, Standardise, conv
from keras_pneumonia.scope.window import crop
from keras_pneumonia.store.folder import CARD, KERAS, shipped_folder
from keras_pneumonia.support.tensors import argmax, register

REASONS = [
    "the picture does not look like a chest X-ray; use a frontal (PA or AP) film of the chest",
    "the film looks like a side (lateral) view; use the frontal (PA or AP) film",
    "only one lung is in the picture; use a film that shows the whole chest",
    "the upper or lower part of the chest is cut off; use a film that shows the whole chest",
    "the film looks sideways or upside down; turn it upright",
    "the film looks inverted (black and white swapped); save it with the bones white",
    "glare, lost contrast or blur hides the lungs; use the original file, or photograph it again",
    "the picture holds several films; crop it to one frontal chest",
]

LOCATOR_SIZE = 256
JUDGE_SIZE = 96
_COARSE_SIZE = 64
_BANDS = 32
_SNAP_PIXELS = 3
_LEAN_PIXELS = 1
_NARROWEST = 0.15
_TYPICAL_LOG_AGE = 2.5


@register
class Crop(layers.Layer):
    """``window.crop`` as a layer. Without a window, it resizes the whole picture."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.size = size

    def call(self, pixels: Any, window: Any = None) -> Any:
        if window is not None:
            return crop(pixels, window, self.size)
        if pixels.shape[1] == self.size:
            return pixels
        return crop(pixels, np.array([[0, 0, 1, 1]], np.float32), self.size)

    def compute_output_shape(self, pixels_shape: Any) -> Any:
        return (pixels_shape[0], self.size, self.size, 1)


@register
class Profile(layers.Layer):
    """Describes each column (or row) of the picture, over the stretch that the film covers."""

    def __init__(self, of_rows: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.of_rows = of_rows

    def call(self, pixels: Any, cover: Any, hints: Any) -> Any:
        grey, cover = pixels[..., 0], ops.sigmoid(cover[..., 0])
        if self.of_rows:
            grey, cover = ops.transpose(grey, (0, 2, 1)), ops.transpose(cover, (0, 2, 1))
            hints = ops.transpose(hints, (0, 2, 1, 3))
        side, cells = grey.shape[1], cover.shape[1]
        share = ops.square(ops.max(cover, axis=2)) + 1e-3
        share = share / ops.sum(share, axis=1, keepdims=True)
        band_share = ops.matmul(share, area_weights(_BANDS, cells))[:, None]

        bands = ops.matmul(area_weights(side, _BANDS)[None], grey)
        step = bands - ops.concatenate([bands[:, :, :1], bands[:, :, :-1]], 2)
        across = ops.abs(step)
        along = ops.abs(bands - ops.concatenate([bands[:, 1:2], bands[:, :-1]], 1))
        # A black bar beside a film's dark air differs by only a few grey levels.
        darkness = 4 / (ops.relu(bands) + 4)
        measures = [
            bands / 128 - 1,
            darkness,
            step / (across + 8),
            *(change / (change + knee) for change in (across, along) for knee in (0.5, 8)),
        ]
        fine = ops.concatenate([ops.matmul(band_share, measure) for measure in measures], 1)

        hints = ops.transpose(ops.sum(hints * share[:, :, None, None], axis=1), (0, 2, 1))
        centres = (np.arange(side) + 0.5) * cells / side - 0.5
        enlarge = np.stack([np.interp(centres, np.arange(cells), row) for row in np.eye(cells)])
        coarse = ops.matmul(hints, enlarge.astype(np.float32))
        return ops.transpose(ops.concatenate([2 * fine, coarse], 1), (0, 2, 1))[:, None]


@register
class Window(layers.Layer):
    """Scores for the film's first and last column and row, to a window that leans inwards.

    Each side stays at the picture's edge unless it is ``odds`` times as likely to be elsewhere.
    """

    def __init__(self, odds: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.odds = odds

    def call(self, columns: Any, rows: Any) -> Any:
        side = columns.shape[2]
        scores = ops.transpose(ops.concatenate([columns, rows], 3)[:, 0], (0, 2, 1))
        chances = ops.softmax(scores, axis=2)
        inward = np.arange(side, dtype=np.float32)
        depths = np.stack([inward, inward[::-1]] * 2)[None]
        is_edge = (depths <= _SNAP_PIXELS).astype(np.float32)
        at_edge = ops.sum(chances * is_edge, axis=2)
        best = argmax(ops.reshape(chances * (1 - is_edge), (-1, side)))
        best = ops.reshape(ops.cast(best, "float32"), (-1, 4))
        depth = ops.abs(best - depths[:, :, 0]) + _LEAN_PIXELS
        margins = depth / side * ops.cast(1 - at_edge > at_edge * self.odds, "float32")
        left, right, top, bottom = ops.split(margins, 4, axis=1)
        # Sides that cross or nearly meet found nothing, so the judge gets the whole picture.
        found = ops.cast(ops.maximum(left + right, top + bottom) < 1 - _NARROWEST, "float32")
        return ops.concatenate(
            [left * found, top * found, 1 - right * found, 1 - bottom * found], 1
        )


@register
class Years(layers.Layer):
    def call(self, log_age: Any) -> Any:
        return ops.exp(ops.clip(log_age[:, 0], -2.0, 4.6))


def _trunk(size: int, blocks: tuple[int, ...], frozen_stages: int, width: int) -> keras.Model:
    pixels = keras.Input((size, size, 1))
    features = resnet.stages(pixels, blocks, frozen_stages)[-1]
    return keras.Model(pixels, conv(width, 1)(features), name="trunk")


def build_locator() -> keras.Model:
    """A 256 px picture to scores for the film's sides, and for the share of each cell it covers."""
    pixels = keras.Input((LOCATOR_SIZE, LOCATOR_SIZE, 1))
    x = _trunk(_COARSE_SIZE, (1, 1), 0, 48)(Standardise()(AreaResize(_COARSE_SIZE)(pixels)))
    overview = layers.Dense(48)(layers.Flatten()(conv(32, 3, 2)(x)))
    x = conv(48)(layers.Add()([conv(48)(x), layers.Reshape((1, 1, 48))(overview)]))
    cover = layers.Conv2D(1, 1, dtype="float32")(x)

    line = keras.Sequential(name="line")
    for kernel in (5, 7, 5):
        line.add(
            layers.Conv2D(
                24, (1, kernel), padding="same", activation="relu", kernel_initializer="he_normal"
            )
        )
    line.add(layers.Conv2D(2, 1, dtype="float32"))
    columns, rows = (
        line(Profile(of_rows)(pixels, cover, layers.Conv2D(10, 1)(x))) for of_rows in (False, True)
    )
    return keras.Model(pixels, [columns, rows, cover], name="locator")


def build_judge() -> keras.Model:
    """A 96 px crop to the verdict's logits and the logarithm of the age."""
    pixels = keras.Input((JUDGE_SIZE, JUDGE_SIZE, 1))
    x = _trunk(JUDGE_SIZE, (2, 2, 1), 1, 192)(Standardise()(pixels))
    layout = layers.Dense(96, activation="relu")(layers.Flatten()(conv(24, 1)(x)))
    x = layers.Concatenate()([layout, layers.GlobalAveragePooling2D()(x)])
    logits = layers.Dense(1 + len(REASONS), None, True, "zeros", dtype="float32", name="verdict")(x)
    start = keras.initializers.Constant(_TYPICAL_LOG_AGE)
    log_age = layers.Dense(1, None, True, "zeros", start, dtype="float32", name="log_age")(x)
    return keras.Model(pixels, [logits, log_age], name="judge")


def build_finder(edge_odds: float = 1.0) -> keras.Model:
    """An untrained finder for square pictures of any size. See ``Window`` for ``edge_odds``."""
    grey = keras.Input((None, None, 1), name="grey")
    columns, rows, _ = build_locator()(Crop(LOCATOR_SIZE)(grey))
    window = Window(edge_odds)(columns, rows)
    logits, log_age = build_judge()(Crop(JUDGE_SIZE)(grey, window))
    outputs = {"window": window, "logits": logits, "age": Years()(log_age)}
    return keras.Model(grey, outputs, name="finder")


def shipped_finder() -> Path:
    """The folder of the trained finder and its card."""
    return shipped_folder("finder") / "1"


def finder_card() -> dict[str, Any]:
    """Its ``credits``, its validation figures, and the ``age_cut`` between children and adults."""
    return json.loads((shipped_finder() / CARD).read_text(encoding="utf-8"))


def load_finder(path: Path | None = None) -> keras.Model:
    """The finder saved at ``path``, or the shipped one, frozen. No code in the file is run."""
    path = path or shipped_finder() / KERAS
    finder = keras.saving.load_model(path, compile=False, safe_mode=True)
    finder.trainable = False
    return finder


def find(finder: keras.Model, grey: Any) -> dict[str, Any]:
    """Locate and judge the film in each picture.

    Args:
        finder: From ``load_finder`` or ``build_finder``.
        grey: (batch, side, side, 1) float grey levels from 0 to 255, symbolic or not.

    Returns:
        ``window``: (batch, 4) left, top, right and bottom, as shares of the picture.
        ``logits``: column 0 is a whole upright frontal chest, and the others are ``REASONS``.
        The largest one is the verdict.
        ``age``: (batch,) years. It tells children from adults, and not one adult from another.
    """
    return finder(grey, training=False)
