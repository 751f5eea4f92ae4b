"""Grad-CAM maps, drawn over the original picture."""

import hashlib
import os
from pathlib import Path

import cv2
import numpy as np

from chest_datasets.pixels import Frame
from keras_pneumonia.runtime.lite import Outputs

_OPACITY = 0.6


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A BGR picture the size of ``pixels``. Where ``heat`` is 0 the film is left as it is."""
    height, width = pixels.shape
    heat = cv2.resize(heat.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC).clip(
        0, 1
    )
    colour = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=200), cv2.COLORMAP_INFERNO)
    opacity = _OPACITY * heat
    return cv2.blendLinear(colour, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), opacity, 1 - opacity)


class HeatmapWriter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def is_output(self, path: Path) -> bool:
        return ".heatmap" in path.name and path.parent.resolve() == self._folder.resolve()

    def write(self, file: str, frame: Frame, outputs: Outputs) -> str:
        """Returns the path of the heat map. An ensemble's deviation is written beside it."""
        # Files of one name in different folders must not overwrite each other's maps.
        place = hashlib.sha256(os.fsencode(os.path.abspath(file))).hexdigest()[:8]
        stem = f"{Path(file).stem[:50]}-{place}"
        if frame.number is not None:
            stem += f"-frame{frame.number}"
        for name in outputs:
            if name.startswith("heatmap"):
                picture = cv2.imencode(".png", overlay(frame.pixels, outputs[name]))[1]
                (self._folder / f"{stem}.{name}.png").write_bytes(picture.tobytes())
        return str(self._folder / f"{stem}.heatmap.png")
