"""Results for the review page's tests, and the steps that those tests share."""

import json
import os

from medlabel.reports.review_page import review

CHINESE = "😀😀患者有2型糖尿病，\r\n口服二甲双胍和阿卡\n波糖。𠮷医生：阿卡波糖。"
ENGLISH = "Known hypertension. Cough and fever.\n" + "Nothing new.\n" * 80 + "X-ray shows pneumonia."


def find_span(text, words):
    return {"start": text.index(words), "end": text.index(words) + len(words)}


def make_entity(text, words, label, score=0.9, **fields):
    return {"entity_group": label, "score": score, "word": words, **find_span(text, words), **fields}


def make_code(text, label, score, *phrases, **fields):
    evidence = [{"text": words, "score": 0.5, **find_span(text, words)} for words in phrases]
    return {"label": label, "score": score, "description": f"About {label}", "evidence": evidence, **fields}


def build_coding_html(codes=("I10", "J18.9", "R05.9"), **options):
    """Three notes. Labels that are not ICD codes give a page without a code set, which loads faster."""
    first = [
        make_code(ENGLISH, codes[0], 0.95, "hypertension"),
        make_code(ENGLISH, codes[1], 0.6, "pneumonia", "fever"),
    ]
    results = [first, [make_code("Cough.", codes[2], 0.8, "Cough")], []]
    return review([ENGLISH, "Cough.", "Well."], results, ids=["007", "008", "009"], **options).html


def build_local_coding_html(**options):
    return build_coding_html(
        ("HTN", "PNA", "COUGH"), labels={"D49": "Neoplasm", "FEVER": "High temperature"}, **options
    )


def build_tagging_html():
    entities = [
        make_entity(CHINESE, "2型糖尿病", "疾病", assertion="historical", section="past_medical_history"),
        make_entity(CHINESE, "二甲", "药物", 0.4),
    ]
    return review(CHINESE, entities, labels=["Drug", "Disease", "部位"]).html


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def download_file(page):
    """Save, and return the path of the download."""
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path()


def read_records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def save_records(page):
    return read_records(download_file(page))


def save_entities(page):
    (record,) = save_records(page)
    return [(record["text"][entity["start"] : entity["end"]], entity["label"]) for entity in record["entities"]]


def open_file(page, content):
    """Open a path, bytes or a list of records, and wait until the page has read it."""
    if isinstance(content, os.PathLike):
        content = content.read_bytes()
    elif isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content).encode()
    page.set_input_files("#saved-file", {"name": "saved.jsonl", "mimeType": "application/jsonl", "buffer": content})
    page.locator("#saved-file").evaluate(
        "async (input) => { while (input.value) await new Promise((resolve) => setTimeout(resolve, 10)); }"
    )


def select_text(page, words):
    """Set the browser's selection and send no mouse event, as touch handles do."""
    page.locator("#text").evaluate(
        """(container, words) => {
            const locate = (offset) => {
                const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
                while (walker.nextNode().length < offset) offset -= walker.currentNode.length;
                return [walker.currentNode, offset];
            };
            const start = container.textContent.indexOf(words);
            const changed = new Promise((resolve) => document.addEventListener("selectionchange", () => resolve()));
            getSelection().setBaseAndExtent(...locate(start), ...locate(start + words.length));
            return changed;
        }""",
        words,
    )


def list_labels(page, state=""):
    return page.locator(f".item{state} .label").all_text_contents()


def list_options(page):
    return page.locator("#options b").all_text_contents()


def asks_before_closing(page):
    return not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
