import json
from importlib.resources import files

from medlabel.dataset_scripts.terminology.releases import read_installed_release

NOTES_FILE = files("medlabel.building") / "data" / "notes_en.jsonl"
NOTES = [json.loads(line) for line in NOTES_FILE.read_text(encoding="utf-8").splitlines()]


def test_every_code_is_billable_in_the_installed_release():
    billable_codes = set(read_installed_release().billable)
    assert {code for note in NOTES for code in note["codes"]} - billable_codes == set()


def test_every_principal_diagnosis_is_one_of_the_codes_of_its_note():
    assert [note["id"] for note in NOTES if note["principal"] not in note["codes"]] == []
