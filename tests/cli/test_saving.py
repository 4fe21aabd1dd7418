import json
import os
import subprocess
import sys

import medlabel
from medlabel.cli import main
from tests.tiny import assert_same_results

SAMPLE_TEXTS = {"icd10-en": "She has asthma.", "medical-zh": "患者有2型糖尿病。"}
OFFLINE_SCRIPT = """
import json, sys
import medlabel
print(json.dumps([medlabel.load(directory, compute="fp32")(text) for directory, text in json.loads(sys.argv[1])]))
"""


def test_saved_starters_work_offline_with_an_empty_cache(tmp_path):
    for name in SAMPLE_TEXTS:
        assert main(["save-starter", name, "--output_dir", str(tmp_path / "models" / name)]) == 0
    jobs = json.dumps([(str(tmp_path / "models" / name), text) for name, text in SAMPLE_TEXTS.items()])
    caches = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"), str(tmp_path / "cache"))
    environment = os.environ | caches | {"HF_HUB_OFFLINE": "1"}
    process = subprocess.run([sys.executable, "-c", OFFLINE_SCRIPT, jobs], env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr
    expected = [medlabel.load(name, compute="fp32")(text) for name, text in SAMPLE_TEXTS.items()]
    assert all(expected)
    assert_same_results(json.loads(process.stdout), expected)


def test_existing_files_are_not_replaced(tmp_path, capsys):
    (tmp_path / "README.md").write_text("mine")
    assert main(["save-starter", "medical-zh", "--output_dir", str(tmp_path)]) == 1
    assert "not an empty directory" in capsys.readouterr().err and (tmp_path / "README.md").read_text() == "mine"
