"""Tell segmentation masks from the films that they are published beside."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from chest_datasets.errors import UnreadableImage
from chest_datasets.images import read_frames
from chest_datasets.pixels import histogram

_HINT = re.compile(
    r"mask|seg|lung|label|annot|truth|gt(?<![a-z]gt)(?![a-z])|roi(?<![a-z]roi)(?![a-z])"
)
_FLAT_SHARE = 0.9
_ENOUGH_MASKS = 10


class MaskFinder:
    """A mask is named like one and looks like one, since a patient may be called Mask too.

    Of the files in one folder whose names give the same hint, only the first few are looked at.
    """

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._films: set[tuple[str, ...]] = set()
        self._masks: Counter[tuple[str, ...]] = Counter()

    def __call__(self, name: str) -> bool:
        lower = name.casefold()
        if not _HINT.search(lower) or lower.endswith(".dcm"):
            return False
        folder, _, file = lower.rpartition("/")
        kind = (folder, *_HINT.findall(file))
        if kind not in self._films and self._masks[kind] < _ENOUGH_MASKS:
            if self._looks_like_one(name):
                self._masks[kind] += 1
            else:
                self._films.add(kind)
        return kind not in self._films

    def _looks_like_one(self, name: str) -> bool:
        try:
            pixels = next(read_frames(self._read(name), for_size=128)).pixels
        except (UnreadableImage, StopIteration):
            return False
        values, counts = histogram(pixels)
        if len(values) == 1:  # an empty mask, or a blank film
            return "mask" in name.casefold()
        # Resizing and JPEG blur a mask's edges, so its few tones are counted in coarse steps.
        steps = np.bincount(values // 8, counts)
        return len(values) <= 8 or np.sort(steps)[-3:].sum() >= _FLAT_SHARE * counts.sum()


def is_two_tone(pixels: np.ndarray) -> bool:
    """Black and one other tone, as a mask under any name is."""
    if len(histogram(pixels[::8, ::8])[0]) > 2:
        return False
    values = histogram(pixels)[0]
    return len(values) == 2 and values[0] == 0
