"""Made-up pictures that a model must refuse, for teaching and checking its scope network."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from chest_datasets.pixels import resize, to_8_bits

Random = np.random.Generator


def _any_way_up(picture: np.ndarray, random: Random) -> np.ndarray:
    return np.rot90(picture, int(random.integers(4)))


def _inverted(film: np.ndarray, random: Random) -> np.ndarray:
    return 255 - film


def _turned(film: np.ndarray, random: Random) -> np.ndarray:
    return np.rot90(film, int(random.integers(1, 4)))


def _blank(film: np.ndarray, random: Random) -> np.ndarray:
    return np.full_like(film, random.choice([0, 255, int(random.integers(256))]))


def _clouds(size: int, random: Random) -> np.ndarray:
    """Noise from pure static to smooth blobs, in [0, 255]."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) + 1 / size
    spectrum = np.fft.rfft2(random.normal(size=(size, size))) / frequency ** random.uniform(0, 2.6)
    return to_8_bits(np.fft.irfft2(spectrum, (size, size)))


def _noise(film: np.ndarray, random: Random) -> np.ndarray:
    if random.random() < 0.2:
        return random.integers(0, 256, film.shape, np.uint8)
    return _clouds(len(film), random)


def _text(film: np.ndarray, random: Random) -> np.ndarray:
    size = 3 * len(film)
    paper = int(random.choice([255, 235, 30, 0]))
    page = np.full((size, size), paper, np.uint8)
    spacing = int(size * random.uniform(0.03, 0.15)) + 2
    for y in range(spacing, int(size * random.uniform(0.3, 1)), spacing):
        words = "".join(random.choice(list(string.ascii_letters + " " * 9), random.integers(70)))
        cv2.putText(page, words, (spacing, y), cv2.FONT_HERSHEY_SIMPLEX, spacing / 40, 255 - paper)
    return resize(page, len(film))


def _shapes(film: np.ndarray, random: Random) -> np.ndarray:
    """Overlapping textured shapes have the edges and statistics of photographs and scans."""
    size = len(film)
    picture = _clouds(size, random) * random.choice([0, random.random()])
    largest = random.uniform(0.2, 0.6)
    for _ in range(int(np.exp(random.uniform(0, 4)))):
        mask = np.zeros((size, size), np.uint8)
        centre = tuple(random.normal(0.5, 0.25, 2) * size)
        box = (centre, tuple(random.uniform(0.03, 2 * largest, 2) * size), random.uniform(0, 180))
        if random.random() < 0.6:
            cv2.ellipse(mask, box, 1, -1)
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 1)
        texture = _any_way_up(film, random) if random.random() < 0.2 else picture.T
        picture = np.where(
            mask, random.uniform(-40, 230) + texture * random.uniform(0, 0.5), picture
        )
        largest *= 0.96
    return cv2.GaussianBlur(picture.clip(0, 255).astype(np.uint8), (0, 0), random.uniform(0.3, 2))


def _fragment(film: np.ndarray, random: Random) -> np.ndarray:
    """A small piece of a real film: bone and soft tissue, but no chest."""
    size = len(film)
    height, width = (random.uniform(0.1, 0.33, 2) * size).astype(int) + 1
    top, left = random.integers(size - height), random.integers(size - width)
    return resize(_any_way_up(film[top : top + height, left : left + width], random), size)


def _scrambled(film: np.ndarray, random: Random) -> np.ndarray:
    size, tiles = len(film), int(random.integers(3, 7))
    side = size // tiles
    pieces = resize(film, side * tiles).reshape(tiles, side, tiles, side).swapaxes(1, 2)
    mixed = [_any_way_up(p, random) for p in random.permutation(np.concatenate(pieces))]
    return resize(np.block([mixed[row * tiles : (row + 1) * tiles] for row in range(tiles)]), size)


def _ruined(film: np.ndarray, random: Random) -> np.ndarray:
    """A real film with too little left to judge: a thumbnail, drowned in noise, or half covered."""
    size, damage = len(film), random.integers(3)
    if damage == 0:
        small = resize(film, max(2, round(size * random.uniform(0.04, 0.15))))
        return cv2.resize(small, (size, size), interpolation=int(random.integers(3)))
    if damage == 1:
        noise = random.normal(0, random.uniform(1, 3) * film.std(), film.shape)
        return (film + noise).clip(0, 255).astype(np.uint8)
    covered = np.broadcast_to(np.arange(size) < size * random.uniform(0.5, 0.8), film.shape)
    return np.where(_any_way_up(covered, random), _blank(film, random), film)


def _wrapped(film: np.ndarray, random: Random) -> np.ndarray:
    """A film bent into a disc, like a cross-section of the body."""
    size = len(film)
    strip = np.ascontiguousarray(_any_way_up(np.hstack([film, film[:, ::-1]]), random))
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    radius = size * random.uniform(0.4, 0.7)
    disc = cv2.warpPolar(strip, (size, size), (size / 2, size / 2), radius, flags)
    hollow = cv2.GaussianBlur(disc, (0, 0), size / 40) < np.quantile(disc, random.uniform(0, 0.6))
    return _any_way_up(np.where(hollow, disc // 4, disc), random)


def _limb(film: np.ndarray, random: Random) -> np.ndarray:
    """Long bright shafts in a band of soft tissue."""
    size = len(film)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    angle = random.normal(0, 0.6)
    across = x * np.cos(angle) + y * np.sin(angle) + random.normal(0, 0.15) * y**2
    width = random.uniform(0.2, 0.7) * (1 + random.uniform(-0.3, 0.3) * y)
    picture = np.sqrt((1 - (across / width) ** 2).clip(0)) * random.uniform(0.3, 1)
    for offset in random.uniform(-0.7, 0.7, random.integers(1, 6)):
        shaft = (across / width - offset) / (random.uniform(0.08, 0.25) * (1 + y**2))
        joint = np.abs(y - random.uniform(-1, 1)) > 0.03
        picture += np.exp(-np.minimum(shaft**4, 30)) * joint * random.uniform(0.3, 0.7)
    return to_8_bits(picture * (1 + _clouds(size, random) / 900))


_MAKERS: dict[str, list[Callable[[np.ndarray, Random], np.ndarray]]] = {
    "the image is not of the kind that the model was trained on": [
        *(_blank, _noise, _text, _limb, _scrambled),
        *(_shapes, _fragment, _wrapped, _ruined) * 2,
    ],
    "the image looks inverted (black and white swapped)": [_inverted],
    "the image looks sideways or upside down": [_turned],
}
REASONS = list(_MAKERS)


def make_outliers(films: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Pictures the size of ``films``, and for each its position in ``REASONS``."""
    random = np.random.default_rng(seed)
    reasons = np.resize([0, 1, 0, 2, 0], count)
    pictures = []
    for reason in reasons:
        makers = _MAKERS[REASONS[reason]]
        make = makers[random.integers(len(makers))]
        pictures.append(make(films[random.integers(len(films))], random))
    return np.stack(pictures), reasons
