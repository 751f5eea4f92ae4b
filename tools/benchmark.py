"""Time keras-pneumonia beside PyTorch, in one run. Use an idle machine.

PyTorch is no dependency of ours, so --peer names the Python of another environment that has
torch, torchvision, timm, effdet and opencv-python-headless.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from chest_datasets import phantom
from chest_datasets.files import image_files, usable_cores
from chest_datasets.pixels import resize
from chest_datasets.sources import open_source
from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.scored import label_indices
from keras_pneumonia.reporting.pages import show_interval, show_value
from keras_pneumonia.runtime.lite import LiteModel
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.store.folder import SHIPPED, TFLITE, open_folder

FIGURES = ("accuracy", "auc", "class_accuracy")


def run_peer(python: str, *arguments: object) -> dict:
    command = [python, Path(__file__).with_name("peer.py"), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def python(*arguments: object, **environment: str) -> float:
    """Run Python to the end, and return its peak memory in GB."""
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"python {arguments} failed")
    return usage.ru_maxrss * 1024 / 1e9


def timed(work: Callable[[], object], repeats: int) -> tuple[float, str]:
    """The median in seconds, and as text with its quartiles."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    low, median, high = statistics.quantiles(times[1:])
    return median, f"{1e3 * median:.2f} ms ({1e3 * low:.2f} to {1e3 * high:.2f}; n={repeats})"


def show(figures: dict) -> str:
    return ", ".join(
        f"{key} {show_value(figures[key], key)} ({show_interval(figures[key], key)})"
        for key in FIGURES
    )


