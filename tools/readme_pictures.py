"""Make the README's pictures from a classifier and a detector that were trained on `demo`."""

import argparse
import shutil
import tempfile
import threading
from pathlib import Path

import cv2
from playwright.sync_api import expect, sync_playwright

from chest_datasets import phantom
from keras_pneumonia.store.folder import REPORT, open_folder
from keras_pneumonia.tablet.site import loopback_server, write_site

DOCS = Path(__file__).parents[1] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classifier", type=open_folder)
    parser.add_argument("detector", type=open_folder)
    options = parser.parse_args()
    if not all(model.card.data.synthetic for model in vars(options).values()):
        parser.error("the README shows only models of demo")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        scratch = Path(name)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 820, "height": 1180})
        page.goto((options.classifier.path / REPORT).as_uri())
        page.screenshot(path=DOCS / "report.png")
        write_site([options.detector], scratch / "site")
        films = {label: phantom.draw(label, 1000).pixels for label in ("normal", "bacterial")}
        films = {"upside-down": films["normal"][::-1]} | films
        for label, film in films.items():
            cv2.imwrite(scratch / f"phantom-{label}.png", film)
        with loopback_server(scratch / "site", 0) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            expect(page.locator("#state")).to_have_text("Ready.", timeout=60_000)
            page.set_input_files("#files", [scratch / f"phantom-{label}.png" for label in films])
            expect(page.locator("#state")).to_contain_text("3 answers", timeout=60_000)
            page.wait_for_function("() => [...document.images].every((one) => one.complete)")
            page.screenshot(path=DOCS / "tablet.png")
            server.shutdown()


if __name__ == "__main__":
    main()
