"""Join the trained locator and judge, set the margins on validation films, and write the card.

cd tools
python -m finder.ship DATA WORK
"""

import argparse
import collections
import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import keras
import ml_dtypes
import numpy as np

from finder import batches, films, measure, scenes, stock, subjects
from finder.train import RECIPES, stock_of
from keras_pneumonia.models import resnet
from keras_pneumonia.models.finder import REASONS, build_finder, load_finder, shipped_finder

EDGE_ODDS = 4.0
# Each reason's margin is the strictest that refuses no more than these shares of bare films.
MOST_REFUSED = {"kermany": 0.0025, "rsna and nih": 0.01}
# Other hospitals' films need room too, most of all in their contrast.
LARGEST_MARGINS = dict.fromkeys(list(subjects.VERDICTS)[1:], 2.0) | {
    "other": 3.0,
    "lateral": 3.0,
    "hidden": 0.5,
}
# The lowest whole age that has 99% of Kermany's validation films under it.
AGE_CUT = 10
CREDITS = [
    "Kermany, Zhang and Goldbaum, Mendeley Data rscbjbr9sj; CC BY 4.0",
    "RSNA Pneumonia Detection Challenge, by RSNA and STR (Shih et al. 2019), from NIH images",
    "ChestX-ray14, NIH Clinical Center (Wang et al., CVPR 2017)",
    "The sample pictures that come with scikit-image, as things to refuse",
    f"Both trunks start from {resnet.WEIGHTS} (torchvision's ImageNet weights; BSD-3-Clause)",
]
LIMITS = [
    "No real lateral, CT slice, screenshot or photographed film was trained on: all were drawn.",
    "Every training film is taken to be a whole frontal chest. Nobody checked each one.",
    "Kermany gives no ages, so its films only had to fall within kermany_ages.",
    "The age tells children from adults. It was not taught to tell apart ages above grown_up.",
    "RSNA names images, not people, so one person may be on both sides of a split.",
    "The margins, edge_odds and the age cut were chosen on the validation films, which flatters "
    "the validation figures. Intervals are 95% Wilson intervals over pictures.",
    "Flat bars that a film was stored with count as outside its window.",
    "A bar on one side that covers about a third of the picture or more may be left in the "
    "window, and the film is then refused as cut off. Black bars beside dark air may be left too.",
    "The disguises share no code with the training scenes, but they were looked at while the "
    "scenes were designed. The phantom is among the training pictures.",
    "The window is upright, so a slanted photograph loses its corners and is not straightened.",
]


def assemble(work: Path) -> keras.Model:
    """Kernels are rounded to bfloat16, which halves the compressed file."""
    finder = build_finder(EDGE_ODDS)
    for name in RECIPES:
        weights = np.load(work / f"{name}.npz").values()
        finder.get_layer(name).set_weights(
            [w.astype(ml_dtypes.bfloat16).astype(w.dtype) if w.ndim > 1 else w for w in weights]
        )
    return finder


def set_margins(finder: keras.Model, validation: list[films.Film]) -> dict[str, float]:
    """Raise each reason's logit, so that taking the largest logit applies its margin."""
    logits = measure.runner(finder)(film.pixels for film in validation)["logits"]
    leads = logits[:, :1] - logits[:, 1:]
    is_kermany = np.array([film.source == "kermany" for film in validation])
    affordable = [
        np.quantile(leads[is_kermany == (name == "kermany")], refused, axis=0)
        for name, refused in MOST_REFUSED.items()
    ]
    margins = np.minimum(np.min(affordable, axis=0), list(LARGEST_MARGINS.values())).round(2)
    finder.get_layer("judge").get_layer("verdict").bias.assign_add(np.float32([0, *margins]))
    return dict(zip(LARGEST_MARGINS, margins.tolist(), strict=True))


def save(finder: keras.Model, path: Path, work: Path) -> None:
    finder.save(work / "plain.keras")
    with ZipFile(work / "plain.keras") as plain, ZipFile(path, "w", ZIP_DEFLATED) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name), compresslevel=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data archives")
    parser.add_argument("work", type=Path, help="the folder that training wrote to")
    parser.add_argument("--out", type=Path, default=shipped_finder())
    options = parser.parse_args()
    splits = {
        name: stock_of(name, options.data, options.work).films for name in ("train", "validation")
    }
    finder, path = assemble(options.work), options.out / "model.keras"
    margins = set_margins(finder, splits["validation"])
    options.out.mkdir(parents=True, exist_ok=True)
    save(finder, path, options.work)
    card = {
        "name": "finder",
        "purpose": "Finds the film in a picture, refuses all but whole frontal chests, and "
        "estimates the age. Research software, not a medical device.",
        "reasons": REASONS,
        "age_cut": AGE_CUT,
        "recipe": RECIPES
        | {
            "edge_odds": EDGE_ODDS,
            "margins": margins,
            "largest_margins": LARGEST_MARGINS,
            "most_refused": MOST_REFUSED,
            "kermany_ages": films.KERMANY_AGES,
            "grown_up": batches.GROWN_UP,
            "groups": stock.GROUP_SHARES,
            "verdicts": subjects.VERDICTS,
            "scenes": scenes.SCENES,
        },
        "data": "Kermany's train and val folders, RSNA films outside the test list, and NIH's "
        "train_val list, less every copy of a test film. One patient in "
        f"{films.VALIDATION_ONE_IN} is kept for validation.",
        "films": {name: collections.Counter(f.source for f in of) for name, of in splits.items()},
        "credits": CREDITS,
        "limits": LIMITS,
        "validation": measure.on_films(measure.runner(load_finder(path)), splits["validation"]),
    }
    (options.out / "card.json").write_text(json.dumps(card, indent=1) + "\n")


if __name__ == "__main__":
    main()
