"""What a picture shows: a chest to accept, in any hospital's look, or something to refuse."""

import cv2
import numpy as np

from finder import impostors, paint
from finder.paint import Random, blur, fit, grid, oval, region, to_bytes, waves
from finder.stock import Stock
from keras_pneumonia.scope.outliers import make_outliers

SIZE = impostors.SIZE
# In the order of the judge's logits, with the share of pictures that each gets.
VERDICTS = {
    "chest": 0.55,
    "other": 0.115,
    "lateral": 0.07,
    "one lung": 0.05,
    "cut off": 0.075,
    "turned": 0.03,
    "inverted": 0.025,
    "hidden": 0.065,
    "several": 0.02,
}
_HARD_SHARE = 0.06
_LEVELS = np.arange(256, dtype=np.float32)


def _ranks(picture: np.ndarray) -> np.ndarray:
    counts = np.bincount(picture[::2, ::2].ravel(), minlength=256) + 0.5
    return (counts.cumsum() - counts / 2) / counts.sum()


class Subjects:
    def __init__(self, stock: Stock, seed: int, outliers: int = 3000) -> None:
        self.stock = stock
        self.hard_chests: list[int] = []
        random = np.random.default_rng(seed)
        films = np.stack([self._chest(stock.pick(random), random)[0] for _ in range(300)])
        self._histograms = [_ranks(film) for film in films]
        pictures, reasons = make_outliers(films, outliers, seed)
        self._outliers = pictures[reasons == 0]

    def draw(self, verdict: str, random: Random) -> tuple[np.ndarray, int]:
        """A picture that deserves ``verdict``, and the position of the film it was made from."""
        index = self.stock.pick(random)
        picture, lungs = self._chest(index, random)
        if verdict == "chest" and self.hard_chests and random.random() < _HARD_SHARE:
            index = random.choice(self.hard_chests)
            picture, lungs = fit(self.stock.fields[index], SIZE, SIZE), self.stock.lungs[index]
        if verdict in ("other", "lateral", "one lung", "cut off", "several"):
            picture = fit(getattr(self, "_" + verdict.replace(" ", "_"))(index, random), SIZE, SIZE)
        elif random.random() < (0.08 if self.stock.films[index].source == "kermany" else 0.25):
            picture = _with_opacity(picture, lungs, random)
        if random.random() < 0.8:
            picture = self._restyled(picture, random)
        if verdict == "turned":
            picture = (
                picture[::-1] if random.random() < 0.1 else np.rot90(picture, random.integers(1, 4))
            )
        elif verdict == "inverted":
            picture = 255 - picture
        elif verdict == "hidden":
            picture = _hidden(picture, lungs, random)
        picture = np.array(picture[:, :: -1 if random.random() < 0.3 else 1], order="C")
        if random.random() < 0.35:
            paint.mark(picture, random)
        if random.random() < 0.15:
            _add_wires(picture, random)
        return picture, index

    def _around(self, index: int, margins: np.ndarray) -> np.ndarray:
        """The lungs' box, with each side moved out by a share of its size."""
        lungs = self.stock.lungs[index]
        return (lungs + np.tile(lungs[2:] - lungs[:2], 2) * margins * [-1, -1, 1, 1]).clip(0, 1)

    def _chest(self, index: int, random: Random) -> tuple[np.ndarray, np.ndarray]:
        field, framing = self.stock.fields[index], random.random()
        box = np.array([0.0, 0, 1, 1])
        if framing < 0.65:
            loosest = [0.14, 0.16, 0.14, 0.22] if framing < 0.35 else [0.35, 0.35, 0.35, 0.6]
            box = self._around(index, random.uniform([0, -0.02, 0, 0.03], loosest))
            box = np.r_[np.minimum(box[:2], 0.25), np.maximum(box[2:], 0.68)]
        if random.random() < 0.4:
            border = cv2.BORDER_CONSTANT if random.random() < 0.3 else cv2.BORDER_REPLICATE
            field = paint.turn(field, float(np.clip(random.normal(0, 6), -18, 18)), border)
        picture = fit(region(field, box), SIZE, SIZE)
        if random.random() < 0.25:
            picture = paint.warp(picture, 0.012, random)
        lungs = (self.stock.lungs[index] - np.tile(box[:2], 2)) / np.tile(box[2:] - box[:2], 2)
        return picture, lungs

    def _restyled(self, picture: np.ndarray, random: Random) -> np.ndarray:
        u = random.uniform
        if random.random() < 0.2:
            tiles = int(random.integers(2, 9))
            picture = cv2.createCLAHE(u(1, 3.5), (tiles, tiles)).apply(picture)
        levels = _LEVELS
        if random.random() < 0.5:
            other = self._histograms[random.integers(len(self._histograms))]
            levels = np.interp(_ranks(picture), other, _LEVELS)
        levels = 255 * (levels / 255) ** np.exp(random.normal(0, 0.25))
        x = cv2.LUT(picture, levels.astype(np.float32))
        if random.random() < 0.35:  # the flat look of digital post-processing
            shading = cv2.resize(blur(fit(x, 16, 16), u(0.8, 2.5)), (SIZE, SIZE))
            x = x - u(0.1, 0.6) * (shading - shading.mean())
        if random.random() < 0.45:
            x = x + u(-0.5, 1.4) * (x - blur(x, u(0.7, 3)))
        if random.random() < 0.35:
            x = x * (1 + u(0, 0.12) * waves(SIZE, int(random.integers(2, 4)), random))
        if random.random() < 0.3:
            low, high = np.quantile(x[::4, ::4], [u(0, 0.1), u(0.9, 1)])
            x = ((x - low) * 255 / (high - low + 1)).clip(0, 255)
        if random.random() < 0.3:
            x = x.clip(0, 255) * u(0.5, 0.85) + u(0, 40)
        return to_bytes(x)

    def _other(self, index: int, random: Random) -> np.ndarray:
        kind = random.random()
        if kind < 0.33:
            return self._outliers[random.integers(len(self._outliers))]
        if kind < 0.4:  # an abdomen
            top = min(self.stock.lungs[index][3] - random.uniform(0, 0.08), 0.75)
            return region(self.stock.fields[index], (0, top, 1, 1))
        makers = (impostors.photo, impostors.ct_slice, impostors.cartoon)
        return makers[random.integers(3)](random)

    def _lateral(self, index: int, random: Random) -> np.ndarray:
        margins = np.array([0.06, 0.12, 0.06, 0.25])
        pair = (index, index if random.random() < 0.5 else self.stock.pick(random))
        chests = [region(self.stock.fields[i], self._around(i, margins)) for i in pair]
        return impostors.lateral(chests, random)[:, :: random.choice([1, -1])]

    def _part(self, index: int, side: int, depth: float, random: Random) -> np.ndarray:
        """The film with one side moved ``depth`` of the way into the lungs, or covered so far."""
        margins = random.uniform(0.03, 0.3, 4) if random.random() < 0.5 else np.ones(4)
        whole = self._around(index, margins)
        margins[side] = -depth
        kept, field = self._around(index, margins), self.stock.fields[index]
        if random.random() < 0.85:
            return region(field, kept)
        covered = np.full_like(field, paint.any_grey(random))
        region(covered, kept)[:] = region(field, kept)
        return region(covered, whole)

    def _one_lung(self, index: int, random: Random) -> np.ndarray:
        return self._part(index, random.choice([0, 2]), random.uniform(0.28, 0.58), random)

    def _cut_off(self, index: int, random: Random) -> np.ndarray:
        return self._part(index, random.choice([1, 3]), random.uniform(0.32, 0.66), random)

    def _several(self, index: int, random: Random) -> np.ndarray:
        rows, columns = [(1, 2), (1, 2), (1, 2), (2, 1), (2, 2), (1, 3), (2, 3)][random.integers(7)]
        gap, grey = int(random.integers(6)), paint.any_grey(random)

        def tile() -> np.ndarray:
            other = self.stock.pick(random)
            film = (
                self._lateral(other, random)
                if random.random() < 0.2
                else self._chest(other, random)[0]
            )
            return np.pad(film, gap, constant_values=grey)

        return np.block([[tile() for _ in range(columns)] for _ in range(rows)])


