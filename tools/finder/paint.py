"""Small drawing tools that the scenes share. Pictures are 8-bit grey, and places are shares."""

import functools
import string
from collections.abc import Sequence

import cv2
import numpy as np

Random = np.random.Generator


def to_bytes(picture: np.ndarray) -> np.ndarray:
    return (picture + 0.5).clip(0, 255).astype(np.uint8)


def fit(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = width <= picture.shape[1] and height <= picture.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(picture, (max(width, 1), max(height, 1)), interpolation=method)


def region(picture: np.ndarray, box: Sequence[float]) -> np.ndarray:
    """A view of at least one pixel."""
    height, width = picture.shape
    left, top = (
        int(min(max(at * n + 0.5, 0), n - 1)) for at, n in zip(box, (width, height), strict=False)
    )
    right, bottom = int(box[2] * width + 0.5), int(box[3] * height + 0.5)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]


def paste(picture: np.ndarray, piece: np.ndarray, box: Sequence[float]) -> None:
    place = region(picture, box)
    place[:] = fit(piece, place.shape[1], place.shape[0])


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


@functools.cache
def grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    line = (np.arange(size, dtype=np.float32) + 0.5) / size
    return line[None], line[:, None]


def oval(size: int, cx: float, cy: float, rx: float, ry: float, edge: float = 8) -> np.ndarray:
    x, y = grid(size)
    distance = np.sqrt(((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2, dtype=np.float32)
    return 0.5 - 0.5 * np.tanh(edge * (distance - 1))


def waves(size: int, cells: int, random: Random) -> np.ndarray:
    """Smooth noise with a deviation of about one."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def warp(picture: np.ndarray, amount: float, random: Random, cells: int = 4) -> np.ndarray:
    size = len(picture)
    x, y = ((at + amount * waves(size, cells, random)) * size - 0.5 for at in grid(size))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def turn(picture: np.ndarray, degrees: float, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    height, width = picture.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(picture, matrix, (width, height), borderMode=border)


def any_grey(random: Random) -> int:
    low, high = [(0, 1), (0, 1), (0, 45), (0, 256), (0, 256), (215, 256), (255, 256)][
        random.integers(7)
    ]
    return int(random.integers(low, high))


@functools.cache
def _page(number: int) -> np.ndarray:
    """Twelve lines of random words, 24 px each."""
    random = np.random.default_rng(number)
    page = np.zeros((288, 480), np.uint8)
    letters = list(string.ascii_uppercase + string.digits + string.ascii_lowercase * (number % 3))
    for line in range(12):
        words = "".join(random.choice([*letters, *" " * 9, *":/."], random.integers(8, 44)))
        cv2.putText(page, words, (0, 24 * line + 18), number % 5, 0.65, 255, 1 + number % 2)
    return page


@functools.cache
def _marker(number: int) -> np.ndarray:
    text = ["R", "R", "R", "L", "L", "AP", "PA", "D"][number % 8]
    mark = np.zeros((40, 30 * len(text)), np.uint8)
    cv2.putText(mark, text, (2, 34), number % 5, 1.3, 255, 1 + number % 3)
    return mark


def _stamp(picture: np.ndarray, mask: np.ndarray, box: Sequence[float], ink: int) -> None:
    place = region(picture, box)
    cover = fit(mask, place.shape[1], place.shape[0]) * np.float32(1 / 255)
    place[:] = place + cover * (np.float32(ink) - place)


def write(
    picture: np.ndarray, box: Sequence[float], line: float, random: Random, ink: int | None = None
) -> None:
    """Fill ``box`` with lines of text, each ``line`` high."""
    lines = int(np.clip((box[3] - box[1]) / line, 1, 12))
    length = int(np.clip((box[2] - box[0]) / line * random.uniform(20, 45), 20, 480))
    first = 24 * random.integers(13 - lines)
    if ink is None:
        is_dark = region(picture, box).mean() < 128
        ink = int(random.integers(150, 256) if is_dark else random.integers(90))
    _stamp(picture, _page(int(random.integers(30)))[first : first + 24 * lines, :length], box, ink)


def mark(picture: np.ndarray, random: Random) -> None:
    """A side marker."""
    side = random.uniform(0.04, 0.11)
    left = random.uniform(0, 0.14) if random.random() < 0.6 else random.uniform(0.75, 0.92)
    top = random.uniform(0, 0.2 if random.random() < 0.6 else 0.6)
    box = (left, top, left + 0.7 * side, top + side)
    _stamp(picture, _marker(int(random.integers(120))), box, int(random.integers(200, 256)))


def annotate(picture: np.ndarray, random: Random) -> None:
    """A viewer's text in the corners, and sometimes its ruler, measurement or hidden name."""
    line, ink = random.uniform(0.018, 0.05), int(random.integers(170, 256))
    for right, low in np.ndindex(2, 2):
        if random.random() < 0.65:
            width, height = random.uniform(0.1, 0.38), line * random.integers(1, 5)
            left, top = 0.99 - width if right else 0.01, 0.99 - height if low else 0.01
            box = (left, top, left + width, top + height)
            if random.random() < 0.1:
                region(picture, box)[:] = any_grey(random)
            write(picture, box, line, random, ink)
    size = picture.shape[::-1]
    if random.random() < 0.25:
        start = random.uniform(0.15, 0.85, 2)
        ends = (np.array([start, start + random.normal(0, 0.15, 2)]) * size).astype(int).tolist()
        cv2.arrowedLine(picture, *ends, any_grey(random), 1, cv2.LINE_AA)
    if random.random() < 0.15:
        for top in np.arange(0.3, 0.7, 0.04):
            region(picture, (0.96, top, 0.98, top))[:] = ink


def degrade(picture: np.ndarray, random: Random) -> np.ndarray:
    """Noise and JPEG, or neither."""
    if random.random() < 0.25:
        noise = random.standard_normal(picture.shape, np.float32)
        picture = to_bytes(picture + noise * random.uniform(0.5, 6))
    if random.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 96))]
        picture = cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_GRAYSCALE)
    return picture
