"""The review page in Firefox, driven through Mozilla's Marionette."""

import shutil

import pytest

from tests.reports.review_helpers import CHINESE, build_coding_html, build_tagging_html, read_records

# Marionette's own profile already turns off updates, telemetry and remote settings.
_OFFLINE_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory, download_directory):
    if not (binary := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox-esr is not on PATH")
    from marionette_driver.marionette import Marionette

    workspace = tmp_path_factory.mktemp("firefox")
    download_preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(download_directory),
        "browser.download.alwaysOpenPanel": False,
    }
    driver = Marionette(
        port=0,
        app="fxdesktop",
        bin=binary,
        headless=True,
        workspace=str(workspace),
        gecko_log=str(workspace / "gecko.log"),
        prefs=_OFFLINE_PREFERENCES | download_preferences,
    )
    try:
        driver.start_session({"strictFileInteractability": False})
        driver.timeout.implicit = 30
        driver.set_window_rect(width=1280, height=800)
        yield driver
    finally:
        driver.cleanup()


def load_html(firefox, path, html):
    path.write_bytes(html.encode())
    firefox.navigate(path.as_uri())
    firefox.find_element("css selector", "body.loaded")


def type_keys(firefox, keys):
    firefox.actions.sequence("key", "keyboard").send_keys(keys.replace("\n", "\ue007")).perform()


def download_file(firefox, download_directory, target):
    from marionette_driver import Wait

    path = download_directory / "reviewed.jsonl"
    type_keys(firefox, "s")
    Wait(firefox, timeout=30).until(lambda _: path.exists() and path.stat().st_size > 0)
    return path.rename(target)


def test_codes_are_searched_saved_and_reopened(firefox, download_directory, tmp_path):
    load_html(firefox, tmp_path / "page.html", build_coding_html())
    type_keys(firefox, "arnCHF\np")
    firefox.find_element("id", "done").click()
    type_keys(firefox, " r")
    path = download_file(firefox, download_directory, tmp_path / "saved.jsonl")
    finished, draft = read_records(path)
    assert (finished["codes"], finished["principal"], draft["id"]) == (["I10", "I50.9"], "I50.9", "008")

    load_html(firefox, tmp_path / "again.html", build_coding_html())
    firefox.find_element("id", "saved-file").send_keys(str(path))
    assert firefox.find_element("css selector", ".item.rejected .label").text == "R05.9"


def test_an_entity_is_widened_by_dragging(firefox, download_directory, tmp_path):
    load_html(firefox, tmp_path / "page.html", build_tagging_html())
    box = firefox.find_elements("css selector", "mark")[1].rect
    row = int(box["y"] + box["height"] / 2)
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(int(box["x"] + 2), row).pointer_down()
    mouse.pointer_move(int(box["x"] + box["width"] + 33), row).pointer_up().perform()
    selected_text = firefox.execute_script("return window.getSelection().toString()")
    type_keys(firefox, "drug\nd")
    (record,) = read_records(download_file(firefox, download_directory, tmp_path / "saved.jsonl"))
    entity = record["entities"][1]
    assert selected_text.startswith("二甲双")
    assert (CHINESE[entity["start"] : entity["end"]], entity["label"]) == (selected_text, "Drug")
