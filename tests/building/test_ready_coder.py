"""`icd10-en` on one short note of each kind of coding decision."""

import pytest
import torch

import medlabel
from tests.tiny import assert_same_results

NOTES = {
    "Type 1 diabetes.": ["E10.9"],
    "COVID-19": ["U07.1"],
    "Impression: HFpEF, chronic. HTN.": ["I11.0", "I50.32"],
    "Hypertension, CKD stage 3b and systolic heart failure.": ["I13.0", "I50.20", "N18.32"],
    "Diabetes with stage 2 chronic kidney disease.": ["E11.22", "N18.2"],
    "Diagnosis: sprain of the left wrist.": ["S63.502A"],
    "Subsequent encounter for a right ankle sprain.": ["S93.401D"],
    "She hurt her left shoulder at work.\nAssessment: rotator cuff tear.": ["M75.102"],
    "Bilateral knee pain.": ["M25.561", "M25.562"],
    "COPD and hypertension.": ["I10", "J44.9"],
    "Kidney stones and hypertension.": ["I10", "N20.0"],
    "Stage 2 sacral decubitus.": ["L89.152"],
    "Type 1 diabetes with gastroparesis. DKA.": ["E10.10", "E10.43", "K31.84"],
    "Systolic CHF with acute kidney injury.": ["I50.20", "N17.9"],
    "Respiratory failure due to acute pancreatitis.": ["J96.90", "K85.90"],
    "Otitis media with pleural effusion.": ["H66.90", "J90"],
    "Ovarian cyst with right shoulder pain.": ["M25.511", "N83.209"],
    "COPD with pneumonia.": ["J18.9", "J44.0"],
    "ESRD on dialysis.": ["N18.6", "Z99.2"],
    "Acute on chronic renal failure.": ["N17.9", "N18.9"],
    "Breast cancer metastatic to bone and lung.": ["C50.919", "C78.00", "C79.51"],
    "Metastatic colon cancer to the liver.": ["C18.9", "C78.7"],
    "Prostate cancer with liver and bone metastases.": ["C61", "C78.7", "C79.51"],
    "Metastatic carcinoma of the prostate.": ["C61"],
    "Squamous cell carcinoma of the esophagus.": ["C15.9"],
    "Gout of the left great toe.": ["M10.072"],
    "Right wrist and elbow pain.": ["M25.521", "M25.531"],
    "Migraine with aura, not intractable": ["G43.109"],
    "Spondylosis without myelopathy or radiculopathy, lumbar region": ["M47.816"],
    "Long term (current) use of anticoagulants": ["Z79.01"],
    "Acute pain of right knee": ["M25.561"],
    "Tophaceous gout.": ["M1A.9XX1"],
    "Wet macular degeneration.": ["H35.3290"],
    "Left hip bursitis.": ["M70.72"],
    "Burn of the left hand.": ["T23.002A"],
    "Laceration of the right index finger.": ["S61.210A"],
    "Dog bite of the left hand.": ["S61.452A", "W54.0XXA"],
    "hypertenison, hyperlipidema": ["E78.5", "I10"],
    "Preeclampsia at 36 weeks of gestation.": ["O14.93", "Z3A.36"],
    "Neck and back pain.": ["M54.2", "M54.9"],
    "Migraine without aura.": ["G43.009"],
    "Left-sided sciatica.": ["M54.32"],
    "Right leg cellulitis. Congestive heart failure.": ["I50.9", "L03.115"],
    "Vitamin B12 deficiency anemia. The anemia is improving.": ["D51.9"],
    "Fever and cough. Diagnosis: acute bronchitis.": ["J20.9"],
    "Morbid obesity with a BMI of 43.": ["E66.01", "Z68.41"],
    "History of breast cancer. Known hypothyroidism.": ["E03.9", "Z85.3"],
    "DISCHARGE DIAGNOSES:\n1. Pneumonia, resolved.": ["J18.9"],
    "Gout: No\nAsthma: Yes": ["J45.909"],
    "Gout. Return if you develop a fever.": ["M10.9"],
    "Gout. A stress test last fall was normal.": ["M10.9"],
    "<p>Gout</p><p>Denies&nbsp;cough</p>": ["M10.9"],
    "Treated for cellu-\nlitis.": ["L03.90"],
    "All is well with us.": [],
    "PRESENT ILLNESS:": [],
}


