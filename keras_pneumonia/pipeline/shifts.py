"""The harder validation set: the validation patients, as other equipment might have shown them.

It is drawn with OpenCV from a fixed seed and shares no code with training's augmentation, so it
is the same for every recipe.
"""

import cv2
import numpy as np

from chest_datasets.pixels import resize


def shifted(images: np.ndarray) -> np.ndarray:
    """Each image once more, with another framing, sharpness and contrast."""
    random = np.random.default_rng(0)
    return np.stack([_shift(image, random) for image in images])


def _shift(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    size = len(image)
    zoom = 1 / random.uniform(0.72, 1.15, 2)
    offset = size * ((1 - zoom) / 2 + random.uniform(-0.06, 0.06, 2))
    framing = np.column_stack([np.diag(zoom), offset])
    x = cv2.warpAffine(image.astype(np.float32) / 255, framing, (size, size), flags=cv2.INTER_CUBIC)
    if random.random() < 0.5:
        x = cv2.resize(resize(x, round(size * random.uniform(0.5, 0.9))), (size, size))
    smooth = cv2.GaussianBlur(x, (0, 0), size * random.uniform(0.006, 0.04))
    x = smooth + (x - smooth) * np.exp(random.uniform(-0.6, 0.8))
    x = x.clip(0, 1) ** np.exp(random.uniform(-0.55, 0.55))
    x = (x - 0.5) * random.uniform(0.6, 1.4) + 0.5
    return (x.clip(0, 1) * 255).round().astype(np.uint8)
