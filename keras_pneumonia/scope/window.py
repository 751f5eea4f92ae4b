"""Move pixels, boxes and heat maps between a picture and a window in it.

A window is (batch, 4): left, top, right and bottom, as shares of the picture. Resampling is two
matrix products, because the resize operators do not survive export.
"""

from typing import Any

import numpy as np
from keras import ops


def crop(pixels: Any, window: Any, size: int) -> Any:
    """What lies in each window, resized to a square by area averaging.

    Args:
        pixels: (batch, side, side, 1) float grey levels.
        window: (batch, 4) shares of the picture.
        size: The side of the result, which is (batch, size, size, 1).

    >>> pixels = np.arange(16, dtype="float32").reshape(1, 4, 4, 1)
    >>> float(crop(pixels, np.float32([[0.5, 0, 1, 0.5]]), 1)[0, 0, 0, 0])
    4.5
    """
    side = pixels.shape[1]
    centres = (np.arange(size, dtype=np.float32)[None, :, None] + 0.5) / size

    def weights(start: Any, end: Any) -> Any:
        start, end = start * side, end * side
        middle = start + (end - start) * centres
        # A footprint much narrower than a pixel would enlarge a small window into blocks.
        reach = ops.maximum((end - start) / size, min(1.0, side / size)) / 2
        low, high = ops.maximum(middle - reach, start), ops.minimum(middle + reach, end)
        return _overlaps(low, high, side) / (high - low)

    left, top, right, bottom = _sides(window)
    cut = _resample(ops.squeeze(pixels, 3), weights(top, bottom), weights(left, right))
    return ops.expand_dims(cut, 3)


def map_in_picture(maps: Any, window: Any, cells: int) -> Any:
    """Heat maps of the windows, laid back into the whole picture with zeros around them.

    Args:
        maps: (batch, side, side) values that cover the window.
        window: (batch, 4) shares of the picture.
        cells: The side of the result, which is (batch, cells, cells).
    """
    side = maps.shape[1]
    edges = np.arange(cells, dtype=np.float32)[None, :, None] / cells

    def weights(start: Any, end: Any) -> Any:
        scale = side / (end - start)
        low, step = (-start + edges) * scale, scale / cells
        return _overlaps(low, low + step, side) / step

    left, top, right, bottom = _sides(window)
    return _resample(maps, weights(top, bottom), weights(left, right))


def boxes_in_window(boxes: Any, window: Any) -> Any:
    """(batch, count, 4) corners as shares of the picture, to shares of the window. Not clipped."""
    origin, extent = _origin_and_extent(window)
    return ops.subtract(boxes, origin) / extent


def boxes_in_picture(boxes: Any, window: Any) -> Any:
    """(batch, count, 4) corners as shares of the window, to shares of the picture."""
    origin, extent = _origin_and_extent(window)
    return ops.multiply(boxes, extent) + origin


def _sides(window: Any) -> list[Any]:
    """Left, top, right and bottom, each (batch, 1, 1)."""
    return ops.split(ops.expand_dims(window, 1), 4, axis=2)


def _origin_and_extent(window: Any) -> tuple[Any, Any]:
    left, top, right, bottom = _sides(window)
    return ops.concatenate([left, top] * 2, 2), ops.concatenate([right - left, bottom - top] * 2, 2)


def _overlaps(low: Any, high: Any, count: int) -> Any:
    """(batch, spans, count): how much of each unit cell lies in each span."""
    cells = np.arange(count, dtype=np.float32)[None, None]
    return ops.relu(ops.minimum(high, cells + 1) - ops.maximum(low, cells))


def _resample(x: Any, rows: Any, columns: Any) -> Any:
    return ops.matmul(ops.matmul(rows, x), ops.transpose(columns, (0, 2, 1)))
