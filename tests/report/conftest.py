import os
import shutil

import pytest
from page_helpers import settle
from playwright.sync_api import Error, sync_playwright


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(executable_path=path)
        except Error:
            if os.environ.get("CORANK_NEEDS_BROWSER"):
                raise
            pytest.skip("there is no Chromium, so the report is not tested in a browser")
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Every page must end without an error, and without a request for anything but itself."""
    problems, contexts = [], []

    def opened(path, state="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request",
            lambda r: (
                r.url.startswith((path.parent.as_uri(), "data:", "blob:")) or problems.append(r.url)
            ),
        )
        page.goto(path.as_uri() + state)
        page.wait_for_selector("body[data-ready]")
        settle(page)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not problems