def _with_opacity(picture: np.ndarray, lungs: np.ndarray, random: Random) -> np.ndarray:
    """Disease fills a lung up to the grey of soft tissue, and no further, unlike glare."""
    u, (left, top, right, bottom) = random.uniform, lungs
    width, height, x = right - left, bottom - top, picture.astype(np.float32)
    tissue = np.quantile(region(picture, lungs)[::3, ::3], u(0.7, 0.88))
    smooth, kind = blur(x, 2), random.random()
    if kind < 0.4:
        at = left + width * random.choice([0.22, 0.78])
        cover = oval(
            SIZE, at, top + height * u(0.5, 1), width * 0.28, height * u(0.35, 0.65), u(4, 12)
        )
        cover *= u(0.6, 1)
    else:
        cover = oval(
            SIZE, left + width / 2, top + height * u(0.55, 0.8), width * 0.54, height * 0.6
        )
        cover *= (
            u(0.25, 0.55) + 0.18 * waves(SIZE, 5, random) + u(0, 0.12) * waves(SIZE, 30, random)
        ).clip(0, 0.85)
    return to_bytes(x + cover * ((tissue - smooth).clip(0) - 0.4 * (x - smooth)))


def _add_wires(picture: np.ndarray, random: Random) -> None:
    layer, t = np.zeros_like(picture), np.linspace(0, 1, 16)[:, None]
    for _ in range(random.integers(1, 6)):
        a, b, c = random.uniform(-0.1, 1.1, (3, 2)) * SIZE
        path = (a * (1 - t) ** 2 + 2 * b * t * (1 - t) + c * t**2).astype(np.int32)
        cv2.polylines(
            layer,
            [path],
            False,
            int(random.integers(20, 90)),
            int(random.choice([1, 1, 2])),
            cv2.LINE_AA,
        )
        cv2.circle(
            layer, path[-1].tolist(), int(random.integers(1, 6)), int(random.integers(30, 140)), -1
        )
    cv2.add(picture, layer, picture)


