"""Reading films, keeping their answers, looking at one, and saving the CSV."""

import io
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from chest_datasets import phantom
from helpers import dicom, encoded, film
from tablet.clinic import altered, choose, read, rows_of, saved_rows, until_ready

# Holds each file on its way to the worker, so that a batch stops where a test wants it to.
HOLD_AFTER = """(count) => {
  const post = Worker.prototype.postMessage;
  const released = new Promise((resolve) => (window.release = resolve));
  Worker.prototype.postMessage = async function (file) {
    if (count-- <= 0) await released;
    post.call(this, file);
  };
}"""


def films(count):
    return {f"{i}.png": encoded(film(phantom.CLASSES[i % 3], 1000 + i)) for i in range(count)}


def large(label):
    return np.asarray(Image.fromarray(film(label)).resize((1500, 1200)))


def picture_of(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def test_answers_stay_until_clearing_is_confirmed(page, host):
    requests = []
    page.context.on("request", lambda request: requests.append((request.method, request.url)))
    read(page, films(12))
    rows, cards = saved_rows(page), page.locator("#results").inner_text()
    assert all(m == "GET" and url.startswith((host.url, "blob:")) for m, url in requests)
    page.reload()
    until_ready(page)
    assert page.locator("#results").inner_text() == cards
    page.goto("about:blank")
    page.go_back()
    read(page, {"late.png": encoded(film())})
    page.tap("#clear")
    expect(page.locator("#confirm")).to_contain_text("Delete 13 answers")
    expect(page.locator("#confirm")).to_contain_text("Not yet saved in a CSV file: 1.")
    page.get_by_text("Keep them").tap()

    other_tab = page.context.new_page()
    other_tab.goto(host.url)
    assert saved_rows(other_tab)[:12] == rows
    other_tab.tap("#clear")
    other_tab.get_by_text("Delete them").tap()
    expect(other_tab.locator("#state")).to_have_text("Ready.")
    page.reload()
    expect(page.locator("#state")).to_have_text("Ready.")
    pictures = """async () => {
      const { openDB } = await import("./vendor/idb/build/index.js");
      return (await openDB((await indexedDB.databases())[0].name)).count("pictures");
    }"""
    assert page.evaluate(pictures) == 0


def test_saving_during_a_batch_shows_progress_and_waits_for_the_whole_file(page):
    page.evaluate(HOLD_AFTER, 5)
    files = dict.fromkeys((f"{i}.png" for i in range(60)), encoded(film()[::4, ::4]))
    choose(page, files)
    expect(page.locator("#state")).to_have_text("Reading 6 of 60…")
    assert page.locator("#progress").evaluate("bar => [bar.value, bar.max]") == [5, 60]
    expect(page.locator("#clear")).to_be_disabled()
    with page.expect_download() as download:
        page.tap("#save")
        expect(page.locator("#save")).to_have_text("Will save when all are read")
        page.evaluate("release()")
    assert [row["file"] for row in rows_of(download.value)] == list(files)


def test_a_batch_that_is_cut_short_names_what_was_not_read(page):
    page.evaluate(HOLD_AFTER, 2)
    choose(page, films(5))
    expect(page.locator("#state")).to_have_text("Reading 3 of 5…")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator("#unread")).to_contain_text("3 files still to read, from 2.png on")
    expect(page.locator("#results li")).to_have_count(2)


def test_a_file_that_hangs_the_reader_costs_only_its_own_answer(page):
    page.clock.install()
    page.evaluate(HOLD_AFTER, 0)
    choose(page, films(1))
    expect(page.locator("#state")).to_have_text("Reading 1 of 1…")
    page.wait_for_function("async () => (await navigator.locks.query()).held.length")
    page.clock.fast_forward("03:00")
    expect(page.locator("li.error")).to_contain_text("it took too long")
    page.evaluate("release()")
    read(page, films(1))
    assert [row["status"] for row in saved_rows(page)] == ["error", "ok"]


