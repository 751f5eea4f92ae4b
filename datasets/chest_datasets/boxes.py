"""Boxes as people drew them, to shares of the frame that was read."""

from collections.abc import Sequence

import numpy as np

from chest_datasets.catalog import Box
from chest_datasets.cells import is_unknown, number
from chest_datasets.errors import InputError
from chest_datasets.pixels import Frame

_ROUNDING_PIXELS = 1
"""Tools that count from 1, or round outwards, overshoot the edge by this much."""


def size_of(width: object, height: object) -> tuple[float, float] | None:
    """The size that an annotation gives its image. Tools write 0 when they do not know it."""
    if any(side is None or is_unknown(str(side)) for side in (width, height)):
        return None
    size = number(width, "image width"), number(height, "image height")
    return size if min(size) > 0 else None


def in_shares(box: Box, file: str, frame: Frame) -> Box:
    actual = frame.pixels.shape[::-1]
    width, height = box.drawn_on or actual
    left, top, right, bottom = box.corners
    what = f"{file}: the {box.label} box from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
    if frame.number is not None:
        raise InputError(f"{what} does not say which of the file's frames it is on")
    if (width - height) * (actual[0] - actual[1]) < 0:
        raise InputError(
            f"{what} was drawn on {width:g} x {height:g} pixels, but upright the image is "
            f"{actual[0]} x {actual[1]}; was it turned since?"
        )
    if right <= left or bottom <= top:
        raise InputError(f"{what} has no size")
    if max(right, bottom) <= 1:
        raise InputError(f"{what} seems to be in shares of the image; expected pixels")
    outside = max(-left, -top, right - width, bottom - height) > _ROUNDING_PIXELS
    if outside or left >= width or top >= height or min(right, bottom) <= 0:
        raise InputError(f"{what} is outside the image of {width:g} x {height:g} pixels")
    shares = np.divide(box.corners, (width, height, width, height)).clip(0, 1)
    return Box(box.label, tuple(shares.tolist()), (1, 1))


def padded(boxes: Sequence[Box], count: int) -> tuple[np.ndarray, list[str]]:
    """Corners and labels, filled up with zeros and empty names."""
    corners = np.zeros((count, 4), np.float32)
    corners[: len(boxes)] = np.reshape([box.corners for box in boxes], (-1, 4))
    return corners, [box.label for box in boxes] + [""] * (count - len(boxes))
