import shutil
from itertools import count

import pytest

from tests.reports.review_helpers import build_coding_html, build_local_coding_html, build_tagging_html

_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_OFFLINE_FLAGS, "--disable-gpu"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a local file. The test fails if the page logs an error or requests anything else."""
    contexts, errors, page_numbers = [], [], count()

    def open_html(html, width=1280, height=720, **context_options):
        context = browser.new_context(viewport={"width": width, "height": height}, **context_options)
        contexts.append(context)
        context.set_default_timeout(8000)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or errors.append(request.url))
        path = tmp_path / f"page-{next(page_numbers)}.html"
        path.write_bytes(html.encode())
        page = context.new_page()
        page.goto(path.as_uri())
        if page.locator("#editor").count():
            page.wait_for_selector("body.loaded")
        return page

    yield open_html
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def icd_page(open_page):
    return open_page(build_coding_html())


@pytest.fixture
def coding_page(open_page):
    return open_page(build_local_coding_html())


@pytest.fixture
def tagging_page(open_page):
    return open_page(build_tagging_html())