def get_labels(codes):
    return sorted(code["label"] for code in codes)


@pytest.mark.parametrize(("note", "expected"), NOTES.items())
def test_codes(ready_coder, note, expected):
    codes = ready_coder(note)
    assert get_labels(codes) == expected
    assert sum(code["principal"] for code in codes) <= 1
    for code in codes:
        assert code["billable"] and code["description"]
        assert (
            [note[span["start"] : span["end"]] for span in code["evidence"]]
            == [span["text"] for span in code["evidence"]]
            != []
        )


def test_every_billable_code_is_a_label(ready_coder):
    labels = set(ready_coder.labels)
    assert len(labels) == 74_719
    assert labels >= {"R51.9", "W19.XXXA"} and labels.isdisjoint({"R51", "M54.5", "W19.XXX"})


def test_uncertain_diagnosis_follows_the_setting(ready_coder):
    note = "Assessment: probable pneumonia."
    assert get_labels(ready_coder(note, setting="inpatient")) == ["J18.9"]
    assert ready_coder(note, setting="outpatient") == ready_coder(note) == []
    assert get_labels(ready_coder("Discharge diagnosis: probable pneumonia.")) == ["J18.9"]
    with pytest.raises(ValueError, match="setting must be"):
        ready_coder(note, setting="clinic")


def test_principal_diagnosis_follows_code_first(ready_coder):
    codes = ready_coder("DISCHARGE DIAGNOSES:\n1. Acute systolic heart failure.\n2. Hypertension.\n3. Gout.")
    assert [code["label"] for code in codes if code["principal"]] == ["I11.0"]
    assert {span["section"] for code in codes for span in code["evidence"]} == {"discharge_diagnoses"}


def test_model_gives_the_pipeline_scores(ready_coder):
    notes, model = list(NOTES)[:5], ready_coder.model
    inputs = ready_coder.tokenizer(notes, padding=True, return_tensors="pt")
    scores = model(**inputs).logits.sigmoid().cpu()
    torch.testing.assert_close(model(inputs["input_ids"], inputs["attention_mask"]).logits.sigmoid().cpu(), scores)
    torch.testing.assert_close(torch.from_numpy(ready_coder.score_matrix(notes)), scores)
    for row, codes in zip(scores, ready_coder(notes), strict=True):
        expected = {
            model.config.id2label[column]: row[column].item()
            for column in (row >= model.config.threshold).nonzero()[:, 0].tolist()
        }
        assert {code["label"]: code["score"] for code in codes} == pytest.approx(expected, abs=1e-4)


def test_head_exports(ready_coder):
    head = ready_coder.model.table_head
    inputs = torch.rand(3, head.linear.in_features), torch.tensor([0, 0, 1]), torch.tensor([5, -1])
    inputs = tuple(tensor.to(ready_coder.device) for tensor in inputs)
    torch.testing.assert_close(torch.export.export(head, inputs).module()(*inputs), head(*inputs))


def test_top_k_and_given_codes(ready_coder):
    assert ready_coder("Gout.", top_k=3)[0]["label"] == "M10.9"
    assert len(ready_coder("Gout.", top_k=3)) == 3
    codes = {"A": "Frozen shoulder", "B": "Pneumonia", "M10.9": "Gout, unspecified"}
    assert get_labels(ready_coder("Gout and a frozen shoulder.", codes=codes)) == ["A", "M10.9"]
    assert get_labels(ready_coder("Gout.", codes=codes, top_k=None)) == ["A", "B", "M10.9"]


def test_precision_and_chinese_text_are_refused(ready_coder):
    with pytest.raises(ValueError, match="train-icd --model_name_or_path"):
        ready_coder("Gout.", precision=0.9)
    with pytest.raises(ValueError, match="script is Chinese"):
        ready_coder("患者有高血压。")


def test_saved_copy_gives_the_same_results(ready_coder, tmp_path):
    ready_coder.save_pretrained(tmp_path)
    assert_same_results(medlabel.load(tmp_path)(list(NOTES)), ready_coder(list(NOTES)))
