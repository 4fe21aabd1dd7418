"""Adding, correcting and nesting entities on the review page."""

from medlabel.reports.review_page import review
from tests.reports.review_helpers import (
    CHINESE,
    build_tagging_html,
    download_file,
    list_labels,
    make_entity,
    open_file,
    press_keys,
    save_entities,
    save_records,
    select_text,
)


def test_entities_are_marked_at_code_point_offsets_with_their_context(tagging_page):
    marks = tagging_page.locator("#text mark")
    assert marks.all_text_contents() == ["2型糖尿病", "二甲"]
    assert marks.first.get_attribute("data-label") == "疾病 · historical"
    assert tagging_page.text_content(".item .context") == "historical, past medical history"
    assert tagging_page.text_content("#text") == CHINESE


def test_an_entity_widened_with_the_mouse_keeps_its_type(tagging_page):
    box = tagging_page.locator("#text mark").last.bounding_box()
    middle = box["y"] + box["height"] / 2
    tagging_page.mouse.move(box["x"] + 1, middle)
    tagging_page.mouse.down()
    tagging_page.mouse.move(box["x"] + box["width"] + 5, middle)
    tagging_page.evaluate("getSelection().extend(document.querySelector('#text').lastChild, 2)")
    tagging_page.mouse.up()
    press_keys(tagging_page, "Enter d")
    assert save_entities(tagging_page) == [("2型糖尿病", "疾病"), ("二甲双胍", "药物")]


def test_a_new_entity_has_no_default_type(tagging_page):
    select_text(tagging_page, "医生")
    press_keys(tagging_page, "Enter")
    assert list_labels(tagging_page) == ["疾病", "药物"]
    assert "Choose a type" in tagging_page.text_content("#message")


def test_typing_after_a_selection_searches_types_and_runs_no_command(tagging_page):
    select_text(tagging_page, "阿卡波糖")
    tagging_page.keyboard.type("drug\n")
    assert list_labels(tagging_page, ".accepted") == ["Drug"]
    assert tagging_page.text_content("#progress-text") == "0 of 1 reviewed"


def test_a_mistyped_type_gets_a_question(tagging_page):
    tagging_page.keyboard.type("eDisaese\n")
    assert tagging_page.text_content("#dialog-title") == "Create a new type?"
    press_keys(tagging_page, "Enter Escape d")
    assert save_entities(tagging_page) == [("2型糖尿病", "疾病"), ("二甲", "药物")]


def test_entities_are_rejected_added_and_retyped_by_keyboard(tagging_page):
    tagging_page.keyboard.type("eDisease\n")
    press_keys(tagging_page, "ArrowDown r")
    for _ in range(2):  # the second search goes to the occurrence that has no entity yet
        press_keys(tagging_page, "n")
        tagging_page.keyboard.insert_text("阿卡波糖")
        press_keys(tagging_page, "Enter")
        tagging_page.keyboard.insert_text("药")
        press_keys(tagging_page, "Enter")
    press_keys(tagging_page, "d")
    assert save_entities(tagging_page) == [("2型糖尿病", "Disease"), ("阿卡\n波糖", "药物"), ("阿卡波糖", "药物")]


def test_words_that_are_not_in_the_note_add_nothing(tagging_page):
    tagging_page.keyboard.type("ninsulin\nDrug\n")
    assert tagging_page.locator(".item").count() == 2
    assert "in the note" in tagging_page.text_content("#message")


def test_accepting_a_replaced_entity_again_rejects_its_replacement(tagging_page):
    tagging_page.keyboard.type("eDisease\n")
    select_text(tagging_page, "二甲双胍")
    tagging_page.keyboard.type("Drug\n")
    for _ in range(2):
        tagging_page.click(".item.rejected:has(.number:text('0.')) .accept")
    press_keys(tagging_page, "d")
    assert save_entities(tagging_page) == [("2型糖尿病", "疾病"), ("二甲", "药物")]


def test_a_retyped_entity_stays_single_after_its_file_is_opened(tagging_page):
    tagging_page.keyboard.type("eDisease\nd")
    path = download_file(tagging_page)
    tagging_page.reload()
    open_file(tagging_page, path)
    tagging_page.click(".item.rejected .accept")
    assert save_entities(tagging_page) == [("2型糖尿病", "疾病"), ("二甲", "药物")]


def test_nested_entities_are_added_drawn_and_retyped_independently(tagging_page):
    select_text(tagging_page, "糖尿病")
    tagging_page.check("#nested")
    tagging_page.click("#options >> text=疾病")
    assert tagging_page.locator("mark mark").all_text_contents() == ["糖尿病"]
    tagging_page.keyboard.type("eDisease\nd")
    assert save_entities(tagging_page) == [("2型糖尿病", "疾病"), ("糖尿病", "Disease"), ("二甲", "药物")]


def test_overlapping_suggestions_are_all_kept_when_accepted(open_page):
    text = "left lower lobe pneumonia"
    entities = [make_entity(text, words, "Finding") for words in (text, "left lower lobe", "lobe pneumonia")]
    page = open_page(review(text, entities).html)
    assert page.text_content("#text") == text
    assert page.locator("mark[data-label]").count() == 3
    press_keys(page, "a a a d")
    assert len(save_entities(page)) == 3


def test_assertions_are_set_by_key_or_button_and_saved(tagging_page):
    tagging_page.keyboard.type("eDisease\n")
    press_keys(tagging_page, "ArrowDown 2 d")
    assert [entity["assertion"] for entity in save_records(tagging_page)[0]["entities"]] == ["historical", "absent"]
    tagging_page.click("#assertions >> text=family")
    assert [entity["assertion"] for entity in save_records(tagging_page)[0]["entities"]] == ["family", "absent"]


def test_keys_belong_to_the_input_method_during_composition(tagging_page):
    session = tagging_page.context.new_cdp_session(tagging_page)

    def compose(pinyin, characters):
        session.send("Input.imeSetComposition", {"text": pinyin, "selectionStart": 1, "selectionEnd": 1})
        for key in ("ArrowDown", "Escape", "Enter"):
            session.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229})
        assert tagging_page.input_value("input:focus") == pinyin
        assert tagging_page.text_content("#occurrence") == "" and not tagging_page.is_visible("dialog")
        session.send("Input.insertText", {"text": characters})
        press_keys(tagging_page, "Enter")

    press_keys(tagging_page, "n")
    compose("yisheng", "医生")
    compose("buwei", "部位")
    assert tagging_page.text_content(".item.accepted .name").split()[:2] == ["医生", "部位"]


def test_an_entity_is_selected_and_labelled_by_touch(open_page):
    page = open_page(build_tagging_html(), 390, 750, has_touch=True, is_mobile=True)
    select_text(page, "二甲双")
    select_text(page, "二甲双胍")  # a handle is dragged
    assert page.evaluate("getSelection().toString()") == "二甲双胍"
    page.tap("#options >> text=Drug")
    page.tap("#done")
    assert save_entities(page) == [("2型糖尿病", "疾病"), ("二甲双胍", "Drug")]
