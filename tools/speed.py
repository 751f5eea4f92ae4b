"""Time every command and its Python function on small and large inputs. Use an idle machine.

The films are NIH's, which no speed was tuned on, enlarged with grain so that they compress like
real ones. "Alone" is decoding with OpenCV or pydicom on as many threads, or Python's csv reader.
"""

import argparse
import contextlib
import csv
import importlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pydicom

from chest_datasets.files import map_in_order
from chest_datasets.images import read_frames
from chest_datasets.sources import open_source
from keras_pneumonia.__main__ import COMMANDS
from keras_pneumonia.predict import predict
from keras_pneumonia.runtime.predictor import Predictor

DISTINCT = 10


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return float(np.median([once() for _ in range(repeats)]))


def command(name: str, *arguments: object, repeats: int = 1) -> str:
    """GNU time reports the peak: a child of this large process would inherit its figure."""
    line = ["/usr/bin/time", "-f%M", sys.executable, "-m", f"keras_pneumonia.{name}", *arguments]
    runs, options = [], {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "check": True}
    took = seconds(lambda: runs.append(subprocess.run(list(map(str, line)), **options)), repeats)
    return f"{took:.2f} s | {int(runs[-1].stderr.split()[-1]) / 1000:.0f} MB"


def encode(pixels: np.ndarray, kind: str) -> bytes:
    if kind != "DICOM":
        return cv2.imencode(f".{kind.lower()}", pixels)[1].tobytes()
    dataset, data = pydicom.Dataset(), io.BytesIO()
    dataset.update({"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage})
    dataset.update({"WindowCenter": 2048, "WindowWidth": 4096})
    dataset.set_pixel_data(pixels.astype(np.uint16) * 16, "MONOCHROME2", 12)
    dataset.save_as(data, enforce_file_format=True)
    return data.getvalue()


def decode(path: Path) -> None:
    pydicom.dcmread(path).pixel_array if path.suffix == ".dicom" else cv2.imread(path, 0)


def one_at_a_time(files: list[Path]) -> float:
    predictor = Predictor()
    return seconds(lambda: [predictor.answer_bytes(file.read_bytes(), "") for file in files])


def predicting(nih: Path) -> None:
    catalog = open_source(nih)
    films = [next(read_frames(catalog.files.read(c.file))).pixels for c in catalog.cases[:DISTINCT]]
    for side, many in ((224, 10_000), (3000, 100)):
        grain = np.random.default_rng(0).integers(0, 4, (side, side), np.uint8)
        pictures = [cv2.add(cv2.resize(film, (side, side)), grain) for film in films]
        for kind in ("JPEG", "PNG", "DICOM"):
            (folder := Path(f"{kind}{side}")).mkdir()
            files = [folder / f"{i}.{kind.lower()}" for i in range(many)]
            for i, file in enumerate(files):
                if i < DISTINCT:
                    file.write_bytes(encode(pictures[i], kind))
                else:
                    os.link(files[i % DISTINCT], file)
            for given, some, repeats in ((files[0], files[:1], 5), (folder, files, 1)):
                function = seconds(lambda given=given: list(predict(given)), repeats)
                alone = seconds(lambda some=some: list(map_in_order(decode, some)), repeats)
                whole = command("predict", given, repeats=repeats)
                print(
                    f"| `predict` | {len(some):,} {kind}, {side:,} px | "
                    f"{whole} | {function:.3f} s | {alone:.3f} s |",
                    flush=True,
                )
            some = files[:500]
            gain = one_at_a_time(some) / len(some) / (function / len(files))
            print(f"| … against one at a time | | | | {gain:.2f} times | |", flush=True)
    table = catalog.files.read("Data_Entry_2017_v2020.csv")
    alone = seconds(lambda: list(csv.reader(io.StringIO(table.decode()))), 3)
    function = seconds(lambda: open_source(nih), 3)
    print(f"| `open_source` | NIH's 112,120 rows | | | {function:.3f} s | {alone:.3f} s |")
    slowest = max(command(name, "--help", repeats=3) for name in COMMANDS)
    print(f"| `--help` | the slowest command | {slowest} | | |")


def others(nih: Path, kermany: Path) -> None:
    Path("small.json").write_text(json.dumps({"epochs": 2, "min_epoch_steps": 50}))
    quick = {"data": "demo", "config": "small.json"}
    tiny = {"model": "saved_models/tiny/1"}
    for name, about, options in (
        ("train", "`demo`, 600 files", {"data": "demo"}),
        ("tune", "`demo`, 3 short trials", quick | {"trials": 3, "timed": 1}),
        ("compare", "`demo`, 2 models, 2 short folds", quick | {"models": "tiny,svm", "folds": 2}),
        ("audit", "`demo`", {"data": "demo"}),
        ("audit", "Kermany, 5,543 files", {"data": kermany}),
        ("evaluate", "`demo`", tiny | {"data": "demo"}),
        ("evaluate", "NIH, 1,954 files", {"data": nih, "split": "all"}),
        ("calibrate", "`demo`", tiny | {"data": "demo", "out": "site"}),
        ("export", "`tiny` to SavedModel", tiny | {"format": "savedmodel", "out": "out"}),
        ("export", "the shipped model to ONNX", {"format": "onnx", "out": "out"}),
        ("app", "static files", {"out": "page"}),
    ):
        cold = command(name, *(f"--{key}={value}" for key, value in options.items()))
        function = getattr(importlib.import_module(f"keras_pneumonia.{name}"), name)
        again = options | ({"seed": 1} if name == "tune" else {})  # or it would only continue
        warm = seconds(lambda function=function, again=again: function(**again))
        print(f"| `{name}` | {about} | {cold} | {warm:.2f} s | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nih", type=Path)
    parser.add_argument("kermany", type=Path, nargs="?", help="without it, only predict is timed")
    options = parser.parse_args()
    sources = [path.resolve() for path in (options.nih, options.kermany) if path]
    print("| | Input | Command | Peak memory | Function | Alone |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        predicting(sources[0])
        if options.kermany:
            importlib.import_module(
                "keras_pneumonia.workflows.train"
            )  # as in a notebook's second cell
            others(*sources)


if __name__ == "__main__":
    main()