def _hidden(picture: np.ndarray, lungs: np.ndarray, random: Random) -> np.ndarray:
    u, kind, x = random.uniform, random.random(), picture.astype(np.float32)
    if kind < 0.55:
        cx, cy = lungs[:2] + (lungs[2:] - lungs[:2]) * u(0.08, 0.92, 2)
        gx, gy = (at - centre for at, centre in zip(grid(SIZE), (cx, cy), strict=True))
        angle, radius = u(0, np.pi), u(0.11, 0.33)
        along = (gx * np.cos(angle) + gy * np.sin(angle)) / (radius * random.choice([1, 1, 1.5, 4]))
        across = (gy * np.cos(angle) - gx * np.sin(angle)) / radius
        glare = np.exp(-((along**2 + across**2) ** random.choice([1, 1, 1, 2, 5])))
        return to_bytes(
            x + glare * (u(100, 260) if random.random() < 0.65 else u(0.65, 1.1) * (255 - x))
        )
    if kind < 0.87:
        spans = [(0, u(0.35, 0.62)), (u(0.35, 0.6), 1), (u(0.22, 0.4), u(0.6, 0.76))]
        inner = region(picture, lungs) if random.random() < 0.5 else picture
        low, high = np.quantile(inner, spans[random.integers(3)])
        return to_bytes((x - low) * 255 / (high - low + 1))
    if kind < 0.96:
        return blur(picture, SIZE * u(0.018, 0.05))
    return paint.turn(cv2.blur(picture, (int(SIZE * u(0.09, 0.2)), 1)), u(-5, 5))
