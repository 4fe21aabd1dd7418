"""Keys, focus, filters, undo and layout of the review page."""

import pytest
from playwright.sync_api import expect

from medlabel.reports.review_page import review
from tests.reports.review_helpers import (
    ENGLISH,
    build_local_coding_html,
    list_labels,
    list_options,
    make_code,
    press_keys,
    save_records,
    select_text,
)


def wait_until_scrolled(page):
    page.locator("main").evaluate(
        "async (main) => { while (!main.scrollTop) await new Promise(requestAnimationFrame); }"
    )


def get_item_state(page):
    return page.locator(".item").evaluate_all(
        "rows => rows.map(row => [row.className.replace(' selected', ''), row.textContent])"
    )


def test_selecting_a_code_highlights_its_evidence_and_scrolls_to_it(coding_page):
    expect(coding_page.locator("mark", has_text="pneumonia")).not_to_be_in_viewport()
    coding_page.click(".item >> text=About PNA")
    assert coding_page.locator("mark.selected").all_text_contents() == ["fever", "pneumonia"]
    expect(coding_page.locator("mark.current")).to_be_in_viewport()
    press_keys(coding_page, "e")
    assert coding_page.text_content("mark.current") == "fever"


def test_the_selected_evidence_is_on_screen_when_a_note_opens(open_page):
    page = open_page(review([ENGLISH] * 2, [[make_code(ENGLISH, "PNA", 0.9, "pneumonia")]] * 2, ids=[1, 2]).html)
    expect(page.locator("mark.current")).to_be_in_viewport()
    press_keys(page, "ArrowRight")
    expect(page.locator("mark.current")).to_be_in_viewport()


def test_page_down_scrolls_the_note_even_after_a_click_on_a_button(coding_page):
    coding_page.click(".item .accept")
    press_keys(coding_page, "PageDown")
    wait_until_scrolled(coding_page)


def test_space_after_mark_reviewed_scrolls_the_next_note(coding_page):
    press_keys(coding_page, "ArrowRight ArrowRight")
    coding_page.click("#done")
    press_keys(coding_page, "Space Enter")
    wait_until_scrolled(coding_page)
    assert coding_page.text_content("#progress-text") == "1 of 3 reviewed"


def test_typing_in_the_filter_runs_no_command(coding_page):
    coding_page.keyboard.type("fdisease D49")
    assert coding_page.locator("#notes li:visible").count() == 0
    coding_page.fill("#label-filter", "")
    coding_page.keyboard.type("about cough and")
    press_keys(coding_page, "Backspace Backspace Backspace Enter")
    assert coding_page.locator("#notes li:visible b").all_text_contents() == ["008"]
    assert coding_page.text_content("#note-id") == "008"
    assert coding_page.text_content("#save-state") == ""


def test_suggestions_hidden_by_a_filter_are_shown_before_the_note_is_finished(coding_page):
    coding_page.fill("#score-filter", "90")
    assert list_labels(coding_page) == ["HTN"]
    press_keys(coding_page, "Enter d")
    assert coding_page.text_content("#progress-text") == "0 of 3 reviewed"
    assert list_labels(coding_page, ".selected") == ["PNA"]
    press_keys(coding_page, "r d")
    assert [record["codes"] for record in save_records(coding_page)] == [["HTN"]]


def test_a_held_key_or_a_double_click_finishes_one_note(coding_page):
    for _ in range(3):
        coding_page.keyboard.down("d")
    coding_page.dblclick("#done")
    assert coding_page.text_content("#progress-text") == "2 of 3 reviewed"


def test_every_decision_is_undone_and_redone(coding_page):
    states = [get_item_state(coding_page)]
    for keys in ("a", "r", "p", "x", "nD49\n", "cFEVER\n"):
        coding_page.keyboard.type(keys)
        states.append(get_item_state(coding_page))
    assert len(set(map(str, states))) == len(states)
    press_keys(coding_page, "d Control+z")
    assert (coding_page.text_content("#note-id"), coding_page.text_content("#progress-text")) == (
        "007",
        "0 of 3 reviewed",
    )
    for state in reversed(states[:-1]):
        press_keys(coding_page, "Control+z")
        assert get_item_state(coding_page) == state
    assert coding_page.is_disabled("#undo")
    for state in states[1:]:
        coding_page.click("#redo")
        assert get_item_state(coding_page) == state
    press_keys(coding_page, "Control+Shift+z")
    assert coding_page.text_content("#progress-text") == "1 of 3 reviewed"


def test_undo_after_retyping_leaves_the_type_list_closed(tagging_page):
    tagging_page.keyboard.type("eDisease\n")
    press_keys(tagging_page, "Control+z")
    assert list_labels(tagging_page) == ["疾病", "药物"]
    assert list_options(tagging_page) == [] and tagging_page.input_value("#new-label") == ""


def test_selected_text_is_copied(coding_page):
    select_text(coding_page, "hypertension. Cough")
    press_keys(coding_page, "Control+c")
    coding_page.focus("#new-label")
    press_keys(coding_page, "Control+v")
    assert coding_page.input_value("#new-label") == "hypertension. Cough"


def test_a_double_click_selects_a_marked_word(coding_page):
    coding_page.dblclick("mark >> text=fever", position={"x": 12, "y": 10})
    expect(coding_page.locator("#span-text")).to_have_value("fever")


def test_a_note_is_reviewed_with_buttons_alone(coding_page):
    for button in ("next-item", "next-evidence", "remove-evidence", "principal", "previous-item", "reject", "change"):
        coding_page.click(f"#{button}")
    coding_page.click("#cancel")
    for button in ("finish", "next-note", "previous-note", "accept", "undo", "add"):
        coding_page.click(f"#{button}")
    expect(coding_page.locator("#new-label")).to_be_focused()
    coding_page.click("#filter")
    expect(coding_page.locator("#label-filter")).to_be_focused()
    (record,) = save_records(coding_page)
    assert (record["codes"], record["principal"], len(record["removed_evidence"])) == (["PNA"], "PNA", 1)


@pytest.mark.parametrize("width", [640, 390])
def test_the_note_is_readable_on_a_narrow_screen(open_page, width):
    page = open_page(build_local_coding_html(), width)
    assert page.locator("#text").bounding_box()["width"] > 0.85 * width
    assert page.locator("main").bounding_box()["height"] > 280
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for selector in ("#save", "#done", ".item.selected", "#new-label"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    page.click("#toggle-notes")
    page.click("#notes >> text=008")
    assert page.text_content("#text") == "Cough." and not page.is_visible("#notes")
