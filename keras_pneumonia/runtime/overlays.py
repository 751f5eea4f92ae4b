"""Heat maps and boxes, drawn over the original picture."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from chest_datasets.pixels import Frame

SCREEN_SIDE = 1024
_OPACITY = 0.6
FOUND, TRUE = (40, 140, 255), (90, 220, 60)
"""Orange and green, as blue, green and red."""


def fit_screen(picture: np.ndarray, least: int = 1) -> np.ndarray:
    """The picture with its longer side between ``least`` and ``SCREEN_SIDE`` pixels."""
    longest = max(picture.shape[:2])
    scale = min(max(longest, least), SCREEN_SIDE) / longest
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    # Bilinear is several times as fast, and skips no pixel until the side is halved.
    method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(picture, size, interpolation=method)


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A BGR picture the size of ``pixels``. Where ``heat`` is 0 the film is left as it is."""
    heat = cv2.resize(heat.astype(np.float32), pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    heat = heat.clip(0, 1)
    colour = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=200), cv2.COLORMAP_INFERNO)
    opacity = _OPACITY * heat
    return cv2.blendLinear(colour, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), opacity, 1 - opacity)


def with_boxes(
    pixels: np.ndarray, boxes: Iterable[tuple[str, np.ndarray]], colour: tuple[int, ...] = FOUND
) -> np.ndarray:
    """A BGR picture with captioned boxes, whose corners are shares of the frame."""
    picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    height, width = pixels.shape
    line, scale = max(1, round(width / 300)), max(width / 900, 0.35)
    for caption, box in boxes:
        left, top, right, bottom = (
            (box * (width, height, width, height)).round().astype(int).tolist()
        )
        cv2.rectangle(picture, (left, top), (right, bottom), colour, line)
        (length, tall), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, scale, line)
        corner = (max(min(left, width - length), 0), max(top - 2 * line, tall))
        cv2.putText(picture, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, line)
    return picture


class OverlayWriter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def write(self, file: str, frame: Frame, kind: str, picture: np.ndarray) -> str:
        # Files of one name in different folders must not overwrite each other's pictures.
        place = hashlib.sha256(os.fsencode(os.path.abspath(file))).hexdigest()[:8]
        stem = f"{Path(file).stem[:50]}-{place}"
        if frame.number is not None:
            stem += f"-frame{frame.number}"
        path = self._folder / f"{stem}.{kind}.png"
        path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
        return str(path)
