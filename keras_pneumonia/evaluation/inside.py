"""A look inside a classifier, as the papers give it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chest_datasets.pixels import stretch

_MAPS_SHOWN = 8


@dataclass(frozen=True)
class Inside:
    steps: list[tuple[str, np.ndarray]]
    """The image as read, and after each preprocessing step."""
    maps: dict[str, np.ndarray]
    """(rows, columns, channels) features, by where they were taken."""

    def pictures(self) -> dict[str, list[tuple[str, np.ndarray]]]:
        rows = {
            "Preprocessing": [(n, x.round().clip(0, 255).astype(np.uint8)) for n, x in self.steps]
        }
        for place, maps in self.maps.items():
            liveliest = np.argsort(-maps.std(axis=(0, 1)))[:_MAPS_SHOWN]
            rows[place] = [(f"channel {i}", stretch(maps[..., i])) for i in liveliest]
        return rows


Look = Callable[[np.ndarray], Inside]


def class_correlation(features: np.ndarray, members: np.ndarray) -> list[list[float]]:
    """Between the classes' mean features. ``members`` is (image, class) and 0 or 1."""
    means = members.T @ features / np.maximum(members.sum(axis=0), 1)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.corrcoef(means)).round(3).tolist()
