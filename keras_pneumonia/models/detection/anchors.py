"""Anchors, and boxes as offsets from them. Boxes are (left, top, right, bottom) shares."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_pneumonia.recipes.detection import Detection
from keras_pneumonia.support.tensors import register

_LARGEST_LOG_RATIO = 4.0


def anchor_boxes(settings: Detection, size: int) -> np.ndarray:
    """In the order of a detector's output: level, row, column, shape."""
    import keras_cv  # it takes seconds, and loading a classifier imports this module

    strides = [2**level for level in settings.levels]
    generator = keras_cv.layers.AnchorGenerator(
        "xyxy",
        sizes=[settings.anchor_scale * stride for stride in strides],
        scales=[2 ** (step / settings.octaves) for step in range(settings.octaves)],
        aspect_ratios=settings.aspect_ratios,
        strides=strides,
        dtype="float32",
    )
    return np.concatenate(list(generator(image_shape=(size, size, 1)).values())) / size


def iou(boxes: Any, others: Any) -> Any:
    """(batch, boxes, others)."""
    import keras_cv

    return keras_cv.bounding_box.compute_iou(boxes, others, "yxyx")  # either order of axes will do


def _centres_and_sides(boxes: Any) -> tuple[Any, Any]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def to_offsets(boxes: Any, anchors: np.ndarray) -> Any:
    (centres, sides), (origins, units) = map(_centres_and_sides, (boxes, anchors))
    growth = ops.log(ops.maximum(sides, 1e-4) / units)
    return ops.concatenate([(centres - origins) / units, growth], axis=-1)


@register
class DecodeBoxes(keras.layers.Layer):
    """A detector's output, with boxes in place of offsets."""

    def __init__(self, settings: dict[str, Any], size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self._settings, self._size = Detection(**settings), size
        self._origins, self._units = _centres_and_sides(anchor_boxes(self._settings, size))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"settings": self._settings.model_dump(), "size": self._size}

    def call(self, outputs: Any) -> Any:
        centres = outputs[..., :2] * self._units + self._origins
        halves = ops.exp(ops.minimum(outputs[..., 2:4], _LARGEST_LOG_RATIO)) * (self._units / 2)
        return ops.concatenate([centres - halves, centres + halves, outputs[..., 4:]], axis=-1)


@register
class FoldFindings(keras.layers.Layer):
    """Keep the ``reported`` findings' columns, and fold all the others into one last column."""

    def __init__(self, reported: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.reported = list(reported)

    def call(self, outputs: Any) -> Any:
        columns = [outputs[..., 4 + i : 5 + i] for i in range(outputs.shape[-1] - 4)]
        kept = [outputs[..., :4], *(columns[i] for i in self.reported)]
        if others := [column for i, column in enumerate(columns) if i not in self.reported]:
            # Summed as odds, so that the score of any disease stays what it was.
            best = ops.max(ops.concatenate(others, axis=-1), axis=1, keepdims=True)
            kept.append(0 * columns[0] + ops.logsumexp(best, axis=-1, keepdims=True))
        return ops.concatenate(kept, axis=-1)
