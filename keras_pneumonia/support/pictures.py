"""Small helpers for stacks of pictures."""

import numpy as np

from chest_datasets.pixels import resize


def resized(images: np.ndarray, size: int) -> np.ndarray:
    """(count, side, side) grey images at another side."""
    return images if images.shape[1] == size else np.stack([resize(one, size) for one in images])
