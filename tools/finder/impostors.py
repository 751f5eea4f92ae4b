"""Made-up pictures that come close to a frontal chest: laterals, CT slices and cartoons."""

import functools

import cv2
import numpy as np
import skimage.data

from chest_datasets import phantom
from finder.paint import Random, blur, fit, grid, oval, region, to_bytes, turn, warp, waves

SIZE = 128
_PHOTOS = (
    *("astronaut", "brick", "camera", "cell", "chelsea", "clock", "coffee", "coins", "grass"),
    *("hubble_deep_field", "immunohistochemistry", "microaneurysms", "moon", "page", "retina"),
    *("rocket", "shepp_logan_phantom", "horse"),
)


def _detail(picture: np.ndarray, sigma: float) -> np.ndarray:
    return picture - blur(picture, sigma)


def lateral(chests: list[np.ndarray], random: Random) -> np.ndarray:
    """One lung field with the spine behind it, from two tightly cropped frontal chests."""
    u, (x, y) = random.uniform, grid(SIZE)

    def part(chest: np.ndarray, box: tuple[float, ...]) -> np.ndarray:
        return fit(region(chest[:, :: random.choice([1, -1])], box), SIZE, SIZE).astype(np.float32)

    first, second = (part(chest, (u(0.38, 0.58), 0, u(0.85, 1), 1)) for chest in chests)
    second = second[:, :: random.choice([1, -1])]
    share = u(0.4, 0.9)
    real = share * first + (1 - share) * second

    floor = u(0.62, 0.85) + u(0.2, 0.9) * (x - u(0.5, 0.75)) ** 2 - u(0, 0.15) * (x - 0.5)
    lung = oval(SIZE, u(0.47, 0.53), u(0.55, 0.65), u(0.4, 0.5), u(0.5, 0.65), u(4, 14))
    lung = lung * (0.5 - 0.5 * np.tanh((y - floor) * u(15, 70)))
    heart = oval(SIZE, u(0.62, 0.75), u(0.58, 0.72), u(0.18, 0.28), u(0.15, 0.24), u(3, 9))
    hilum = oval(SIZE, u(0.45, 0.55), u(0.35, 0.48), u(0.08, 0.15), u(0.1, 0.2), 2)
    shoulders = oval(SIZE, u(0.25, 0.5), 0, u(0.3, 0.6), u(0.2, 0.42), u(1.5, 4))
    air = lung * (1 - u(0.3, 0.8) * heart) * (1 - u(0.1, 0.5) * hilum) * (1 - u(0.4, 1) * shoulders)
    drawn = u(170, 225) - u(90, 170) * air + u(0.6, 1.4) * _detail(real, 4)
    share = random.choice([0, u(0.4, 1), 1])
    body = share * drawn + (1 - share) * real

    spine = _detail(part(chests[0], (0.05, 0, 0.95, 1)), 6) * u(0, 1.5) + u(5, 40)
    spine += u(0, 14) * np.tanh(3 * np.sin(y * u(65, 100)) + 2)
    at = u(0.14, 0.33)
    body += np.roll(spine * np.exp(-(((x - 0.5) / u(0.05, 0.09)) ** 4)), int((at - 0.5) * SIZE), 1)
    ribs = np.sin((y - u(0.2, 0.8) * x - u(0, 0.3) * np.sqrt(x)) * u(55, 85))
    body += u(0, 8) * ribs * lung

    bend = u(0, 0.7) * (y - u(0.4, 0.65)) ** 2
    back, front = u(0, 0.26) + bend * 0.7, u(0.76, 1.03) - u(0, 0.9) * (0.6 - y).clip(0) ** 2
    across = (x - back) / (front - back)
    top, bottom = u(-0.15, 0.05), u(0.92, 1.2)
    rows = (top + y * (bottom - top) + 0 * x) * SIZE
    maps = [np.float32(across * SIZE), np.float32(rows)]
    body = cv2.remap(np.float32(body), *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    inside = ((across + u(0.03, 0.15)) * u(5, 20)).clip(0, 1) * (
        (u(1.02, 1.15) - across) * u(5, 20)
    ).clip(0, 1)
    if random.random() < 0.7:
        arm = oval(SIZE, u(0.6, 0.9), u(-0.05, 0.15), u(0.3, 0.5), u(0.08, 0.2))
        inside = np.maximum(inside, u(0.4, 1) * turn(np.float32(arm), u(0, 20)))
    return warp(to_bytes(body * inside + u(0, 30) * (1 - inside)), 0.015, random)


def ct_slice(random: Random) -> np.ndarray:
    """Two dark fields with vessels, in a body of even grey."""
    u = random.uniform
    body = oval(SIZE, 0.5, 0.5, u(0.44, 0.7), u(0.35, 0.7), 40)
    apart, wide, tall = u(0.17, 0.26), u(0.12, 0.24), u(0.2, 0.45)
    lungs = sum(oval(SIZE, 0.5 + s * apart, 0.52, wide, tall * u(0.9, 1.1), 25) for s in (-1, 1))
    heart = oval(SIZE, u(0.48, 0.6), u(0.3, 0.45), u(0.06, 0.22), u(0.1, 0.24), 25)
    vertebra = oval(SIZE, 0.5, u(0.68, 0.8), 0.08, 0.09, 20)
    lungs = lungs.clip(0, 1) * (1 - heart) * (1 - vertebra) * (random.random() < 0.85)
    vessels = (waves(SIZE, int(u(25, 80)), random) - u(0.8, 1.8)).clip(0) * u(30, 130)
    haze = (waves(SIZE, 7, random) - u(0, 2)).clip(0) * u(0, 80)
    tissue = u(110, 250) + u(0, 25) * np.tanh(3 * waves(SIZE, 12, random)) + u(0, 90) * vertebra
    air = u(0, 70)
    picture = (tissue * (1 - lungs) + (air + vessels + haze) * lungs) * body + air * (1 - body)
    return warp(to_bytes(picture), 0.015, random, 7)


def cartoon(random: Random) -> np.ndarray:
    """A chest made of smooth shapes."""
    if random.random() < 0.35:
        return phantom.draw(
            random.choice(phantom.CLASSES), int(random.integers(10**6, 10**7))
        ).pixels
    u, (x, y), edge = random.uniform, grid(SIZE), random.uniform(4, 40)
    body = oval(SIZE, 0.5, u(0.5, 0.7), u(0.4, 0.7), u(0.5, 0.9), edge)
    shape = u(0.45, 0.55), u(0.11, 0.19), u(0.24, 0.38), edge
    apart = u(0.17, 0.24)
    lungs = sum(oval(SIZE, 0.5 + side * apart, *shape) for side in (-1, 1)).clip(0, 1)
    lungs *= 1 - (random.random() < 0.7) * oval(
        SIZE, u(0.5, 0.6), u(0.58, 0.7), u(0.1, 0.17), u(0.1, 0.18), edge
    )
    lungs *= 1 - oval(SIZE, 0.5, u(0.95, 1.3), 0.7, 0.25, edge)
    ribs = np.sin((y + u(-1, 1.5) * -((x - 0.5) ** 2)) * u(40, 90)).clip(0) ** u(1, 4)
    picture = u(110, 220) * body * (1 - u(0.5, 0.9) * lungs) + u(0, 25)
    picture += u(-10, 50) * ribs * (lungs if random.random() < 0.6 else body)
    picture += u(0, 60) * oval(SIZE, 0.5, 0.5, u(0.02, 0.06), 2, edge)
    picture += (
        u(0, 90) * oval(SIZE, u(0.2, 0.8), u(0.3, 0.7), u(0.03, 0.1), u(0.03, 0.1), 3) * lungs
    )
    picture += u(0, 8) * waves(SIZE, int(u(6, 100)), random)
    return warp(to_bytes(picture), u(0, 0.015), random)


@functools.cache
def _photo(name: str) -> np.ndarray:
    picture = np.atleast_3d(getattr(skimage.data, name)()).mean(axis=2)
    return fit(to_bytes(picture * 255 / picture.max()), 256, 256)


def photo(random: Random) -> np.ndarray:
    """Part of one of scikit-image's pictures, sometimes made symmetrical like a chest."""
    extent = random.uniform(0.3, 1, 2)
    corner = random.uniform(0, 1 - extent)
    piece = region(_photo(random.choice(_PHOTOS)), (*corner, *(corner + extent)))
    piece = np.rot90(piece, random.choice([0, 0, 1, 2, 3]))
    if random.random() < 0.2:
        piece = np.hstack([piece, piece[:, ::-1]])
    return fit(255 - piece if random.random() < 0.2 else piece, SIZE, SIZE)
