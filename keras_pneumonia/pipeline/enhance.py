"""The papers' preprocessing steps. Each takes and returns (batch, size, size) grey levels."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from keras import ops

from keras_pneumonia.support.tensors import resample, take_rows


def _levels(x: Any) -> Any:
    return ops.reshape(ops.cast(ops.round(ops.clip(x, 0, 255)), "int32"), (-1, x.shape[1] ** 2))


def _histogram(levels: Any, weights: Any = 1.0) -> Any:
    """A product of the two hexadecimal digits' indicators: scattering is wrong or huge in ONNX."""
    digits = ops.arange(16, dtype="int32")
    high = ops.cast(ops.equal((levels // 16)[:, None], digits[:, None]), "float32")
    low = ops.cast(ops.equal((levels - 16 * (levels // 16))[..., None], digits), "float32")
    return ops.reshape(ops.matmul(high * weights, low), (-1, 256))


def _looked_up(table: Any, levels: Any, size: int) -> Any:
    return ops.reshape(take_rows(table, levels), (-1, size, size))


def _neighbours(x: Any, reach: int, border: str) -> Iterator[tuple[int, Any]]:
    """The squared distance of each offset in a window, and the image moved by it."""
    size = x.shape[1]
    padded = ops.pad(x, ((0, 0), (reach, reach), (reach, reach)), border)
    for down, right in np.ndindex(2 * reach + 1, 2 * reach + 1):
        distance = (down - reach) ** 2 + (right - reach) ** 2
        yield distance, padded[:, down : down + size, right : right + size]


def equalise(x: Any) -> Any:
    levels, count = _levels(x), x.shape[1] ** 2
    below = ops.cumsum(_histogram(levels), axis=1)
    darkest = ops.min(ops.where(below > 0, below, float(count)), axis=1, keepdims=True)
    table = ops.round((below - darkest) * 255 / ops.maximum(count - darkest, 1.0))
    table = ops.where(darkest < count, table, ops.arange(256, dtype="float32"))
    return _looked_up(table, levels, x.shape[1])


def bilateral(x: Any) -> Any:
    """A round window 5 pixels across, spatial deviation 1.5, range deviation a tenth."""
    total = weights = 0.0
    for distance, other in _neighbours(x, 2, "reflect"):
        if distance <= 4:
            weight = ops.exp(-distance / (2 * 1.5**2) - ops.square(other - x) / (2 * 25.5**2))
            total, weights = total + weight * other, weights + weight
    return total / weights


def diffusion(x: Any) -> Any:
    """Perona and Malik's: ten steps of 0.2, with edges from a tenth of the range."""
    for _ in range(10):
        gaps = [other - x for distance, other in _neighbours(x, 1, "symmetric") if distance == 1]
        x = x + 0.2 * sum(gap * ops.exp(-ops.square(gap / 25.5)) for gap in gaps)
    return x


def wavelet(x: Any) -> Any:
    """One Haar level, soft-thresholded at the universal threshold."""
    size, half = x.shape[1], math.ceil(x.shape[1] / 2)
    analysis = np.vstack([np.kron(np.eye(half), [1, sign]) for sign in (1, -1)]) / math.sqrt(2)
    extend = np.eye(size)[np.minimum(np.arange(2 * half), size - 1)]
    bands = resample(x, (analysis @ extend).astype(np.float32))
    whole = slice(half, half + size // 2)  # an odd side's repeated last line has no detail
    count = (size // 2) ** 2
    diagonal = ops.reshape(ops.abs(bands[:, whole, whole]), (-1, count))
    upper_half = ops.top_k(diagonal, count // 2 + 1)[0]
    median = ops.mean(upper_half[:, (count - 1) // 2 :], axis=1)[:, None, None]
    is_detail = np.ones((2 * half, 2 * half), np.float32)
    is_detail[:half, :half] = 0
    limit = median / 0.6745 * math.sqrt(2 * math.log(size**2)) * is_detail
    shrunk = bands - ops.minimum(ops.maximum(bands, -limit), limit)
    return resample(shrunk, analysis.T[:size].astype(np.float32))


def fuzzy(x: Any) -> Any:
    """Equalise by how unlike its neighbours each pixel is, then stack that on the original."""
    size = x.shape[1]
    low, high = (extreme(x, axis=(1, 2), keepdims=True) for extreme in (ops.min, ops.max))
    stretched = (x - low) * 255 / ops.maximum(high - low, 1.0)
    grey = ops.round(stretched)
    deviation = ops.maximum(ops.std(grey, axis=(1, 2), keepdims=True), 1e-3)
    others = (other for _, other in _neighbours(grey, 1, "symmetric"))
    unlike = sum(ops.minimum(ops.abs(other - grey) / deviation, 1.0) for other in others) / 9
    levels = _levels(grey)
    below = ops.cumsum(_histogram(levels, ops.reshape(unlike, (-1, 1, size**2))), axis=1)
    enhanced = _looked_up(255 * below / ops.maximum(below[:, -1:], 1e-6), levels, size)
    return ops.where(high - low < 1, x, (stretched + enhanced) / 2)


def bicubic(x: Any) -> Any:
    """Twice the side."""
    size = x.shape[1]
    identity = np.eye(size, dtype=np.float32)
    weights = cv2.resize(identity, (size, 2 * size), interpolation=cv2.INTER_CUBIC)
    return ops.clip(resample(x, weights), 0, 255)


STEPS: dict[str, Callable[[Any], Any]] = {
    step.__name__: step for step in (equalise, bilateral, diffusion, wavelet, fuzzy, bicubic)
}
