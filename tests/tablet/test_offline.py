"""The kept copy, against a slow link, a cut link and a host that misbehaves."""

import re

import pytest
from playwright.sync_api import expect

from helpers import dicom, encoded, film
from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.tablet.site import write_site
from tablet.clinic import CLASSIFIER, PATIENCE_MS, altered, read, saved_rows, until_ready

KEPT = "Works without internet."
OLD = open_folder(CLASSIFIER).name
CHECK_FOR_UPDATE = "async () => (await import('./page/keeping.js')).keepCopy()"


def answering_model(page):
    read(page, {"film.png": encoded(film("viral"))})
    row = saved_rows(page)[-1]
    assert row["label"] == "viral"
    return row["model"]


def until_stalled(host):
    assert host.stalled.wait(PATIENCE_MS / 1000)


@pytest.fixture
def new_version(tmp_path):
    folder = altered(tmp_path / "new", padding=300_000)
    write_site([folder], tmp_path / "new_site")
    return folder.name, tmp_path / "new_site"


def test_a_slow_first_load_says_when_it_is_whole_and_then_needs_no_host(tablet, host):
    host.bits_a_second, host.stall_in = 100e6, "internal.wasm"
    tablet.clock.install()
    tablet.goto(host.url)
    until_stalled(host)
    tablet.clock.fast_forward("02:00")
    expect(tablet.locator("#offline")).to_have_text(re.compile(r"Downloading: \d+ of 1\d MB"))
    expect(tablet.locator("#files")).to_be_disabled()
    host.resume.set()
    expect(tablet.locator("#offline")).to_have_text(KEPT)
    until_ready(tablet)
    # With models of 4.5 MB and 7 MB in place of this small one, the whole must be under 25 MB.
    assert host.sent + 11.5e6 < 25e6

    host.fault = "down"
    tablet.context.new_cdp_session(tablet).send("Network.clearBrowserCache")
    tablet.goto(f"{host.url}?from=home")
    read(tablet, {"a.dcm": dicom(film("viral")), "b.tif": encoded(film("viral"), "TIFF")})
    assert [row["label"] for row in saved_rows(tablet)] == ["viral", "viral"]
    expect(tablet.locator("#offline")).to_have_text(KEPT)


def test_an_interrupted_first_load_says_so_and_goes_on_where_it_stopped(tablet, host):
    host.stall_in = "internal.wasm"
    tablet.goto(host.url)
    until_stalled(host)
    host.fault = "down"
    host.resume.set()
    expect(tablet.locator("#state")).to_contain_text("The download has not finished")
    expect(tablet.locator("#offline")).to_have_text("Still needs the internet.")
    host.fault = None
    tablet.evaluate("dispatchEvent(new Event('online'))")
    assert answering_model(tablet) == OLD
    expect(tablet.locator("#offline")).to_have_text(KEPT)
    assert sum(name.endswith(".tflite") for name in host.requests) == 1


def test_the_old_model_answers_until_the_new_one_is_whole(page, host, new_version):
    new, host.site = new_version
    host.bits_a_second, host.stall_in = 5e6, ".tflite"
    page.reload()
    until_stalled(host)
    assert answering_model(page) == OLD

    host.fault = "down"
    host.resume.set()
    page.evaluate(CHECK_FOR_UPDATE)
    page.reload()
    assert answering_model(page) == OLD

    page.evaluate(CHECK_FOR_UPDATE)
    host.fault, host.sent = None, 0
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#update")).to_be_visible()
    assert host.sent < 1e6, "only what changed is downloaded"
    host.fault = "down"
    with page.expect_navigation():
        page.tap("#update button")
    answering_model(page)
    assert [row["model"] for row in saved_rows(page)] == [OLD, OLD, new]


def test_an_untouched_page_takes_a_new_version_by_itself(page, host, new_version):
    new, host.site = new_version
    page.evaluate(CHECK_FOR_UPDATE.replace("async () => ", "async () => void "))
    expect(page.locator("#models")).to_contain_text(new)


def test_a_failing_host_neither_delays_nor_replaces_the_kept_copy(page, host, new_version):
    _, host.site = new_version
    # A half-copied site first, whose list of files is new. A host that hangs never answers.
    for host.fault, host.faulty in [
        ("maintenance", ".tflite"),
        ("404", ".tflite"),
        ("maintenance", ""),
        ("404", ""),
        ("hang", ""),
    ]:
        page.reload()
        assert answering_model(page) == OLD
        if host.fault != "hang":
            page.evaluate(CHECK_FOR_UPDATE)
        expect(page.locator("#offline")).to_have_text(KEPT)
        expect(page.locator("#update")).to_be_hidden()
    assert any(name.startswith("models/") for name in host.requests)


def test_a_browser_that_keeps_nothing_still_answers_and_says_so(tablet, host):
    tablet.add_init_script("delete Navigator.prototype.serviceWorker; indexedDB.open = null")
    tablet.goto(host.url)
    assert answering_model(tablet) == OLD
    expect(tablet.locator("#offline")).to_have_text("Still needs the internet.")
    expect(tablet.locator("#unkept")).to_be_visible()


def test_an_older_browser_keeps_only_the_runtime_that_it_can_run(tablet, host):
    tablet.add_init_script("WebAssembly.instantiate = () => Promise.reject(new Error('too new'))")
    tablet.goto(host.url)
    until_ready(tablet)
    host.fault = "down"
    tablet.reload()
    assert answering_model(tablet) == OLD
    builds = [name.rsplit("/")[-1] for name in host.requests if name.endswith("internal.wasm")]
    assert builds == ["litert_wasm_compat_internal.wasm"]


def test_it_can_be_added_to_the_home_screen(modules):
    tools = modules.context.new_cdp_session(modules)
    objections = tools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {objection["errorId"] for objection in objections} <= {"in-incognito"}
    manifest = tools.send("Page.getAppManifest")
    assert not manifest["errors"] and manifest["manifest"]["display"] == "kStandalone"
    for icon in manifest["manifest"]["icons"]:
        width = "async (url) => (await createImageBitmap(await (await fetch(url)).blob())).width"
        assert icon["sizes"].startswith(f"{modules.evaluate(width, icon['url'])}x")
