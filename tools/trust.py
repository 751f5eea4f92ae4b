"""Measure what a model refuses, and whether its decisions survive ordinary changes to a film.

It reads the Kermany test split unless --no-test is given. It fits nothing.
"""

import argparse
import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import skimage
from PIL import Image, ImageDraw

from adults import nih_films
from chest_datasets.files import map_in_order
from chest_datasets.images import read_frames
from chest_datasets.pixels import Frame, resize
from chest_datasets.sources import open_source
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.reporting.pages import show_interval, show_value
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.runtime.predictor import Predictor


def decode(content: bytes) -> np.ndarray:
    return next(read_frames(content)).pixels


def jpeg_60(x: np.ndarray) -> np.ndarray:
    content = io.BytesIO()
    Image.fromarray(x).save(content, "JPEG", quality=60)
    return decode(content.getvalue())


def gamma(power: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: (255 * (x / 255) ** power).round().astype(np.uint8)


def border(grey: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: np.pad(x, [[round(0.05 * side)] * 2 for side in x.shape], constant_values=grey)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "JPEG quality 60": jpeg_60,
    "half size": lambda x: cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "Lanczos resampling to 160 px": lambda x: np.asarray(
        Image.fromarray(x).resize((160, 160), Image.Resampling.LANCZOS)
    ),
    "gamma 0.85": gamma(0.85),
    "gamma 1.15": gamma(1.15),
    "5% black border": border(0),
    "5% white border": border(255),
    "black bars above and below": lambda x: np.pad(x, [[len(x) // 10] * 2, [0, 0]]),
}


def photographs() -> Iterator[tuple[np.ndarray, str]]:
    """The pictures that come with scikit-image, whole and in random crops."""
    random = np.random.default_rng(1)
    for path in sorted(Path(skimage.__file__).with_name("data").glob("*.[pj][np]g")):
        picture = decode(path.read_bytes())
        yield picture, path.name
        for _ in range(9):
            size = (random.uniform(0.4, 0.9, 2) * picture.shape).astype(int)
            top, left = random.integers(0, picture.shape - size + 1)
            yield picture[top : top + size[0], left : left + size[1]], path.name


def made_up(count: int = 100) -> dict[str, list[np.ndarray]]:
    """Drawn without the code that makes the scope network's training pictures."""
    random = np.random.default_rng(1)
    sides = random.integers(64, 1200, count)

    def page(side: int) -> np.ndarray:
        image = Image.new("L", (side + 200, side + 100), 250)
        lines = ["Findings: heart and lungs. " * int(random.integers(1, 6)) for _ in range(40)]
        ImageDraw.Draw(image).text((9, 9), "\n".join(lines), 0, font_size=random.integers(10, 40))
        return np.asarray(image)

    return {
        "noise": [random.normal(128, random.uniform(5, 90), (s, s)).clip(0, 255) for s in sides],
        "blanks": [np.full((s, s), random.integers(256)) for s in sides],
        "pages of text": [page(int(side)) for side in sides],
    }


def print_row(title: str, hits: list[bool], patients: Iterable[object]) -> None:
    share = intervals.estimate({"": intervals.share(np.array(hits))}, np.array(list(patients)))[""]
    print(
        f"| {title} | {sum(hits)} of {len(hits)} | {show_value(share)} ({show_interval(share)}) |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("kermany", "nih", "ct"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model")
    parser.add_argument("--no-test", action="store_true", help="training and development films")
    options = parser.parse_args()
    predictor = Predictor(options.model)

    def answers(pictures: Iterable[np.ndarray]) -> list[Answer]:
        frames = (Frame(np.ascontiguousarray(x, np.uint8)) for x in pictures)
        return list(map_in_order(predictor.answer, frames))

    def refusals(title: str, pictures: Iterable[np.ndarray], patients: Iterable[object]) -> None:
        print_row(f"Refused: {title}", [a.label is None for a in answers(pictures)], patients)

    kermany = open_source(options.kermany)
    cases = [case for case in kermany.cases if (case.split == "test") != options.no_test]
    cases = cases[::15] if options.no_test else cases
    films = [decode(kermany.files.read(case.file)) for case in cases]
    patients, before = [case.patient for case in cases], answers(films)
    for title, change in CHANGES.items():
        pairs = list(zip(before, answers(map(change, films)), strict=True))
        print_row(f"Same decision: {title}", [a.positive == b.positive for a, b in pairs], patients)
        print_row(f"Same class: {title}", [a.label == b.label for a, b in pairs], patients)
    refusals("inverted films", (255 - x for x in films), patients)
    refusals("turned films", (np.rot90(x, 1 + i % 3) for i, x in enumerate(films)), patients)

    refusals("16 px thumbnails of films", (resize(x, 16) for x in films), patients)

    nih = list(nih_films(options.nih))
    role = "develop" if options.no_test else "report"
    groups = {
        "NIH adults": [film for film in nih if film.role == role],
        "NIH children aged 6 to 12": [film for film in nih if 5 < film.age <= 12],
    }
    if not options.no_test:
        groups["NIH children aged 5 or under"] = [film for film in nih if film.age <= 5]
    for title, group in groups.items():
        refusals(title, (decode(film.content) for film in group), (f.patient for f in group))

    ct = open_source(options.ct)
    slices = ct.cases[::4] if options.no_test else [c for i, c in enumerate(ct.cases) if i % 4]
    refusals("CT slices", (decode(ct.files.read(c.file)) for c in slices), range(len(slices)))
    refusals("photographs", *zip(*photographs(), strict=True))
    for title, pictures in made_up().items():
        refusals(title, pictures, range(len(pictures)))


if __name__ == "__main__":
    main()
