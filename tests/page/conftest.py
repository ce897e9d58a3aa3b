"""The page in Chromium, against a real server."""

import os
import shutil
from pathlib import Path

import pytest
from browsing import FIRST, SLOW
from playwright.sync_api import expect, sync_playwright
from serving import served

# The headless shell comes first, since it does the same work as the whole browser in half the processor time.
NAMES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def address():
    with served("--agent", FIRST, "--agent", SLOW) as server:
        yield server.address


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    has_own = Path(playwright.chromium.executable_path).exists()  # from `playwright install`
    if not (CHROMIUM or has_own) and not os.environ.get("NEEDS_BROWSER"):
        pytest.skip("Chromium is not installed")
    return playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, address):
    """Opens a page. The test fails on any error of a script, and on any request that leaves this machine."""
    contexts, problems = [], []

    def open_page(address=address, **options):
        contexts.append(context := browser.new_context(**options))
        context.on(
            "console", lambda m: m.type == "error" and "Failed to load" not in m.text and problems.append(m.text)
        )
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("request", lambda request: address[:-1] in request.url or problems.append(request.url))
        page = context.new_page()
        page.goto(address)
        expect(page.locator("#setup")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def page(visit):
    return visit()
