"""Does memory stay flat over a long search? It needs psutil."""

import argparse
import tempfile

import psutil

from keras_pneumonia.tune import tune


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    total = parser.parse_args().trials
    config = {"image_size": 32, "epochs": 1, "min_epoch_steps": 1}
    with tempfile.TemporaryDirectory() as folder:
        for trials in (total // 10, total // 2, total):  # each call continues the search
            tune("demo", out=folder, config=config, oracle="random", trials=trials, timed=0)
            print(f"{trials} trials: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
