"""Training keeps the whole code set, and follows the labels where they differ from the coding rules."""

import pytest
import torch

import medlabel
from tests.tiny import EXAMPLES, run_program, write_records


def get_labels(coder, note):
    return sorted(code["label"] for code in coder(note))


@pytest.fixture(scope="module")
def corrected_coder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corrections")
    notes = [
        ("Assessment: hypertension. Heart failure.", ["I10", "I50.9"], []),
        ("Assessment: headache.", ["R51"], []),
        ("Assessment: sugar trouble.", ["E11.9"], [{"code": "E11.9", "start": 12, "end": 25}]),
    ]
    records = [
        {"id": str(index), "group": str(index), "text": f"{text} Visit {index}.", "codes": codes, "evidence": evidence}
        for index, (text, codes, evidence) in enumerate(notes * 5)
    ]
    records.append(
        {
            "id": "x",
            "group": "x",
            "text": "Zyxwell",
            "codes": ["B20"],
            "evidence": [{"code": "B20", "start": 0, "end": 7}],
        }
    )
    path = write_records(directory / "reviewed.jsonl", records)
    flags = ["--train_file", path, "--validation_file", path, "--model_name_or_path", "icd10-en"]
    assert run_program("coder", [*flags, "--output_dir", directory / "coder", "--disable_tqdm", "true"]) == 0
    return medlabel.load(directory / "coder")


def test_corrections_disable_a_rule_and_teach_codes_and_terms(corrected_coder):
    assert corrected_coder.model.config.disabled_rules == ["combination_codes"]
    assert get_labels(corrected_coder, "Heart failure. Hypertension.") == ["I10", "I50.9"]
    assert [(code["label"], code["billable"]) for code in corrected_coder("Headache.")] == [("R51", False)]
    assert get_labels(corrected_coder, "Impression: sugar trouble.") == ["E11.9"]


def test_corrections_keep_other_codes_and_save_no_private_term(corrected_coder):
    assert get_labels(corrected_coder, "Gout.") == ["M10.9"]
    assert [term for term, _ in corrected_coder.model.code_table.terms["learned"]] == ["sugar trouble"]


def test_trained_coder_returns_a_code_without_training_notes(tmp_path, tiny_encoder):
    flags = [
        "--train_file",
        EXAMPLES["coder"],
        "--code_system",
        "icd10",
        "--encoder",
        tiny_encoder,
        "--group_column",
        "id",
    ]
    assert run_program("coder", [*flags, "--num_train_epochs", "5", "--output_dir", tmp_path / "coder"]) == 0
    coder, note = medlabel.load(tmp_path / "coder"), "Admitted with pneumonia and sick sinus syndrome."
    config = coder.model.config
    assert "I49.5" not in config.codes
    assert get_labels(coder, note) == ["I49.5", "J18.9"]
    scores = coder.model(**coder.tokenizer([note], return_tensors="pt")).logits.sigmoid().cpu()
    torch.testing.assert_close(torch.from_numpy(coder.score_matrix([note])), scores)
    for code in coder(note):
        assert scores[0, config.label2id[code["label"]]].item() == pytest.approx(code["score"], abs=1e-4)
