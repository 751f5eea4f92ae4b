import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from chest_datasets.errors import InputError
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from helpers import dicom, encoded, film, write
from keras_pneumonia.app import app
from keras_pneumonia.predict import predict

needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("npm")), reason="needs chromium and npm"
)


@pytest.fixture
def served(request):
    model = request.getfixturevalue(getattr(request, "param", "demo_model"))
    command = [sys.executable, "-m", "keras_pneumonia.app", "--model", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process, process.stdout.readline().strip()
        process.kill()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(
            viewport={"width": 820, "height": 1180}, has_touch=True
        ).new_page()
        browser.close()


def wait_until(page, state):
    expect(page.locator("#state")).to_have_text(state, timeout=60_000)


def answers_for(page, files):
    wait_until(page, "Ready")
    page.set_input_files("#files", files)
    wait_until(page, f"Images read: {len(files)}")
    with page.expect_download() as download:
        page.tap("#save")
    with open(download.value.path(), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@needs_browser
def test_the_page_answers_like_predict_and_then_works_offline(served, page, demo_model, tmp_path):
    process, url = served
    assert url.startswith("http://127.0.0.1:")
    requests = []
    page.context.on("request", lambda request: requests.append(request))
    wide = np.asarray(Image.fromarray(film("bacterial")).resize((701, 433)))
    exif = Image.Exif()
    exif[0x0112] = 6
    good = {
        "wide.jpg": encoded(wide, "JPEG"),
        "turned.jpg": encoded(np.rot90(wide), "JPEG", exif=exif),
        "=<img src=x>.png": encoded(film("viral"), mode="RGBA"),
        "deep.png": encoded(film().astype(np.uint16) * 257),
        "inverted.png": encoded(255 - film()),
    }
    bad = {
        "text.png": b"text",
        "cut.jpg": good["wide.jpg"][: len(good["wide.jpg"]) * 3 // 4],
        "cut.png": good["deep.png"][: len(good["deep.png"]) * 3 // 4],
        "twelve.png": encoded(film().astype(np.uint16) * 16),
        "a.dcm": dicom(film()),
    }
    files = [write(tmp_path / name, content) for name, content in (good | bad).items()]
    page.goto(url)
    rows = answers_for(page, files)

    for row, local in zip(rows, predict(files[: len(good)], demo_model), strict=False):
        assert (row["model"], row["status"]) == (local.model, local.status)
        assert (row["label"], row["reason"]) == (local.label or "", local.reason or "")
        assert float(row["score"] or 0) == pytest.approx(local.score or 0, abs=0.02)
    assert [(row["status"], row["label"]) for row in rows[len(good) :]] == [("error", "")] * 5
    assert rows[2]["file"] == "'=<img src=x>.png" and page.locator("img").count() == 0
    expect(page.locator("li.out_of_scope")).to_contain_text("inverted")
    expect(page.locator("#synthetic")).to_be_visible()

    square = page.evaluate(
        """async (bytes) => {
          const { readPicture, resize } = await import("./reader.js");
          return [...resize(await readPicture(new Blob([new Uint8Array(bytes)]), 1e8), 64)];
        }""",
        list(good["wide.jpg"]),
    )
    expected = resize(next(read_frames(good["wide.jpg"])).pixels, 64)
    np.testing.assert_allclose(square, expected.ravel().astype(int), atol=1)
    assert all(r.url.startswith((url, "blob:")) and r.method == "GET" for r in requests)

    process.kill()
    process.wait()
    page.reload()
    assert answers_for(page, files[:1]) == rows[:1]


@needs_browser
@pytest.mark.parametrize("served", ["detector"], indirect=True)
def test_the_page_draws_a_detectors_boxes(served, page, detector, tmp_path):
    wide = [Image.fromarray(film(label)).resize((400, 300)) for label in ("normal", "viral")]
    files = [write(tmp_path / f"{i}.png", encoded(picture)) for i, picture in enumerate(wide)]
    page.goto(served[1])
    healthy, viral = answers_for(page, files)
    local = next(predict(files[1], detector))
    assert (healthy["boxes"], viral["findings"], len(local.boxes)) == ("[]", "viral", 2)
    boxes = [
        sorted(box["box"] for box in some) for some in (json.loads(viral["boxes"]), local.boxes)
    ]
    np.testing.assert_allclose(*boxes, atol=3)
    inked = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert [canvas.evaluate(inked) for canvas in page.locator(".heat").all()] == [True, False]
    caption = "c => c.getContext('2d').measureText('viral').width"
    assert page.locator(".heat").first.evaluate(caption) > 30


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_static_files_replace_only_an_earlier_copy(tmp_path, demo_model):
    app(out=tmp_path / "site")
    app(demo_model, tmp_path / "site")
    assert (tmp_path / "site/model.tflite").read_bytes() == (
        demo_model / "model.tflite"
    ).read_bytes()
    write(tmp_path / "mine" / "index.html", b"mine")
    with pytest.raises(InputError, match="is not empty"):
        app(demo_model, tmp_path / "mine")
