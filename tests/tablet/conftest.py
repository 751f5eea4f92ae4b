import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

from keras_pneumonia.store.folder import open_folder
from keras_pneumonia.tablet.site import write_site
from tablet.clinic import CLASSIFIER, PATIENCE_MS, Host, until_ready


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """The stored classifier's page."""
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    folder = tmp_path_factory.mktemp("site")
    write_site([open_folder(CLASSIFIER)], folder)
    return folder


@pytest.fixture(scope="package")
def browser(site):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextlib.contextmanager
def new_tablet(browser):
    """A tab on a device that has never seen the page. An uncaught error fails the test."""
    size, errors = {"width": 820, "height": 1180}, []
    with browser.new_context(viewport=size, has_touch=True, timezone_id="Asia/Kathmandu") as device:
        device.set_default_timeout(PATIENCE_MS)
        device.on("weberror", lambda error: errors.append(error.error))
        yield device.new_page()
    assert not errors


@pytest.fixture
def tablet(browser):
    with new_tablet(browser) as page:
        yield page


@pytest.fixture
def host(site):
    with Host(site) as host:
        yield host


@pytest.fixture
def page(tablet, host):
    tablet.goto(host.url)
    until_ready(tablet)
    return tablet


@pytest.fixture
def page_of(tablet, host, tmp_path):
    """Opens the page of the given models."""

    def page_of(*folders):
        host.site = tmp_path / "site"
        write_site(folders, host.site)
        tablet.goto(host.url)
        until_ready(tablet)
        return tablet

    return page_of


@pytest.fixture(scope="package")
def modules(browser, site):
    """One tab for all the tests that only call the page's modules."""
    with Host(site) as host, new_tablet(browser) as page:
        page.goto(host.url)
        until_ready(page)
        yield page
