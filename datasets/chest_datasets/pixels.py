"""Decoded samples to 8-bit grey, and 8-bit grey to a model's square."""

from dataclasses import dataclass

import cv2
import numpy as np

from chest_datasets.errors import UnreadableImage

MAX_PIXELS = 80_000_000
MAX_PIXELS_IN_ALL_FRAMES = 1_000_000_000
PIXELS_PER_STRAY = 1000
STRAY_GAP = 0.25
RESIZE_RULE = "8-bit grey; the whole frame resized to the square by area averaging, no crop or pad"


@dataclass(frozen=True)
class Header:
    """What a DICOM file says of its picture. Empty for other formats."""

    patient: str = ""
    age: float | None = None
    sex: str = ""
    view: str = ""
    modality: str = ""
    body_part: str = ""
    study_uid: str = ""
    instance_uid: str = ""
    for_processing: bool = False
    """Raw detector data, which is not meant to be looked at."""


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    header: Header = Header()
    number: int | None = None
    """Position in a multi-frame file, from 0."""
    full_size: tuple[int, int] | None = None
    """The upright width and height, if ``pixels`` was decoded smaller."""


def check_dimensions(width: int, height: int, frames: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
    if width * height * frames > MAX_PIXELS_IN_ALL_FRAMES:
        raise UnreadableImage(
            f"{frames} frames of {width} x {height} are over the limit of "
            f"{MAX_PIXELS_IN_ALL_FRAMES:,} pixels a file"
        )


def stretch(samples: np.ndarray) -> np.ndarray:
    """The darkest sample to 0 and the brightest to 255."""
    return scale(samples, float(samples.min()), float(samples.max()))


def scale(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    """``black`` and below to 0, ``white`` and above to 255."""
    if not np.isfinite([black, white]).all():
        raise UnreadableImage("the pixels are not finite numbers")
    gain = 255 / (white - black) if white > black else 0.0
    if samples.dtype != np.uint16 or black:
        samples = samples.astype(np.float32).clip(min=black)
    return cv2.convertScaleAbs(samples, alpha=gain, beta=-black * gain)


def histogram(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that occur, and how often."""
    if samples.dtype.kind not in "iu" or samples.itemsize > 2:
        return np.unique(samples, return_counts=True)
    bits, size = np.dtype(f"u{samples.itemsize}"), 256**samples.itemsize
    plane = np.ascontiguousarray(samples).view(bits).reshape(len(samples), -1)
    counts = cv2.calcHist([plane], [0], None, [size], [0, size]).ravel().astype(np.int64)
    used = np.flatnonzero(counts)
    return used.astype(bits).view(samples.dtype), counts[used]


def range_without_strays(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value, but for a few hot or dead pixels far from all the others.

    >>> range_without_strays(np.array([0, 100, 4000, 65535]), np.array([1, 900, 900, 1]))
    (0.0, 4000.0)
    """
    order = np.argsort(values)
    values, below = values[order].astype(float), counts[order].cumsum()
    if not np.isfinite(values).all():
        raise UnreadableImage("the pixels are not finite numbers")
    few = below[-1] // PIXELS_PER_STRAY
    low, high = np.searchsorted(below, [few + 1, below[-1] - few])
    gaps = np.flatnonzero(np.diff(values) > STRAY_GAP * (values[high] - values[low] or np.inf))
    first, last = (
        gaps[gaps < low].max(initial=-1) + 1,
        gaps[gaps >= high].min(initial=len(values) - 1),
    )
    return float(values[first]), float(values[last])


def to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Unsigned data is scaled by the bits it uses, so 12 bits stored in 16 fill 0-255."""
    if samples.dtype == np.uint8:
        return samples
    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    black, white = range_without_strays(*histogram(samples))
    if samples.dtype == np.uint16:
        return scale(samples, 0, 2 ** max(8, int(white).bit_length()) - 1)
    return scale(samples, black, white)


def area_weights(source: int, target: int) -> np.ndarray:
    """The (target, source) matrix that averages each target pixel's share of a line."""
    edges = np.arange(target + 1) * source / target
    cells = np.arange(source)
    overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    return (overlap.clip(min=0) * target / source).astype(np.float32)


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    height, width = pixels.shape
    if (height > size > width) or (width > size > height):
        # OpenCV stops averaging on both axes as soon as one of them grows.
        smaller = (min(width, size), min(height, size))
        pixels = cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
