"""Size, load time and search latency of the review page in Chromium: `python -m benchmarks.speed.review_page`."""

import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import medlabel

# Each is typed one character at a time, so the broadest prefixes are measured too.
QUERIES = (
    "hypertension",
    "acute on chronic CHF",
    "fracture of left femur",
    "injury",
    "of unspecified",
    "I50.23",
    "0DTJ",
)
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# From the input event to the end of the layout of its results.
_TIME_KEYSTROKE = """(field, query) => {
    const start = performance.now();
    field.value = query;
    field.dispatchEvent(new InputEvent("input"));
    document.getElementById("options").offsetHeight;
    return performance.now() - start;
}"""


def main() -> None:
    review_page = medlabel.review(["Well."], [[]], kind="codes")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        path = Path(directory) / "review.html"
        review_page.save(path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE_FLAGS)
        page = browser.new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("body.loaded")
        load_ms = page.evaluate("performance.now()")
        prefixes = [query[:length] for query in QUERIES for length in range(1, len(query) + 1)]
        latencies = [page.locator("#new-label").evaluate(_TIME_KEYSTROKE, prefix) for prefix in prefixes]
    print(f"Page without notes: {len(review_page.html.encode()) / 1e6:.1f} MB")
    print(f"Search ready after: {load_ms:.0f} ms")
    print(f"{len(latencies)} keystrokes: median {statistics.median(latencies):.0f} ms, maximum {max(latencies):.0f} ms")


if __name__ == "__main__":
    main()
