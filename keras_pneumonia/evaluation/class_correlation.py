"""How alike the classes look to a network."""

import numpy as np


def class_correlation(features: np.ndarray, members: np.ndarray) -> list[list[float]]:
    """Between the classes' mean features. ``members`` is (image, class) and true or false."""
    means = members.T @ features / np.maximum(members.sum(axis=0), 1)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.corrcoef(means)).round(3).tolist()
