import re

import pytest

from benchmarks.starters.__main__ import parse_markup, read_content
from medlabel.starters import clinical_en, grammar, medical_zh

WORD_LISTS = {name: ["x"] for name in ("synonym", "table_disease", "table_drug", "table_procedure")}


def test_expansion_gives_exact_entity_offsets(tmp_path, monkeypatch):
    rules = "# comment\n[text]\n{item:sentence}{, | and }{item:upper}\\n{#3-3} mg\n[item = Drug]\n{name}|low {name}\n"
    (tmp_path / "rules.txt").write_text(rules)
    monkeypatch.setattr(grammar, "GRAMMAR_DIRECTORY", tmp_path)
    records = list(grammar.Grammar(["rules.txt"], {"name": ["a|b"]}).generate_texts(100, seed=0))
    assert len({record["text"] for record in records}) == 8
    for record in records:
        match = re.fullmatch(r"(A\|b|Low a\|b)(?:, | and )((?:LOW )?A\|B)\n3 mg", record["text"])
        assert [(entity["start"], entity["end"]) for entity in record["entities"]] == [match.span(1), match.span(2)]


@pytest.mark.parametrize(("recipe", "benchmark_file"), [(clinical_en, "notes_en.txt"), (medical_zh, "records_zh.txt")])
def test_grammars_expand_fully_and_generate_no_benchmark_sentence(recipe, benchmark_file):
    records = grammar.Grammar(recipe.GRAMMAR_FILES, WORD_LISTS).generate_texts(recipe.SYNTHETIC_TEXT_COUNT, seed=42)
    texts = "\n".join(record["text"] for record in records)
    assert not re.search(r"[{}|]", texts)
    benchmark = map(parse_markup, read_content(benchmark_file).split("\n\n"))
    assert not [text for text, spans in benchmark if spans and text in texts]


def test_removing_a_sentence_shifts_later_entities():
    entities = [{"start": 4, "end": 8, "label": "Problem"}, {"start": 28, "end": 37, "label": "Drug"}]
    record = {"id": "1", "text": "Has gout. Smokes a lot.\nGot St. Johns.", "entities": entities}
    assert clinical_en.remove_sentences(record, [{"start": 10, "end": 16, "label": "History"}]) == {
        "id": "1",
        "text": "Has gout. Got St. Johns.",
        "entities": [entities[0], {"start": 14, "end": 23, "label": "Drug"}],
    }
