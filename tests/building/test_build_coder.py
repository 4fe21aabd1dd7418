import json
import subprocess
import sys
import zipfile

import pytest

import medlabel
from medlabel.cli import main

TABULAR = """<?xml version="1.0"?><ICD10CM.tabular><version>2031</version><chapter><section>
<diag><name>J45</name><desc>Asthma</desc>
  <diag><name>J45.2</name><desc>Mild intermittent asthma</desc></diag>
  <diag><name>J45.9</name><desc>Asthma, unspecified</desc></diag></diag>
<diag><name>W19</name><desc>Unspecified fall</desc>
  <sevenChrDef><extension char="A">initial encounter</extension>
  <extension char="S">sequela</extension></sevenChrDef></diag>
<diag><name>C61</name><desc>Malignant neoplasm of prostate</desc></diag>
</section></chapter></ICD10CM.tabular>"""
INDEX = """<?xml version="1.0"?><ICD10CM.index><version>{year}</version><letter><mainTerm>
<title>Wheezer<nemod>(happy)</nemod></title><term><title>seasonal</title><code>J45.2</code></term>
</mainTerm></letter></ICD10CM.index>"""
CHINESE_ROWS = {
    "E11.900": "2型糖尿病",
    "E10.900": "1型糖尿病",
    "E11.201+N08.3*": "2型糖尿病性肾病",
    "I10.x00x002": "高血压",
    "I10.x04": "高血压2级",
    "E05.900x001": "甲状腺功能亢进症",
    "I63.900": "脑梗死",
}
WITHOUT_MEDLABEL = """
import json, sys
sys.modules["medlabel"] = sys.modules["opencc"] = None
from transformers import pipeline
print(json.dumps([code["label"] for code in pipeline(model=sys.argv[1], trust_remote_code=True)("診斷：腦梗死")]))
"""


def write_archive(path, *documents):
    with zipfile.ZipFile(path, "w") as archive:
        for index, document in enumerate(documents):
            archive.writestr(f"release/{index}.dat", document)
    return path


def build_coder(*flags):
    return main(["build-coder", *map(str, flags)])


def get_labels(coder, note):
    return sorted(code["label"] for code in coder(note))


def test_release_files_are_recognized_by_content(tmp_path):
    archive = write_archive(tmp_path / "release.zip", INDEX.format(year=2031), "Read me", TABULAR)
    assert build_coder("--release", archive, "--output_dir", tmp_path / "coder") == 0
    coder = medlabel.load(tmp_path / "coder")
    assert coder.labels == ["J45.2", "J45.9", "W19.XXXA", "W19.XXXS", "C61"]
    assert get_labels(coder, "Diagnosis: seasonal wheezer. Prostate cancer.") == ["C61", "J45.2"]
    assert coder.model.config.code_release == "ICD-10-CM FY2031"
    assert "ICD-10-CM FY2031" in coder.model.card


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ([INDEX.format(year=2031)], "has no tabular list"),
        ([INDEX.format(year=2030), TABULAR], "mixes the releases"),
        ([TABULAR[:-20]], "damaged XML"),
        (["Read me"], "has no ICD-10-CM"),
    ],
)
def test_invalid_release_is_refused(tmp_path, capsys, documents, cause):
    assert (
        build_coder("--release", write_archive(tmp_path / "a.zip", *documents), "--output_dir", tmp_path / "coder") == 1
    )
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "coder").exists()


def test_chinese_table_codes_as_typed_and_runs_without_medlabel(tmp_path):
    table = tmp_path / "codes.csv"
    table.write_text(
        "编码,名称\n" + "".join(f"{code},{name}\n" for code, name in CHINESE_ROWS.items()), encoding="utf-8"
    )
    assert build_coder("--descriptions", table, "--language", "zh", "--output_dir", tmp_path / "coder") == 0
    coder = medlabel.load(tmp_path / "coder")
    assert get_labels(coder, "出院诊断：1.2型糖尿病性肾病 2.高血压2级") == ["E11.201+N08.3*", "I10.x04"]
    assert get_labels(coder, "否认高血压。诊断：甲亢") == ["E05.900x001"]
    command = [sys.executable, "-c", WITHOUT_MEDLABEL, tmp_path / "coder"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == ["I63.900"]


def test_synonyms_add_terms_and_must_name_known_codes(tmp_path, capsys):
    (tmp_path / "codes.csv").write_text("code,description\nP1,Pressure ulcer\nF2,Fall in hospital\n")
    (tmp_path / "terms.csv").write_text("code,term\nP1,skin breakdown\n")
    flags = "--descriptions", tmp_path / "codes.csv", "--synonyms", tmp_path / "terms.csv", "--output_dir"
    assert build_coder(*flags, tmp_path / "coder") == 0
    assert get_labels(medlabel.load(tmp_path / "coder"), "Skin breakdown. No fall in hospital.") == ["P1"]
    (tmp_path / "terms.csv").write_text("code,term\nZ9,skin breakdown\n")
    assert build_coder(*flags, tmp_path / "other") == 1
    assert "the code table lacks" in capsys.readouterr().err
