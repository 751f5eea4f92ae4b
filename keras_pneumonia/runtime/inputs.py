"""Images that are already in memory, read by the same rules as files."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from chest_datasets.errors import UnreadableImage
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, check_dimensions, to_8_bits


def as_inputs(given: Any) -> Iterable[Any]:
    """One input or several, as several. An array of pixels is one, though it can be iterated."""
    is_pixels = isinstance(given, np.ndarray) and given.dtype.kind not in "UO"
    is_one = is_pixels or isinstance(given, str | os.PathLike) or hasattr(given, "save_as")
    return given if isinstance(given, Iterable) and not is_one else [given]


def frames_of(image: Any) -> Iterator[Frame]:
    """The frames of a ``Frame``, a NumPy array, a Pillow image or a pydicom data set.

    An array is (rows, columns), or has a last axis of 1, 3 (RGB) or 4 (RGBA).

    >>> next(frames_of(np.array([[0.0, 0.2, 1.0]]))).pixels.tolist()
    [[0, 51, 255]]
    """
    if isinstance(image, Frame):
        yield image
    elif isinstance(image, np.ndarray):
        yield Frame(_grey(image))
    elif isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        is_deep = upright.mode.startswith(("I", "F"))
        yield Frame(_grey(np.asarray(upright if is_deep else upright.convert("L"))))
    elif hasattr(image, "save_as"):
        content = io.BytesIO()
        try:
            image.save_as(content)
        except (ValueError, AttributeError) as error:
            raise UnreadableImage(f"the DICOM data set is incomplete ({error})") from error
        yield from read_frames(content.getvalue())
    else:
        raise UnreadableImage(
            f"a {type(image).__name__} is no image; expected a path, a NumPy array, a Pillow "
            "image or a pydicom data set"
        )


def _grey(samples: np.ndarray) -> np.ndarray:
    channels = samples.shape[2] if samples.ndim == 3 else 1
    if samples.ndim not in (2, 3) or channels not in (1, 3, 4) or samples.dtype.kind not in "uif":
        raise UnreadableImage(
            f"the array is {samples.dtype} of shape {samples.shape}; expected numbers of shape "
            "(rows, columns) or (rows, columns, 1, 3 or 4)"
        )
    if not samples.size:
        raise UnreadableImage("the array is empty")
    check_dimensions(samples.shape[1], samples.shape[0])
    samples = samples[..., :3] if channels > 1 else samples.reshape(samples.shape[:2])
    if samples.dtype != np.uint8 and 0 <= samples.min() <= samples.max() < 2**16:
        is_unit = samples.dtype.kind == "f" and samples.max() <= 1
        samples = np.round(samples * 255.0 if is_unit else samples).astype(np.uint16)
    levels = to_8_bits(np.ascontiguousarray(samples))
    return cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY) if channels > 1 else levels
