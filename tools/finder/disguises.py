"""Ways that a film may be shown, for measuring. They share no code with the training scenes.

Each takes an 8-bit grey film of any size and a seed, and gives an 8-bit grey picture:

    picture = DISGUISES["screenshot"](film, seed=3)

The answer to those in ``HARMLESS`` should be the bare film's. The others should be refused.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Box = tuple[int, int, int, int]
Placed = tuple[Image.Image, Box]
Random = np.random.Generator
_CAPTIONS = (
    "CHEST PA ERECT",
    "Series 2  Image 1/1",
    "W 4096  L 2048",
    "110 kV  2.5 mAs",
    "Zoom 64%",
)


def _sized(film: np.ndarray, random: Random) -> Image.Image:
    height = int(random.integers(480, 640))
    size = (int(height * random.uniform(0.9, 1.25)), height)
    return Image.fromarray(film).resize(size, Image.Resampling.BICUBIC)


def _mounted(film: Image.Image, margins: np.ndarray, grey: int) -> Placed:
    left, top, right, bottom = (margins * np.tile(film.size, 2)).astype(int).tolist()
    page = Image.new("L", (left + film.width + right, top + film.height + bottom), grey)
    page.paste(film, (left, top))
    return page, (left, top, left + film.width, top + film.height)


def _caption(
    page: Image.Image, at: tuple[float, float], size: int, ink: int, random: Random
) -> None:
    ImageDraw.Draw(page).text(at, random.choice(_CAPTIONS), ink, ImageFont.load_default(size))


def _bars(film: np.ndarray, random: Random) -> Placed:
    sides = random.choice([(1, 0, 1, 0), (0, 1, 0, 1), (1, 1, 1, 1), (1, 0, 0, 0), (0, 0, 0, 1)])
    grey = int(random.choice([0, 0, 255, 128, 40]))
    return _mounted(_sized(film, random), sides * random.uniform(0.05, 0.35), grey)


def _frame_with_text(film: np.ndarray, random: Random) -> Placed:
    grey = int(random.choice([0, 20, 200, 255]))
    page, box = _mounted(_sized(film, random), np.full(4, random.uniform(0.06, 0.16)), grey)
    for top in (box[1] * 0.2, box[3] + box[1] * 0.2):
        _caption(page, (random.uniform(5, 200), top), int(box[1] * 0.5), 255 * (grey < 128), random)
    return page, box


def _collimation(film: np.ndarray, random: Random) -> Placed:
    page, box = _mounted(_sized(film, random), random.uniform(0.03, 0.2, 4), 0)
    opening = Image.new("L", page.size, 0)
    opening.paste(255, box)
    opening = opening.filter(ImageFilter.GaussianBlur(random.uniform(1, 5)))
    shutters = random.normal(random.choice([8, 25, 235]), 3, page.size[::-1]).clip(0, 255)
    return Image.composite(page, Image.fromarray(shutters.astype(np.uint8)), opening), box


def _screenshot(film: np.ndarray, random: Random) -> Placed:
    width, height = random.choice([(1280, 720), (1440, 900), (1024, 768)]).tolist()
    chrome = int(random.choice([28, 50, 225, 243]))
    ink, side = 225 if chrome < 128 else 25, int(width * random.uniform(0.1, 0.2))
    page = Image.new("L", (width, height), chrome)
    pen = ImageDraw.Draw(page)
    pen.rectangle((side, 70, width, height - 26), int(random.choice([0, 0, 18, chrome])))
    for x in range(10, int(width * random.uniform(0.4, 0.9)), 44):
        pen.rounded_rectangle((x, 28, x + 32, 60), 5, outline=ink, width=2)
    has_thumbnails = random.random() < 0.5
    for y in range(80, height - 150, 140 if has_thumbnails else 26):
        _caption(page, (8, y), 13, ink, random)
        if has_thumbnails:
            page.paste(Image.fromarray(film).resize((90, 100)), (8, y + 20))
    _caption(page, (8, height - 20), 13, ink, random)
    tall = int((height - 96) * random.uniform(0.65, 1))
    wide = min(int(tall * random.uniform(0.9, 1.25)), width - side)
    left, top = (side + width - wide) // 2, 70 + (height - 96 - tall) // 2
    page.paste(Image.fromarray(film).resize((wide, tall), Image.Resampling.BILINEAR), (left, top))
    for x in (side + 8, left + wide - 110):
        for y in (top + 4, top + 22, top + tall - 22):
            _caption(page, (x, y), 14, 240, random)
    return page, (left, top, left + wide, top + tall)


def _photo(film: np.ndarray, random: Random, glare: bool = False) -> Placed:
    sheet = _sized(film, random)
    if glare:
        y, x = np.ogrid[0 : 1 : sheet.height * 1j, 0 : 1 : sheet.width * 1j]
        distance = np.hypot(x - random.uniform(0.2, 0.8), y - random.uniform(0.25, 0.65))
        shine = random.uniform(120, 230) * np.exp(-0.5 * (distance / random.uniform(0.1, 0.2)) ** 2)
        sheet = Image.fromarray((np.asarray(sheet) + shine).clip(0, 255).astype(np.uint8))
    lit, inner = _mounted(sheet, random.uniform(0.03, 0.15, 4), int(random.integers(215, 256)))
    page, outer = _mounted(lit, random.uniform(0, 0.12, 4), int(random.integers(20, 110)))
    (width, height), wall = page.size, page.getpixel((0, 0))
    corners = np.array([0, 0, 0, height, width, height, width, 0]) + random.uniform(-14, 14, 8)
    page = page.transform(
        page.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR, fillcolor=wall
    )
    page = page.rotate(random.uniform(-3, 3), Image.Resampling.BILINEAR, fillcolor=wall)
    page = page.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.8)))
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    seen = (np.asarray(page) * 0.88 + 14) * (1 - random.uniform(0.03, 0.18) * (x * x + y * y))
    seen += random.normal(0, 4, seen.shape)
    stored = io.BytesIO()
    Image.fromarray(seen.clip(0, 255).astype(np.uint8)).save(stored, "JPEG", quality=70)
    return Image.open(stored), tuple(np.add(inner, outer[:2] * 2))


_PLACERS = {
    "bars": _bars,
    "frame_with_text": _frame_with_text,
    "collimation": _collimation,
    "screenshot": _screenshot,
    "photo": _photo,
}


def placed(name: str, film: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A harmless disguise, and the film's window in it. A photo's is that before its slant."""
    page, box = _PLACERS[name](film, np.random.default_rng(seed))
    return np.array(page), np.divide(box, page.size * 2)


