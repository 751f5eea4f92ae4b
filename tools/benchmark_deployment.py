"""The shipped model through Serving's signature and the page, and training's memory at scale."""

import argparse
import csv
import json
import shutil
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.special import logit

from benchmark import python
from chest_datasets.files import image_files, map_in_order
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from chest_datasets.sources import open_source


def page(options: argparse.Namespace, scratch: Path) -> None:
    """The page's download, its time from file to stored answer, and its gap from ``predict``."""
    from playwright.sync_api import sync_playwright

    from keras_pneumonia.predict import predict
    from keras_pneumonia.store.folder import open_models
    from keras_pneumonia.tablet.site import loopback_server, write_site

    files, site = list(image_files([options.source])), scratch / "site"
    write_site(open_models(), site)
    is_ready = "() => state.textContent.startsWith('Ready')"
    with loopback_server(site, 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 820, "height": 1180})
        tab.goto(f"http://127.0.0.1:{server.server_port}/")
        tab.wait_for_function(is_ready, timeout=120_000)
        started = time.perf_counter()
        tab.set_input_files("#files", files)
        tab.wait_for_function(is_ready, polling=50, timeout=0)
        each = (time.perf_counter() - started) / len(files)
        with tab.expect_download() as saved:
            tab.click("#save")
        rows = list(csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines()))
        server.shutdown()
    # A browser downloads one of LiteRT's two builds.
    fetched = [path for path in site.rglob("*.*") if "_compat_" not in path.name]
    download = sum(path.stat().st_size for path in fetched if path.is_file())
    print(f"{1e3 * each:.0f} ms an image; {download / 1e6:.1f} MB uncompressed")
    pairs = list(zip(rows, predict(files), strict=True))
    other = sum((row["model"], row["status"]) != (a.model, a.status) for row, a in pairs)
    scores = np.array(
        [(float(row["score"]), a.score) for row, a in pairs if row["score"] and a.score]
    )
    gaps, logit_gaps = np.ptp(scores, axis=1), np.ptp(logit(scores.clip(1e-4, 1 - 1e-4)), axis=1)
    print(
        f"another model or status for {other} of {len(pairs)}; score gap median "
        f"{np.median(gaps):.6f}, worst {gaps.max():.4f}; worst logit gap {logit_gaps.max():.2f}"
    )


def agreement(options: argparse.Namespace, scratch: Path) -> None:
    from keras_pneumonia.export import export
    from keras_pneumonia.exporting import decoding, saved_model
    from keras_pneumonia.predict import predict
    from keras_pneumonia.store.folder import open_folder

    folder, files = open_folder(), list(image_files([options.source]))
    size, contents = folder.card.input.size, [file.read_bytes() for file in files]
    pixels = np.stack([resize(next(read_frames(data, size)).pixels, size) for data in contents])
    scores = np.array([answer.score or -1 for answer in predict(files)])

    def report(name: str, their_pixels: np.ndarray, theirs: np.ndarray) -> None:
        levels = np.abs(their_pixels.reshape(pixels.shape) - pixels.astype(float)).mean(axis=(1, 2))
        both = (scores > 0) & (theirs > 0)
        gaps = np.abs(scores - theirs)[both]
        print(
            f"{name}: {levels.mean():.2f} grey levels (worst image {levels.max():.2f}); score gap "
            f"median {np.median(gaps):.4f}, worst {gaps.max():.3f}; worst logit gap "
            f"{np.abs(logit(scores[both]) - logit(theirs[both])).max():.2f}; answered by both "
            f"{both.sum()} of {len(files)}, by one only {((scores > 0) != (theirs > 0)).sum()}"
        )

    served = Path(export("savedmodel", scratch / "served")["folder"])
    outputs = saved_model.run(served, np.array(contents, object), "serving_default")
    report(
        "Serving", np.stack([decoding.decode(data, size) for data in contents]), outputs["score"]
    )


def memory(options: argparse.Namespace, scratch: Path) -> None:
    """Each copy is turned a little, or it would be dropped as a duplicate."""
    catalog = open_source(options.source)
    (scratch / "recipe.json").write_text(json.dumps({"epochs": 1, "scope": {"epochs": 1}}))
    for copies in (1, 10):

        def write(case, copies=copies) -> None:
            picture = resize(next(read_frames(catalog.files.read(case.file))).pixels, 128)
            folder = scratch / f"x{copies}" / case.split / case.label / case.patient
            folder.mkdir(parents=True, exist_ok=True)
            for copy in range(copies):
                turn = cv2.getRotationMatrix2D((64, 64), copy / 2, 1)
                cv2.imwrite(
                    folder / f"{Path(case.file).stem}-{copy}.bmp",
                    cv2.warpAffine(picture, turn, (128, 128)),
                )

        list(map_in_order(write, [case for case in catalog.cases if case.split == "train"]))
        started = time.perf_counter()
        peak = python(
            *("-m", "keras_pneumonia.train", "--data", scratch / f"x{copies}", "--no-test"),
            *("--config", scratch / "recipe.json", "--out", scratch, "--run-dir", scratch / "runs"),
            KERAS_PNEUMONIA_CACHE=str(scratch / "cache"),
        )
        print(f"{copies}x: {peak:.2f} GB, {time.perf_counter() - started:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=("agreement", "page", "memory"))
    parser.add_argument("source", help="a folder of full-size JPEGs; for memory, the Kermany zip")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = {"agreement": agreement, "page": page, "memory": memory}
        benchmarks[options.benchmark](options, Path(scratch))


if __name__ == "__main__":
    main()