def sample_of(source: str, films: int, folder: Path) -> Path:
    """Some of the training films, as class folders."""
    catalog = open_source(source)
    cases = [case for case in catalog.cases if case.split == "train"]
    for case in cases[:: len(cases) // films][:films]:
        path = folder / case.label / case.patient / Path(case.file).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(catalog.files.read(case.file))
    return folder


def training(options: argparse.Namespace, scratch: Path) -> None:
    data = sample_of(options.data, options.films, scratch / "x") if options.films else options.data
    (config := scratch / "config.json").write_text(json.dumps({"precision": options.precision}))
    checkouts = {"ours": Path(__file__).parents[1], "earlier": options.earlier}
    for seed, (name, root) in itertools.product(options.seeds, checkouts.items()):
        if not root:
            continue
        out, started = (options.keep or scratch) / f"{name}{seed}", time.perf_counter()
        memory = python(
            *("-P", "-m", "keras_pneumonia.train", "--data", data, "--seed", seed),
            *("--config", config, "--out", out, "--run-dir", scratch / "runs"),
            KERAS_PNEUMONIA_CACHE=str(scratch / f"cache-{out.name}"),
            PYTHONPATH=os.pathsep.join(str(root / part) for part in ("", "datasets", "tuners")),
        )
        whole, card = time.perf_counter() - started, open_folder(out).card
        print(
            f"{name}, seed {seed}: whole command {whole:.0f} s, {memory:.1f} GB; training "
            f"{card.training.seconds:.0f} s; "
            f"TFLite {card.agreement['tflite']['precision']}; {show(card.metrics)}",
            flush=True,
        )
    if not (options.films or options.no_peer):
        peer_training(options, scratch)


def peer_training(options: argparse.Namespace, scratch: Path) -> None:
    from keras_pneumonia.evaluation.calibration import fit_classes
    from keras_pneumonia.models.decisions import Decision
    from keras_pneumonia.pipeline.prepared import prepare
    from keras_pneumonia.training.validation import Validation

    data, arrays = prepare(open_source(options.data), 224, None), {}
    splits = {split: data.load(split) for split in ("train", "test")}
    for split, examples in splits.items():
        arrays[f"{split}_images"] = examples.image
        arrays[f"{split}_labels"] = label_indices(examples.label, data.classes[0], data.classes)
    # The peer gets a threshold and a calibration from the same validation images as ours.
    held_out = data.load("validation")
    labels = label_indices(held_out.label, data.classes[0], data.classes)
    checked, checked_labels = Validation.of(held_out.image, labels).pooled()
    arrays["test_images"] = np.concatenate([checked, arrays["test_images"]])
    np.savez(scratch / "arrays.npz", **arrays)
    peer = run_peer(options.peer, "train", scratch / "arrays.npz", options.precision)
    fitting, logits = np.split(np.array(peer["logits"], np.float32), [len(checked)])
    answers = Decision(vars(fit_classes(fitting, checked_labels, None))).diagnose(logits)[0]
    label, score, truth = answers["label"].numpy(), answers["score"].numpy(), arrays["test_labels"]
    measures = {
        "accuracy": intervals.share((label > 0) == (truth > 0)),
        "auc": intervals.auc(truth > 0, score),
        "class_accuracy": intervals.share(label == truth),
    }
    figures = intervals.estimate(measures, splits["test"].patient)
    print(f"PyTorch ResNet-18, 4 epochs: training {peer['seconds']:.0f} s; {show(figures)}")


def inference(options: argparse.Namespace, scratch: Path) -> None:
    """Each model by itself, and then plain ``predict``, which picks one for each image."""
    files, peer = (
        list(image_files([options.images])),
        run_peer(options.peer, "infer", options.images),
    )
    print(
        f"DenseNet121 ({peer['form']}): one image {1e3 * peer['one_image']:.1f} ms; "
        f"{len(files)} files {1e3 * peer['folder']:.0f} ms"
    )
    for model in [options.model] if options.model else [*SHIPPED, None]:
        if model:
            one, text = one_image(model)
            print(f"one image, {text}; {peer['one_image'] / one:.1f}x faster")
        predictor = Predictor(model)
        whole, text = timed(lambda own=predictor: list(own.answer_all([options.images])), 15)
        print(
            f"files to answers, {model or 'either'}: {text}; {peer['folder'] / whole:.1f}x faster"
        )
    command = ("-m", "keras_pneumonia.predict", files[0])
    ours, ours_text = timed(lambda: python(*command), 15)
    theirs, theirs_text = timed(lambda: python("-c", "import tensorflow"), 5)
    print(
        f"predict, whole process: {ours_text}; import tensorflow {theirs_text}; {ours / theirs:.2f}"
    )


def one_image(model: str) -> tuple[float, str]:
    folder = open_folder(model)
    lite = LiteModel(folder.checked(TFLITE).read_bytes(), threads=usable_cores())
    pixels = resize(phantom.draw("bacterial", 0).pixels, folder.card.input.size)
    seconds, text = timed(lambda: lite(pixels), 100 if folder.card.input.size > 256 else 500)
    kind = folder.card.agreement["tflite"]
    return seconds, f"{folder.name}, {kind['precision']}, {kind['bytes'] / 1e6:.1f} MB: {text}"


def classifiers(options: argparse.Namespace, scratch: Path) -> None:
    from keras_pneumonia.recipes.augmentation import only
    from profile_training import profile

    for model in options.models:
        config, (seconds, text) = open_folder(model).card.config, one_image(model)
        found = profile(config["model"], config)
        print(f"{text}; trains at {found['training']:.0f} images/s; {found['operators']}")
        if config["model"] == "zoocnn":
            peer = run_peer(options.peer, "zoocnn", config["image_size"])
            ordinary = only(
                field_of_view=(0.85, 1.15), shift=0.05, degrees=10, flip=True, contrast=0.2
            )
            found = profile("zoocnn", config | {"augmentation": ordinary.model_dump()})
            print(f"  with the peer's augmentation: {found['training']:.0f} images/s")
            print(f"  PyTorch: {peer}; one image {peer['one_image'] / seconds:.1f}x faster")


def detectors(options: argparse.Namespace, scratch: Path) -> None:
    peer = run_peer(options.peer, "effdet_d0", 512)
    print(f"effdet D0 at 512 px ({peer['form']}): {1e3 * peer['one_image']:.1f} ms")
    for seconds, text in map(one_image, options.models):
        print(f"{text}; {peer['one_image'] / seconds:.1f}x faster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, metavar="PYTHON")
    benchmarks = parser.add_subparsers(required=True)
    first = benchmarks.add_parser("training", help="scores the test split once for each seed")
    first.add_argument("data", help="the Kermany zip")
    first.add_argument("--seeds", type=int, nargs="+", default=[0])
    first.add_argument("--precision", choices=("auto", "float32"), default="auto")
    first.add_argument("--earlier", type=Path, metavar="DIR", help="time this checkout too")
    first.add_argument("--films", type=int, help="use only so many training films, and no peer")
    first.add_argument("--no-peer", action="store_true", help="leave PyTorch out")
    first.add_argument("--keep", type=Path, metavar="DIR", help="keep the models here")
    first.set_defaults(benchmark=training)
    second = benchmarks.add_parser("inference")
    second.add_argument("images", help="a folder of full-size JPEGs")
    second.add_argument("--model")
    second.set_defaults(benchmark=inference)
    for benchmark in (classifiers, detectors):
        further = benchmarks.add_parser(benchmark.__name__)
        further.add_argument("models", nargs="+", help="model folders")
        further.set_defaults(benchmark=benchmark)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.benchmark(options, Path(scratch))


if __name__ == "__main__":
    main()
