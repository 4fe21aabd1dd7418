import datasets
import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.splitting import split_by_group


@pytest.fixture
def codiesp(write, tmp_path):
    for split in ("train", "dev", "test"):
        write(f"{split}/text_files/{split}.txt", "dolor muy abdominal")
        write(f"{split}/text_files_en/{split}.txt", "very abdominal pain")
        write(f"{split}/{split}D.tsv", f"{split}\tr10.9\n" + "test\ti10\n" * (split == "test"))
        spans = ["DIAGNOSTICO\tr10.9\tdolor abdominal\t0 5;10 19", "PROCEDIMIENTO\t0ttb\tmuy\t6 9"]
        write(f"{split}/{split}X.tsv", "".join(f"{split}\t{span}\n" for span in spans))
    write("background/text_files/more.txt", "fiebre")
    return tmp_path


def test_codiesp(codiesp):
    corpus = load_dataset("codiesp", codiesp, language="es")
    assert corpus.published
    assert corpus.code_set.codes == ("R10.9",)
    assert corpus["test"][0]["codes"] == ["R10.9", "I10"]
    assert corpus["unlabelled"].to_list() == [{"id": "more", "text": "fiebre", "group": "more"}]
    assert corpus["train"][0]["evidence"] == [
        {"code": "R10.9", "start": 0, "end": 5, "mention": 0},
        {"code": "R10.9", "start": 10, "end": 19, "mention": 0},
    ]
    english = load_dataset("codiesp-50", codiesp)["test"][0]
    assert (english["text"], english["codes"], english["evidence"]) == ("very abdominal pain", ["R10.9"], [])


def test_user_text_beside_a_public_corpus_is_private(codiesp, write):
    user_file = write("own/notes.csv", "text,codes\nSmith has pain,R10.9\n")
    assert not load_dataset("codiesp", codiesp, validation_file=user_file).published
    corpus = load_dataset("codiesp", codiesp, language="es", unlabelled_dir=user_file.parent)
    assert not corpus.published
    assert corpus["unlabelled"]["text"][:] == ["fiebre", "Smith has pain"]


def test_ruijin_as_downloaded(write, tmp_path):
    write("1.txt", "糖尿\n病")
    write("1.ann", "T1\tDisease 0 2;3 4\t糖尿 病\n")
    corpus = load_dataset("ruijin", tmp_path)
    assert list(corpus) == ["train"]
    assert corpus["train"][0]["entities"] == [{"start": 0, "end": 4, "label": "Disease"}]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mimic", {}, "not one of the corpora codiesp-50"),
        ("notes.csv", {}, "does not exist"),
        ("ruijin", {"data_dir": None}, "--data_dir"),
        ("ruijin", {}, "train data holds no text"),
        ("ruijin", {"kind": "coded"}, "not a corpus of coded"),
        ("resume", {}, "no train.char.bmes"),
        ("mimic3-50", {}, "no NOTEEVENTS.csv"),
        ("codiesp", {"language": "fr"}, "en or es"),
        ("codiesp", {"code_system": "icd11"}, "icd9, icd10, icd10-who, icd10-cn, other"),
        ("codiesp", {"code_system": "icd9"}, "coded in icd10"),
        ("codiesp", {"top_codes": 0}, "at least 1"),
    ],
)
def test_invalid_arguments_raise_input_error(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(name, **{"data_dir": tmp_path, **options})


def test_an_edited_file_is_read_again_and_nothing_is_cached(write, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for text in ("before", "after"):
        path = write("notes.csv", f"text,codes\n{text},x\nother,x\n")
        train = load_dataset(path)["train"]
        assert train[0]["text"] == text
    assert split_by_group(train, 0.5, seed=0)[0].map(lambda note: {"length": len(note["text"])}).cache_files == []
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "directory", "sizes"),
    [
        ("codiesp-50", "codiesp", [500, 250, 250, 2751]),
        ("ruijin", "ruijin", [289, 37, 117]),
        ("cmedqaner", "cmedqaner", [1673, 175, 215]),
        ("ncbi-disease", "ncbi_disease", [593, 100, 100]),
        ("resume", "resume", [3821, 463, 477]),
    ],
)
def test_real_corpora_have_their_published_sizes(corpora_dir, name, directory, sizes):
    assert list(load_dataset(name, corpora_dir / directory).num_rows.values()) == sizes
