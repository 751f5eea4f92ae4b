"""Where a film turns up: bare, between bars, in a frame, on a screen or on a light box."""

import cv2
import numpy as np

from finder import impostors, paint
from finder.paint import Random, any_grey, blur, fit, grid, paste, region, to_bytes, waves, write
from finder.subjects import Subjects

SIZE = 256
WHOLE = np.array([0.0, 0, 1, 1])
SCENES = {
    "bare": 0.22,
    "bars": 0.17,
    "frame": 0.12,
    "collimation": 0.1,
    "screen": 0.23,
    "photo": 0.16,
}
Scene = tuple[np.ndarray, np.ndarray]


def _canvas(grey: int, random: Random) -> np.ndarray:
    return np.full(random.integers(SIZE, 340, 2), grey, np.uint8)


def _on_pixels(box: np.ndarray, canvas: np.ndarray) -> np.ndarray:
    size = np.tile(canvas.shape[::-1], 2)
    return np.round(box * size) / size


def _inset(margins: np.ndarray) -> np.ndarray:
    return WHOLE + margins * [1, 1, -1, -1]


def _somewhere(smallest: float, random: Random) -> np.ndarray:
    height = random.uniform(smallest, 1) ** 0.7
    extent = np.clip([height * np.exp(random.uniform(-0.8, 0.3)), height], 0.27, 1)
    if random.random() < 0.15:
        extent = extent[::-1]
    corner = (1 - extent) * random.beta(2.5, 2.5, 2)
    return np.r_[corner, corner + extent]


def _bars(film: np.ndarray, random: Random) -> Scene:
    sides = [[1, 0, 1, 0], [0, 1, 0, 1], [1, 1, 1, 1], random.integers(2, size=4)][
        random.integers(4)
    ]
    widths = random.uniform(0.015, random.choice([0.12, 0.3]), random.choice([1, 4]))
    canvas = _canvas(any_grey(random), random)
    box = _on_pixels(_inset(widths * sides), canvas)
    paste(canvas, film, box)
    return canvas, box


def _frame(film: np.ndarray, random: Random) -> Scene:
    u, canvas = random.uniform, _canvas(any_grey(random), random)
    margins = u(0.02, 0.17, random.choice([1, 4])) + np.array([0, 1, 0, 1]) * u(-0.1, 0.1, 4).clip(
        0
    )
    box = _on_pixels(_inset(margins), canvas)
    if random.random() < 0.4:
        region(canvas, _inset(margins * u(0.1, 0.95)))[:] = any_grey(random)
    left, top, right, bottom = box
    for low, high in ((0, top), (bottom, 1)):
        if random.random() < 0.8:
            start, room = u(0, 0.4), high - low
            place = (
                start,
                low + room * u(0.05, 0.3),
                u(start + 0.2, 1),
                high - room * u(0.05, 0.3),
            )
            write(canvas, place, u(0.025, 0.08), random)
    for low, high in ((0, left), (right, 1)):
        if random.random() < 0.3:
            write(canvas, (low, u(0.1, 0.4), high, u(0.5, 0.9)), u(0.03, 0.08), random)
    paste(canvas, film, box)
    return canvas, box


def _collimation(film: np.ndarray, random: Random) -> Scene:
    """Shutters with a soft edge, which may let a little of the body show through."""
    u = random.uniform
    margins = u(0.02, random.choice([0.1, 0.22]), random.choice([1, 4])) * (u(size=4) < 0.85)
    left, top, right, bottom = np.round(margins * SIZE).astype(int)
    inner = fit(film, SIZE - left - right, SIZE - top - bottom)
    body = cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REFLECT)
    mask = np.zeros((SIZE, SIZE), np.float32)
    box = _inset(np.array([left, top, right, bottom]) / SIZE)
    region(mask, box)[:] = 1
    mask = blur(paint.turn(mask, u(-3, 3) * (u() < 0.3)), u(0.3, 2.5))
    leak = random.choice([0, u(0, 0.35)])
    outside = body * np.float32(leak) + (1 - leak) * any_grey(random)
    outside += u(0, 5) * (u() < 0.5) * waves(SIZE, int(random.choice([3, 128])), random)
    return to_bytes(body * mask + outside * (1 - mask)), box


def _panel(canvas: np.ndarray, box: tuple[float, ...], subjects: Subjects, random: Random) -> None:
    """A toolbar or side panel: text, buttons, list rows or thumbnails."""
    u, (left, top, right, bottom) = random.uniform, box
    if min(right - left, bottom - top) < 0.015:
        return
    theme = int(canvas[0, 0])
    region(canvas, box)[:] = (
        np.clip(theme + random.normal(0, 30), 0, 255) if u() < 0.8 else any_grey(random)
    )
    is_tall, kind = bottom - top > right - left, u()
    if kind < 0.45:
        line = u(0.02, 0.05)
        for start in np.arange(top + 0.005, top + (bottom - top) * u(0.4, 1), 12 * line):
            write(
                canvas,
                (left + 0.005, start, right - 0.005, min(start + 12 * line, bottom)),
                line,
                random,
            )
    elif kind < 0.9:
        has_films = kind > 0.68 and min(right - left, bottom - top) > 0.06
        step = u(0.1, 0.22) if has_films else u(0.03, 0.09)
        piece = (
            subjects.draw("chest", random)[0]
            if has_films
            else np.full((2, 2), any_grey(random), np.uint8)
        )
        low, high = (top, bottom) if is_tall else (left, right)
        for at in np.arange(low + 0.01, high - step, step)[: random.integers(2, 16)]:
            if is_tall:
                paste(
                    canvas,
                    piece,
                    (left + 0.008, at, min(right - 0.008, left + 0.17), at + 0.85 * step),
                )
            else:
                paste(
                    canvas,
                    piece,
                    (at, top + 0.008, at + 0.8 * step, min(bottom - 0.008, top + 0.2)),
                )


