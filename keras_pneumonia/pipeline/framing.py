"""Cut a plain frame from around a picture. Left on, a 5% frame shifts scores towards disease.

Pictures reach a network in three ways: as training batches, through ``models.running``, and in
the answer graph. Each calls ``without_frame``, so no other code has to. A picture with no frame
passes unchanged.
"""

from typing import Any

import numpy as np
from keras import ops

_FLAT_WITHIN_GREY_LEVELS = 3
_WIDEST = 0.25


def without_frame(pixels: Any) -> tuple[Any, Any]:
    """(batch, size, size, 1) pixels to float grey levels without a frame, and the frame's width."""
    grey = ops.cast(pixels, "float32")
    width = _frame_width(grey)
    return _trim(grey, width), width


def _frame_width(pixels: Any) -> Any:
    """For (batch, size, size, 1) grey levels: the share of the side that is frame on all sides."""
    size = pixels.shape[1]
    line = np.minimum(np.arange(size), np.arange(size)[::-1])
    ring = np.minimum(line[:, None], line).astype(np.float32)[..., None]
    differs = ops.abs(pixels - pixels[:, :1, :1]) > _FLAT_WITHIN_GREY_LEVELS
    rings = ops.min(ops.where(differs, ring, float(size)), axis=(1, 2, 3))
    # The next ring is part frame too.
    return ops.minimum((rings + ops.minimum(rings, 1.0)) / size, _WIDEST)


def _trim(pixels: Any, width: Any) -> Any:
    """Enlarge what is inside the frame to the whole square, bicubically."""
    distance = _distances(pixels.shape[1], 1 - 2 * width)
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = -0.75 * ops.relu(distance - 1) * ops.square(ops.relu(2 - distance))
    return _resample(pixels[..., 0], ops.where(distance < 1, near, far))[..., None]


def untrim(maps: Any, width: Any) -> Any:
    """Shrink (batch, cells, cells) maps back into the frame, which gets zeros."""
    return _resample(maps, ops.relu(1 - _distances(maps.shape[1], 1 / (1 - 2 * width))))


def trim_boxes(boxes: Any, width: Any) -> Any:
    """(batch, count, 4) shares of the whole picture, to shares of what is inside the frame."""
    return (boxes - width[:, None, None]) / (1 - 2 * width[:, None, None])


def untrim_boxes(boxes: Any, width: Any) -> Any:
    return boxes * (1 - 2 * width[:, None, None]) + width[:, None, None]


def _distances(size: int, scale: Any) -> Any:
    """(batch, target, source): how far each source pixel is from where a target pixel samples."""
    centred = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return ops.abs(scale[:, None, None] * centred[None, :, None] - centred[None, None])


def _resample(x: Any, weights: Any) -> Any:
    return ops.matmul(ops.matmul(weights, x), ops.transpose(weights, (0, 2, 1)))
