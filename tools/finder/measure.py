"""Measure a finder on films that nothing was fitted or chosen on.

cd tools
python -m finder.measure DATA [--finder model.keras]
"""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scipy.stats import binomtest

from chest_datasets import phantom
from chest_datasets.pixels import resize
from finder import disguises
from finder.films import Film, exposed_field, pictures, read_films
from finder.stock import group_of
from keras_pneumonia.models.finder import LOCATOR_SIZE, find, load_finder, shipped_finder

Found = dict[str, np.ndarray]
Runner = Callable[[Iterable[np.ndarray]], Found]
AGE_CUTS = (8, 10, 12, 13, 14, 16)
_DISGUISED_FILMS = 200


def runner(finder: keras.Model) -> Runner:
    shape = tf.TensorSpec((None, LOCATOR_SIZE, LOCATOR_SIZE, 1))
    call = tf.function(lambda grey: find(finder, grey), [shape], autograph=False)

    def run(images: Iterable[np.ndarray]) -> Found:
        squares = np.stack([resize(image, LOCATOR_SIZE) for image in images])[..., None]
        parts = [call(np.float32(squares[at : at + 32])) for at in range(0, len(squares), 32)]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return found | {"accepted": found["logits"].argmax(axis=1) == 0}

    return run


def share(hits: np.ndarray) -> dict:
    """With a 95% Wilson interval over pictures."""
    count, total = int(np.sum(hits)), len(hits)
    interval = binomtest(count, total).proportion_ci(method="wilson")
    return {
        "count": count,
        "of": total,
        "share": round(count / total, 4),
        "interval": np.round(interval, 4).tolist(),
    }


def _bare(found: Found) -> dict:
    return {
        "accepted": share(found["accepted"]),
        "whole_window": share((found["window"] == [0, 0, 1, 1]).all(axis=1)),
        "median_age": round(float(np.median(found["age"])), 1),
        "called_under": {str(cut): share(found["age"] < cut) for cut in AGE_CUTS},
    }


def _disguised(run: Runner, films: list[Film]) -> dict:
    chosen = np.random.default_rng(0).permutation(len(films))[:_DISGUISED_FILMS]
    fields = [exposed_field(films[index].pixels) for index in chosen]
    figures = {}
    for name, disguise in disguises.DISGUISES.items():
        if name not in disguises.HARMLESS:
            found = run(disguise(film, seed) for seed, film in enumerate(fields))
            figures[name] = {"refused": share(~found["accepted"])}
            continue
        shown = [disguises.placed(name, film, seed) for seed, film in enumerate(fields)]
        found, truth = run(picture for picture, _ in shown), np.stack([box for _, box in shown])
        inward = (
            (found["window"] - truth) * [1, 1, -1, -1] / np.tile(truth[:, 2:] - truth[:, :2], 2)
        )
        figures[name] = {
            "accepted": share(found["accepted"]),
            "every_side_within_2_percent": share(np.abs(inward).max(axis=1) <= 0.02),
            "every_side_within_5_percent": share(np.abs(inward).max(axis=1) <= 0.05),
            "no_side_1_percent_outside": share(inward.min(axis=1) > -0.01),
        }
    return figures


def on_films(run: Runner, films: list[Film]) -> dict:
    """Figures for the bare films by group, and for Kermany's and the others' in each disguise."""
    groups: dict[str, list[Film]] = {}
    for film in films:
        name = group_of(film)
        if name == "kermany":
            name += " pneumonia" if film.abnormal else " normal"
        groups.setdefault(name, []).append(film)
    bare = {name: _bare(run(f.pixels for f in group)) for name, group in sorted(groups.items())}
    disguised = {
        name: _disguised(run, [film for film in films if (film.source == "kermany") == is_kermany])
        for name, is_kermany in (("kermany", True), ("rsna and nih", False))
    }
    return {"bare": bare, "disguised": disguised}


def on_unseen(run: Runner, data: Path) -> dict:
    """The test splits, other hospitals, real laterals, CT and the phantom."""
    figures = on_films(
        run, [f for f in read_films(data) if f.split == "test" and f.source != "nih"]
    )
    elsewhere = list(pictures(data / "elsewhere_256.zip"))

    def folder(name: str) -> Found:
        return run(pixels for path, pixels in elsewhere if path.parts[0] == name)

    figures["bare"] |= {f"elsewhere {name}": _bare(folder(name)) for name in ("hannover", "adults")}
    others = {
        "lateral": folder("lateral"),
        "ct": run(pixels for _, pixels in pictures(data / "ct_sarscov2_224.zip")),
        "phantom": run(phantom.draw(phantom.CLASSES[n % 3], n).pixels for n in range(200)),
    }
    return figures | {
        "refused": {name: share(~found["accepted"]) for name, found in others.items()}
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data archives")
    parser.add_argument("--finder", type=Path, default=shipped_finder() / "model.keras")
    options = parser.parse_args()
    print(json.dumps(on_unseen(runner(load_finder(options.finder)), options.data), indent=1))


if __name__ == "__main__":
    main()
