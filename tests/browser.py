"""Pages in real, headless browsers that reach no network."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def chromium():
    path = installed("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_OFFLINE)


@contextmanager
def tab(browser, path, width=1280, height=900, within=None, **options):
    """A page that may log nothing, and load only itself or files under the folder `within`."""
    with browser.new_page(viewport={"width": width, "height": height}, **options) as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert complaints == []
    allowed = ("data:", "blob:", f"{within.as_uri()}/" if within else path.as_uri())
    assert [url for url in requests if not url.startswith(allowed)] == []


@contextmanager
def opened(path, *size, **options):
    """A `tab` in a Chromium of its own."""
    with chromium() as browser, tab(browser, path, *size, **options) as page:
        yield page


@contextmanager
def in_firefox(path, width=1280, height=900):
    """A Selenium driver, since Playwright drives only its own build of Firefox."""
    from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

    options = FirefoxOptions()
    options.binary_location = installed("firefox-esr", "firefox")
    options.add_argument("-headless")
    for name, value in FIREFOX_OFFLINE.items():
        options.set_preference(name, value)
    with Firefox(options, FirefoxService(installed("geckodriver"))) as driver:
        driver.set_window_size(width, height)
        driver.implicitly_wait(20)
        driver.get(path.as_uri())
        yield driver
