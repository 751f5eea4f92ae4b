"""Measure plain ``predict``: its accuracy, its refusals, and what survives a change to a film.

It fits nothing. It reads the test splits and other hospitals' films unless --no-test is given;
then it uses training films, which show faults but give no honest figure.
"""

import argparse
import io
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import skimage
from PIL import Image, ImageDraw

from chest_datasets import phantom
from chest_datasets.catalog import Case
from chest_datasets.files import map_in_order, may_be_image
from chest_datasets.images import read_frames
from chest_datasets.names import sounds_healthy
from chest_datasets.pixels import resize
from chest_datasets.sources import open_source
from finder.disguises import DISGUISES
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.reporting.pages import show_interval, show_value
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.runtime.predictor import Predictor

OPACITY = "Lung Opacity"


def decode(content: bytes) -> np.ndarray:
    return next(read_frames(content)).pixels


def jpeg_60(x: np.ndarray) -> np.ndarray:
    content = io.BytesIO()
    Image.fromarray(x).save(content, "JPEG", quality=60)
    return decode(content.getvalue())


def gamma(power: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: (255 * (x / 255) ** power).round().astype(np.uint8)


CHANGES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "JPEG quality 60": lambda x, seed: jpeg_60(x),
    "half size": lambda x, seed: cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "gamma 0.85 or 1.15": lambda x, seed: gamma((0.85, 1.15)[seed % 2])(x),
    **DISGUISES,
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


def shown(measure: intervals.Measure, patients: Iterable[object], kind: str = "") -> str:
    found = intervals.estimate({"": measure}, np.array(list(patients)))[""]
    text = f"{show_value(found, kind)} ({show_interval(found, kind)})"
    if isinstance(measure, intervals.Proportion):
        return f"{measure.hits.sum():.0f} of {measure.counts.sum():.0f}, {text}"
    return text


@dataclass
class Answers:
    answers: list[Answer]

    def where(self, test: Callable[[Answer], object]) -> np.ndarray:
        return np.array([bool(test(answer)) for answer in self.answers])

    def __post_init__(self) -> None:
        self.answered = self.where(lambda answer: answer.label)
        self.ok = self.where(lambda answer: answer.status == "ok")
        self.positive = self.where(lambda answer: answer.positive)
        self.as_child = self.answered & self.where(lambda a: a.model.startswith("pediatric"))

    def ranks(self, truth: np.ndarray, finding: str | None = None) -> np.ndarray:
        """Scores for an AUC. A refusal gets the worst possible one."""
        scores = [(a.probabilities or {}).get(finding, a.score) or 0.0 for a in self.answers]
        return np.where(self.answered, scores, np.where(truth, -1, 2))


Ask = Callable[[Iterable[np.ndarray]], Answers]


def accuracy(cases: list[Case], bare: Answers, patients: list[str]) -> None:
    labels = np.array([case.label for case in cases])
    sick = np.array([not sounds_healthy(label) for label in labels])
    right = bare.answered & (bare.positive == sick)
    named = right & (~sick | (labels == [answer.label for answer in bare.answers]))
    shares = {
        "unanswered": intervals.share(~bare.answered),
        "uncertain": intervals.share(bare.answered & ~bare.ok),
        "answered by the children's model": intervals.share(bare.as_child),
        "accuracy": intervals.share(right),
        "accuracy when ok": intervals.share(right, bare.ok),
        "exact class": intervals.share(named),
    }
    aucs = {"AUC, any disease": intervals.auc(sick, bare.ranks(sick))}
    if (has_opacity := labels == OPACITY).any():
        aucs["AUC, opacity"] = intervals.auc(has_opacity, bare.ranks(has_opacity, OPACITY))
    else:
        shares["young-looking only: accuracy"] = intervals.share(right, bare.as_child)
        shares["young-looking only: exact class"] = intervals.share(named, bare.as_child)
        aucs["young-looking only: AUC"] = intervals.auc(sick, bare.ranks(sick), bare.as_child)
    for title, measure in (shares | aucs).items():
        print(f"| {title} | {shown(measure, patients, 'auc' * (title in aucs))} |")


def stability(ask: Ask, films: list[np.ndarray], cases: list[Case], patients: list[str]) -> None:
    sick, bare = np.array([not sounds_healthy(case.label) for case in cases]), ask(films)
    accuracy(cases, bare, patients)
    print("| Change | Stays ok and the same | Becomes ok and wrong | Refused |")
    for title, change in CHANGES.items():
        after = ask(change(film, seed) for seed, film in enumerate(films))
        was, now = (one.ok & (one.positive != sick) for one in (bare, after))
        stays = intervals.share(after.ok & (after.positive == bare.positive), bare.ok)
        cells = stays, intervals.share(now & ~was), intervals.share(~after.answered)
        print(f"| {title} | {' | '.join(shown(cell, patients) for cell in cells)} |", flush=True)


def archive(path: Path, start: str = "") -> tuple[list[np.ndarray], list[str]]:
    """The pictures, each with its patient's folder if it has one."""
    with zipfile.ZipFile(path) as files:
        names = [n for n in files.namelist() if n.startswith(start) and may_be_image(n)]
        names = [name for name in names if not name.endswith("/")]
        owners = [name.rpartition("/")[0] if start == "hannover" else name for name in names]
        return [decode(files.read(name)) for name in names], owners


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data archives")
    parser.add_argument("--model")
    parser.add_argument("--no-test", action="store_true", help="use some training films")
    options = parser.parse_args()
    predictor = Predictor(options.model)

    def ask(pictures: Iterable[np.ndarray]) -> Answers:
        arrays = (np.ascontiguousarray(picture, np.uint8) for picture in pictures)
        return Answers(list(map_in_order(predictor.answer, arrays)))

    def refusals(title: str, pictures: Iterable[np.ndarray], owners: Iterable = ()) -> None:
        refused = ~ask(pictures).answered
        owners = list(owners) or range(len(refused))
        print(f"| Refused: {title} | {shown(intervals.share(refused), owners)} |")

    for name in ("kermany_224.zip", "rsna_224.zip"):
        catalog = open_source(options.data / name)
        cases = [case for case in catalog.cases if (case.split == "test") != options.no_test]
        cases = cases[:: len(cases) // 200] if options.no_test else cases
        films = [decode(catalog.files.read(case.file)) for case in cases]
        patients = [case.patient or case.file for case in cases]
        print(f"\n{name}: {len(films)} films of {len(set(patients))} patients")
        stability(ask, films, cases, patients)
        refusals("inverted", (255 - x for x in films), patients)
        refusals("turned", (np.rot90(x, 1 + i % 3) for i, x in enumerate(films)), patients)
        refusals("16 px thumbnails", (resize(x, 16) for x in films), patients)

    print()
    refusals(
        "phantoms", (phantom.draw(phantom.CLASSES[i % 3], 9000 + i).pixels for i in range(200))
    )
    refusals("photographs", *zip(*photographs(), strict=True))
    for title, pictures in made_up().items():
        refusals(title, pictures)
    if options.no_test:
        return
    with tempfile.TemporaryDirectory() as runs:
        boxes = evaluate(options.data / "rsna_224.zip", "adult", run_dir=runs).metrics["boxes"]
    for title, found in {
        "AP at IoU 0.5": boxes["model"]["ap_0.5"],
        "own metric": boxes["rsna_score"],
    }.items():
        print(
            f"| RSNA boxes, {title} | {show_value(found, 'ap_')} ({show_interval(found, 'ap_')}) |"
        )
    refusals("CT slices", archive(options.data / "ct_sarscov2_224.zip")[0])
    refusals("lateral films", *archive(options.data / "elsewhere_256.zip", "lateral"))
    for folder in ("hannover", "adults"):
        films, owners = archive(options.data / "elsewhere_256.zip", folder)
        found = ask(films)
        for title in ("answered", "as_child", "ok", "positive"):
            print(
                f"| {folder}: {title} | {shown(intervals.share(getattr(found, title)), owners)} |"
            )


if __name__ == "__main__":
    main()