def _screen(film: np.ndarray, random: Random, subjects: Subjects) -> Scene:
    u, canvas = random.uniform, _canvas(any_grey(random), random)
    box = _on_pixels(_somewhere(0.2, random), canvas)
    room = np.abs(box - WHOLE)
    left, top, right, bottom = view = _inset(room * np.minimum(u(0.1, 1.3, 4), 1))
    for panel in (
        (0, top, left, 1),
        (right, top, 1, 1),
        (0, bottom, 1, 1),
        (0, top / 2, 1, top),
        (0, 0, 1, top / 2),
    ):
        if u() < 0.8:
            _panel(canvas, panel, subjects, random)
    if u() < 0.65:
        if u() < 0.3:
            region(canvas, view + np.array([-1, -1, 1, 1]) / SIZE)[:] = any_grey(random)
        region(canvas, view)[:] = 0 if u() < 0.7 else any_grey(random)
    if u() < 0.15:
        region(canvas, box + np.array([-1, -1, 1, 1]) / SIZE)[:] = any_grey(random)
    paste(canvas, film, box)
    if u() < 0.65:
        near = _inset(room * u(0, 1, 4))
        paint.annotate(region(canvas, view if u() < 0.6 else near), random)
    return canvas, box


def _photo(film: np.ndarray, random: Random, subjects: Subjects) -> Scene:
    u = random.uniform
    if u() < 0.2:
        canvas, box = _screen(film, random, subjects)
        canvas = fit(canvas, SIZE, SIZE)
    else:
        canvas = to_bytes(any_grey(random) + u(0, 20) * waves(SIZE, 3, random))
        if u() < 0.3:
            canvas = fit(impostors.photo(random), SIZE, SIZE)
        box = _on_pixels(
            _somewhere(0.3, random) if u() < 0.4 else _inset(u(0.02, 0.14) + u(0, 0.06, 4)), canvas
        )
        if u() < 0.6:
            region(canvas, box + u(0.01, 0.2, 4) * [-1, -1, 1, 1])[:] = u(170, 255)
        if u() < 0.25:
            region(canvas, box + u(0, 0.04, 4) * [-1, -1, 1, 1])[:] = u(0, 40)
        paste(canvas, to_bytes(255 * (film / 255) ** u(0.7, 1.3) * u(0.7, 0.9) + u(0, 30)), box)
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]] * SIZE
    moved = corners + random.normal(0, u(0, 0.03), (4, 2)) * (box[2:] - box[:2]) * SIZE
    moved = cv2.transform(
        moved[None], cv2.getRotationMatrix2D((128, 128), random.normal(0, 2.5), 1)
    )[0]
    matrix = cv2.getPerspectiveTransform(np.float32(corners), np.float32(moved))
    canvas = cv2.warpPerspective(canvas, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
    x, y = grid(SIZE)
    light = (
        1 - u(0, 0.8) * ((x - u(0.3, 0.7)) ** 2 + (y - u(0.3, 0.7)) ** 2) + u(-0.2, 0.2) * (x - 0.5)
    )
    # The upright rectangle that lies almost wholly inside the slanted film.
    ends = np.sort(moved, axis=0) / SIZE
    box = np.r_[0.1 * ends[0] + 0.9 * ends[1], 0.9 * ends[2] + 0.1 * ends[3]].clip(0, 1)
    return to_bytes(blur(canvas, u(0.3, 1.2)) * light), box


def draw(kind: str, film: np.ndarray, subjects: Subjects, random: Random) -> Scene:
    """A 256 px picture that holds ``film``, and the film's window in it."""
    if random.random() < 0.2:
        film = film.copy()
        paint.annotate(film, random)
    if kind == "bare":
        picture, box = film, WHOLE
    elif kind in ("screen", "photo"):
        picture, box = (_screen if kind == "screen" else _photo)(film, random, subjects)
    else:
        picture, box = {"bars": _bars, "frame": _frame, "collimation": _collimation}[kind](
            film, random
        )
    picture = paint.degrade(fit(picture, SIZE, SIZE), random)
    if random.random() < 0.08:  # a model whose pictures are smaller
        smaller = int(random.choice([128, 160, 224]))
        picture = cv2.resize(
            fit(picture, smaller, smaller), (SIZE, SIZE), interpolation=cv2.INTER_AREA
        )
    return picture, box
