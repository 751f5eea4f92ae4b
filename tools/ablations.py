"""What the papers' own additions are worth: `compare` on a model with and without each."""

import argparse
import json
import tempfile
from pathlib import Path

from keras_pneumonia.compare import compare
from keras_pneumonia.reporting.pages import show_interval, show_value
from keras_pneumonia.workflows.comparing.report import summary

STUDIES = {
    "balance": {
        balance: {"model": "cnn1", "balance": balance} for balance in ("weights", "adasyn", "none")
    },
    "mantaray": {
        "mantaray": {"model": "mantaray"},
        "without fuzzy": {"model": "mantaray", "preprocess": []},
        "without svr": {"model": "mantaray", "head": {"svr": False}},
    },
    "dropout": {
        name: {
            "model": "squeezevix",
            "options": {"rates": [0.3] * 5},
            "adaptive_dropout": name == "adaptive",
        }
        for name in ("adaptive", "fixed")
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--image-size", type=int, default=48)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--folds", type=int, default=3)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        for name, config in STUDIES[options.pop("study")].items():
            Path(folder, f"{name}.json").write_text(json.dumps(config))
        results = compare(models=sorted(Path(folder).iterdir()), **options)
    print(*summary(results), sep="\n")
    for pair in results["pairs"]:
        gain = f"{show_value(pair['difference'])} ({show_interval(pair['difference'])})"
        print(f"{pair['first']} over {pair['second']}: {gain}, corrected p {pair['p_holm']:.2f}")
    print({name: round(row["training_seconds"]) for name, row in results["models"].items()})


if __name__ == "__main__":
    main()
