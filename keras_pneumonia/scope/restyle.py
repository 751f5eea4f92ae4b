"""Make films to accept and films to refuse look alike, so that what differs is anatomy.

They usually come from two hospitals, and a network would rather learn the hospital.
"""

import numpy as np

from chest_datasets.pixels import resize


def match_histogram(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Give ``image`` the grey levels of a ``reference`` of the same size, keeping their order."""
    counts = np.bincount(image.ravel(), minlength=256)
    middle_rank = np.minimum(counts.cumsum() - (counts + 1) // 2, reference.size - 1)
    return np.sort(reference, axis=None)[middle_rank][image]


def _cropped(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    size = len(image)
    top, bottom, side = (size * random.uniform([0.02, 0.75, 0], [0.15, 0.95, 0.12])).astype(int)
    return resize(image[top:bottom, side : size - side], size)


def restyled(accept: np.ndarray, refuse: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Half of each side borrows the other's grey levels; half of ``refuse`` is framed tighter."""
    random = np.random.default_rng(seed)
    refuse = np.stack([_cropped(x, random) if random.random() < 0.5 else x for x in refuse])

    def borrow(images: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.stack(
            [
                match_histogram(x, others[random.integers(len(others))])
                if random.random() < 0.5
                else x
                for x in images
            ]
        )

    return borrow(accept, refuse), borrow(refuse, accept)
