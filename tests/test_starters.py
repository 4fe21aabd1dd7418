import json

import pytest

import medlabel
from medlabel.cli import main
from medlabel.starters import packing
from tests.tiny import EXAMPLES


def test_tag_picks_a_starter_by_script_and_each_speaks_once(tmp_path, capfd):
    packing._print_notice.cache_clear()
    for name, text in {"a": "患者有高血压。", "b": "She has cystic fibrosis."}.items():
        (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
    assert main(["tag", str(tmp_path)]) == 0
    medlabel.load("medical-zh")
    output, messages = capfd.readouterr()
    assert [json.loads(row)["entities"][0]["word"] for row in output.splitlines()] == ["高血压", "cystic fibrosis"]
    assert messages.count("not for clinical decisions") == 2


@pytest.mark.parametrize("name", packing.STARTERS)
def test_a_card_gives_its_name_credit_terms_and_scores(name):
    card = (packing.get_starter_directory(name) / "README.md").read_text(encoding="utf-8")
    for part in (f"\n# {name}\n", f'medlabel.load("{name}")', "- Credit: ", "- Terms: ", "F1 | 0."):
        assert part in card


def test_a_tagger_that_goes_on_from_a_starter_keeps_its_credit(tmp_path):
    flags = ["--train_file", EXAMPLES["tagger"], "--model_name_or_path", "medical-zh", "--max_steps", 1]
    assert main(["train-ner", *map(str, flags), "--output_dir", str(tmp_path / "out")]) == 0
    assert "- Credit: ChineseBLUE" in (tmp_path / "out" / "README.md").read_text(encoding="utf-8")
