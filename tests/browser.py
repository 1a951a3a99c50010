"""The system's Chromium, driven by Playwright."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("The dashboard's tests need Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """The test fails if a script throws, breaks the page's own policy, or asks for anything beyond loopback."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}, timezone_id="Pacific/Auckland"), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda asked: urlsplit(asked.url).hostname == "127.0.0.1" or faults.append(asked.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not faults
