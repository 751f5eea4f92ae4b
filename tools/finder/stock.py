"""Films to draw from, each with a rough box around its lungs so that crops know what they cut."""

import cv2
import numpy as np

from chest_datasets.pixels import resize
from finder.films import Film, exposed_field

Random = np.random.Generator

# The share of draws that each group gets. Children and sick adults are rare, so they get more.
GROUP_SHARES = {
    "kermany": 0.34,
    "child": 0.09,
    "teenager": 0.05,
    "healthy adult": 0.22,
    "sick adult": 0.30,
}
_GRID, _PAD = 40, 6
_MEAN_LUNGS = {True: (0.13, 0.13, 0.87, 0.80), False: (0.14, 0.12, 0.87, 0.75)}


def group_of(film: Film) -> str:
    if film.source == "kermany":
        return "kermany"
    if film.ages[0] < 18:
        return "child" if film.ages[0] < 13 else "teenager"
    return "sick adult" if film.abnormal else "healthy adult"


def _outline(pixels: np.ndarray) -> np.ndarray:
    small = cv2.equalizeHist(resize(pixels, _GRID)).astype(np.float32)
    return small - cv2.GaussianBlur(small, (0, 0), 5)


def _templates(mean: np.ndarray, lungs: tuple[float, ...]) -> list[np.ndarray]:
    left, top, right, bottom = np.round(np.array(lungs) * _GRID).astype(int)
    core = mean[top - 2 : bottom + 2, left - 2 : right + 2]
    sizes = [(w, h) for w in range(24, 41, 3) for h in range(18, 40, 3) if 0.62 < h / w < 1.2]
    return [cv2.resize(core, size) for size in sizes]


def _lung_box(outline: np.ndarray, templates: list[np.ndarray]) -> np.ndarray:
    padded = np.pad(outline, _PAD // 2, "edge")
    matches = []
    for template in templates:
        _, score, _, (x, y) = cv2.minMaxLoc(
            cv2.matchTemplate(padded, template, cv2.TM_CCOEFF_NORMED)
        )
        height, width = template.shape
        # A small template matches anything more easily.
        matches.append(
            (score * (height * width) ** 0.15, x + 2, y + 2, x + width - 2, y + height - 2)
        )
    box = ((np.array(max(matches)[1:]) - _PAD // 2) / _GRID).clip(0, 1)
    is_plausible = abs(box[0] + box[2] - 1) < 0.26 and box[1] < 0.36
    return box if is_plausible else np.array(_MEAN_LUNGS[True])


class Stock:
    def __init__(self, films: list[Film]) -> None:
        self.films = films
        self.fields = [exposed_field(film.pixels) for film in films]
        groups = np.array([group_of(film) for film in films])
        self.members = [np.flatnonzero(groups == group) for group in GROUP_SHARES]
        outlines = np.stack([_outline(field) for field in self.fields])
        templates = {
            young: _templates(outlines[(groups == "kermany") == young].mean(0), lungs)
            for young, lungs in _MEAN_LUNGS.items()
        }
        self.lungs = [
            _lung_box(outline, templates[bool(group == "kermany")])
            for outline, group in zip(outlines, groups, strict=True)
        ]

    def pick(self, random: Random) -> int:
        members = self.members[random.choice(len(self.members), p=list(GROUP_SHARES.values()))]
        return int(members[random.integers(len(members))])