def test_the_csv_is_dated_and_excel_shows_its_names_as_they_are(page):
    names = ["胸部 Müller.png", 'a,"b".png', "=<img src=x>.png", "00000012", "1E5", "3-4"]
    read(page, dict.fromkeys(names, encoded(film())))
    with page.expect_download() as download:
        page.tap("#save")
    rows = rows_of(download.value)
    assert download.value.path().read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row["file"] for row in rows] == names[:2] + [f"'{name}" for name in names[2:]]
    assert page.locator("li .file").all_inner_texts() == names[::-1]
    now = datetime.now(ZoneInfo("Asia/Kathmandu")).replace(tzinfo=None)
    saved = datetime.strptime(download.value.suggested_filename, "xray-answers-%Y-%m-%d-%H%M%S.csv")
    for time in [saved, *(datetime.fromisoformat(row["time"]) for row in rows)]:
        assert abs(time - now) < timedelta(minutes=10)


def test_a_tapped_film_opens_at_full_size_with_zoom_and_a_heat_map_switch(page, host):
    read(page, {"a.dcm": dicom(large("bacterial")), "b.jpg": encoded(large("bacterial"), "JPEG")})
    page.reload()
    viewer, picture = page.locator("#viewer"), page.locator("#viewer .picture")
    page.locator("li .picture").last.tap()
    assert picture.locator("> canvas").evaluate("c => [c.width, c.height]") == [1500, 1200]
    assert picture.bounding_box()["width"] == 820

    tint = np.ptp(picture_of(picture), axis=2) > 20
    assert 0.02 < tint.mean() < 0.4
    lesion = phantom.draw("bacterial", 1000).finding
    assert tint[np.asarray(Image.fromarray(lesion).resize(tint.shape[::-1]))].mean() > 0.7
    viewer.get_by_label("Heat map").uncheck()
    assert np.ptp(picture_of(picture), axis=2).max() < 3

    viewer.get_by_label("Zoom in").tap()
    page.wait_for_function("() => stage.firstChild.getBoundingClientRect().width > 1200")
    page.go_back()
    expect(viewer).to_be_hidden()
    assert page.url == host.url
    page.locator("li .picture").first.tap()
    expect(picture.locator("img")).to_have_js_property("naturalWidth", 1500)
    viewer.get_by_text("Back").tap()
    expect(viewer).to_be_hidden()


def test_the_page_speaks_to_a_health_worker(page_of, tmp_path):
    page = page_of(altered(tmp_path / "children", limits={"max_age": 5}))
    expect(page.locator("h1")).to_contain_text("X-ray")
    expect(page.locator("header")).to_contain_text("pneumonia in children aged 5 or under")
    expect(page.locator("#synthetic")).to_be_visible()
    expect(page.locator("#camera")).to_have_attribute("capture", "environment")
    read(page, {"image.jpg": encoded(large("bacterial"), "JPEG", mode="RGB")}, "#camera")
    read(page, {"well.png": encoded(film()), "inverted.png": encoded(255 - film()), "x": b"text"})
    headings = page.locator("li h2")
    expect(headings).to_have_text(
        ["Could not read this file", "No answer", "No signs of pneumonia", "Signs of pneumonia"]
    )
    colours = headings.evaluate_all("all => all.map((one) => getComputedStyle(one).color)")
    assert len(set(colours[1:])) == 3
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(("status", "heading"), [("uncertain", "Not sure"), ("ok", "No signs")])
def test_no_bar_contradicts_the_words_above_it(modules, status, heading):
    answer = {
        "status": status,
        "label": "normal",
        "positive": False,
        "score": 0.7,
        "threshold": 0.72,
        "classes": ["normal", "bacterial", "viral"],
        "probabilities": [0.3, 0.1, 0.6],
    }
    words = """async (answer) => {
      const { verdict, bars } = await import("./page/wording.js");
      return [verdict(answer), bars(answer)];
    }"""
    verdict, (bar,) = modules.evaluate(words, answer)
    assert verdict["heading"].startswith(heading) and not re.search("lean|viral", str(verdict))
    assert (bar["value"], bar["limit"]) == (0.7, 0.72)
