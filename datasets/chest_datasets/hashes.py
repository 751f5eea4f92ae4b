"""Perceptual hashes: the same picture, re-encoded or resized, gets nearly the same 256 bits."""

from collections.abc import Iterator

import cv2
import numpy as np

from chest_datasets.pixels import resize

HASH_BYTES = 32
MAX_DIFFERING_BITS = 24
_BLOCK = 2048


def picture_hash(pixels: np.ndarray) -> np.ndarray:
    """The signs of the 16 x 16 lowest frequencies."""
    frequencies = cv2.dct(resize(pixels, 64).astype(np.float32))
    return np.packbits(frequencies[:16, :16] > 0)


def near_pairs(left: np.ndarray, right: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each (row of ``left``, row of ``right``) whose hashes are of the same picture."""

    def signs(hashes: np.ndarray) -> np.ndarray:
        return np.unpackbits(hashes, axis=1).astype(np.float32) * 2 - 1

    least_product = 8 * HASH_BYTES - 2 * MAX_DIFFERING_BITS
    for row in range(0, len(left), _BLOCK):
        rows = signs(left[row : row + _BLOCK])
        for column in range(0, len(right), _BLOCK):
            products = rows @ signs(right[column : column + _BLOCK]).T
            for i, j in np.argwhere(products >= least_product):
                yield row + int(i), column + int(j)