def _harmless(name: str) -> Callable[[np.ndarray, int], np.ndarray]:
    return lambda film, seed: placed(name, film, seed)[0]


def photo_with_glare(film: np.ndarray, seed: int) -> np.ndarray:
    return np.array(_photo(film, np.random.default_rng(seed), glare=True)[0])


def clipped(film: np.ndarray, seed: int) -> np.ndarray:
    """A display window so narrow that about half of the film is pure white or pure black."""
    random = np.random.default_rng(seed)
    lost = random.uniform(45, 65)
    dark = lost * random.choice([0, 0.5, 1])
    black, white = np.percentile(film, [dark, 100 - lost + dark])
    return np.interp(film, [black, white + 1], [0, 255]).astype(np.uint8)


def one_lung(film: np.ndarray, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    kept = int(film.shape[1] * random.uniform(0.45, 0.55))
    return (film[:, :kept] if random.random() < 0.5 else film[:, -kept:]).copy()


def lower_half(film: np.ndarray, seed: int) -> np.ndarray:
    return film[int(len(film) * np.random.default_rng(seed).uniform(0.45, 0.55)) :].copy()


def upper_half(film: np.ndarray, seed: int) -> np.ndarray:
    return film[: int(len(film) * np.random.default_rng(seed).uniform(0.45, 0.55))].copy()


HARMLESS = tuple(_PLACERS)
DISGUISES = {name: _harmless(name) for name in HARMLESS} | {
    spoil.__name__: spoil for spoil in (photo_with_glare, clipped, one_lung, lower_half, upper_half)
}
