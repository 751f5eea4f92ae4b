"""Pictures with their answers, for the locator and for the judge."""

import cv2
import numpy as np

from chest_datasets.pixels import resize
from finder import paint, scenes
from finder.paint import Random
from finder.subjects import VERDICTS, Subjects

# Older patients only have to be called at least this old.
GROWN_UP = 28
_JUDGE_SIZE = 96
_CELLS = 8


def _choose(shares: dict[str, float], random: Random) -> str:
    return list(shares)[random.choice(len(shares), p=list(shares.values()))]


def for_locator(subjects: Subjects, random: Random) -> tuple[np.ndarray, ...]:
    """A picture, the chance of each side at each pixel, and the film's share of each cell."""
    kind, stock = _choose(scenes.SCENES, random), subjects.stock
    if random.random() < 0.45:
        film = stock.fields[stock.pick(random)][:, :: random.choice([1, -1])].copy()
    else:
        film = subjects.draw(_choose(VERDICTS, random), random)[0]
    picture, box = scenes.draw(kind, film, subjects, random)

    pixels = box[[0, 2, 1, 3]] * scenes.SIZE - [0, 1, 0, 1]
    spread = {"photo": 1.5, "collimation": 1.0}.get(kind, 0.6)
    sides = np.exp(-0.5 * ((np.arange(scenes.SIZE) - pixels[:, None]) / spread) ** 2)
    cells = np.arange(_CELLS)[:, None]
    shares = (np.minimum(box[2:] * _CELLS, cells + 1) - np.maximum(box[:2] * _CELLS, cells)).clip(0)
    cover = np.outer(shares[:, 1], shares[:, 0])
    return picture, np.float32(sides / sides.sum(1, keepdims=True)), np.float32(cover)


def for_judge(subjects: Subjects, random: Random) -> tuple[np.ndarray, ...]:
    """A crop, its verdict, and the least and greatest logarithm of the age that is right."""
    verdict = _choose(VERDICTS, random)
    picture, index = subjects.draw(verdict, random)
    if random.random() < 0.22:
        picture, box = scenes.draw(_choose(scenes.SCENES, random), picture, subjects, random)
        error = random.normal(0, random.choice([0.01, 0.03]), 4)
        if random.random() < 0.15:  # a side that the locator missed
            error += random.uniform(0, 0.2, 4) * [-1, -1, 1, 1] * random.integers(2, size=4)
        picture = paint.region(picture, box + error * np.tile(box[2:] - box[:2], 2))
    else:
        if random.random() < 0.1:
            paint.annotate(picture, random)
        if random.random() < 0.15:
            picture = paint.fit(picture, *random.integers(60, 110, 2).tolist())
            picture = cv2.resize(picture, (128, 128))
        picture = paint.degrade(picture, random)
    youngest, oldest = subjects.stock.films[index].ages
    ages = (min(max(youngest, 0.7), GROWN_UP), oldest if oldest < GROWN_UP else 90)
    return (
        resize(picture, _JUDGE_SIZE),
        np.int32(list(VERDICTS).index(verdict)),
        np.float32(np.log(ages)),
    )


def batch(network: str, subjects: Subjects, count: int, seed: list[int]) -> list[np.ndarray]:
    random, make = np.random.default_rng(seed), for_judge if network == "judge" else for_locator
    examples = [make(subjects, random) for _ in range(count)]
    return [np.stack(column) for column in zip(*examples, strict=True)]
