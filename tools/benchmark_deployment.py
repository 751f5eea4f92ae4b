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

_IN_THE_PAGE = """async (size) => {
  const { readPicture, resize } = await import("./reader.js");
  const found = [];
  for (const file of window.kept) found.push([...resize(await readPicture(file, 1e8), size)]);
  return found;
}"""


def agreement(options: argparse.Namespace, scratch: Path) -> None:
    from playwright.sync_api import expect, sync_playwright

    from keras_pneumonia.export import export
    from keras_pneumonia.exporting import saved_model
    from keras_pneumonia.predict import predict
    from keras_pneumonia.store.folder import open_folder
    from keras_pneumonia.tablet.site import loopback_server, write_site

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

    write_site([folder], scratch / "site")
    with loopback_server(scratch / "site", 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        fetched = set()
        page.context.on("request", lambda request: fetched.add(request.url.split("/", 3)[3]))
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        expect(page.locator("#state")).to_have_text("Ready", timeout=60_000)
        download = sum(
            (scratch / "site" / (name or "index.html")).stat().st_size for name in fetched
        )
        page.evaluate("addEventListener('change', e => window.kept = [...e.target.files], true)")
        started = time.perf_counter()
        page.set_input_files("#files", files)
        page.wait_for_function(f"() => state.textContent == 'Images read: {len(files)}'")
        each = (time.perf_counter() - started) / len(files)
        print(f"page: {1e3 * each:.0f} ms an image; {download / 1e6:.1f} MB uncompressed")
        with page.expect_download() as saved:
            page.click("#save")
        rows = csv.DictReader(saved.value.path().read_text().splitlines())
        theirs = np.array([float(row["score"] or -1) for row in rows])
        report("page", np.array(page.evaluate(_IN_THE_PAGE, size)), theirs)
        server.shutdown()
    served = Path(export("savedmodel", scratch / "served")["folder"])
    outputs = saved_model.run(served, np.array(contents, object), "serving_default")
    report(
        "Serving", np.stack([saved_model.decode(data, size) for data in contents]), outputs["score"]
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
    parser.add_argument("benchmark", choices=("agreement", "memory"))
    parser.add_argument("source", help="a folder of full-size JPEGs; for memory, the Kermany zip")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"agreement": agreement, "memory": memory}[options.benchmark](options, Path(scratch))


if __name__ == "__main__":
    main()
