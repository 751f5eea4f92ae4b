"""A drawn chest with planted findings. It is synthetic, and says nothing about real patients."""

from dataclasses import dataclass

import cv2
import numpy as np

CLASSES = ("normal", "bacterial", "viral")
SIZE = 128


@dataclass(frozen=True)
class Phantom:
    pixels: np.ndarray
    finding: np.ndarray
    """True where disease was planted."""


def draw(label: str, patient: int, visit: int = 0) -> Phantom:
    """One dense patch for ``bacterial``; mottling in both lungs for ``viral``."""
    body, film = np.random.default_rng(patient), np.random.default_rng([patient, visit + 1])
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j].astype(np.float32)
    tilt = film.uniform(-0.08, 0.08)
    x, y = x + tilt * y + film.uniform(-0.06, 0.06), y - tilt * x + film.uniform(-0.06, 0.06)
    x, y = x / body.uniform(0.88, 1.08), y / body.uniform(0.9, 1.1)

    def oval(cx: float, cy: float, rx: float, ry: float, edge: float = 8) -> np.ndarray:
        distance = np.hypot((x - cx) / rx, (y - cy) / ry)
        return 0.5 - 0.5 * np.tanh(edge * (distance - 1))

    def texture(cells: int) -> np.ndarray:
        coarse = film.normal(size=(cells, cells)).astype(np.float32)
        return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)

    trunk = np.maximum(oval(0, 0.35, 0.88, 1.2), oval(0, -0.8, 0.22, 0.5))
    heart = oval(0.1, 0.25, body.uniform(0.22, 0.3), 0.28)
    abdomen = np.maximum(oval(-0.35, 0.85, 0.55, 0.4), oval(0.38, 0.92, 0.55, 0.4))
    lungs = oval(-0.38, 0.05, 0.3, 0.68) + oval(0.38, 0.05, 0.3, 0.68)
    lungs = lungs * (1 - heart) * (1 - abdomen)
    ribs = np.sin((y - 0.5 * x**2) * body.uniform(26, 36) + body.uniform(0, 6)).clip(min=0)
    picture = 0.6 * trunk - 0.42 * lungs + 0.08 * ribs * lungs + 0.15 * oval(0, 0, 0.07, 1.5)
    picture += 0.12 * abdomen * trunk + 0.025 * texture(14) * trunk

    finding = np.zeros_like(picture)
    if label == "bacterial":
        side, radius = film.choice([-0.42, 0.44]), film.uniform(0.15, 0.21)
        finding = oval(side, film.uniform(-0.3, 0.2), radius, radius, edge=3) * lungs
        picture += film.uniform(0.35, 0.5) * finding
    elif label == "viral":
        finding = lungs
        picture += film.uniform(0.16, 0.24) * lungs * texture(30).clip(0, 1.8)
    picture = picture * film.uniform(0.9, 1.1) + film.normal(0.03, 0.012, picture.shape)
    return Phantom((picture.clip(0, 1) * 255).round().astype(np.uint8), finding > 0.3)
